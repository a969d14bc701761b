//! Children of this process, and what they print.

use std::{
    fs::File,
    io,
    os::windows::{
        fs::FileExt,
        io::{AsHandle, AsRawHandle, BorrowedHandle},
        process::CommandExt,
    },
    process::{Child, Command, ExitStatus, Stdio},
    sync::OnceLock,
    time::Duration,
};

use windows_sys::{
    Win32::{
        Foundation::*,
        System::{
            Console::SetConsoleCtrlHandler,
            Threading::{CREATE_NEW_PROCESS_GROUP, TerminateProcess},
        },
    },
    core::BOOL,
};

use super::job::Job;

pub fn spawn_group(command: &mut Command) -> io::Result<Child> {
    static CHILDREN: OnceLock<io::Result<Job>> = OnceLock::new();
    let child = command.creation_flags(CREATE_NEW_PROCESS_GROUP).spawn()?;
    if let Ok(children) = CHILDREN.get_or_init(Job::ending_with_its_owner) {
        _ = children.add(&child);
    }
    Ok(child)
}

/// The console sends its Ctrl-C to both processes.
pub fn run_in_foreground(command: &mut Command) -> io::Result<ExitStatus> {
    unsafe extern "system" fn outlive(_: u32) -> BOOL {
        TRUE
    }
    // SAFETY: the handler does nothing. Unlike the flag that ignores Ctrl-C, it is not inherited.
    unsafe { SetConsoleCtrlHandler(Some(outlive), TRUE) };
    let status = command.status();
    // SAFETY: as above.
    unsafe { SetConsoleCtrlHandler(Some(outlive), FALSE) };
    status
}

/// A code that is no byte, such as an exception's, becomes 255.
pub fn shell_status(status: ExitStatus) -> u8 {
    status.code().and_then(|code| code.try_into().ok()).unwrap_or(u8::MAX)
}

/// What the child started ends with it, if it has [become expendable](super::process::become_expendable).
pub fn kill_group(child: &Child) {
    // SAFETY: the handle is open.
    unsafe { TerminateProcess(child.as_raw_handle(), 1) };
}

/// Windows does not count it.
pub fn run_queue_delay(_: &Child) -> Duration {
    Duration::ZERO
}

pub fn crash_cause(status: ExitStatus) -> Option<String> {
    const SEVERITY_ERROR: u32 = 0xc;
    let code = status.code()?;
    let name = match code {
        EXCEPTION_ACCESS_VIOLATION => "access violation",
        EXCEPTION_ILLEGAL_INSTRUCTION => "illegal instruction",
        EXCEPTION_INT_DIVIDE_BY_ZERO => "division by zero",
        EXCEPTION_STACK_OVERFLOW => "stack overflow",
        EXCEPTION_BREAKPOINT => "breakpoint",
        STATUS_STACK_BUFFER_OVERRUN | STATUS_FATAL_APP_EXIT => "aborted",
        STATUS_HEAP_CORRUPTION => "corrupt heap",
        STATUS_DLL_NOT_FOUND => "a DLL is missing",
        STATUS_CONTROL_C_EXIT => "Ctrl-C",
        _ if code as u32 >> 28 == SEVERITY_ERROR => "a fault",
        _ => return None,
    };
    Some(format!("{name}, exception {code:#x}"))
}

/// A file in the temporary folder, which goes with its last handle.
pub struct CapturedOutput(File);

impl CapturedOutput {
    pub fn new() -> io::Result<Self> {
        tempfile::tempfile().map(Self)
    }

    pub fn as_stdio(&self) -> io::Result<Stdio> {
        Ok(self.0.try_clone()?.into())
    }

    pub(super) fn handle(&self) -> BorrowedHandle<'_> {
        self.0.as_handle()
    }

    pub fn tail(&self, limit: u64) -> String {
        let length = self.0.metadata().map_or(0, |metadata| metadata.len());
        let mut bytes = vec![0; length.min(limit) as usize];
        let read = self.0.seek_read(&mut bytes, length.saturating_sub(limit)).unwrap_or(0);
        String::from_utf8_lossy(&bytes[..read]).replace("\r\n", "\n")
    }
}
