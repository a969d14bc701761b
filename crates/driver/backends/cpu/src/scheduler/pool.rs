//! The worker threads. They run streams that nobody waits for, and help with the jobs on the board.
//!
//! Workers start when first needed. One without work spins for a moment and then sleeps until it is woken.
//!
//! No wake-up is lost, as in Dekker's algorithm. A thread that adds work publishes it and then reads `searching`; a
//! worker that stops searching lowers `searching` and then looks for work. All four accesses are sequentially
//! consistent, so at least one of the two sees the other.

use std::{
    collections::VecDeque,
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use weft_device::{Error, ErrorKind, Level, Result};

use super::{
    board::Board,
    sync::{self, AtomicUsize, Instant, Mutex, Parker},
};
use crate::workspace::Workspace;

pub const MAX_THREADS: usize = 4095;
/// Long enough to bridge the gap between two launches of a program's main loop.
const SPIN: Duration = Duration::from_micros(150);
/// A stream is left alone this long, since the thread that fed it often comes straight back to wait, and then runs it
/// with no hand-over in either direction.
const GRACE: Duration = Duration::from_micros(5);
/// After this long, a helper leaves its job for a stream that no other worker is free to run.
const TIME_SLICE: Duration = Duration::from_millis(2);
/// The sleepers that one thread wakes. Each of them wakes as many more.
const FAN_OUT: usize = 3;

/// A stream, as the pool sees it.
pub trait Runnable: Send + Sync {
    fn priority(&self) -> Level;

    /// Whether [`Self::run`] would find work now.
    fn has_work(&self) -> bool;

    /// Called once for each [`Pool::schedule`]. Says whether it found work, and if so it calls `on_start` before that.
    fn run(self: Arc<Self>, on_start: &dyn Fn()) -> bool;
}

pub struct Pool {
    threads: usize,
    cores: usize,
    pub(super) board: Board,
    run_queue: Mutex<VecDeque<Arc<dyn Runnable>>>,
    /// Its length, for those who spin.
    ready_count: AtomicUsize,
    workers: Mutex<Workers>,
    /// Workers that are looking for work, or have been woken to.
    searching: AtomicUsize,
    awake: AtomicUsize,
}

#[derive(Default)]
struct Workers {
    started: usize,
    /// The last to fall asleep is the first to wake, since its cache is the warmest.
    sleepers: Vec<Arc<Parker>>,
}

impl Pool {
    pub fn new(threads: usize, cores: usize) -> Self {
        Self {
            threads,
            cores,
            board: Board::default(),
            run_queue: Mutex::default(),
            ready_count: AtomicUsize::new(0),
            workers: Mutex::default(),
            searching: AtomicUsize::new(0),
            awake: AtomicUsize::new(0),
        }
    }

    pub fn cores(&self) -> usize {
        self.cores
    }

    /// The workers that may stay awake without work. One core is left for the application.
    fn max_spinning(&self) -> usize {
        self.threads.min(self.cores) - 1
    }

    /// `limit`, unless a spinning thread would only delay the one that it waits for.
    pub(super) fn spin_budget(&self, limit: Duration) -> Duration {
        if self.max_spinning() > 0 { limit } else { Duration::ZERO }
    }

    /// Makes sure of one worker, which is all that progress needs.
    pub fn start(self: &Arc<Self>) -> Result<()> {
        let mut workers = self.workers.lock();
        if workers.started == 0 { self.spawn(&mut workers) } else { Ok(()) }
    }

    /// Has a worker run the stream soon, and before those of lower priority.
    pub(super) fn schedule(self: &Arc<Self>, stream: Arc<dyn Runnable>) {
        let mut run_queue = self.run_queue.lock();
        let place = run_queue.partition_point(|other| other.priority() >= stream.priority());
        run_queue.insert(place, stream);
        self.ready_count.store(run_queue.len(), SeqCst);
        drop(run_queue);
        self.wake(1);
    }

    pub(super) fn has_ready_stream(&self) -> bool {
        self.ready_count.load(SeqCst) > 0
    }

    /// Sees to it that this many workers look for work, as far as there are any.
    pub(super) fn wake(self: &Arc<Self>, wanted: usize) {
        for _ in 0..FAN_OUT {
            if self.searching.load(SeqCst) >= wanted || self.awake.load(SeqCst) == self.threads {
                return;
            }
            let mut workers = self.workers.lock();
            if let Some(sleeper) = workers.sleepers.pop() {
                self.count_awake();
                drop(workers);
                sleeper.unpark();
            } else if workers.started == self.threads || self.spawn(&mut workers).is_err() {
                return;
            }
        }
    }

    fn count_awake(&self) {
        self.searching.fetch_add(1, SeqCst);
        self.awake.fetch_add(1, SeqCst);
    }

    fn count_asleep(&self) {
        self.awake.fetch_sub(1, SeqCst);
        self.searching.fetch_sub(1, SeqCst);
    }

    fn spawn(self: &Arc<Self>, workers: &mut Workers) -> Result<()> {
        let pool = self.clone();
        let index = workers.started;
        self.count_awake();
        if let Err(error) = sync::spawn_worker(move || pool.work(index)) {
            self.count_asleep();
            return Err(Error::new(ErrorKind::Resources, format!("no worker thread could be started: {error}")));
        }
        workers.started += 1;
        Ok(())
    }

    fn work(self: Arc<Self>, index: usize) {
        let parker = Arc::new(Parker::for_this_thread());
        let mut workspace = Workspace::default();
        let mut grace_ends = Some(Instant::now());
        let mut idle_since = Instant::now();
        loop {
            let now = Instant::now();
            if !self.has_ready_stream() {
                grace_ends = None;
            } else if now >= *grace_ends.get_or_insert(now + self.spin_budget(GRACE)) {
                self.run_stream();
                grace_ends = None;
                idle_since = Instant::now();
                continue;
            }
            if let Some(helper) = self.board.join() {
                self.stop_searching();
                helper.help(index, &mut workspace, |spent| spent < TIME_SLICE || !self.has_ready_stream());
                self.resume_searching();
                workspace.trim();
                // A stream that is ready by now has had its grace.
                idle_since = Instant::now();
                grace_ends = Some(idle_since);
            } else if grace_ends.is_none() && self.sleep(&parker, now - idle_since >= SPIN) {
                idle_since = Instant::now();
                grace_ends = Some(idle_since);
            } else {
                sync::spin_loop();
            }
        }
    }

    fn run_stream(self: &Arc<Self>) {
        let mut run_queue = self.run_queue.lock();
        let Some(stream) = run_queue.pop_front() else { return };
        self.ready_count.store(run_queue.len(), SeqCst);
        drop(run_queue);
        if stream.run(&|| self.stop_searching()) {
            self.resume_searching();
        }
    }

    /// Whoever counted on this worker for other work gets another.
    fn stop_searching(self: &Arc<Self>) {
        self.searching.fetch_sub(1, SeqCst);
        let streams = self.run_queue.lock().iter().filter(|stream| stream.has_work()).count();
        self.wake(self.board.vacancies() + streams);
    }

    fn resume_searching(&self) {
        self.searching.fetch_add(1, SeqCst);
    }

    /// Sleeps if the worker has spun for long enough or there is no core for it, and says whether it did.
    fn sleep(self: &Arc<Self>, parker: &Arc<Parker>, has_spun: bool) -> bool {
        let should_sleep = || has_spun || self.awake.load(SeqCst) > self.max_spinning();
        if !should_sleep() {
            return false;
        }
        let mut workers = self.workers.lock();
        if !should_sleep() {
            return false;
        }
        workers.sleepers.push(parker.clone());
        self.count_asleep();
        drop(workers);
        // Work that came while this worker still counted as searching has woken nobody.
        self.wake(self.board.vacancies() + self.ready_count.load(SeqCst));
        parker.park();
        true
    }
}
