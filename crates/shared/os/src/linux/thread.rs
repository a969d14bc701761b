//! Threads, and the cores that they may run on.

use std::{io, mem, ptr, sync::OnceLock, thread};

use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

/// A fault in a kernel should reach the application's crash handler, so these stay unblocked.
const FAULTS: [libc::c_int; 6] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP, libc::SIGSYS];

/// The affinity mask at discovery. A thread inherits its creator's, which OpenMP may since have cut to one core.
static AFFINITY: OnceLock<CpuSet> = OnceLock::new();

/// Starts a detached thread that takes none of the application's signals.
pub fn spawn(name: &str, stack_size: usize, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let builder = thread::Builder::new().name(name.into()).stack_size(stack_size);
    let _blocked = BlockedSignals::new();
    builder.spawn(body).map(drop)
}

/// As [`spawn`], on the cores that [`permitted_cores`] first counted.
pub fn spawn_on_permitted_cores(name: &str, stack_size: usize, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    spawn(name, stack_size, move || {
        if let Some(mask) = AFFINITY.get() {
            // After a refusal the thread keeps the mask that it inherited.
            _ = sched_setaffinity(None, mask);
        }
        body();
    })
}

/// The cores that this thread's affinity mask and the cgroup's quota permit.
pub fn permitted_cores() -> usize {
    if let Ok(mask) = sched_getaffinity(None) {
        _ = AFFINITY.set(mask);
    }
    thread::available_parallelism().map_or(1, usize::from)
}

/// While this lives, its thread takes no signal but [`FAULTS`].
pub(super) struct BlockedSignals {
    before: libc::sigset_t,
}

impl BlockedSignals {
    pub fn new() -> Self {
        // SAFETY: zeros are a valid set, and the calls write only to the two sets.
        unsafe {
            let mut blocked = mem::zeroed();
            libc::sigfillset(&mut blocked);
            for fault in FAULTS {
                libc::sigdelset(&mut blocked, fault);
            }
            let mut before = mem::zeroed();
            libc::pthread_sigmask(libc::SIG_SETMASK, &blocked, &mut before);
            Self { before }
        }
    }
}

impl Drop for BlockedSignals {
    fn drop(&mut self) {
        // SAFETY: the call only reads the set.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.before, ptr::null_mut()) };
    }
}
