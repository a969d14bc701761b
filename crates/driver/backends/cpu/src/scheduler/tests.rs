//! The scheduler under load, on real threads.

use std::{
    sync::{
        Arc,
        atomic::{
            AtomicU8, AtomicU64,
            Ordering::{Relaxed, SeqCst},
        },
        mpsc,
    },
    thread,
    time::Duration,
};

use weft_device::{Command, Completion, Error, ErrorKind, Result, Stream, Submission, Ticket, Times, Urgency};
use weft_os::sync::Mutex;

use super::{stream::FULL, *};
use crate::{executor::Executor, workspace::Workspace};

fn team(size: u64) -> Team {
    Team { pool: Arc::new(Pool::new(size as usize, 2)), size }
}

#[test]
fn every_cell_runs_once_with_more_owners_than_slots() {
    let team = team(5);
    let owner = || {
        for (cells, nanoseconds) in [(1, None), (3, None), (1000, Some(1)), (5000, Some(100_000)), (20_011, None)] {
            let visits: Vec<_> = (0..cells).map(|_| AtomicU8::new(0)).collect();
            let work: Work = &|range, _, _| {
                range.for_each(|cell| _ = visits[cell as usize].fetch_add(1, Relaxed));
                Ok(())
            };
            team.run(Task { cells, nanoseconds, max_threads: u64::MAX, work }, &mut Workspace::default()).unwrap();
            assert!(visits.iter().all(|count| count.load(Relaxed) == 1));
        }
    };
    thread::scope(|scope| (0..12).for_each(|_| _ = scope.spawn(|| (0..10).for_each(|_| owner()))));
}

#[test]
fn all_the_helpers_work_at_once() {
    let meeting = std::sync::Barrier::new(7);
    let work: Work = &|_, _, _| {
        meeting.wait();
        Ok(())
    };
    let task = Task { cells: 7, nanoseconds: None, max_threads: u64::MAX, work };
    assert!(team(7).run(task, &mut Workspace::default()).is_ok());
}

#[test]
fn a_failure_in_any_thread_reaches_the_owner() {
    let failure = Error::new(ErrorKind::Resources, "the last cell");
    let work: Work = &|range, _, _| if range.contains(&999) { Err(failure.clone()) } else { Ok(()) };
    let task = Task { cells: 1000, nanoseconds: None, max_threads: u64::MAX, work };
    assert_eq!(team(3).run(task, &mut Workspace::default()), Err(failure.clone()));
}

/// Checks that it is reported in its turn.
struct Turn(u64, Arc<AtomicU64>, mpsc::Sender<()>);

impl Completion for Turn {
    fn started(&self) {}

    fn finished(&self, outcome: Result<Times>) {
        let is_in_turn = outcome.is_ok() && self.1.load(SeqCst) == self.0;
        self.1.store(if is_in_turn { self.0 + 1 } else { u64::MAX }, SeqCst);
        let _ = self.2.send(());
    }
}

/// Submits commands, and sees each run of them out in one of the ways that the contract allows.
fn feed(stream: &CpuStream<Executor>, next: &Mutex<u64>, reported: &Arc<AtomicU64>, seed: u64) {
    let mut rng = fastrand::Rng::with_seed(seed);
    for _ in 0..1500 {
        let way = rng.u8(..4);
        let (sender, receiver) = mpsc::channel();
        let count = if rng.u8(..50) == 0 { 2 * FULL } else { rng.usize(1..5) };
        let mut ticket = Ticket(0);
        for _ in 0..count {
            let urgency = Urgency { watched: way == 0, awaited: way == 1, timed: false };
            let mut next = next.lock();
            let completion = Arc::new(Turn(*next, reported.clone(), sender.clone()));
            // SAFETY: a marker names no memory.
            ticket = unsafe { stream.submit(Submission { command: Command::Marker, urgency, completion }) };
            *next += 1;
            drop(next);
            stream.make_room();
        }
        match way {
            1 | 2 => stream.wait(ticket),
            3 => stream.flush(),
            _ => {}
        }
        let patience = Duration::from_secs(if way == 1 || way == 2 { 0 } else { 300 });
        assert!((0..count).all(|_| receiver.recv_timeout(patience).is_ok()));
    }
}

#[test]
fn streams_that_share_threads_report_everything_in_order() {
    for threads in [1, 2, 5] {
        let team = Team { pool: Arc::new(Pool::new(threads, 2)), size: threads as u64 };
        let streams = [(); 3].map(|()| {
            (CpuStream::new(team.pool.clone(), Executor::new(team.clone())), Mutex::new(0), Arc::new(AtomicU64::new(0)))
        });
        thread::scope(|scope| {
            for (seed, (stream, next, reported)) in (0..7).zip(streams.iter().cycle()) {
                scope.spawn(move || feed(stream, next, reported, seed));
            }
        });
        assert!(streams.iter().all(|(_, next, reported)| *next.lock() == reported.load(SeqCst)));
    }
}
