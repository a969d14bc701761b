//! Records the dispatches of a launch.

use std::sync::Arc;

use smallvec::SmallVec;
use weft_abi::vulkan::Field;
use weft_device::{Error, ErrorKind, Launch, Result, Run};

use crate::bindings;
use crate::cost::Costs;
use crate::executor::Executor;
use crate::pipeline::{Module, Pipeline, PipelineSizes};

/// A launch's code: a pipeline for each size that its groups have.
pub struct Plan {
    pub module: Arc<Module>,
    /// Those for the last group, which also tell the others.
    pub last: PipelineSizes,
    pub pipelines: Vec<([u32; 3], Pipeline)>,
    pub costs: Costs,
}

/// The distinct sizes among groups of which the last in each dimension has the size `last`.
pub fn group_sizes(enqueued: [u32; 3], last: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    let short = move |edges: usize, axis: usize| edges >> axis & 1 == 1;
    (0..8)
        .filter(move |&edges| (0..3).all(|axis| !short(edges, axis) || last[axis] != enqueued[axis]))
        .map(move |edges| [0, 1, 2].map(|axis| if short(edges, axis) { last[axis] } else { enqueued[axis] }))
}

fn parameters(launch: &Launch, module: &Module, runs: &[Run; 3], bound: &[u64]) -> SmallVec<[u8; 256]> {
    let grid = &launch.grid;
    let mut bytes = SmallVec::from_slice(&launch.arguments);
    bytes.resize(module.shader.fields_offset as usize, 0);
    for field in &module.shader.fields {
        let value = match *field {
            Field::GlobalOffset(axis) => grid.offset[usize::from(axis)],
            Field::GlobalSize(axis) => grid.global[usize::from(axis)],
            Field::GroupCount(axis) => grid.group_count()[usize::from(axis)],
            Field::FirstGroup(axis) => runs[usize::from(axis)].first,
            Field::Dimensions => grid.dimensions.into(),
            Field::Printf => launch.printf,
            Field::Globals => launch.globals,
            Field::Constants => module.constants_address(),
            Field::Bound(binding) => Some(bound[binding as usize]).filter(|&address| address != 0).unwrap_or(u64::MAX),
        };
        bytes.extend_from_slice(&value.to_le_bytes());
    }
    bytes
}

fn foreign() -> Error {
    Error::new(ErrorKind::Resources, "the launch's code was made for another device or range")
}

pub fn plan_of(launch: &Launch) -> Result<&Plan> {
    launch.code.downcast_ref().ok_or_else(foreign)
}

/// Each of `boxes` has groups of one size, and no more of them than a dispatch may have.
pub fn record(executor: &mut Executor, launch: &Launch, boxes: impl Iterator<Item = [Run; 3]>) -> Result<()> {
    let plan = plan_of(launch)?;
    for runs in boxes {
        let found = plan.pipelines.iter().find(|(size, _)| *size == runs.map(|run| run.size));
        let mut bound = bindings::choose(&plan.module, &launch.arguments, launch.printf, launch.globals)?;
        let mut pushed = parameters(launch, &plan.module, &runs, &bound);
        if plan.module.shader.indirect {
            let room = executor.room(pushed.len() as u64)?;
            // SAFETY: the room is mapped, has that size, and is this batch's alone.
            unsafe { std::ptr::copy_nonoverlapping(pushed.as_ptr(), room.host as *mut u8, pushed.len()) };
            pushed = SmallVec::from_slice(&room.address.to_le_bytes());
            if let Some(own) = bound.first_mut() {
                *own = room.address;
            }
        }
        if let Some(layout) = &plan.module.layout {
            executor.batch()?.bind_buffers(layout, &bound)?;
        }
        let pipeline = found.ok_or_else(foreign)?.1.raw;
        executor.batch()?.dispatch(&launch.code, pipeline, &pushed, runs.map(|run| run.count));
    }
    Ok(())
}
