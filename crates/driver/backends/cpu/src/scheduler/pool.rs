//! The worker threads. They run streams that nobody waits for, and help with the jobs on the board.
//!
//! Workers start when first needed. One without work spins for a moment and then sleeps until it is woken.
//!
//! No wake-up is lost, as in Dekker's algorithm. A thread that adds work publishes it and then counts the searching
//! workers; a worker that stops searching lowers that count and then looks for work. All four accesses are sequentially
//! consistent, so at least one of the two sees the other.
//!
//! A vacancy is at first the business of its own cluster alone. Only when that has nobody left is a shortage declared,
//! during which every worker looks after every cluster.

use std::{
    collections::VecDeque,
    io,
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use weft_device::{Error, ErrorKind, Level, Result};

use super::{
    board::{Board, Helper},
    job::Seat,
    roster::Roster,
    sync::{self, AtomicBool, AtomicUsize, Instant, Mutex, Parker},
    topology::{Section, Topology},
};
use crate::workspace::Workspace;

pub const MAX_THREADS: usize = 4095;
/// Long enough to bridge the gap between two launches of a program's main loop.
const SPIN: Duration = Duration::from_micros(150);
/// A stream is left alone this long, since the thread that fed it often comes straight back to wait, and then runs it
/// with no hand-over in either direction.
const GRACE: Duration = Duration::from_micros(5);
/// Each worker waits so much longer than the one before, or all would rush at the run queue's lock.
const STAGGER: Duration = Duration::from_nanos(100);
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
    pub topology: Topology,
    pub(super) board: Board,
    /// For each cluster.
    rosters: Box<[Roster]>,
    run_queue: RunQueue,
    alerts: Alerts,
}

#[derive(Default)]
#[repr(align(128))]
struct RunQueue(Mutex<VecDeque<Arc<dyn Runnable>>>);

/// What all the spinning workers read. Joining and leaving a job write none of it.
#[derive(Default)]
#[repr(align(128))]
struct Alerts {
    /// The length of the run queue.
    ready_count: AtomicUsize,
    has_shortage: AtomicBool,
    awake: AtomicUsize,
}

impl Pool {
    pub fn new(topology: Topology, cores: usize) -> Self {
        let rosters: Box<[_]> = topology.cluster_sizes().map(Roster::new).collect();
        let threads = topology.cluster_sizes().sum();
        let board = Board::new(rosters.len());
        Self { threads, cores, topology, board, rosters, run_queue: RunQueue::default(), alerts: Alerts::default() }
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

    /// The cluster of the calling thread.
    pub(super) fn home(&self) -> usize {
        match self.rosters.len() {
            1 => 0,
            _ => sync::own_cluster().unwrap_or_else(|| self.topology.cluster_of(sync::current_core())),
        }
    }

    /// Makes sure of one worker, which is all that progress needs.
    pub fn start(self: &Arc<Self>) -> Result<()> {
        if self.rosters.iter().any(Roster::has_started) {
            return Ok(());
        }
        let refused = |error| Error::new(ErrorKind::Resources, format!("no worker thread could be started: {error}"));
        self.wake_in(self.home()).map(drop).map_err(refused)
    }

    /// Has a worker run the stream soon, and before those of lower priority.
    pub(super) fn schedule(self: &Arc<Self>, stream: Arc<dyn Runnable>) {
        let mut run_queue = self.run_queue.0.lock();
        let place = run_queue.partition_point(|other| other.priority() >= stream.priority());
        run_queue.insert(place, stream);
        self.alerts.ready_count.store(run_queue.len(), SeqCst);
        drop(run_queue);
        let home = self.home();
        if !self.has_searchers(home, 1) {
            self.wake_near(home);
        }
    }

    fn ready_count(&self) -> usize {
        self.alerts.ready_count.load(SeqCst)
    }

    pub(super) fn has_ready_stream(&self) -> bool {
        self.ready_count() > 0
    }

    /// For the owner of a job that has just been posted. A sleeping cluster needs only one call, and wakes itself.
    pub(super) fn call_helpers(self: &Arc<Self>, sections: &[Section]) {
        sections.iter().for_each(|section| self.staff(section.cluster, FAN_OUT.div_ceil(sections.len())));
    }

    /// Sees to it that a worker is coming for each of the cluster's vacancies, by waking up to `most`.
    fn staff(self: &Arc<Self>, cluster: usize, most: usize) {
        for _ in 0..most {
            // In this order, a worker that joins meanwhile is not missed.
            if self.rosters[cluster].searching() >= self.board.vacancies(cluster) {
                return;
            }
            if !self.wake_in(cluster).unwrap_or(false) {
                return self.declare_shortage(cluster);
            }
        }
    }

    fn declare_shortage(self: &Arc<Self>, cluster: usize) {
        if self.rosters.len() > 1 {
            if !self.has_shortage() {
                self.alerts.has_shortage.store(true, SeqCst);
            }
            self.staff_all(cluster, 0);
        }
    }

    fn has_shortage(&self) -> bool {
        self.alerts.has_shortage.load(SeqCst)
    }

    /// Sees to it that a worker is coming for every vacancy anywhere, and for this many streams.
    fn staff_all(self: &Arc<Self>, home: usize, streams: usize) {
        for _ in 0..FAN_OUT {
            if self.alerts.awake.load(SeqCst) == self.threads {
                return;
            }
            let searching: usize = self.rosters.iter().map(Roster::searching).sum();
            let vacancies: usize = (0..self.rosters.len()).map(|cluster| self.board.vacancies(cluster)).sum();
            if searching >= vacancies + streams || !self.wake_near(home) {
                return;
            }
        }
    }

    fn wake_near(self: &Arc<Self>, home: usize) -> bool {
        self.topology.nearest_first(home).any(|cluster| self.wake_in(cluster).unwrap_or(false))
    }

    fn wake_in(self: &Arc<Self>, cluster: usize) -> io::Result<bool> {
        self.rosters[cluster].wake(&self.alerts.awake, |number| {
            let pool = self.clone();
            let node = self.topology.node_of(cluster).cloned();
            sync::spawn_worker(cluster, node, move || pool.work(Seat { cluster, number }))
        })
    }

    /// A worker keeps to one seat from job to job, and so to one share.
    fn work(self: Arc<Self>, mut seat: Seat) {
        let home = seat.cluster;
        let parker = Arc::new(Parker::for_this_thread());
        let mut workspace = Workspace::default();
        let stagger = self.spin_budget(STAGGER * (seat.number * self.rosters.len() as u32 + home as u32));
        let mut grace_ends = Some(Instant::now());
        let mut idle_since = Instant::now();
        loop {
            let now = Instant::now();
            if !self.has_ready_stream() {
                grace_ends = None;
            } else if now >= *grace_ends.get_or_insert(now + self.spin_budget(GRACE) + stagger) {
                self.run_stream(home);
                grace_ends = None;
                idle_since = Instant::now();
                continue;
            }
            if let Some(helper) = self.board.join(seat).or_else(|| self.relieve_shortage(seat)) {
                if helper.seat.cluster == home {
                    seat = helper.seat;
                }
                self.help(home, helper, &mut workspace);
                // A stream that is ready by now has had its grace.
                idle_since = Instant::now();
                grace_ends = Some(idle_since + stagger);
            } else if grace_ends.is_none() && self.sleep(home, &parker, now - idle_since >= SPIN) {
                idle_since = Instant::now();
                grace_ends = Some(idle_since);
            } else {
                sync::spin_loop();
            }
        }
    }

    /// During a shortage, takes a seat in any cluster, or else ends the shortage.
    fn relieve_shortage(&self, own: Seat) -> Option<Helper<'_>> {
        if !self.has_shortage() {
            return None;
        }
        let mut clusters = self.topology.nearest_first(own.cluster);
        if let Some(helper) = clusters.clone().find_map(|cluster| self.board.join(Seat { cluster, ..own })) {
            return Some(helper);
        }
        // Whoever has added a vacancy since may have seen the flag set, and left it at that.
        let is_mine_to_end = self.has_shortage() && self.alerts.has_shortage.swap(false, SeqCst);
        if is_mine_to_end && clusters.any(|cluster| self.board.vacancies(cluster) > 0) {
            self.alerts.has_shortage.store(true, SeqCst);
            return self.relieve_shortage(own);
        }
        None
    }

