//! Which of a cluster's workers are looking for work, and which can be woken or started.

use std::{
    io,
    sync::{Arc, atomic::Ordering::SeqCst},
};

use super::sync::{AtomicUsize, Mutex, Parker};

#[repr(align(128))]
pub struct Roster {
    /// Workers that are looking for work, or have been woken to.
    searching: AtomicUsize,
    /// Workers that sleep or have not been started. It changes only under the lock.
    resting: AtomicUsize,
    workers: Mutex<Workers>,
}

#[derive(Default)]
struct Workers {
    started: u32,
    /// The last to fall asleep is the first to wake, since its cache is the warmest.
    sleepers: Vec<Arc<Parker>>,
}

impl Roster {
    pub fn new(size: usize) -> Self {
        Self { searching: AtomicUsize::new(0), resting: AtomicUsize::new(size), workers: Mutex::default() }
    }

    pub fn searching(&self) -> usize {
        self.searching.load(SeqCst)
    }

    pub fn has_started(&self) -> bool {
        self.workers.lock().started > 0
    }

    pub fn stop_searching(&self) {
        self.searching.fetch_sub(1, SeqCst);
    }

    pub fn resume_searching(&self) {
        self.searching.fetch_add(1, SeqCst);
    }

    /// Wakes a sleeper, or else has `spawn` start the worker with the next number. Says whether there was either.
    /// `awake` counts for all clusters.
    pub fn wake(&self, awake: &AtomicUsize, spawn: impl FnOnce(u32) -> io::Result<()>) -> io::Result<bool> {
        if self.resting.load(SeqCst) == 0 {
            return Ok(false);
        }
        let mut workers = self.workers.lock();
        if self.resting.load(SeqCst) == 0 {
            return Ok(false);
        }
        self.resume_searching();
        self.resting.fetch_sub(1, SeqCst);
        awake.fetch_add(1, SeqCst);
        if let Some(sleeper) = workers.sleepers.pop() {
            drop(workers);
            sleeper.unpark();
        } else if let Err(error) = spawn(workers.started) {
            awake.fetch_sub(1, SeqCst);
            self.count_resting();
            return Err(error);
        } else {
            workers.started += 1;
        }
        Ok(true)
    }

    /// For a searching worker that is about to park.
    pub fn add_sleeper(&self, parker: Arc<Parker>) {
        let mut workers = self.workers.lock();
        workers.sleepers.push(parker);
        self.count_resting();
    }

    fn count_resting(&self) {
        self.resting.fetch_add(1, SeqCst);
        self.stop_searching();
    }
}
