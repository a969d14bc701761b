//! A parallel loop over numbered cells, with work stealing.
//!
//! Each thread has a contiguous share of the cells, so that it streams through memory and meets the same data in the
//! next launch. It claims a chunk with one atomic addition, on a cache line that is its own until others finish their
//! shares and come to steal. Chunks are sized by the clock.

use std::{
    ops::Range,
    sync::{OnceLock, atomic::Ordering::Relaxed},
    time::Duration,
};

use smallvec::SmallVec;
use weft_device::{Error, Result};

use super::sync::{AtomicU64, Instant};
use crate::workspace::Workspace;

/// The time that a chunk should take: far above the cost of claiming it, and short enough that threads end together.
pub const CHUNK: Duration = Duration::from_micros(40);
/// A share has at least this many chunks, so that one that grew in cheap cells does not take too many costly ones.
const FEWEST_CHUNKS: u64 = 8;

/// Runs some cells. It is also told how long this thread has been at the command.
pub type Work<'a> = &'a (dyn Fn(Range<u64>, Duration, &mut Workspace) -> Result<()> + Sync);

/// Two cache lines, since processors fetch them in pairs.
#[repr(align(128))]
struct Share {
    next: AtomicU64,
    end: u64,
}

/// Its atomics only divide the cells. The board orders what the threads write.
pub struct Job<'a> {
    shares: SmallVec<[Share; 8]>,
    first_chunk: u64,
    largest_chunk: u64,
    work: Work<'a>,
    nanoseconds: AtomicU64,
    failure: OnceLock<Error>,
}

impl<'a> Job<'a> {
    pub fn new(cells: Range<u64>, threads: u64, first_chunk: u64, work: Work<'a>) -> Self {
        let count = cells.end - cells.start;
        let border = |thread: u64| cells.start + count / threads * thread + thread.min(count % threads);
        let share = |thread| Share { next: AtomicU64::new(border(thread)), end: border(thread + 1) };
        Self {
            shares: (0..threads).map(share).collect(),
            first_chunk,
            largest_chunk: (count / threads).div_ceil(FEWEST_CHUNKS),
            work,
            nanoseconds: AtomicU64::new(0),
            failure: OnceLock::new(),
        }
    }

    pub fn threads(&self) -> usize {
        self.shares.len()
    }

    /// Runs chunks of the share `own`, and then of the others, while `go_on` agrees. Says whether none is left to claim.
    pub fn take_part(&self, own: usize, workspace: &mut Workspace, mut go_on: impl FnMut(Duration) -> bool) -> bool {
        let start = Instant::now();
        let mut chunk = self.first_chunk;
        let mut spent = Duration::ZERO;
        let (before, after) = self.shares.split_at(own);
        let exhausted = after.iter().chain(before).all(|Share { next, end }| {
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
                    _ = self.failure.set(error);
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

    /// The time that it took, summed over the threads.
    pub fn finish(self) -> Result<Duration> {
        let spent = Duration::from_nanos(self.nanoseconds.load(Relaxed));
        self.failure.into_inner().map_or(Ok(spent), Err)
    }
}