    fn help(self: &Arc<Self>, home: usize, helper: Helper, workspace: &mut Workspace) {
        self.stop_searching(home);
        let is_exhausted = helper.help(workspace, |spent| spent < TIME_SLICE || !self.has_ready_stream());
        // Before the owner can go on, so that its next job counts on this worker.
        self.rosters[home].resume_searching();
        let served = helper.seat.cluster;
        drop(helper);
        if !is_exhausted {
            self.staff(served, FAN_OUT);
        }
        workspace.trim();
    }

    fn run_stream(self: &Arc<Self>, home: usize) {
        let mut run_queue = self.run_queue.0.lock();
        let Some(stream) = run_queue.pop_front() else { return };
        self.alerts.ready_count.store(run_queue.len(), SeqCst);
        drop(run_queue);
        if stream.run(&|| self.stop_searching(home)) {
            self.rosters[home].resume_searching();
        }
    }

    /// Whoever counted on this worker for other work gets another. Only the last searchers look at the streams.
    fn stop_searching(self: &Arc<Self>, home: usize) {
        self.rosters[home].stop_searching();
        let with_work = || self.run_queue.0.lock().iter().filter(|stream| stream.has_work()).count();
        self.hand_over(home, if self.has_searchers(home, self.ready_count()) { 0 } else { with_work() });
    }

    /// Whether so many workers are searching. It reads no more rosters than it must.
    fn has_searchers(&self, home: usize, wanted: usize) -> bool {
        let subtract = |left: usize, cluster: usize| left.checked_sub(self.rosters[cluster].searching());
        wanted == 0 || self.topology.nearest_first(home).try_fold(wanted - 1, subtract).is_none()
    }

    fn hand_over(self: &Arc<Self>, home: usize, streams: usize) {
        self.staff(home, FAN_OUT);
        if streams > 0 || self.has_shortage() {
            self.staff_all(home, streams);
        }
    }

    /// Sleeps if the worker has spun for long enough or there is no core for it, and says whether it did.
    fn sleep(self: &Arc<Self>, home: usize, parker: &Arc<Parker>, has_spun: bool) -> bool {
        let awake = &self.alerts.awake;
        if has_spun {
            awake.fetch_sub(1, SeqCst);
        } else if awake.fetch_update(SeqCst, SeqCst, |count| (count > self.max_spinning()).then(|| count - 1)).is_err()
        {
            return false;
        }
        self.rosters[home].add_sleeper(parker.clone());
        // Work that came while this worker still counted as searching has woken nobody.
        self.hand_over(home, self.ready_count());
        parker.park();
        true
    }
}
