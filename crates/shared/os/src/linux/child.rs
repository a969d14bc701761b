//! Children of this process, and what they print.

use std::{
    ffi::{CStr, c_int, c_void},
    fs::{self, File},
    io, mem,
    os::unix::{
        fs::FileExt,
        process::{CommandExt, ExitStatusExt},
    },
    process::{Child, Command, ExitStatus, Stdio},
    ptr,
    sync::atomic::{AtomicI32, Ordering::Relaxed},
    time::Duration,
};

use rustix::{
    fs::{MemfdFlags, memfd_create},
    process::{Pid, Signal, kill_process_group},
};

use super::file::above_standard_streams;

/// Starts the command as the leader of a process group, where a Ctrl-C that this process survives does not reach it.
pub fn spawn_group(command: &mut Command) -> io::Result<Child> {
    command.process_group(0).spawn()
}

/// Runs the command to its end, and outlives the signals that are meant to end it. The terminal sends its own to both
/// processes; those that `kill` sends to this one are passed on.
pub fn run_in_foreground(command: &mut Command) -> io::Result<ExitStatus> {
    const SIGNALS: [c_int; 4] = [libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGHUP];
    static CHILD: AtomicI32 = AtomicI32::new(0);
    extern "C" fn relay(signal: c_int, origin: *mut libc::siginfo_t, _: *mut c_void) {
        // SAFETY: the system passes the signal's origin, and `kill` may be called in a handler.
        unsafe {
            if (*origin).si_code != libc::SI_KERNEL {
                libc::kill(CHILD.load(Relaxed), signal);
            }
        }
    }
    let mut child = command.spawn()?;
    CHILD.store(child.id() as i32, Relaxed);
    // SAFETY: zeros are a valid action, and the handler has the type that SA_SIGINFO asks for.
    let before = SIGNALS.map(|signal| unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = relay as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        let mut before = mem::zeroed();
        libc::sigaction(signal, &action, &mut before);
        before
    });
    let status = child.wait();
    for (signal, before) in SIGNALS.into_iter().zip(&before) {
        // SAFETY: it is the action that the signal had.
        unsafe { libc::sigaction(signal, before, ptr::null_mut()) };
    }
    status
}

/// The exit code, or 128 plus the signal that ended the process.
pub fn shell_status(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}

/// Ends every process in the group that a child leads. The child must not have been waited for.
pub fn kill_group(child: &Child) {
    _ = kill_process_group(Pid::from_child(child), Signal::KILL);
}

/// The longest that one of the child's threads has been ready to run without running.
pub fn run_queue_delay(child: &Child) -> Duration {
    let threads = fs::read_dir(format!("/proc/{}/task", child.id())).into_iter().flatten().flatten();
    let delay = |thread: fs::DirEntry| {
        let numbers = fs::read_to_string(thread.path().join("schedstat")).ok()?;
        numbers.split(' ').nth(1)?.parse().ok()
    };
    Duration::from_nanos(threads.filter_map(delay).max().unwrap_or(0))
}

/// What made a process crash, if it did, as in "segmentation fault, signal 11".
pub fn crash_cause(status: ExitStatus) -> Option<String> {
    let signal = status.signal()?;
    // SAFETY: `strsignal` returns a C string, which is copied at once.
    let name = unsafe { CStr::from_ptr(libc::strsignal(signal)) }.to_string_lossy().to_lowercase();
    Some(format!("{name}, signal {signal}"))
}

/// Takes what a child prints. It needs no writable folder, and never makes the child wait as a pipe would.
pub struct CapturedOutput(File);

impl CapturedOutput {
    pub fn new() -> io::Result<Self> {
        let file = memfd_create(c"weft-output", MemfdFlags::CLOEXEC)?;
        Ok(Self(above_standard_streams(file)?.into()))
    }

    pub fn as_stdio(&self) -> io::Result<Stdio> {
        Ok(self.0.try_clone()?.into())
    }

    /// The text of the last `limit` bytes.
    pub fn tail(&self, limit: u64) -> String {
        let length = self.0.metadata().map_or(0, |metadata| metadata.len());
        let mut bytes = vec![0; length.min(limit) as usize];
        let read = self.0.read_at(&mut bytes, length.saturating_sub(limit)).unwrap_or(0);
        String::from_utf8_lossy(&bytes[..read]).into_owned()
    }
}
