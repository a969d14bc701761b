//! Keeps the process's exit from pulling a GPU's driver down under a thread that is in it.
//!
//! Such libraries have static destructors, which `exit` runs while other threads go on. A handler that runs before them
//! waits for the threads that are inside, and turns away those that come later.

use std::{
    thread::{self, ThreadId},
    time::{Duration, Instant},
};

use weft_os::{
    fork::PerProcess,
    sync::{Condvar, Mutex},
};

use crate::{Error, ErrorKind, Result};

/// The most that an exit waits, since a kernel need not end.
const MAX_DELAY: Duration = Duration::from_secs(5);
/// A thread that is turned away learns of it only after this long. The process has usually ended by then, and an
/// application that treats every error as fatal has not changed its exit status.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Default)]
struct Gate {
    state: Mutex<State>,
    emptied: Condvar,
}

#[derive(Default)]
struct State {
    inside: usize,
    exiting: Option<ThreadId>,
}

fn gate() -> &'static Gate {
    static GATE: PerProcess<Gate> = PerProcess::new();
    GATE.get_or_init(Gate::default)
}

/// While it lives, an exit waits.
pub struct ExitGuard(&'static Gate);

impl ExitGuard {
    /// Gives the guards their effect. To be called again after a library's first compilation: that registers some
    /// of its destructors, and the handler that was registered last runs first.
    pub fn arm() {
        weft_os::process::at_exit(close);
    }

    /// Fails once another thread has begun to exit.
    pub fn new() -> Result<Self> {
        Self::unless_exiting().ok_or_else(|| {
            thread::sleep(GRACE);
            Error::new(ErrorKind::Resources, "the process is exiting")
        })
    }

    /// The same without the delay, for a clean-up that the end of the process makes needless.
    pub fn unless_exiting() -> Option<Self> {
        let gate = gate();
        let mut state = gate.state.lock();
        if state.exiting.is_some_and(|exiting| exiting != thread::current().id()) {
            return None;
        }
        state.inside += 1;
        Some(Self(gate))
    }

    /// Whether the process is exiting, so that a thread should drop its guards before it asks for another.
    pub fn is_awaited() -> bool {
        gate().state.lock().exiting.is_some()
    }
}

impl Drop for ExitGuard {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.inside -= 1;
        self.0.emptied.notify_all();
    }
}

extern "C" fn close() {
    let gate = gate();
    let mut state = gate.state.lock();
    if state.exiting.replace(thread::current().id()).is_some() {
        return;
    }
    let start = Instant::now();
    while state.inside > 0 && start.elapsed() < MAX_DELAY {
        gate.emptied.wait_for(&mut state, MAX_DELAY.saturating_sub(start.elapsed()));
    }
}
