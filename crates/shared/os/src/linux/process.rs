//! This process: its start, its forks and its end.

use std::{
    ffi::OsString,
    fs::{self, File},
    io::{self, Write},
    os::unix::{fs::OpenOptionsExt, process::CommandExt},
    path::PathBuf,
    process::Command,
    ptr::null_mut,
    sync::atomic::{AtomicPtr, Ordering},
};

use rustix::process::{Resource, Rlimit, Signal, set_parent_process_death_signal, setrlimit};

/// This program's file. A bare chroot has no /proc to ask, so there it is the name that it was started by.
pub fn executable() -> io::Result<PathBuf> {
    let started_as = || super::path::from_bytes(rustix::param::linux_execfn().to_bytes());
    std::env::current_exe().or_else(|_| fs::canonicalize(started_as()))
}

/// A variable's value, unless it is empty. A set-user-ID program or the like sees none, or its caller could choose the
/// code that it runs and the files that it writes.
pub fn variable(name: &str) -> Option<OsString> {
    // SAFETY: it only reads the auxiliary vector.
    let is_privileged = unsafe { libc::getauxval(libc::AT_SECURE) != 0 };
    std::env::var_os(name).filter(|value| !is_privileged && !value.is_empty())
}

/// Whether a debugger or the like is attached.
pub fn is_traced() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    status.lines().filter_map(|line| line.strip_prefix("TracerPid:")).any(|tracer| tracer.trim() != "0")
}

/// Has `handler` called when the process exits. Later handlers run first.
pub fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the C library runs a library's handlers before it unloads it.
    unsafe { libc::atexit(handler) };
}

/// Has `handler` called when the process exits, after the handlers of [`at_exit`] and the program's static destructors.
/// There is room for one handler.
pub fn at_very_end(handler: fn()) {
    static HANDLER: AtomicPtr<()> = AtomicPtr::new(null_mut());
    #[used]
    #[unsafe(link_section = ".fini_array")]
    static DESTRUCTOR: extern "C" fn() = run;
    extern "C" fn run() {
        // SAFETY: it is null, or the function that was stored below.
        let handler: Option<fn()> = unsafe { std::mem::transmute(HANDLER.load(Ordering::Acquire)) };
        handler.inspect(|handler| handler());
    }
    HANDLER.store(handler as *mut (), Ordering::Release);
}

/// Hands this thread to the debugger, if there is one. It takes no signal handler, and a blocked signal is no obstacle.
pub fn stop_in_debugger() -> bool {
    let status = fs::read_to_string("/proc/thread-self/status").unwrap_or_default();
    let is_traced = status.lines().any(|line| line.strip_prefix("TracerPid:").is_some_and(|id| id.trim() != "0"));
    if is_traced {
        // SAFETY: the debugger takes the signal. The sets are valid, and the thread's mask is put back.
        unsafe {
            let mut trap = std::mem::zeroed();
            let mut before = std::mem::zeroed();
            libc::sigaddset(&mut trap, libc::SIGTRAP);
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &trap, &mut before);
            libc::raise(libc::SIGTRAP);
            libc::pthread_sigmask(libc::SIG_SETMASK, &before, null_mut());
        }
    }
    is_traced
}

/// Has `handler` called in the child of every later `fork`.
///
/// # Safety
/// The child has one thread, and any lock may be held for good. `handler` must be sound there.
pub unsafe fn at_fork(handler: extern "C" fn()) {
    // SAFETY: the caller vouches for the handler.
    unsafe { libc::pthread_atfork(None, None, Some(handler)) };
}

/// Ends the process without running exit handlers or the libraries' destructors.
pub fn exit_at_once(status: i32) -> ! {
    // SAFETY: `_exit` has no precondition.
    unsafe { libc::_exit(status) }
}

/// Becomes the command's program, or returns why not.
pub fn replace_with(command: &mut Command) -> io::Error {
    command.exec()
}

/// Closes every file but the standard streams.
///
/// # Safety
/// Nothing in the process may own an open file yet.
pub unsafe fn close_inherited_files() {
    // SAFETY: the caller vouches that the descriptors have no owner.
    unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) };
}

/// For a process that tries out other people's code: a fault ends it as it would a C program, but with no core
/// file, and a hang ends with its parent.
pub fn become_expendable() {
    _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
    _ = set_parent_process_death_signal(Some(Signal::KILL));
    for fault in [libc::SIGSEGV, libc::SIGBUS] {
        // SAFETY: the default action runs no code of ours.
        unsafe { libc::signal(fault, libc::SIG_DFL) };
    }
}

/// Tells the system's profiler, `perf`, the name of some generated code.
pub fn name_code(start: *const u8, length: usize, name: &str) -> io::Result<()> {
    let path = format!("/tmp/perf-{}.map", std::process::id());
    let mut file = File::options().append(true).create(true).custom_flags(libc::O_NOFOLLOW).open(path)?;
    let line = format!("{:x} {length:x} {name}\n", start.addr());
    super::signal::without_write_signals(|| file.write_all(line.as_bytes()))
}
