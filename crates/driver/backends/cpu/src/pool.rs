//! The worker threads. They run streams that nobody waits for, and help with commands that are worth sharing.
//!
//! Workers start when first needed. One without work spins for a moment and then sleeps until it is summoned.

use std::{
    collections::VecDeque,
    hint,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    thread::{self, Thread},
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use weft_device::{Error, ErrorKind, Result};

use crate::{THREAD_STACK, share::Tables, stream::Line, workspace::Workspace};

pub const MAX_THREADS: usize = 4095;
/// Long enough to bridge the gap between two launches of a program's main loop.
const SPIN: Duration = Duration::from_micros(150);
/// A stream is left alone this long, since the thread that fed it often comes straight back to wait, and then runs it
/// with no hand-over in either direction.
const GRACE: Duration = Duration::from_micros(5);
/// The sleepers that one thread wakes. Each of them wakes as many more.
const FAN_OUT: usize = 3;

pub struct Pool {
    threads: usize,
    cores: usize,
    pub tables: Tables,
    ready: Mutex<VecDeque<Arc<Line>>>,
    ready_count: AtomicUsize,
    crew: Mutex<Crew>,
    /// Workers that are looking for work, or have been woken to.
    searching: AtomicUsize,
    awake: AtomicUsize,
}

#[derive(Default)]
struct Crew {
    started: usize,
    /// The last to fall asleep is the first to wake, since its cache is the warmest.
    sleepers: Vec<Arc<Sleeper>>,
}

struct Sleeper {
    thread: Thread,
    summoned: AtomicBool,
}

/// Spins until the condition holds or the time is up, and says which.
pub fn spin_until(limit: Duration, condition: impl Fn() -> bool) -> bool {
    let mut start = None;
    while !condition() {
        if start.get_or_insert_with(Instant::now).elapsed() >= limit {
            return false;
        }
        hint::spin_loop();
    }
    true
}

impl Pool {
    pub fn new(threads: usize, cores: usize) -> Self {
        Self {
            threads,
            cores,
            tables: Tables::default(),
            ready: Mutex::default(),
            ready_count: AtomicUsize::new(0),
            crew: Mutex::default(),
            searching: AtomicUsize::new(0),
            awake: AtomicUsize::new(0),
        }
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    pub fn cores(&self) -> usize {
        self.cores
    }

    /// The workers that may stay awake without work. One core is left for the application.
    fn spin_limit(&self) -> usize {
        self.threads.min(self.cores) - 1
    }

    /// `limit`, unless a spinning thread would only delay the one that it waits for.
    pub fn patience(&self, limit: Duration) -> Duration {
        if self.spin_limit() > 0 { limit } else { Duration::ZERO }
    }

    /// Makes sure of one worker, which is all that progress needs.
    pub fn start(self: &Arc<Self>) -> Result<()> {
        let mut crew = self.crew.lock();
        if crew.started == 0 { self.hire(&mut crew) } else { Ok(()) }
    }

    /// Has a worker run the stream soon.
    pub fn schedule(self: &Arc<Self>, line: Arc<Line>) {
        let mut ready = self.ready.lock();
        ready.push_back(line);
        self.ready_count.store(ready.len(), SeqCst);
        drop(ready);
        self.summon(1);
    }

    pub fn has_ready_stream(&self) -> bool {
        self.ready_count.load(SeqCst) > 0
    }

    /// Sees to it that this many workers look for work, as far as there are any.
    pub fn summon(self: &Arc<Self>, wanted: usize) {
        for _ in 0..FAN_OUT {
            if self.searching.load(SeqCst) >= wanted || self.awake.load(SeqCst) == self.threads {
                return;
            }
            let mut crew = self.crew.lock();
            if let Some(sleeper) = crew.sleepers.pop() {
                self.count_awake();
                drop(crew);
                sleeper.summoned.store(true, SeqCst);
                sleeper.thread.unpark();
            } else if crew.started == self.threads || self.hire(&mut crew).is_err() {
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

    fn hire(self: &Arc<Self>, crew: &mut Crew) -> Result<()> {
        let (pool, index) = (self.clone(), crew.started);
        self.count_awake();
        if let Err(error) =
            weft_os::thread::spawn_on_permitted_cores("weft-worker", THREAD_STACK, move || pool.work(index))
        {
            self.count_asleep();
            return Err(Error::new(ErrorKind::Resources, format!("no worker thread could be started: {error}")));
        }
        crew.started += 1;
        Ok(())
    }

    fn work(self: Arc<Self>, index: usize) {
        let sleeper = Arc::new(Sleeper { thread: thread::current(), summoned: AtomicBool::new(false) });
        let mut workspace = Workspace::default();
        let mut grace_ends = Some(Instant::now());
        let mut idle_since = Instant::now();
        loop {
            let now = Instant::now();
            if !self.has_ready_stream() {
                grace_ends = None;
            } else if now >= *grace_ends.get_or_insert(now + self.patience(GRACE)) {
                self.serve_stream();
                (grace_ends, idle_since) = (None, Instant::now());
                continue;
            }
            if let Some(seat) = self.tables.join() {
                self.while_busy(|| seat.help(index, &mut workspace));
                workspace.trim();
                // A stream that is ready by now has had its grace.
                idle_since = Instant::now();
                grace_ends = Some(idle_since);
            } else if grace_ends.is_none() && self.sleep(&sleeper, now - idle_since >= SPIN) {
                idle_since = Instant::now();
                grace_ends = Some(idle_since);
            } else {
                hint::spin_loop();
            }
        }
    }

    fn serve_stream(self: &Arc<Self>) {
        let mut ready = self.ready.lock();
        let Some(line) = ready.pop_front() else { return };
        self.ready_count.store(ready.len(), SeqCst);
        drop(ready);
        if let Some(runner) = line.claim() {
            self.while_busy(|| line.serve(runner));
        }
    }

    /// Stops searching for a while. Whoever counted on this worker for other work gets another.
    fn while_busy(self: &Arc<Self>, work: impl FnOnce()) {
        self.searching.fetch_sub(1, SeqCst);
        self.summon(self.vacancies());
        work();
        self.searching.fetch_add(1, SeqCst);
    }

    fn vacancies(&self) -> usize {
        self.tables.free_seats() + self.ready.lock().iter().filter(|line| line.is_unattended()).count()
    }

    /// Sleeps if the worker is tired of spinning or there is no core for it, and says whether it did.
    fn sleep(self: &Arc<Self>, sleeper: &Arc<Sleeper>, tired: bool) -> bool {
        let should_sleep = || tired || self.awake.load(SeqCst) > self.spin_limit();
        if !should_sleep() {
            return false;
        }
        let mut crew = self.crew.lock();
        if !should_sleep() {
            return false;
        }
        crew.sleepers.push(sleeper.clone());
        self.count_asleep();
        drop(crew);
        // Work that came while this worker still counted as searching has summoned nobody.
        self.summon(self.tables.free_seats() + self.ready_count.load(SeqCst));
        while !sleeper.summoned.swap(false, SeqCst) {
            thread::park();
        }
        true
    }
}
