//! Shares the cells of one command among threads.
//!
//! The thread that runs the command lays it on a table with some free seats, starts on it at once, and leaves when
//! every cell is done. Each seat has a contiguous stretch of the cells, so that a thread streams through memory and
//! meets the same data in the next launch. A thread claims a chunk with one atomic addition, on a cache line that is
//! its own until others finish their stretches and come to help. Chunks are sized by the clock.

use std::{
    ops::Range,
    ptr,
    sync::{
        Arc, OnceLock,
        atomic::{
            AtomicPtr, AtomicU32, AtomicU64,
            Ordering::{Relaxed, SeqCst},
        },
    },
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex};
use smallvec::SmallVec;
use weft_device::{Error, Result};

use crate::{
    pool::{Pool, spin_until},
    workspace::Workspace,
};

/// The work that pays for one more thread.
const SEAT_NANOSECONDS: f32 = 4000.0;
/// Work that was expected to be small is shared after all once it has taken this long.
const MISJUDGED: Duration = Duration::from_micros(20);
/// The time that a chunk should take: far above the cost of claiming it, and short enough that threads end together.
const CHUNK: Duration = Duration::from_micros(40);
/// After this long, a helper leaves for a stream that no other worker is free to run.
const FAIR_SHARE: Duration = Duration::from_millis(2);

/// Runs some cells. It is also told how long this thread has been at the command.
pub type Work<'a> = &'a (dyn Fn(Range<u64>, Duration, &mut Workspace) -> Result<()> + Sync);

/// The threads that one device's commands may take.
#[derive(Clone)]
pub struct Team {
    pub pool: Arc<Pool>,
    pub size: u64,
}

#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub cells: u64,
    /// What all the cells together are expected to take one thread, if that is known.
    pub nanoseconds: Option<f32>,
    pub max_threads: u64,
    pub work: Work<'a>,
}

impl Team {
    /// Runs every cell once. Returns the time that it took, summed over the threads.
    pub fn run(&self, task: Task, workspace: &mut Workspace) -> Result<Duration> {
        let start = Instant::now();
        let (mut done, mut spent) = (0, Duration::ZERO);
        let mut nanoseconds = task.nanoseconds;
        if nanoseconds.is_some_and(|nanoseconds| nanoseconds < 2.0 * SEAT_NANOSECONDS) {
            // Growing pieces, since an argument can make the same launch take any time.
            let mut piece = task.cells.div_ceil(64);
            while spent < MISJUDGED {
                let end = task.cells.min(done + piece);
                (task.work)(done..end, spent, workspace)?;
                (done, piece, spent) = (end, piece.saturating_mul(16), start.elapsed());
                if done == task.cells {
                    return Ok(spent);
                }
            }
            nanoseconds = None;
        }
        let worthwhile = nanoseconds.map_or(u64::MAX, |nanoseconds| (nanoseconds / SEAT_NANOSECONDS) as u64);
        let seats = self.size.min(task.max_threads).min(task.cells - done).min(worthwhile).max(1);
        let first_chunk = nanoseconds.map_or(1.0, |total| task.cells as f32 * CHUNK.as_nanos() as f32 / total) as u64;
        let job = Job::new(&self.pool, done..task.cells, seats, first_chunk, task.work);
        let mut table = None;
        job.take_part(0, workspace, |_| {
            // Where every table is taken, one may come free later.
            if table.is_none() && seats > 1 {
                table = self.pool.tables.lay(&job, seats as u32 - 1);
                if table.is_some() {
                    self.pool.summon(seats as usize - 1);
                }
            }
            true
        });
        drop(table);
        let spent = spent + Duration::from_nanos(job.nanoseconds.load(Relaxed));
        job.failure.into_inner().map_or(Ok(spent), Err)
    }
}

/// Two cache lines, since processors fetch them in pairs.
#[repr(align(128))]
struct Stretch {
    next: AtomicU64,
    end: u64,
}

struct Job<'a> {
    pool: &'a Pool,
    stretches: SmallVec<[Stretch; 8]>,
    first_chunk: u64,
    /// Keeps a chunk that grew in cheap cells from taking too many costly ones.
    largest_chunk: u64,
    work: Work<'a>,
    nanoseconds: AtomicU64,
    failure: OnceLock<Error>,
}

impl<'a> Job<'a> {
    fn new(pool: &'a Pool, cells: Range<u64>, seats: u64, first_chunk: u64, work: Work<'a>) -> Self {
        let count = cells.end - cells.start;
        let border = |seat: u64| cells.start + count / seats * seat + seat.min(count % seats);
        let stretches = (0..seats).map(|seat| Stretch { next: border(seat).into(), end: border(seat + 1) }).collect();
        let largest_chunk = (count / seats).div_ceil(8);
        Self { pool, stretches, first_chunk, largest_chunk, work, nanoseconds: 0.into(), failure: OnceLock::new() }
    }

