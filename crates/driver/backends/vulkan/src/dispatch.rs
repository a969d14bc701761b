//! Cuts a launch into dispatches, and records them.

use std::sync::Arc;

use smallvec::SmallVec;
use weft_abi::vulkan::Field;
use weft_device::{Error, ErrorKind, Grid, Launch, Result};

use crate::executor::Executor;
use crate::pipeline::{Module, Pipeline};

/// A launch's code: a pipeline for each size that its groups have.
pub struct Plan {
    pub module: Arc<Module>,
    pub pipelines: Vec<([u32; 3], Pipeline)>,
}

/// The distinct sizes among groups of which the last in each dimension has the size `last`.
pub fn group_sizes(enqueued: [u32; 3], last: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    let short = move |edges: usize, axis: usize| edges >> axis & 1 == 1;
    (0..8)
        .filter(move |&edges| (0..3).all(|axis| !short(edges, axis) || last[axis] != enqueued[axis]))
        .map(move |edges| [0, 1, 2].map(|axis| if short(edges, axis) { last[axis] } else { enqueued[axis] }))
}

/// Groups of one size along one dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Run {
    first: u64,
    count: u32,
    size: u32,
}

fn runs(global: u64, size: u32, max_count: u32) -> impl Iterator<Item = Run> + Clone {
    let (whole, rest) = (global / u64::from(size), (global % u64::from(size)) as u32);
    let run = move |first| Run { first, count: (whole - first).min(max_count.into()) as u32, size };
    (0..whole).step_by(max_count as usize).map(run).chain((rest > 0).then_some(Run {
        first: whole,
        count: 1,
        size: rest,
    }))
}

fn dispatches(grid: &Grid, max_count: [u32; 3]) -> impl Iterator<Item = [Run; 3]> {
    let [xs, ys, zs] = [0, 1, 2].map(|axis| runs(grid.global[axis], grid.group[axis], max_count[axis]));
    zs.flat_map(move |z| {
        let xs = xs.clone();
        ys.clone().flat_map(move |y| xs.clone().map(move |x| [x, y, z]))
    })
}

fn parameters(launch: &Launch, module: &Module, runs: &[Run; 3]) -> SmallVec<[u8; 256]> {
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
            Field::Constants => module.constants.as_ref().map_or(0, |buffer| buffer.address),
        };
        bytes.extend_from_slice(&value.to_le_bytes());
    }
    bytes
}

/// Whether its parameters go through staging memory, so that it may need several batches.
pub fn needs_room(launch: &Launch) -> bool {
    launch.code.downcast_ref::<Plan>().is_some_and(|plan| plan.module.shader.indirect)
}

pub fn record(executor: &mut Executor, launch: &Launch) -> Result<()> {
    let foreign = || Error::new(ErrorKind::Resources, "the launch's code was made for another device or range");
    let plan: &Plan = launch.code.downcast_ref().ok_or_else(foreign)?;
    let max_count = executor.gpu.physical.properties.limits.max_compute_work_group_count;
    for runs in dispatches(&launch.grid, max_count) {
        let found = plan.pipelines.iter().find(|(size, _)| *size == runs.map(|run| run.size));
        let mut pushed = parameters(launch, &plan.module, &runs);
        if plan.module.shader.indirect {
            let room = executor.room(pushed.len() as u64)?;
            // SAFETY: the room is mapped, has that size, and is this batch's alone.
            unsafe { std::ptr::copy_nonoverlapping(pushed.as_ptr(), room.host as *mut u8, pushed.len()) };
            pushed = SmallVec::from_slice(&room.address.to_le_bytes());
        }
        let pipeline = found.ok_or_else(foreign)?.1.raw;
        executor.batch()?.dispatch(&launch.code, pipeline, &pushed, runs.map(|run| run.count));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dimension_is_cut_at_the_limit_and_at_its_short_group() {
        let run = |first, count, size| Run { first, count, size };
        assert_eq!(runs(23, 4, 3).collect::<Vec<_>>(), [run(0, 3, 4), run(3, 2, 4), run(5, 1, 3)]);
        assert_eq!(runs(3, 4, 3).collect::<Vec<_>>(), [run(0, 1, 3)]);
    }
}
