//! Puts a command together, before it is enqueued. `commands` adds a method for each kind.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use weft_device::{Allocation, Command, HostMemory, Place, Side, Transfer};

use crate::host_writes::hull;
use crate::job::Job;
use crate::region::Region;
use crate::residency::{Access, Use};
use crate::svm::SvmUse;
use crate::{Direction, Enqueue, Event, Memory, Queue, Result, ensure};

/// A write of up to this many bytes takes them when it is enqueued, if it can.
const SMALL_WRITE: u64 = 16 << 10;

/// Describes one command for a queue. Each of its public methods validates and describes one kind.
pub struct CommandBuilder<'a> {
    pub(crate) queue: &'a Queue,
    request: Enqueue<'a>,
    pub(crate) job: Job,
    /// The least range that holds all that it may write of the memory that the application has addresses of.
    pub(crate) host_writes: Range<u64>,
    pub(crate) svm_use: SvmUse,
    /// An event of the runtime's own. Whoever waits for the command also waits for this, as do the later commands of an
    /// in-order queue.
    pub(crate) gate: Option<Arc<Event>>,
    /// The command goes into a command buffer, and does not run now.
    pub(crate) is_recording: bool,
}

impl<'a> CommandBuilder<'a> {
    #[inline]
    pub(crate) fn new(queue: &'a Queue, request: Enqueue<'a>) -> Self {
        Self {
            queue,
            request,
            job: Job::new(request.command_type),
            host_writes: 0..0,
            svm_use: SvmUse::None,
            gate: None,
            is_recording: false,
        }
    }

    #[inline]
    pub(crate) fn retain(&mut self, owner: Arc<dyn Any + Send + Sync>) {
        self.job.cleanup.retained.push(owner);
    }

    pub(crate) fn note_host_write(&mut self, addresses: Range<u64>) {
        self.host_writes = hull(&self.host_writes, addresses);
    }

    /// Notes that the command uses all of a memory object. Returns the object's address on the device.
    #[inline]
    pub(crate) fn use_object(&mut self, memory: Arc<Memory>, access: Access) -> Result<u64> {
        let address = memory.device_address(self.queue.domain)?;
        self.use_resolved_object(memory, access)?;
        Ok(address)
    }

    /// As [`Self::use_object`], for a caller that has the address.
    #[inline]
    pub(crate) fn use_resolved_object(&mut self, memory: Arc<Memory>, access: Access) -> Result<()> {
        let whole = Region::linear(0, memory.size);
        self.use_bytes(memory, &whole, access)
    }

    /// Notes that a transfer or a fill uses a region of a memory object, and returns where the region lies.
    pub(crate) fn use_region(&mut self, memory: &Arc<Memory>, region: &Region, direction: Direction) -> Result<Side> {
        if direction == Direction::Write {
            self.note_written(memory, region);
        }
        self.locate_region(memory, region, direction)
    }

    /// The same, without a word to the checker.
    fn locate_region(&mut self, memory: &Arc<Memory>, region: &Region, direction: Direction) -> Result<Side> {
        let access = if direction == Direction::Read { Access::Read } else { Access::Overwrite };
        let address = memory.device_address(self.queue.domain)?;
        self.use_bytes(memory.clone(), region, access)?;
        Ok(region.side(Place::Device(address)))
    }

    #[inline(always)]
    fn use_bytes(&mut self, memory: Arc<Memory>, region: &Region, access: Access) -> Result<()> {
        let domain = self.queue.domain;
        let storage = &memory.storage;
        if let Some(used) = Use::new(storage, domain, region.moved(memory.offset), access) {
            self.job.uses.push(used);
        }
        // Even to be read, the bytes may have to be brought to the host's copy.
        if storage.is_exposed_in(domain) {
            self.note_host_write(region.moved(storage.host_address()? + memory.offset).bytes());
        }
        self.retain(memory);
        Ok(())
    }

    /// Copies, unless the two sides are the same bytes: the host's copy of a buffer may be the device's too.
    ///
    /// # Safety
    /// The command must be free to use both boxes until it ends.
    pub(crate) unsafe fn transfer(&mut self, source: Side, target: Side, extent: [u64; 3]) {
        if self.is_in_place(source, target) || extent.contains(&0) {
            return;
        }
        if let Place::Host(_) = target.start {
            self.note_host_write(addresses(target, extent));
        }
        self.job.steps.push(Command::Transfer(Transfer::new(source, target, extent)));
    }

