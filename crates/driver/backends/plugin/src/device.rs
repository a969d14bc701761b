//! A plug-in's device, its memory and its streams.

use std::sync::Arc;

use weft_device::{
    Allocation, Capabilities, Command, Device, Error, ErrorKind, HostMemory, Placement, Program, Result, Stream,
    ThreadStream,
};

use crate::{
    description::Description,
    kernel::{self, PluginProgram},
    transfer,
};

/// The header promises it to `run`.
const STACK_SIZE: usize = 16 << 20;

pub struct Plugged(Arc<Description>);

impl Plugged {
    pub fn create(description: Description) -> Arc<dyn Device> {
        Arc::new(Self(Arc::new(description)))
    }
}

impl Device for Plugged {
    fn capabilities(&self) -> &Capabilities {
        &self.0.capabilities
    }

    fn allocate(&self, size: u64, placement: Placement) -> Result<Box<dyn Allocation>> {
        if placement == Placement::Host {
            return Ok(Box::new(HostMemory::new(size)?));
        }
        Ok(Box::new(Memory { address: self.0.calls.allocate(size)?, device: self.0.clone() }))
    }

    fn load(&self, program: &weft_program::Program) -> Result<Box<dyn Program>> {
        Ok(Box::new(PluginProgram { device: self.0.clone(), program: program.clone() }))
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        let device = self.0.clone();
        // SAFETY: the stream runs a command while its submitter keeps all that it names.
        let stream = ThreadStream::start("weft-plugin", STACK_SIZE, move |command| unsafe { run(&device, command) });
        Ok(Box::new(stream?))
    }
}

/// # Safety
/// As for [`Stream::submit`].
unsafe fn run(device: &Description, command: Command) -> Result<()> {
    match command {
        Command::Marker => Ok(()),
        // SAFETY: the caller's promise.
        Command::Transfer(copy) => unsafe { transfer::copy(&device.calls, &copy) },
        // SAFETY: the caller's promise.
        Command::Fill(fill) => unsafe { transfer::fill(&device.calls, &fill) },
        // SAFETY: the caller's promise.
        Command::Launch(launch) => unsafe { kernel::launch(&device.calls, &launch) },
        _ => Err(Error::new(ErrorKind::Resources, "a plug-in's device was given a command of another back end")),
    }
}

struct Memory {
    device: Arc<Description>,
    address: u64,
}

// SAFETY: the device keeps the memory until it is told to free it.
unsafe impl Allocation for Memory {
    fn address(&self) -> u64 {
        self.address
    }

    /// None of it is shared with the host.
    fn host_address(&self) -> u64 {
        0
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: it is this device's, and is freed once.
        unsafe { self.device.calls.free(self.address) }
    }
}
