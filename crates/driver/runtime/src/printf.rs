//! Gives a launch its printf buffer, and writes out what the kernel left there.

use std::sync::Arc;

use weft_abi::printf;
use weft_device::{Allocation, Command, Fill, HostMemory, Launch, Place, Placement, Side, Transfer};

use crate::storage::get_or_try;
use crate::{CommandBuilder, Result};

/// # Safety
/// A printf buffer of `size` bytes, whose launch has ended, must lie at `address`.
unsafe fn print(address: u64, size: u64) {
    // SAFETY: the header was written before the launch, and the kernel wrote the part that the header counts.
    let used = unsafe {
        let length = printf::used((address as *const [u8; printf::HEADER_SIZE]).read()).min(size as usize);
        std::slice::from_raw_parts(address as *const u8, length)
    };
    if used.len() > printf::HEADER_SIZE {
        weft_os::stdio::print(&weft_os::float::in_default_environment(|| printf::format(used)));
    }
}

impl CommandBuilder<'_> {
    /// One buffer serves a whole queue, since its stream empties it before the next launch.
    pub(crate) fn launch_printing(&mut self, launch: Launch) -> Result<()> {
        let device = &self.queue.device;
        let size = device.printf_buffer_size();
        let buffer = get_or_try(&self.queue.printf_buffer, || device.allocate(size, Placement::Device))?.address();
        let header = printf::header(size as u32);
        let start = Side::linear(Place::Device(buffer), header.len() as u64);
        let steps = &mut self.job.steps;
        steps.push(Command::Fill(Fill::new(start, [header.len() as u64, 1, 1], &header)));
        steps.push(Command::Launch(Launch { printf: buffer, ..launch }));
        if device.is_host() {
            // SAFETY: the call follows the launch in its stream, and the event keeps the queue.
            steps.push(Command::Call(Box::new(move || unsafe { print(buffer, size) })));
        } else {
            let copy = Arc::new(HostMemory::new(size)?);
            steps.push(Command::Transfer(Transfer::linear(start.start, Place::Host(copy.address()), size)));
            self.retain(copy.clone());
            // SAFETY: an epilogue runs only once the transfer has succeeded.
            self.job.cleanup.epilogue = Some(Box::new(move || unsafe { print(copy.address(), size) }));
        }
        Ok(())
    }
}
