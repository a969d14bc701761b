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

use weft_device::{Command, Completion, Error, ErrorKind, Level, Result, Stream, Submission, Ticket, Times, Urgency};
use weft_os::sync::Mutex;

use super::{stream::FULL, *};
use crate::{executor::Executor, workspace::Workspace};

fn team(size: u64) -> Team {
    Team {
        pool: Arc::new(Pool::new(Topology::new(size as usize, weft_os::numa::nodes()), 2)),
        size,
        is_throttled: false,
    }
}

#[test]
fn every_cell_runs_once_with_more_owners_than_slots() {
    let team = team(11);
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
    let meeting = std::sync::Barrier::new(19);
    let work: Work = &|_, _, _| {
        meeting.wait();
        Ok(())
    };
    let task = Task { cells: 19, nanoseconds: None, max_threads: u64::MAX, work };
    assert!(team(19).run(task, &mut Workspace::default()).is_ok());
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
    for threads in [1, 2, 5, 11] {
        let team = team(threads);
        let streams = [(); 3].map(|()| {
            (
                CpuStream::new(team.pool.clone(), Executor::new(team.clone()), Level::Medium),
                Mutex::new(0),
                Arc::new(AtomicU64::new(0)),
            )
        });
        thread::scope(|scope| {
            for (seed, (stream, next, reported)) in (0..7).zip(streams.iter().cycle()) {
                scope.spawn(move || feed(stream, next, reported, seed));
            }
        });
        assert!(streams.iter().all(|(_, next, reported)| *next.lock() == reported.load(SeqCst)));
    }
}

struct Ignored;

impl Completion for Ignored {
    fn started(&self) {}

    fn finished(&self, _: Result<Times>) {}
}

#[test]
fn a_worker_takes_the_waiting_streams_by_their_priority() {
    let team = team(1);
    let start = |priority, function: Box<dyn FnOnce() + Send>| {
        let stream = CpuStream::new(team.pool.clone(), Executor::new(team.clone()), priority);
        let urgency = Urgency { watched: true, ..Urgency::default() };
        // SAFETY: a call names no memory.
        unsafe {
            stream.submit(Submission { command: Command::Call(function), urgency, completion: Arc::new(Ignored) })
        };
    };
    let meeting = Arc::new(std::sync::Barrier::new(2));
    let worker = meeting.clone();
    start(Level::Medium, Box::new(move || (0..2).for_each(|_| _ = worker.wait())));
    meeting.wait();
    let (sender, receiver) = mpsc::channel();
    for (number, priority) in [Level::Low, Level::Medium, Level::High, Level::Medium].into_iter().enumerate() {
        let sender = sender.clone();
        start(priority, Box::new(move || sender.send(number).unwrap()));
    }
    meeting.wait();
    assert_eq!(receiver.iter().take(4).collect::<Vec<_>>(), [2, 1, 3, 0]);
}

#[test]
fn a_throttled_team_leaves_short_work_to_one_thread() {
    let owner = thread::current().id();
    let work: Work = &|_, _, _| {
        thread::sleep(Duration::from_millis(1));
        if thread::current().id() == owner { Ok(()) } else { Err(Error::new(ErrorKind::Resources, "a helper came")) }
    };
    let task = Task { cells: 50, nanoseconds: Some(500_000), max_threads: u64::MAX, work };
    assert!(Team { is_throttled: true, ..team(3) }.run(task, &mut Workspace::default()).is_ok());
}
