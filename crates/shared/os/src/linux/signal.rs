//! Keeps signals away from the driver's threads, and the driver's own writes from raising any.

use std::{ffi::c_int, io, mem, ptr};

/// A fault in a kernel should reach the application's crash handler, so these are never blocked.
pub(super) const FAULTS: [c_int; 6] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP, libc::SIGSYS];

/// Runs `write`, so that a closed pipe or a file that passes `ulimit -f` gives only an error.
pub fn without_write_signals<T>(write: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let _blocked = Blocked::only(&[libc::SIGPIPE, libc::SIGXFSZ]);
    write().inspect_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => discard_pending(libc::SIGPIPE),
        io::ErrorKind::FileTooLarge => discard_pending(libc::SIGXFSZ),
        _ => {}
    })
}

fn discard_pending(signal: c_int) {
    let at_once = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call only reads the set and the time.
    unsafe { libc::sigtimedwait(&set_of(&[signal]), ptr::null_mut(), &at_once) };
}

/// For a helper's first thread: it takes every signal again, but that of `ulimit -f`.
pub fn unblock_for_helper() {
    // SAFETY: the call only reads the set.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &set_of(&[libc::SIGXFSZ]), ptr::null_mut()) };
}

fn set_of(signals: &[c_int]) -> libc::sigset_t {
    // SAFETY: zeros are the empty set, and the calls write only to it.
    unsafe {
        let mut set = mem::zeroed();
        signals.iter().for_each(|&signal| _ = libc::sigaddset(&mut set, signal));
        set
    }
}

/// While this lives, its thread does not take some signals. Threads and processes that it starts inherit that.
pub(super) struct Blocked {
    before: libc::sigset_t,
}

impl Blocked {
    pub fn only(signals: &[c_int]) -> Self {
        Self::with_mask(libc::SIG_BLOCK, &set_of(signals))
    }

    pub fn all_but_faults() -> Self {
        let mut set = set_of(&[]);
        // SAFETY: the calls write only to the set.
        unsafe {
            libc::sigfillset(&mut set);
            FAULTS.iter().for_each(|&fault| _ = libc::sigdelset(&mut set, fault));
        }
        Self::with_mask(libc::SIG_SETMASK, &set)
    }

    fn with_mask(how: c_int, set: &libc::sigset_t) -> Self {
        let mut before = set_of(&[]);
        // SAFETY: the call reads one set and writes the other.
        unsafe { libc::pthread_sigmask(how, set, &mut before) };
        Self { before }
    }
}

impl Drop for Blocked {
    fn drop(&mut self) {
        // SAFETY: the call only reads the set.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.before, ptr::null_mut()) };
    }
}
