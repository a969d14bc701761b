//! Replays a run of launches that keeps coming, argument for argument, as one CUDA graph.
//!
//! A burst is cut into runs at the launches whose fingerprints say so. A sequence that repeats is thus cut at the same
//! places each time, wherever the burst began.

use std::{hash::BuildHasher, ptr, sync::Arc};

use rustc_hash::{FxBuildHasher, FxHashMap};
use weft_device::{Launch, Result};

use crate::{
    api::{GraphApi, Handle},
    code::Code,
    gpu::{Entered, Gpu},
    launch,
};

/// A graph costs about as much to launch as three kernels.
pub const SHORTEST_RUN: usize = 8;
const LONGEST_RUN: usize = 64;
/// One launch in so many ends a run.
const MEAN_RUN: u64 = 32;
/// Making a graph costs about as much as launching its kernels this many times.
const SIGHTINGS: u32 = 3;
/// A table that passes its limit starts afresh.
const MOST_GRAPHS: usize = 256;
const MOST_SIGHTED: usize = 4096;

pub fn fingerprint(launch: &Launch) -> u64 {
    FxBuildHasher.hash_one((Arc::as_ptr(&launch.code).addr(), launch.grid.global, &launch.arguments[..]))
}

/// The length of the first run, if these launches hold its end.
pub fn first_run(fingerprints: impl Iterator<Item = u64>) -> Option<usize> {
    let ends = |&(length, fingerprint): &(usize, u64)| {
        length == LONGEST_RUN || length >= SHORTEST_RUN && fingerprint.is_multiple_of(MEAN_RUN)
    };
    (1..).zip(fingerprints).find(ends).map(|(length, _)| length)
}

/// A launch, and the version of its code that it runs.
pub type Resolved<'a> = (&'a Launch, &'a Code);

struct Graph {
    gpu: &'static Gpu,
    executable: Handle,
    /// They keep their code loaded, so no other can come to have its address.
    launches: Vec<(Launch, Handle)>,
}

/// Those of one stream, by the fingerprint of the whole run.
#[derive(Default)]
pub struct Graphs {
    sighted: FxHashMap<u64, u32>,
    made: FxHashMap<u64, Graph>,
}

impl Graphs {
    /// `None` means that the run has no graph yet, and must be launched kernel by kernel.
    ///
    /// # Safety
    /// As for [`launch::issue`].
    pub unsafe fn replay(&mut self, cuda: &Entered, stream: Handle, run: &[Resolved]) -> Option<Result<()>> {
        let api = cuda.graphs.as_ref()?;
        let parts: Vec<_> = run.iter().map(|(launch, code)| (fingerprint(launch), code.function)).collect();
        let key = FxBuildHasher.hash_one(parts);
        if !self.made.contains_key(&key) {
            self.sight(cuda, api, key, run);
        }
        let graph = self.made.get(&key).filter(|graph| graph.is_of(run))?;
        // SAFETY: the graph has these very launches, for which the caller vouches.
        Some(cuda.check(unsafe { (api.launch)(graph.executable, stream) }, "launch a graph"))
    }

    fn sight(&mut self, cuda: &Entered, api: &GraphApi, key: u64, run: &[Resolved]) {
        if self.sighted.len() >= MOST_SIGHTED {
            self.sighted.clear();
        }
        let count = self.sighted.entry(key).or_default();
        *count = count.saturating_add(1);
        // A failure is not tried again, and the launches then report it themselves.
        if *count == SIGHTINGS
            && let Ok(graph) = Graph::new(cuda, api, run)
        {
            if self.made.len() >= MOST_GRAPHS {
                *self = Self::default();
            }
            self.sighted.remove(&key);
            self.made.insert(key, graph);
        }
    }
}

impl Graph {
    /// It is built node by node. Capturing a stream would make other threads' calls of CUDA fail.
    fn new(cuda: &Entered, api: &GraphApi, run: &[Resolved]) -> Result<Self> {
        const ATTEMPT: &str = "make a graph";
        // SAFETY: the handles are live, each answer's place is valid, and CUDA copies a node's parameters.
        let executable = unsafe {
            let graph = cuda.get(ATTEMPT, |graph| (api.create)(graph, 0))?;
            let mut last = None::<Handle>;
            let added = run.iter().try_for_each(|(launch, code)| {
                launch::for_each_grid(cuda.gpu, launch, code, |node| {
                    let before = last.as_slice();
                    let list = before.first().map_or(ptr::null(), ptr::from_ref);
                    last = Some(cuda.get(ATTEMPT, |added| (api.add_kernel)(added, graph, list, before.len(), node))?);
                    Ok(())
                })
            });
            let made = added.and_then(|()| cuda.get(ATTEMPT, |executable| (api.instantiate)(executable, graph, 0)));
            _ = (api.destroy)(graph);
            made?
        };
        let launches = run.iter().map(|&(launch, code)| (launch.clone(), code.function)).collect();
        Ok(Self { gpu: cuda.gpu, executable, launches })
    }

    fn is_of(&self, run: &[Resolved]) -> bool {
        let is_same = |((known, function), (launch, code)): (&(Launch, Handle), &Resolved)| {
            let places = |it: &Launch| (it.grid, it.local_size, it.printf, it.globals);
            *function == code.function && known.arguments == launch.arguments && places(known) == places(launch)
        };
        self.launches.len() == run.len() && self.launches.iter().zip(run).all(is_same)
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        if let Ok(cuda) = self.gpu.enter()
            && let Some(api) = &cuda.graphs
        {
            // SAFETY: the graph is live. CUDA frees it once its launches have ended.
            _ = unsafe { (api.destroy_executable)(self.executable) };
        }
    }
}
