//! Runs the cells of one command on as many threads as its work pays for.

use std::{sync::Arc, time::Duration};

use weft_device::Result;

use super::{
    job::{CHUNK, Job, Seat, Work},
    pool::Pool,
    sync::Instant,
};
use crate::workspace::Workspace;

/// The work that pays for one more thread.
const THREAD_NANOSECONDS: u64 = 4000;
/// The same where energy matters more than time. A helper spins for a while after its part, which then costs little.
const THROTTLED_THREAD_NANOSECONDS: u64 = 1_000_000;
/// Work that was expected to be small is shared after all once it has taken this long.
const MISJUDGED: Duration = Duration::from_micros(20);
/// Such work starts with this part of its cells, and each later piece is so many times the one before.
const FIRST_PIECE: u64 = 64;
const PIECE_GROWTH: u64 = 16;

/// The threads that one device's commands may take.
#[derive(Clone)]
pub struct Team {
    pub pool: Arc<Pool>,
    pub size: u64,
    pub is_throttled: bool,
}

#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub cells: u64,
    /// What all the cells together are expected to take one thread, if that is known.
    pub nanoseconds: Option<u64>,
    pub max_threads: u64,
    pub work: Work<'a>,
}

impl Team {
    /// Runs every cell once. Returns the time that it took, summed over the threads.
    pub fn run(&self, task: Task, workspace: &mut Workspace) -> Result<Duration> {
        if task.nanoseconds.is_none_or(|nanoseconds| nanoseconds >= 2 * THREAD_NANOSECONDS) {
            return self.share(0, task, workspace);
        }
        // Growing pieces, since an argument can make the same launch take any time.
        let start = Instant::now();
        let mut done = 0;
        let mut spent = Duration::ZERO;
        let mut piece = task.cells.div_ceil(FIRST_PIECE);
        while spent < MISJUDGED {
            let end = task.cells.min(done + piece);
            (task.work)(done..end, spent, workspace)?;
            done = end;
            piece = piece.saturating_mul(PIECE_GROWTH);
            spent = start.elapsed();
            if done == task.cells {
                return Ok(spent);
            }
        }
        Ok(spent + self.share(done, Task { nanoseconds: None, ..task }, workspace)?)
    }

    /// Runs the cells from `first` on, with helpers.
    fn share(&self, first: u64, task: Task, workspace: &mut Workspace) -> Result<Duration> {
        let share = if self.is_throttled { THROTTLED_THREAD_NANOSECONDS } else { THREAD_NANOSECONDS };
        let worthwhile = task.nanoseconds.map_or(u64::MAX, |total| total / share);
        let threads = self.size.min(task.max_threads).min(task.cells - first).min(worthwhile).max(1);
        let first_chunk =
            task.nanoseconds.map_or(1, |total| task.cells.saturating_mul(CHUNK.as_nanos() as u64) / total);
        let owner = Seat { cluster: self.pool.home(), number: 0 };
        let sections = self.pool.topology.divide(owner.cluster, threads as usize, worthwhile.max(1) as usize);
        let job = Job::new(first..task.cells, sections, first_chunk, task.work);
        let mut posting = None;
        job.take_part(owner, workspace, |_| {
            // Where every slot is taken, one may come free later.
            if posting.is_none() && threads > 1 {
                // SAFETY: it is dropped below, or by a panic.
                posting = unsafe { self.pool.board.post(&job, owner, self.pool.spin_budget(4 * CHUNK)) };
                if posting.is_some() {
                    self.pool.call_helpers(job.sections());
                }
            }
            true
        });
        drop(posting);
        job.finish()
    }
}
