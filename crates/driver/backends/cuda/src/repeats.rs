//! Replays a run of launches that keeps coming, argument for argument, as one CUDA graph.
//!
//! A burst is cut into runs at the launches whose fingerprints say so. A sequence that repeats is thus cut at the same
//! places each time, wherever the burst began.

use std::{
    hash::{BuildHasher, Hash, Hasher},
    sync::Arc,
};

use rustc_hash::{FxBuildHasher, FxHashMap, FxHasher};
use weft_device::{Launch, Result};

use crate::{
    api::{GraphApi, Handle},
    gpu::Entered,
    graph::{Graph, Resolved, SHORTEST_RUN},
};

const LONGEST_RUN: usize = 64;
/// One launch in so many ends a run.
const MEAN_RUN: u64 = 32;
/// Making a graph costs about as much as launching its kernels this many times.
const SIGHTINGS: u32 = 3;
const MOST_DOUBLINGS: u32 = 4;
/// A table that passes its limit starts afresh.
const MOST_GRAPHS: usize = 256;
const MOST_SIGHTED: usize = 4096;

pub fn fingerprint(launch: &Launch) -> u64 {
    FxBuildHasher.hash_one((Arc::as_ptr(&launch.code).addr(), launch.grid.global, &launch.arguments[..]))
}

/// The length of the first run, if these launches hold its end.
pub fn first_run(fingerprints: impl Iterator<Item = u64>) -> Option<usize> {
    (1..).zip(fingerprints).find(|&(length, last)| ends_run(length, last)).map(|(length, _)| length)
}

/// Whether so many launches, with that one last, are sure to hold the end of a run.
#[inline]
pub fn ends_run(length: usize, last: u64) -> bool {
    length >= LONGEST_RUN || length >= SHORTEST_RUN && last.is_multiple_of(MEAN_RUN)
}

/// Those of one stream, by the fingerprint of the whole run.
#[derive(Default)]
pub struct Graphs {
    sighted: FxHashMap<u64, u32>,
    made: FxHashMap<u64, Graph>,
    threshold: Threshold,
}

/// How often a run must come before it gets a graph. Where runs have many variants, as with buffers that are made for
/// one launch, each comes only a few times, and its graph is wasted.
#[derive(Default)]
struct Threshold {
    doublings: u32,
    /// Of the graphs in the table.
    replays: usize,
}

impl Threshold {
    fn sightings(&self) -> u32 {
        SIGHTINGS << self.doublings
    }

    /// That for the table which follows a full one. It rises unless the graphs have saved twice their cost.
    fn next(&self) -> Self {
        let has_paid = self.replays >= 2 * SIGHTINGS as usize * MOST_GRAPHS;
        let doublings = if has_paid { self.doublings.saturating_sub(1) } else { self.doublings + 1 };
        Self { doublings: doublings.min(MOST_DOUBLINGS), replays: 0 }
    }
}

impl Graphs {
    /// `None` means that the run has no graph yet, and must be launched kernel by kernel.
    ///
    /// # Safety
    /// As for [`crate::launch::issue`].
    pub unsafe fn replay(
        &mut self,
        cuda: &Entered,
        stream: Handle,
        run: &[Resolved],
        fingerprints: impl Iterator<Item = u64>,
    ) -> Option<Result<()>> {
        let api = cuda.gpu.api.graphs.as_ref()?;
        let mut hasher = FxHasher::default();
        fingerprints.zip(run).for_each(|(fingerprint, (_, code))| (fingerprint, code.function).hash(&mut hasher));
        let key = hasher.finish();
        if !self.made.contains_key(&key) {
            self.sight(cuda, api, key, run);
        }
        let graph = self.made.get(&key).filter(|graph| graph.is_of(run))?;
        self.threshold.replays += 1;
        // SAFETY: the graph has these very launches, for which the caller vouches.
        Some(unsafe { graph.launch(cuda, stream) })
    }

    fn sight(&mut self, cuda: &Entered, api: &'static GraphApi, key: u64, run: &[Resolved]) {
        if self.sighted.len() >= MOST_SIGHTED {
            self.sighted.clear();
        }
        let count = self.sighted.entry(key).or_default();
        *count = count.saturating_add(1);
        // A failure is not tried again, and the launches then report it themselves.
        if *count == self.threshold.sightings()
            && let Ok(graph) = Graph::new(cuda, api, run)
        {
            if self.made.len() >= MOST_GRAPHS {
                *self = Self { threshold: self.threshold.next(), ..Self::default() };
            }
            self.sighted.remove(&key);
            self.made.insert(key, graph);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn graphs_are_made_later_while_they_do_not_pay() {
        let mut threshold = Threshold::default();
        let sightings = [1, 1, 1, 1, 1, 100, 100, 100, 100, 100].map(|replays_of_each| {
            threshold.replays = replays_of_each * MOST_GRAPHS;
            threshold = threshold.next();
            threshold.sightings()
        });
        assert_eq!(sightings, [6, 12, 24, 48, 48, 24, 12, 6, 3, 3]);
    }
}
