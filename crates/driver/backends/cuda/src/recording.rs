//! The steps of a command buffer. Each run of launches in it is a graph, and copies and fills go between them.

use std::sync::Arc;

use weft_device::{Result, Step};
use weft_os::sync::Mutex;

use crate::{
    api::Handle,
    gpu::{Entered, Gpu},
    graph::{Graph, Resolved, SHORTEST_RUN},
    launch, transfer,
};

/// The most launches in one graph. The GPU can begin one while the next is being made.
const LONGEST_RUN: usize = 512;

pub struct Recording {
    steps: Arc<[Step]>,
    /// One for each run. The recordings that updates make share them, and each replay first puts right what differs.
    /// That also brings tuned code into a graph.
    graphs: Arc<Mutex<Vec<Slot>>>,
}

#[derive(Default)]
struct Slot {
    graph: Option<Graph>,
    /// A failure is not tried again, and the launches then report it themselves.
    is_refused: bool,
}

impl Recording {
    /// `None` if a step holds its thread up.
    pub fn new(gpu: &Gpu, steps: &Arc<[Step]>, previous: Option<&Self>) -> Option<Self> {
        let is_asynchronous = |step: &Step| match step {
            Step::Transfer(copy) => transfer::is_asynchronous(gpu, copy),
            Step::Fill(fill) => !gpu.blocks.is_on_host(fill.target.start),
            Step::Launch(_) => true,
        };
        let graphs = previous.map(|previous| previous.graphs.clone()).unwrap_or_default();
        steps.iter().all(is_asynchronous).then(|| Self { steps: steps.clone(), graphs })
    }

    /// # Safety
    /// All that the steps name stays valid until the stream has run them.
    pub unsafe fn replay(&self, cuda: &Entered, stream: Handle) -> Result<()> {
        let mut slots = self.graphs.lock();
        let mut runs = 0;
        let are_launches = |first: &Step, second: &Step| matches!((first, second), (Step::Launch(_), Step::Launch(_)));
        for steps in self.steps.chunk_by(are_launches).flat_map(|steps| steps.chunks(LONGEST_RUN)) {
            // SAFETY: the caller's promise.
            unsafe {
                match &steps[0] {
                    Step::Transfer(copy) => transfer::copy(cuda, stream, copy)?,
                    Step::Fill(fill) => transfer::fill(cuda, stream, fill)?,
                    Step::Launch(_) => {
                        if slots.len() == runs {
                            slots.push(Slot::default());
                        }
                        slots[runs].issue(cuda, stream, &resolve(steps)?)?;
                        runs += 1;
                    }
                }
            }
        }
        Ok(())
    }
}

fn resolve(steps: &[Step]) -> Result<Vec<Resolved<'_>>> {
    let launches = steps.iter().filter_map(|step| if let Step::Launch(launch) = step { Some(launch) } else { None });
    launches.map(|launch| Ok((launch, launch::resolve(launch)?))).collect()
}

impl Slot {
    /// # Safety
    /// As for [`launch::issue`].
    unsafe fn issue(&mut self, cuda: &Entered, stream: Handle, run: &[Resolved]) -> Result<()> {
        let api = cuda.gpu.api.graphs.as_ref().filter(|_| run.len() >= SHORTEST_RUN && !self.is_refused);
        let updated = self.graph.take().and_then(|graph| graph.update(cuda, run));
        self.graph = updated.or_else(|| Graph::new(cuda, api?, run).ok());
        self.is_refused |= api.is_some() && self.graph.is_none();
        // SAFETY: the graph has these very launches, for which the caller vouches.
        unsafe {
            match &self.graph {
                Some(graph) => graph.launch(cuda, stream),
                None => run.iter().try_for_each(|(launch, code)| launch::issue(cuda, stream, launch, code)),
            }
        }
    }
}
