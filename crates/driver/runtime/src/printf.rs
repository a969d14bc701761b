//! Gives a launch its printf buffer, and writes out what the kernel left there.

use std::sync::{Arc, OnceLock};

use weft_abi::printf;
use weft_device::{Allocation, Command, Fill, HostMemory, Launch, Place, Placement, Side, Transfer};

use crate::domain::MemoryDomain;
use crate::job::Steps;
use crate::storage::get_or_try;
use crate::{CommandBuilder, Result};

const HEADER_SIZE: u64 = printf::HEADER_SIZE as u64;

/// The bytes of a printf buffer of `size` that a launch has filled.
///
/// # Safety
/// The buffer's header, as the launch left it, must lie at `address`.
unsafe fn used_bytes(address: u64, size: u64) -> u64 {
    // SAFETY: the caller vouches for the header.
    let header = unsafe { (address as *const [u8; printf::HEADER_SIZE]).read() };
    size.min(printf::used(header) as u64)
}

/// # Safety
/// A printf buffer of `size` bytes, whose launch has ended, must lie at `address`.
unsafe fn print(address: u64, size: u64) {
    // SAFETY: the header was written before the launch, and the kernel wrote the part that the header counts.
    let used = unsafe { std::slice::from_raw_parts(address as *const u8, used_bytes(address, size) as usize) };
    if used.len() > printf::HEADER_SIZE {
        weft_os::stdio::print(&weft_os::float::in_default_environment(|| printf::format(used)));
    }
}

/// Runs a launch of the runtime's own to its end, after another step, with a buffer for it alone.
///
/// # Safety
/// As for [`MemoryDomain::run`].
pub(crate) unsafe fn run_printing(domain: &MemoryDomain, before: Option<Command>, launch: Launch) -> Result<()> {
    let size = domain.device.printf_buffer_size();
    let buffer = domain.device.allocate(size, Placement::Device)?;
    let start = Place::Device(buffer.address());
    let copy = HostMemory::new(size)?;
    let steps = [
        Command::Fill(Fill::new(Side::linear(start, HEADER_SIZE), [HEADER_SIZE, 1, 1], &printf::header(size as u32))),
        Command::Launch(Launch { printf: buffer.address(), ..launch }),
        Command::Transfer(Transfer::linear(start, Place::Host(copy.address()), size)),
    ];
    // SAFETY: the caller vouches for the launch. Both buffers outlive the steps, which fill the copy.
    unsafe {
        domain.run(before.into_iter().chain(steps))?;
        print(copy.address(), size);
    }
    Ok(())
}

impl CommandBuilder<'_> {
    /// One buffer serves a whole queue, since each launch has emptied it before the next begins.
    pub(crate) fn launch_printing(&mut self, launch: Launch) -> Result<()> {
        let device = &self.queue.device;
        let size = device.printf_buffer_size();
        let buffer = get_or_try(&self.queue.printf_buffer, || device.allocate(size, Placement::Device))?.address();
        let header = printf::header(size as u32);
        let start = Side::linear(Place::Device(buffer), HEADER_SIZE);
        self.job.prints = true;
        self.job.steps.push(Command::Fill(Fill::new(start, [HEADER_SIZE, 1, 1], &header)));
        self.job.steps.push(Command::Launch(Launch { printf: buffer, ..launch }));
        if !device.is_host() {
            return self.print_from_device(start.start, size);
        }
        // SAFETY: the call follows the launch in its stream, and the event keeps the queue.
        self.job.steps.push(Command::Call(Box::new(move || unsafe { print(buffer, size) })));
        Ok(())
    }

    /// Fetches the header, and then only as many bytes as it counts: most launches print little or nothing.
    fn print_from_device(&mut self, buffer: Place, size: u64) -> Result<()> {
        let download = move |target: &HostMemory, size| {
            Command::Transfer(Transfer::linear(buffer, Place::Host(target.address()), size))
        };
        let header = Arc::new(HostMemory::new(HEADER_SIZE)?);
        self.job.steps.push(download(&header, HEADER_SIZE));
        self.retain(header.clone());

        let output = Arc::new(OnceLock::new());
        let to_print = output.clone();
        self.job.sequel = Some(Box::new(move || {
            // SAFETY: a sequel runs only once the transfer of the header has succeeded.
            let used = unsafe { used_bytes(header.address(), size) };
            if used <= HEADER_SIZE {
                return Ok(Steps::new());
            }
            let copy = HostMemory::new(used)?;
            let (copy, _) = output.get_or_init(|| (copy, used));
            Ok(Steps::from_buf([download(copy, used)]))
        }));
        self.job.cleanup.epilogue = Some(Box::new(move || {
            if let Some((copy, used)) = to_print.get() {
                // SAFETY: an epilogue runs only once the transfer of those bytes has succeeded.
                unsafe { print(copy.address(), *used) };
            }
        }));
        Ok(())
    }
}
