//! The scheduler under loom, which tries the interleavings and the stale loads that a weak memory order allows.
//!
//! What threads hand to each other here is in plain cells, so loom fails a test if the scheduler does not order it.
#![expect(dead_code, reason = "the scheduler is built here without its users")]

#[path = "../../src/scheduler/board.rs"]
mod board;
#[path = "../../src/scheduler/job.rs"]
mod job;
#[path = "../../src/scheduler/pool.rs"]
mod pool;
#[path = "../../src/scheduler/roster.rs"]
mod roster;
#[path = "../../src/scheduler/stream.rs"]
mod stream;
mod sync;
#[path = "../../src/scheduler/team.rs"]
mod team;
#[path = "../../src/scheduler/topology.rs"]
mod topology;
#[path = "../../src/workspace.rs"]
mod workspace;

use std::sync::Arc;

use loom::{cell::Cell, thread};
use weft_device::{Command, Completion, Level, Result, Stream, Submission, Ticket, Times, Urgency};
use weft_os::numa::Node;

use crate::{
    job::Work,
    pool::Pool,
    stream::{CpuStream, Execute},
    sync::{Signal, model},
    team::{Task, Team},
    topology::Topology,
    workspace::Workspace,
};

/// Memory that commands write.
#[derive(Default)]
struct Counter(Cell<u32>);

// SAFETY: loom runs one thread at a time, and reports the accesses that would race.
unsafe impl Sync for Counter {}

impl Counter {
    fn increment(&self) {
        self.0.set(self.0.get() + 1);
    }
}

/// Counts every command.
struct Counting(Arc<Counter>);

impl Execute for Counting {
    fn nanoseconds(_: &Command) -> Option<u64> {
        Some(0)
    }

    unsafe fn execute(&mut self, _: Command) -> Result<()> {
        self.0.increment();
        Ok(())
    }
}

impl Completion for Signal {
    fn started(&self) {}

    fn finished(&self, _: Result<Times>) {
        self.set();
    }
}

/// Orders nothing, so that only the stream can.
struct Unheard;

impl Completion for Unheard {
    fn started(&self) {}

    fn finished(&self, _: Result<Times>) {}
}

/// A worker in each of so many clusters. With one core, an idle worker sleeps at once.
fn pool(clusters: usize) -> Arc<Pool> {
    let nodes = (0..clusters).map(|id| Node { id, cores: vec![id] }).collect();
    Arc::new(Pool::new(Topology::new(clusters, nodes), 1))
}

fn started_pool(clusters: usize) -> Arc<Pool> {
    let pool = pool(clusters);
    pool.start().unwrap();
    pool
}

fn counting_stream(pool: Arc<Pool>) -> (CpuStream<Counting>, Arc<Counter>) {
    let counter = Arc::<Counter>::default();
    (CpuStream::new(pool, Counting(counter.clone()), Level::Medium), counter)
}

fn submit(stream: &impl Stream, watched: bool, completion: Arc<dyn Completion>) -> Ticket {
    let urgency = Urgency { watched, ..Urgency::default() };
    // SAFETY: a marker names no memory.
    unsafe { stream.submit(Submission { command: Command::Marker, urgency, completion }) }
}

#[test]
fn a_worker_that_is_falling_asleep_misses_no_command() {
    model(3, || {
        let (stream, counter) = counting_stream(started_pool(1));
        let reported = Arc::<Signal>::default();
        for count in 1..=2 {
            submit(&stream, true, reported.clone());
            reported.take();
            assert_eq!(counter.0.get(), count);
        }
    });
}

#[test]
fn a_wait_sees_what_a_worker_ran() {
    model(3, || {
        let (stream, counter) = counting_stream(started_pool(1));
        submit(&stream, true, Arc::new(Unheard));
        stream.wait(submit(&stream, true, Arc::new(Unheard)));
        assert_eq!(counter.0.get(), 2);
    });
}

#[test]
fn what_a_waiting_thread_leaves_goes_to_a_worker() {
    model(3, || {
        let (stream, counter) = counting_stream(started_pool(1));
        let reported = Arc::<Signal>::default();
        let first = submit(&stream, false, Arc::new(Unheard));
        submit(&stream, false, reported.clone());
        stream.flush();
        stream.wait(first);
        reported.take();
        assert_eq!(counter.0.get(), 2);
    });
}

#[test]
fn two_threads_wait_for_one_stream() {
    model(4, || {
        let (stream, counter) = counting_stream(pool(1));
        let stream = Arc::new(stream);
        let [first, second] = [(); 2].map(|()| submit(&*stream, false, Arc::new(Unheard)));
        let shared = stream.clone();
        let other = thread::spawn(move || shared.wait(first));
        stream.wait(second);
        assert_eq!(counter.0.get(), 2);
        other.join().unwrap();
    });
}

#[test]
fn the_owner_of_a_job_sees_every_cell_run_once() {
    model(2, || {
        let team = Team { pool: started_pool(1), size: 2, is_throttled: false };
        let cells: [Counter; 2] = Default::default();
        let work: Work = &|range, _, _| {
            range.for_each(|cell| cells[cell as usize].increment());
            Ok(())
        };
        // The second job takes the first one's slot, and writes where its helper did.
        for count in 1..=2 {
            team.run(Task { cells: 2, nanoseconds: None, max_threads: 2, work }, &mut Workspace::default()).unwrap();
            assert!(cells.iter().all(|cell| cell.0.get() == count));
        }
    });
}

/// Runs two cells, of which the first waits for the second.
fn run_meeting(pool: Arc<Pool>) {
    let team = Team { pool, size: 2, is_throttled: false };
    let helped = Signal::default();
    let work: Work = &|range, _, _| {
        if range.start == 0 {
            helped.take()
        } else {
            helped.set()
        }
        Ok(())
    };
    team.run(Task { cells: 2, nanoseconds: None, max_threads: 2, work }, &mut Workspace::default()).unwrap();
}

#[test]
fn a_job_whose_cells_wait_for_each_other_gets_its_helper() {
    model(3, || run_meeting(started_pool(1)));
}

/// Keeps a worker until it is told to go.
struct Blocking {
    has_begun: Arc<Signal>,
    may_end: Arc<Signal>,
}

impl Execute for Blocking {
    fn nanoseconds(_: &Command) -> Option<u64> {
        None
    }

    unsafe fn execute(&mut self, _: Command) -> Result<()> {
        self.has_begun.set();
        self.may_end.take();
        Ok(())
    }
}

#[test]
fn a_helper_comes_from_another_cluster_when_a_stream_takes_the_one_that_was_asked() {
    model(1, || {
        let pool = pool(2);
        run_meeting(pool.clone());
        let [has_begun, may_end] = [(); 2].map(|()| Arc::<Signal>::default());
        let blocking = Blocking { has_begun: has_begun.clone(), may_end: may_end.clone() };
        submit(&CpuStream::new(pool.clone(), blocking, Level::Medium), true, Arc::new(Unheard));
        run_meeting(pool);
        has_begun.take();
        may_end.set();
    });
}
