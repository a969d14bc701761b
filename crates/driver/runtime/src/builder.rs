//! Puts a command together, before it is enqueued. `commands` adds a method for each kind.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use opencl_sys::cl_command_type;
use weft_device::{Command, Place, Side, Transfer};

use crate::job::Job;
use crate::region::Region;
use crate::residency::{Access, Use};
use crate::{Direction, Event, Memory, Queue, Result, ensure};

/// Describes one command for a queue. Each of its public methods validates and describes one kind.
pub struct CommandBuilder<'a> {
    pub(crate) queue: &'a Queue,
    pub(crate) job: Job,
    /// An event of the runtime's own. Whoever waits for the command also waits for this, as do the later commands of an
    /// in-order queue.
    pub(crate) gate: Option<Arc<Event>>,
}

impl<'a> CommandBuilder<'a> {
    #[inline]
    pub(crate) fn new(queue: &'a Queue, command_type: cl_command_type) -> Self {
        Self { queue, job: Job::new(command_type), gate: None }
    }

    pub(crate) fn retain(&mut self, owner: Arc<dyn Any + Send + Sync>) {
        self.job.cleanup.retained.push(owner);
    }

    /// Notes that the command uses some of a memory object's bytes. Returns the object's address on the device.
    #[inline]
    pub(crate) fn use_bytes(&mut self, memory: Arc<Memory>, bytes: Range<u64>, access: Access) -> Result<u64> {
        let address = memory.storage.device_address(self.queue.domain)? + memory.offset;
        let bytes = memory.offset + bytes.start..memory.offset + bytes.end;
        self.job.uses.extend(Use::new(&memory.storage, self.queue.domain, bytes, access));
        self.retain(memory);
        Ok(address)
    }

    /// Notes that a transfer or a fill uses a region of a memory object, and returns where the region lies.
    pub(crate) fn use_region(&mut self, memory: &Arc<Memory>, region: &Region, direction: Direction) -> Result<Side> {
        let access = match direction {
            Direction::Read => Access::Read,
            Direction::Write if region.is_dense() => Access::Overwrite,
            Direction::Write => Access::Modify,
        };
        let address = self.use_bytes(memory.clone(), region.bytes(), access)?;
        Ok(region.side(Place::Device(address)))
    }

    /// Copies, unless the two sides are the same bytes: the host's copy of a buffer may be the device's too.
    ///
    /// # Safety
    /// The command must be free to use both boxes until it ends.
    pub(crate) unsafe fn transfer(&mut self, source: Side, target: Side, extent: [u64; 3]) {
        let layout = |side: Side| (side.start.address(), side.row_pitch, side.slice_pitch);
        let is_one_memory = self.queue.device.is_host() || source.start == target.start;
        let is_in_place = is_one_memory && layout(source) == layout(target);
        if !is_in_place && !extent.contains(&0) {
            self.job.steps.push(Command::Transfer(Transfer::new(source, target, extent)));
        }
    }

    /// Copies between a region of a memory object and the application's memory.
    ///
    /// # Safety
    /// The command must be free to use a box of the region's extent at `host` until it ends.
    pub(crate) unsafe fn transfer_region(
        &mut self,
        direction: Direction,
        memory: &Arc<Memory>,
        region: &Region,
        host: Side,
    ) -> Result<()> {
        memory.check_host_access(direction)?;
        let device = self.use_region(memory, region, direction)?;
        let (source, target) = if direction == Direction::Read { (device, host) } else { (host, device) };
        // SAFETY: the command keeps the memory object, and the caller vouches for the other side.
        unsafe { self.transfer(source, target, region.extent) };
        Ok(())
    }

    /// Copies between regions of the same extent, which lie in their objects.
    pub(crate) fn copy(&mut self, source: &Arc<Memory>, from: Region, target: &Arc<Memory>, to: Region) -> Result<()> {
        let share_storage = Arc::ptr_eq(&source.storage, &target.storage);
        let overlaps = share_storage && from.moved(source.offset).overlaps(&to.moved(target.offset));
        ensure!(!overlaps, CL_MEM_COPY_OVERLAP, "the source and the destination overlap");
        let source = self.use_region(source, &from, Direction::Read)?;
        let target = self.use_region(target, &to, Direction::Write)?;
        // SAFETY: the command keeps both objects.
        unsafe { self.transfer(source, target, from.extent) };
        Ok(())
    }
}

/// A pointer from the application as a place, if it is not null.
pub(crate) fn host_place(address: u64) -> Result<Place> {
    ensure!(address != 0, CL_INVALID_VALUE, "the host pointer is null");
    Ok(Place::Host(address))
}
