//! The steps of an OpenCL command buffer, as secondary command buffers that batches execute again and again.
//!
//! The steps are cut into pieces, so that an update spoils few of them. A piece first runs step by step, which shows what
//! its launches cost. It does so again when a launch has got tuned code, and whenever it is expected to be too
//! long for one submission.

use std::sync::Arc;

use ash::vk;
use weft_device::{Result, Step};
use weft_os::sync::Mutex;

use crate::batch::Batch;
use crate::code::Code;
use crate::cost::{self, Cost};
use crate::executor::Executor;
use crate::gpu::Gpu;
use crate::plan::{Plan, start_launch};
use crate::{dispatch, transfer};

const PIECE_LENGTH: usize = 128;

pub struct Recording {
    pieces: Vec<Arc<Piece>>,
}

struct Piece {
    steps: Vec<Step>,
    latest: Mutex<Latest>,
}

/// How a piece ran last.
#[derive(Default)]
struct Latest {
    /// The first pipeline of each launch's code, which tells its version. `None` before the first run.
    pipelines: Option<Vec<vk::Pipeline>>,
    /// The inner `None` says that it needs more staging memory than a batch has, or that Vulkan failed.
    captured: Option<Option<Arc<Captured>>>,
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
            let new = || Arc::new(Piece { steps: steps.to_vec(), latest: Mutex::default() });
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
        let launches =
            self.steps.iter().filter_map(|step| if let Step::Launch(launch) = step { Some(launch) } else { None });
        let codes: Vec<_> = launches.map(start_launch).collect::<Result<_>>()?;
        if let Some(captured) = self.captured(executor.gpu, &codes)
            && executor.execute(&captured)?
        {
            return Ok(());
        }
        let mut codes = codes.into_iter();
        self.steps.iter().try_for_each(|step| executor.step(step, &mut codes))?;
        if self.steps.len() == PIECE_LENGTH {
            executor.submit();
        }
        Ok(())
    }

    /// `None` unless its last run had the same code.
    fn captured(&self, gpu: &'static Gpu, codes: &[&Code]) -> Option<Arc<Captured>> {
        let pipelines = Some(codes.iter().map(|code| code.pipelines[0].1.raw).collect());
        let mut latest = self.latest.lock();
        if latest.pipelines != pipelines {
            *latest = Latest { pipelines, captured: None };
            return None;
        }
        latest.captured.get_or_insert_with(|| self.capture(gpu, codes).ok().map(Arc::new)).clone()
    }

    fn capture(&self, gpu: &'static Gpu, codes: &[&Code]) -> Result<Captured> {
        let mut codes = codes.iter();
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
                        let groups: u64 = launch.grid.group_count().iter().product();
                        let cost = Plan::of(launch)?.cost(launch);
                        match launches.iter_mut().find(|(known, _)| Arc::ptr_eq(known, &cost)) {
                            Some((_, total)) => *total = groups.saturating_add(*total),
                            None => launches.push((cost, groups)),
                        }
                        dispatch::record_whole(executor, launch, codes.next().expect("each launch has code"))
                    }
                }
            })
        })?;
        Ok(Captured { batch, transfer_time: bytes as f64 / cost::copy_rate(gpu.physical), launches })
    }
}
