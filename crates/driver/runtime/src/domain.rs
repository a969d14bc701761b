//! Memory domains: the places where a context's buffers can live, and the runtime's own commands on them.

use std::sync::Arc;

use opencl_sys as cl;
use weft_device::{Allocation, Command, Fill, Hints, Place, Placement, Side, Transfer, Urgency};
use weft_os::sync::Mutex;

use crate::event::Source;
use crate::job::Job;
use crate::scheduler::Scheduler;
use crate::{Device, Event, Result};

/// The calling thread clears this many bytes of the host's memory in about 2 µs, which a command would cost too.
pub(crate) const QUICK_TO_CLEAR: u64 = 64 << 10;

/// The memory of one root device, which its sub-devices share.
pub(crate) struct MemoryDomain {
    pub device: Arc<Device>,
    /// Runs the runtime's own commands.
    internal: Mutex<Option<Arc<Scheduler>>>,
}

impl MemoryDomain {
    pub fn new(device: Arc<Device>) -> Self {
        Self { device, internal: Mutex::default() }
    }

    /// Starts a job after some events.
    ///
    /// # Safety
    /// As for [`Scheduler::add`].
    pub unsafe fn start(&self, mut job: Job, waits: &[Arc<Event>]) -> Result<Arc<Event>> {
        let scheduler = self.scheduler()?;
        let urgency = Urgency { watched: true, awaited: false, timed: false };
        // SAFETY: the caller's promise is the same.
        Ok(unsafe { scheduler.add(Source::Internal(scheduler.clone()), &mut job, waits, urgency) })
    }

    /// Runs commands to their end.
    ///
    /// # Safety
    /// They must be as [`weft_device::Stream::submit`] demands until this returns.
    pub unsafe fn run(&self, steps: impl IntoIterator<Item = Command>) -> Result<()> {
        let scheduler = self.scheduler()?;
        let mut job = Job::new(cl::CL_COMMAND_MARKER);
        job.steps.extend(steps);
        let urgency = Urgency { watched: true, awaited: true, timed: false };
        // SAFETY: the caller vouches for the steps, and the event ends before this returns.
        unsafe { scheduler.add(Source::Internal(scheduler.clone()), &mut job, &[], urgency) }.wait()
    }

    /// Puts some bytes into a new allocation on the device.
    pub fn place(&self, bytes: &[u8]) -> Result<Box<dyn Allocation>> {
        let allocation = self.device.allocate(bytes.len() as u64, Placement::Device)?;
        let source = Place::Host(bytes.as_ptr() as u64);
        let target = Place::Device(allocation.address());
        let transfer = Transfer::linear(source, target, bytes.len() as u64);
        if self.device.is_host() {
            // SAFETY: both sides have that size, in this process.
            unsafe { transfer.run_on_host() };
        } else {
            // SAFETY: both sides have that size, and outlive the transfer.
            unsafe { self.run([Command::Transfer(transfer)]) }?;
        }
        Ok(allocation)
    }

    /// Fills some of the device's memory with zeros.
    ///
    /// # Safety
    /// Nothing else may be using those bytes.
    pub unsafe fn clear(&self, address: u64, size: u64) -> Result<()> {
        if self.device.is_host() && size <= QUICK_TO_CLEAR {
            // SAFETY: the caller vouches for the bytes, which are this process's.
            unsafe { (address as *mut u8).write_bytes(0, size as usize) };
            return Ok(());
        }
        let fill = Fill::new(Side::linear(Place::Device(address), size), [size, 1, 1], &[0]);
        // SAFETY: the caller vouches for the bytes.
        unsafe { self.run([Command::Fill(fill)]) }
    }

    fn scheduler(&self) -> Result<Arc<Scheduler>> {
        let mut internal = self.internal.lock();
        match &*internal {
            Some(scheduler) => Ok(scheduler.clone()),
            None => Ok(internal.insert(Scheduler::new(&self.device, 1, Hints::default())?).clone()),
        }
    }
}
