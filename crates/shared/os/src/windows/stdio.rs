//! This process's standard streams.

use std::{
    fs::File,
    io::{self, Write},
    os::windows::io::{AsHandle, AsRawHandle},
};

use windows_sys::Win32::System::Console::{STD_OUTPUT_HANDLE, SetStdHandle};

use super::{c_runtime, handle::check};
use crate::sync::{Condvar, Mutex};

/// What the application has printed through a C library goes first. The bytes are not changed, line ends included.
pub fn print(text: &[u8]) {
    c_runtime::flush_streams();
    _ = io::stdout().as_handle().try_clone_to_owned().and_then(|output| File::from(output).write_all(text));
}

pub fn print_error(text: &str) {
    _ = io::stderr().write_all(text.as_bytes());
}

pub fn take_input() -> io::Result<File> {
    Ok(io::stdin().as_handle().try_clone_to_owned()?.into())
}

pub fn take_output() -> io::Result<File> {
    let output = io::stdout().as_handle().try_clone_to_owned()?;
    c_runtime::send_output_to_errors();
    // SAFETY: the standard error stays open.
    check(unsafe { SetStdHandle(STD_OUTPUT_HANDLE, io::stderr().as_raw_handle()) })?;
    Ok(output.into())
}

/// A pipe cannot be watched here. So arming wakes a thread at once, which then waits in its read.
#[derive(Default)]
pub struct OneShotPoller {
    is_armed: Mutex<bool>,
    armed: Condvar,
}

impl OneShotPoller {
    pub fn new(_input: &File) -> io::Result<Self> {
        Ok(Self::default())
    }

    pub fn arm(&self) -> io::Result<()> {
        *self.is_armed.lock() = true;
        self.armed.notify_one();
        Ok(())
    }

    pub fn wait(&self) {
        let mut is_armed = self.is_armed.lock();
        self.armed.wait_while(&mut is_armed, |is_armed| !*is_armed);
        *is_armed = false;
    }
}
