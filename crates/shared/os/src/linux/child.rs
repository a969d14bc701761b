//! Children of this process, and what they print.

use std::{
    ffi::CStr,
    fs::{self, File},
    io,
    os::unix::{
        fs::FileExt,
        process::{CommandExt, ExitStatusExt},
    },
    process::{Child, Command, ExitStatus, Stdio},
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
