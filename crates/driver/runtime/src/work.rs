//! A command as it is put together, before it is enqueued.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use opencl_sys::{self as cl, cl_command_type};
use smallvec::SmallVec;
use weft_device::{Command, Place, Side, Transfer};

use crate::region::Region;
use crate::residency::{Access, Use};
use crate::{Event, Memory, Queue, Result, ensure};

pub(crate) type Commands = SmallVec<[Command; 1]>;
pub(crate) type Uses = Vec<Use>;

/// Describes one command for a queue. Each of its public methods validates and describes one kind.
pub struct Work<'a> {
    pub(crate) queue: &'a Queue,
    pub(crate) job: Job,
    /// An event of the runtime's own. Whoever waits for the command also waits for this, as do the later commands of an
    /// in-order queue.
    pub(crate) gate: Option<Arc<Event>>,
}

/// What a schedule is given.
pub(crate) struct Job {
    pub command_type: cl_command_type,
    /// For the stream. There may be none.
    pub commands: Commands,
    /// Only of buffers that can live in more than one place.
    pub uses: Uses,
    pub order: Order,
    pub remains: Remains,
}

/// What a command demands beyond its wait list. In an in-order queue, each demands both.
#[derive(Clone, Copy, Default)]
pub(crate) struct Order {
    pub after_all: bool,
    pub before_all: bool,
}

/// What a command's event holds until the command ends.
#[derive(Default)]
pub(crate) struct Remains {
    /// Whatever owns the memory that the command names.
    pub kept: SmallVec<[Arc<dyn Any + Send + Sync>; 4]>,
    /// Runs on the host if the command succeeds.
    pub epilogue: Option<Box<dyn FnOnce() + Send>>,
}

impl Remains {
    pub fn conclude(self, succeeded: bool) {
        if let Some(epilogue) = self.epilogue.filter(|_| succeeded) {
            epilogue();
        }
    }
}

impl Job {
    #[inline]
    pub fn new(command_type: cl_command_type) -> Self {
        let (commands, uses) = (Commands::new(), Uses::new());
        Self { command_type, commands, uses, order: Order::default(), remains: Remains::default() }
    }
}

impl<'a> Work<'a> {
    #[inline]
    pub(crate) fn new(queue: &'a Queue) -> Self {
        Self { queue, job: Job::new(cl::CL_COMMAND_MARKER), gate: None }
    }

    /// Sets the type that the command's event reports.
    pub fn call_it(&mut self, command_type: cl_command_type) -> &mut Self {
        self.job.command_type = command_type;
        self
    }

    /// A marker or a barrier. With no wait list, it waits for every earlier command.
    pub fn synchronize(&mut self, has_waits: bool, is_barrier: bool) {
        self.job.order = Order { after_all: !has_waits, before_all: is_barrier };
    }

    pub(crate) fn keep(&mut self, owner: Arc<dyn Any + Send + Sync>) {
        self.job.remains.kept.push(owner);
    }

    /// Notes that the command uses some of a memory object's bytes. Returns the object's address on the device.
    #[inline]
    pub(crate) fn touch(&mut self, memory: Arc<Memory>, bytes: Range<u64>, access: Access) -> Result<u64> {
        let address = memory.storage.device_address(self.queue.home)? + memory.offset;
        let bytes = memory.offset + bytes.start..memory.offset + bytes.end;
        self.job.uses.extend(Use::new(&memory.storage, self.queue.home, bytes, access));
        self.keep(memory);
        Ok(address)
    }

    /// One side of a transfer or a fill, in a memory object.
    pub(crate) fn side(&mut self, memory: &Arc<Memory>, region: &Region, writes: bool) -> Result<Side> {
        let access = match writes {
            false => Access::Read,
            true if region.is_dense() => Access::Overwrite,
            true => Access::Modify,
        };
        let address = self.touch(memory.clone(), region.bytes(), access)?;
        Ok(region.side(Place::Device(address)))
    }

    /// Copies, unless the two sides are the same bytes: the host's copy of a buffer may be the device's too.
    pub(crate) fn transfer(&mut self, source: Side, target: Side, extent: [u64; 3]) {
        let layout = |side: Side| (side.start.address(), side.row_pitch, side.slice_pitch);
        let is_one_memory = self.queue.device.is_host() || source.start == target.start;
        let is_in_place = is_one_memory && layout(source) == layout(target);
        if !is_in_place && !extent.contains(&0) {
            self.job.commands.push(Command::Transfer(Transfer::new(source, target, extent)));
        }
    }

    /// Copies a region of a memory object to the host.
    pub(crate) fn download(&mut self, memory: &Arc<Memory>, region: &Region, host: Side) -> Result<()> {
        memory.check_host_access(true, false)?;
        let source = self.side(memory, region, false)?;
        self.transfer(source, host, region.extent);
        Ok(())
    }

    /// Copies from the host to a region of a memory object.
    pub(crate) fn upload(&mut self, memory: &Arc<Memory>, region: &Region, host: Side) -> Result<()> {
        memory.check_host_access(false, true)?;
        let target = self.side(memory, region, true)?;
        self.transfer(host, target, region.extent);
        Ok(())
    }

    /// Copies between regions of the same extent.
    pub(crate) fn copy(&mut self, source: (&Arc<Memory>, Region), target: (&Arc<Memory>, Region)) -> Result<()> {
        let in_storage = |(memory, region): (&Arc<Memory>, Region)| region.moved(memory.offset);
        let overlaps =
            Arc::ptr_eq(&source.0.storage, &target.0.storage) && in_storage(source).overlaps(&in_storage(target));
        ensure!(!overlaps, CL_MEM_COPY_OVERLAP, "the source and the destination overlap");
        let (from, to) = (self.side(source.0, &source.1, false)?, self.side(target.0, &target.1, true)?);
        self.transfer(from, to, source.1.extent);
        Ok(())
    }
}

/// A pointer from the application as a place, if it is not null.
pub(crate) fn host_place(address: u64) -> Result<Place> {
    ensure!(address != 0, CL_INVALID_VALUE, "the host pointer is null");
    Ok(Place::Host(address))
}
