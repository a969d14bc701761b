//! The steps of an OpenCL command buffer, as secondary command buffers that batches execute again and again.
//!
//! The steps are cut into pieces, so that an update spoils few of them. A piece first runs step by step, which shows what
//! its launches cost. It does so again whenever it is expected to be too long for one submission.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use weft_device::{Result, Step};

use crate::batch::Batch;
use crate::cost::{self, Cost};
use crate::executor::Executor;
use crate::gpu::Gpu;
use crate::{dispatch, transfer};

const PIECE_LENGTH: usize = 128;

pub struct Recording {
    pieces: Vec<Arc<Piece>>,
}

struct Piece {
    steps: Vec<Step>,
    has_run: AtomicBool,
    /// `None` if it needs more staging memory than a batch has, or Vulkan failed.
    captured: OnceLock<Option<Arc<Captured>>>,
}

pub struct Captured {
    pub batch: Batch,
    /// The nanoseconds that its copies and fills are expected to take.
    pub transfer_time: f64,
    /// Each class of its launches, with the groups of them all.
    pub launches: Vec<(Arc<Cost>, u64)>,
}

impl Recording {
    /// `None` if the host has a part in some step.
    pub fn new(steps: &[Step], previous: Option<&Self>) -> Option<Self> {
        let piece = |(index, steps): (usize, &[Step])| {
            let same = previous.and_then(|previous| previous.pieces.get(index)).filter(|piece| piece.steps == steps);
            let new = || Arc::new(Piece { steps: steps.to_vec(), has_run: false.into(), captured: OnceLock::new() });
            same.cloned().unwrap_or_else(new)
        };
        let is_on_device = !steps.iter().any(Step::names_host_memory);
        is_on_device.then(|| Self { pieces: steps.chunks(PIECE_LENGTH).enumerate().map(piece).collect() })
    }

    pub fn replay(&self, executor: &mut Executor) -> Result<()> {
        self.pieces.iter().try_for_each(|piece| piece.replay(executor))
    }
}

impl Piece {
    fn replay(&self, executor: &mut Executor) -> Result<()> {
        let capture = || self.capture(executor.gpu).ok().map(Arc::new);
        if self.has_run.swap(true, Relaxed)
            && let Some(captured) = self.captured.get_or_init(capture)
            && executor.execute(captured)?
        {
            return Ok(());
        }
        self.steps.iter().try_for_each(|step| executor.step(step))?;
        if self.steps.len() == PIECE_LENGTH {
            executor.submit();
        }
        Ok(())
    }

    fn capture(&self, gpu: &'static Gpu) -> Result<Captured> {
        let max_count = gpu.physical.properties.limits.max_compute_work_group_count;
        let mut launches = Vec::<(Arc<Cost>, u64)>::new();
        let mut bytes = 0;
        let batch = Executor::capture(gpu, |executor| {
            self.steps.iter().try_for_each(|step| {
                executor.batch()?.next_command();
                match step {
                    Step::Transfer(copy) => {
                        bytes += copy.extent.iter().product::<u64>();
                        transfer::copy(executor, copy)
                    }
                    Step::Fill(fill) => {
                        bytes += fill.extent.iter().product::<u64>();
                        transfer::fill(executor, fill)
                    }
                    Step::Launch(launch) => {
                        let plan = dispatch::plan_of(launch)?;
                        let groups = launch.grid.group_count().iter().product();
                        let cost = plan.costs.of(groups, &plan.module.shader.loop_bounds, &launch.arguments);
                        match launches.iter_mut().find(|(known, _)| Arc::ptr_eq(known, &cost)) {
                            Some((_, total)) => *total = groups.saturating_add(*total),
                            None => launches.push((cost, groups)),
                        }
                        dispatch::record(executor, launch, launch.grid.dispatches(max_count))
                    }
                }
            })
        })?;
        Ok(Captured { batch, transfer_time: bytes as f64 / cost::copy_rate(gpu.physical), launches })
    }
}
