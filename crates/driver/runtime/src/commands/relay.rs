//! Copies by pointer, which may name the memory of other devices than the queue's.
//!
//! Such a copy goes through the host's memory, in two commands on queues of the devices that own its sides. The
//! application's queue gets an empty command before them and one after them.

use std::sync::Arc;

use weft_device::{Allocation, HostMemory};

use crate::{Device, Enqueue, Event, Queue, Result, ensure};

impl Queue {
    /// Enqueues a copy between any two pointers.
    ///
    /// # Safety
    /// As for [`crate::CommandBuilder::copy_svm`].
    pub unsafe fn copy_between_pointers(
        self: &Arc<Self>,
        request: Enqueue<'_>,
        source: u64,
        target: u64,
        size: u64,
    ) -> Result<Arc<Event>> {
        let reader = self.other_owner(source, size)?;
        let writer = self.other_owner(target, size)?;
        if size == 0 || source == 0 || target == 0 || reader.is_none() && writer.is_none() {
            // SAFETY: the caller's promise is the same.
            let (event, ()) = self.enqueue(request, |builder| unsafe { builder.copy_svm(source, target, size) })?;
            return Ok(event);
        }
        ensure!(source.abs_diff(target) >= size, CL_MEM_COPY_OVERLAP, "the source and the destination overlap");
        let staging = Arc::new(HostMemory::new(size)?);
        let queue_of = |device: Option<Arc<Device>>| match device {
            Some(device) => Self::new(&self.context, &device, 0, Vec::new()),
            None => Ok(self.clone()),
        };
        let legs = [(queue_of(reader)?, source, staging.address()), (queue_of(writer)?, staging.address(), target)];

        let step = Enqueue { wants_event: true, blocking: false, ..request };
        let (mut last, ()) = self.enqueue(step, |_| Ok(()))?;
        for (queue, from, to) in legs {
            let waits = [last];
            (last, ()) = queue.enqueue(Enqueue { waits: &waits, ..step }, |builder| {
                builder.retain(staging.clone());
                // SAFETY: the command keeps the staging memory, and the caller vouches for the other side.
                unsafe { builder.copy_svm(from, to, size) }
            })?;
        }
        let (event, ()) = self.enqueue(Enqueue { waits: &[last], ..request }, |builder| {
            builder.note_host_write(target..target.saturating_add(size));
            Ok(())
        })?;
        Ok(event)
    }

    /// The device that a range belongs to, if this queue's cannot reach it.
    fn other_owner(&self, address: u64, size: u64) -> Result<Option<Arc<Device>>> {
        let Some(allocation) = self.context.svm.find(address) else { return Ok(None) };
        allocation.check_room(address, size)?;
        let is_foreign = allocation.place(address, &self.device).is_none();
        Ok(allocation.request.device.clone().filter(|_| is_foreign))
    }
}
