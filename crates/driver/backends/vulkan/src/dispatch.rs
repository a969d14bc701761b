//! Records the dispatches of a launch.

use smallvec::SmallVec;
use weft_abi::vulkan::Field;
use weft_device::{Error, ErrorKind, Grid, Launch, Result, Run};

use crate::bindings;
use crate::code::Code;
use crate::executor::Executor;
use crate::pipeline::Module;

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

/// Records all of a launch.
pub fn record_whole(executor: &mut Executor, launch: &Launch, code: &Code) -> Result<()> {
    let [width, height, depth] = launch.grid.global;
    let blocks =
        Grid { global: [width / u64::from(code.module.shader.groups_per_block), height, depth], ..launch.grid };
    let max_count = executor.gpu.physical.properties.limits.max_compute_work_group_count;
    record(executor, launch, code, blocks.dispatches(max_count))
}

/// Each of `boxes` has blocks of one size, and no more of them than a dispatch may have.
pub fn record(
    executor: &mut Executor,
    launch: &Launch,
    code: &Code,
    boxes: impl Iterator<Item = [Run; 3]>,
) -> Result<()> {
    let foreign = || Error::new(ErrorKind::Resources, "the launch's code was made for another range");
    for runs in boxes {
        let found = code.pipelines.iter().find(|(size, _)| *size == runs.map(|run| run.size));
        let mut bound = bindings::choose(&code.module, &launch.arguments, launch.printf, launch.globals)?;
        let mut pushed = parameters(launch, &code.module, &runs, &bound);
        if code.module.shader.indirect {
            let room = executor.room(pushed.len() as u64)?;
            // SAFETY: the room is mapped, has that size, and is this batch's alone.
            unsafe { std::ptr::copy_nonoverlapping(pushed.as_ptr(), room.host as *mut u8, pushed.len()) };
            pushed = SmallVec::from_slice(&room.address.to_le_bytes());
            if let Some(own) = bound.first_mut() {
                *own = room.address;
            }
        }
        if let Some(layout) = &code.module.layout {
            executor.batch()?.bind_buffers(layout, &bound)?;
        }
        let pipeline = found.ok_or_else(foreign)?.1.raw;
        executor.batch()?.dispatch(&launch.code, pipeline, &pushed, runs.map(|run| run.count));
    }
    Ok(())
}
