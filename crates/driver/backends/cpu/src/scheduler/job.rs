//! A parallel loop over numbered cells, with work stealing.
//!
//! Each thread has a contiguous share of the cells, so that it streams through memory and meets the same data in the
//! next launch. It claims a chunk with one atomic addition, on a cache line that is its own until others finish their
//! shares and come to steal. They steal within their section first, and then within their node. Chunks are sized by the
//! clock.

use std::{
    ops::Range,
    sync::{OnceLock, atomic::Ordering::Relaxed},
    time::Duration,
};

use smallvec::SmallVec;
use weft_device::{Error, Result};

use super::{
    sync::{AtomicBool, AtomicU64, Instant},
    topology::{Section, Sections},
};
use crate::workspace::Workspace;

/// The time that a chunk should take: far above the cost of claiming it, and short enough that threads end together.
pub const CHUNK: Duration = Duration::from_micros(40);
/// A share has at least this many chunks, so that one that grew in cheap cells does not take too many costly ones.
const FEWEST_CHUNKS: u64 = 8;

/// Runs some cells. It is also told how long this thread has been at the command.
pub type Work<'a> = &'a (dyn Fn(Range<u64>, Duration, &mut Workspace) -> Result<()> + Sync);

/// Names a share, by its place in a cluster's section.
#[derive(Clone, Copy)]
pub struct Seat {
    pub cluster: usize,
    pub number: u32,
}

/// Two cache lines, since processors fetch them in pairs.
#[repr(align(128))]
struct Share {
    next: AtomicU64,
    end: u64,
}

#[derive(Default)]
#[repr(align(128))]
struct Progress {
    /// It spares thieves a look at each share.
    is_exhausted: AtomicBool,
    /// The time of the section's threads.
    nanoseconds: AtomicU64,
}

/// Its atomics only divide the cells. The board orders what the threads write.
pub struct Job<'a> {
    shares: SmallVec<[Share; 8]>,
    sections: Sections,
    /// For each section.
    progress: SmallVec<[Progress; 1]>,
    first_chunk: u64,
    largest_chunk: u64,
    work: Work<'a>,
    failure: OnceLock<Error>,
}

/// How one thread is getting on.
struct Pace {
    start: Instant,
    spent: Duration,
    chunk: u64,
}

/// Once round the numbers below `count`.
fn round_from(first: usize, count: usize) -> impl Iterator<Item = usize> + Clone {
    (first..count).chain(0..first)
}

impl<'a> Job<'a> {
    pub fn new(cells: Range<u64>, sections: Sections, first_chunk: u64, work: Work<'a>) -> Self {
        let threads = sections.last().map_or(1, |last| last.threads.end as u64);
        let count = cells.end - cells.start;
        let border = |thread: u64| cells.start + count / threads * thread + thread.min(count % threads);
        let share = |thread| Share { next: AtomicU64::new(border(thread)), end: border(thread + 1) };
        Self {
            shares: (0..threads).map(share).collect(),
            progress: sections.iter().map(|_| Progress::default()).collect(),
            sections,
            first_chunk,
            largest_chunk: (count / threads).div_ceil(FEWEST_CHUNKS),
            work,
            failure: OnceLock::new(),
        }
    }

    pub fn sections(&self) -> &[Section] {
        &self.sections
    }

    /// Runs chunks of the seat's share, and then of the others, while `go_on` agrees. Says whether none is left to claim.
    pub fn take_part(&self, seat: Seat, workspace: &mut Workspace, mut go_on: impl FnMut(Duration) -> bool) -> bool {
        let mut pace = Pace { start: Instant::now(), spent: Duration::ZERO, chunk: self.first_chunk };
        let own = self.sections.partition_point(|section| section.cluster < seat.cluster);
        let round = round_from(own, self.sections.len());
        let is_near = |&index: &usize| self.sections[index].node == self.sections[own].node;
        let mut nearest_first = round.clone().filter(is_near).chain(round.filter(|index| !is_near(index)));
        let exhausted = nearest_first.all(|index| {
            let is_exhausted = &self.progress[index].is_exhausted;
            let shares = &self.shares[self.sections[index].threads.clone()];
            for share in round_from(seat.number as usize % shares.len(), shares.len()) {
                if index != own && is_exhausted.load(Relaxed) {
                    return true;
                }
                if !self.drain(&shares[share], &mut pace, workspace, &mut go_on) {
                    return false;
                }
            }
            is_exhausted.store(true, Relaxed);
            true
        });
        self.progress[own].nanoseconds.fetch_add(pace.spent.as_nanos() as u64, Relaxed);
        exhausted
    }

    fn drain(
        &self,
        Share { next, end }: &Share,
        pace: &mut Pace,
        workspace: &mut Workspace,
        go_on: &mut impl FnMut(Duration) -> bool,
    ) -> bool {
        loop {
            let left = end.saturating_sub(next.load(Relaxed));
            if left == 0 || self.failure.get().is_some() {
                return true;
            }
            if !go_on(pace.spent) {
                return false;
            }
            // The last chunks shrink, so that no thread is left with much when the others end.
            pace.chunk = pace.chunk.clamp(1, self.largest_chunk);
            let size = pace.chunk.min((left / 2).max(pace.chunk.div_ceil(4)));
            let first = next.fetch_add(size, Relaxed);
            if first >= *end {
                return true;
            }
            if let Err(error) = (self.work)(first..(first + size).min(*end), pace.spent, workspace) {
                _ = self.failure.set(error);
            }
            let took = pace.start.elapsed() - pace.spent;
            pace.spent += took;
            if took < CHUNK / 2 {
                pace.chunk = pace.chunk.saturating_mul(2);
            } else if took > CHUNK * 2 {
                pace.chunk = size / 2;
            }
        }
    }

    /// The time that it took, summed over the threads.
    pub fn finish(self) -> Result<Duration> {
        let spent = Duration::from_nanos(self.progress.iter().map(|section| section.nanoseconds.load(Relaxed)).sum());
        self.failure.into_inner().map_or(Ok(spent), Err)
    }
}