    /// Runs chunks, from the stretch `home` on, for as long as `go_on` agrees. Says whether none is left to claim.
    fn take_part(&self, home: usize, workspace: &mut Workspace, mut go_on: impl FnMut(Duration) -> bool) -> bool {
        let start = Instant::now();
        let (mut chunk, mut spent) = (self.first_chunk, Duration::ZERO);
        let (before, after) = self.stretches.split_at(home);
        let exhausted = after.iter().chain(before).all(|Stretch { next, end }| {
            loop {
                let left = end.saturating_sub(next.load(Relaxed));
                if left == 0 || self.failure.get().is_some() {
                    return true;
                }
                if !go_on(spent) {
                    return false;
                }
                // The last chunks shrink, so that no thread is left with much when the others end.
                chunk = chunk.clamp(1, self.largest_chunk);
                let size = chunk.min((left / 2).max(chunk.div_ceil(4)));
                let first = next.fetch_add(size, Relaxed);
                if first >= *end {
                    return true;
                }
                if let Err(error) = (self.work)(first..(first + size).min(*end), spent, workspace) {
                    let _ = self.failure.set(error);
                }
                let took = start.elapsed() - spent;
                spent += took;
                if took < CHUNK / 2 {
                    chunk = chunk.saturating_mul(2);
                } else if took > CHUNK * 2 {
                    chunk = size / 2;
                }
            }
        });
        self.nanoseconds.fetch_add(spent.as_nanos() as u64, Relaxed);
        exhausted
    }
}

/// The commands that are open to helpers: one for each stream that is running a large one.
#[derive(Default)]
pub struct Tables([Table; 8]);

/// In a table's state: a count of free seats, a count of helpers, and a flag for an owner that sleeps.
const FREE_SEATS: u32 = 0xfff;
const HELPER: u32 = 1 << 12;
const HELPERS: u32 = 0xfff * HELPER;
const OWNER_ASLEEP: u32 = 1 << 31;

#[derive(Default)]
#[repr(align(128))]
struct Table {
    /// Null while the table is free. It outlives every helper that `state` counts.
    job: AtomicPtr<Job<'static>>,
    state: AtomicU32,
    lock: Mutex<()>,
    emptied: Condvar,
}

/// The owner's hold on a table. Dropping it waits for the helpers.
struct Laid<'a> {
    table: &'a Table,
    patience: Duration,
}

/// A helper's place at a table.
pub struct Seat<'a>(&'a Table);

impl Tables {
    fn lay<'a>(&'a self, job: &'a Job, free_seats: u32) -> Option<Laid<'a>> {
        let address = ptr::from_ref(job).cast_mut().cast();
        let table =
            self.0.iter().find(|it| it.job.compare_exchange(ptr::null_mut(), address, SeqCst, Relaxed).is_ok())?;
        table.state.store(free_seats, SeqCst);
        Some(Laid { table, patience: job.pool.patience(4 * CHUNK) })
    }

    pub fn free_seats(&self) -> usize {
        self.0.iter().map(|table| (table.state.load(SeqCst) & FREE_SEATS) as usize).sum()
    }

    pub fn join(&self) -> Option<Seat<'_>> {
        let sit = |state: u32| (state & FREE_SEATS > 0).then(|| state - 1 + HELPER);
        self.0.iter().find(|table| table.state.fetch_update(SeqCst, SeqCst, sit).is_ok()).map(Seat)
    }
}

impl Seat<'_> {
    pub fn help(self, worker: usize, workspace: &mut Workspace) {
        let table = self.0;
        // SAFETY: the owner keeps the job until this seat is dropped.
        let job = unsafe { &*table.job.load(SeqCst) };
        let home = 1 + worker % (job.stretches.len() - 1);
        if job.take_part(home, workspace, |spent| spent < FAIR_SHARE || !job.pool.has_ready_stream()) {
            table.state.fetch_and(!FREE_SEATS, SeqCst);
        } else {
            // Should the owner have closed the table by now, whoever takes this seat finds no work, and closes it.
            table.state.fetch_add(1, SeqCst);
        }
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        let before = self.0.state.fetch_sub(HELPER, SeqCst);
        if before & (OWNER_ASLEEP | HELPERS) == OWNER_ASLEEP | HELPER {
            drop(self.0.lock.lock());
            self.0.emptied.notify_one();
        }
    }
}

impl Drop for Laid<'_> {
    fn drop(&mut self) {
        let Table { job, state, lock, emptied } = self.table;
        state.fetch_and(!FREE_SEATS, SeqCst);
        // One step, so that nobody can sit down between the test and the clearing.
        let clear = || state.fetch_update(SeqCst, SeqCst, |state| (state & HELPERS == 0).then_some(0)).is_ok();
        if !spin_until(self.patience, clear) {
            let mut guard = lock.lock();
            state.fetch_or(OWNER_ASLEEP, SeqCst);
            emptied.wait_while(&mut guard, |()| !clear());
        }
        job.store(ptr::null_mut(), SeqCst);
    }
}

#[cfg(test)]
mod tests {
    use std::{sync::atomic::AtomicU8, thread};

    use weft_device::ErrorKind;

    use super::*;

    fn team(size: u64) -> Team {
        Team { pool: Arc::new(Pool::new(size as usize, 2)), size }
    }

    #[test]
    fn every_cell_runs_once_with_more_owners_than_tables() {
        let team = team(5);
        let owner = || {
            for (cells, nanoseconds) in [(1, None), (3, None), (1000, Some(1.0)), (5000, Some(1e5)), (20_011, None)] {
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
    fn all_the_seats_are_taken_at_once() {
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
}