    fn is_in_place(&self, source: Side, target: Side) -> bool {
        let layout = |side: Side| (side.start.address(), side.row_pitch, side.slice_pitch);
        let is_one_memory = self.queue.device.is_host() || source.start == target.start;
        is_one_memory && layout(source) == layout(target)
    }

    /// Copies from the application's memory. A small box is taken now, unless its bytes may be yet to come.
    ///
    /// # Safety
    /// As for [`Self::transfer`].
    pub(crate) unsafe fn upload(&mut self, mut source: Side, target: Side, extent: [u64; 3]) -> Result<()> {
        let [width, rows, slices] = extent;
        let size = width * rows * slices;
        let is_small = (1..=SMALL_WRITE).contains(&size) && !self.request.blocking && !self.is_recording;
        let is_from_host = matches!(source.start, Place::Host(_));
        if is_small && is_from_host && !self.is_in_place(source, target) && self.is_final(&addresses(source, extent)) {
            let copy = Arc::new(HostMemory::new(size)?);
            let packed = Side { start: Place::Host(copy.address()), row_pitch: width, slice_pitch: width * rows };
            // SAFETY: the copy is new, and the caller vouches for the source, which no command may still write.
            unsafe { Transfer::new(source, packed, extent).run_on_host() };
            self.retain(copy);
            source = packed;
        }
        // SAFETY: the command keeps the copy, and the caller vouches for the rest.
        unsafe { self.transfer(source, target, extent) };
        Ok(())
    }

    /// Whether nothing that the command waits for can change some of the application's memory.
    fn is_final(&self, addresses: &Range<u64>) -> bool {
        let scheduler = &self.queue.scheduler;
        // While a command waits for an event outside its queue, the application itself may be at work on the bytes.
        self.request.waits.iter().all(|wait| wait.has_ended() || scheduler.owns(wait))
            && !scheduler.waits_for_others()
            && !self.queue.host_writes.lock().may_reach(addresses)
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
        let host = self.application_side(host, region.extent)?;
        let device = self.use_region(memory, region, direction)?;
        // SAFETY: the command keeps the memory object, and the caller vouches for the other side.
        unsafe { self.transfer_directed(direction, device, host, region.extent) }
    }

    /// Where a box lies that the application names by a pointer. SYCL gives its device allocations in that way too.
    pub(crate) fn application_side(&mut self, mut host: Side, extent: [u64; 3]) -> Result<Side> {
        let address = host.start.address();
        if let Some(allocation) = self.queue.context.svm.find(address).filter(|found| !found.is_on_host())
            && !extent.contains(&0)
        {
            host.start = self.use_svm(allocation, address, addresses(host, extent).end - address)?;
        }
        Ok(host)
    }

    /// # Safety
    /// As for [`Self::transfer`].
    pub(crate) unsafe fn transfer_directed(
        &mut self,
        direction: Direction,
        device: Side,
        host: Side,
        extent: [u64; 3],
    ) -> Result<()> {
        match direction {
            // SAFETY: the caller's promise.
            Direction::Read => unsafe { self.transfer(device, host, extent) },
            // SAFETY: as above.
            Direction::Write => unsafe { self.upload(host, device, extent) }?,
        }
        Ok(())
    }

    /// Copies between regions of the same extent, which lie in their objects.
    pub(crate) fn copy(&mut self, source: &Arc<Memory>, from: Region, target: &Arc<Memory>, to: Region) -> Result<()> {
        let share_storage = Arc::ptr_eq(&source.storage, &target.storage);
        let overlaps = share_storage && from.moved(source.offset).overlaps(&to.moved(target.offset));
        ensure!(!overlaps, CL_MEM_COPY_OVERLAP, "the source and the destination overlap");
        self.note_copied(source, &from, target, &to);
        let source = self.locate_region(source, &from, Direction::Read)?;
        let target = self.locate_region(target, &to, Direction::Write)?;
        // SAFETY: the command keeps both objects.
        unsafe { self.transfer(source, target, from.extent) };
        Ok(())
    }
}

/// From the first byte of a box that is not empty to its last.
fn addresses(side: Side, extent: [u64; 3]) -> Range<u64> {
    Region { offset: side.start.address(), row_pitch: side.row_pitch, slice_pitch: side.slice_pitch, extent }.bytes()
}

/// A pointer from the application as a place, if it is not null.
pub(crate) fn host_place(address: u64) -> Result<Place> {
    ensure!(address != 0, CL_INVALID_VALUE, "the host pointer is null");
    Ok(Place::Host(address))
}
