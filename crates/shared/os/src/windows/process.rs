//! This process: its start and its end.

use std::{
    env,
    ffi::{OsString, c_int, c_void},
    fs::File,
    io::{self, Write},
    os::windows::io::BorrowedHandle,
    path::PathBuf,
    process::Command,
    sync::{
        OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
};

use windows_sys::Win32::{
    Foundation::STATUS_FATAL_APP_EXIT,
    System::{
        Diagnostics::Debug::*,
        Threading::{GetCurrentProcess, TerminateProcess},
    },
};

use super::{c_runtime, job::Job};
use crate::sync::Mutex;

pub fn executable() -> io::Result<PathBuf> {
    env::current_exe()
}

/// An elevated process sees them too. It belongs to the same user, and so does the rest of its environment.
pub fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

pub fn is_traced() -> bool {
    // SAFETY: it only returns a flag.
    unsafe { IsDebuggerPresent() != 0 }
}

/// Whether the other threads have been ended, wherever they were, and this one holds the loader's lock.
fn is_past_exit() -> bool {
    #[link(name = "ntdll", kind = "raw-dylib")]
    unsafe extern "system" {
        safe fn RtlDllShutdownInProgress() -> u8;
    }
    RtlDllShutdownInProgress() != 0
}

/// Only an `exit` of one of the system's C libraries calls it. A DLL's own handlers would run under the loader's lock.
pub fn at_exit(handler: extern "C" fn()) {
    static HANDLERS: Mutex<Vec<extern "C" fn()>> = Mutex::new(Vec::new());
    extern "C" fn run_latest() {
        let latest = (!is_past_exit()).then(|| HANDLERS.lock().pop());
        latest.flatten().inspect(|handler| handler());
    }
    HANDLERS.lock().push(handler);
    c_runtime::at_exit(run_latest);
}

/// It runs under the loader's lock, since nothing else comes after the program's destructors.
pub fn at_very_end(handler: fn()) {
    const PROCESS_DETACH: u32 = 0;
    static HANDLER: OnceLock<fn()> = OnceLock::new();
    #[used]
    #[unsafe(link_section = ".CRT$XLC")]
    static CALLBACK: extern "system" fn(*mut c_void, u32, *mut c_void) = run;
    extern "system" fn run(_: *mut c_void, reason: u32, _: *mut c_void) {
        static TURNS: AtomicUsize = AtomicUsize::new(0);
        if reason == PROCESS_DETACH && TURNS.fetch_add(1, Ordering::Relaxed) == 0 {
            HANDLER.get().inspect(|handler| handler());
        }
    }
    _ = HANDLER.set(handler);
}

pub fn stop_in_debugger() -> bool {
    let is_traced = is_traced();
    if is_traced {
        // SAFETY: the debugger takes the exception.
        unsafe { DebugBreak() };
    }
    is_traced
}

/// # Safety
/// There is nothing to promise, since no process forks here.
pub unsafe fn at_fork(_: extern "C" fn()) {}

pub fn exit_at_once(status: i32) -> ! {
    // SAFETY: it has no precondition.
    unsafe { TerminateProcess(GetCurrentProcess(), status as u32) };
    std::process::abort()
}

/// No process can become another here, so this one waits and takes the other's status.
pub fn replace_with(command: &mut Command) -> io::Error {
    match super::child::run_in_foreground(command) {
        Ok(status) => std::process::exit(status.code().unwrap_or(1)),
        Err(error) => error,
    }
}

/// # Safety
/// There is nothing to promise: a helper inherits only its standard streams.
pub unsafe fn close_inherited_files() {}

/// A fault ends the process with the exception's code, and opens no window.
pub(super) fn crash_silently() {
    unsafe extern "system" fn end(fault: *const EXCEPTION_POINTERS) -> i32 {
        // SAFETY: the system passes the exception's record.
        exit_at_once(unsafe { (*(*fault).ExceptionRecord).ExceptionCode })
    }
    extern "C" fn end_aborted(_: c_int) {
        exit_at_once(STATUS_FATAL_APP_EXIT)
    }
    // SAFETY: the filter only ends the process.
    unsafe {
        SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
        SetUnhandledExceptionFilter(Some(end));
    }
    c_runtime::on_abort(end_aborted);
}

/// What it starts ends with it.
pub fn become_expendable() {
    crash_silently();
    if let Ok(job) = Job::ending_with_its_owner() {
        // SAFETY: that handle is always open.
        _ = job.add(&unsafe { BorrowedHandle::borrow_raw(GetCurrentProcess()) });
        std::mem::forget(job);
    }
}

/// In perf's form, in the temporary folder.
pub fn name_code(start: *const u8, length: usize, name: &str) -> io::Result<()> {
    let path = env::temp_dir().join(format!("perf-{}.map", std::process::id()));
    let mut file = File::options().append(true).create(true).open(path)?;
    file.write_all(format!("{:x} {length:x} {name}\n", start.addr()).as_bytes())
}
