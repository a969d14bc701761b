//! A launch as CUDA's: one grid of equal blocks, or several where groups differ or are too many, for CUDA or for a
//! watchdog.

use std::{ffi::c_void, ptr};

use smallvec::SmallVec;
use weft_abi::cuda::Hidden;
use weft_device::{Error, ErrorKind, Grid, Launch, Result};

use crate::{
    api::{Handle, KernelNode, Status},
    code::Code,
    gpu::{Entered, Gpu},
    plan::Plan,
};

const MAX_BLOCKS: [u32; 3] = [i32::MAX as u32, 65_535, 65_535];

/// The most blocks along each axis of one of this launch's grids.
#[inline]
pub fn max_blocks(gpu: &Gpu, grid: &Grid) -> [u32; 3] {
    let Some(max_items) = gpu.max_grid_items.filter(|&max_items| grid.items() > max_items) else { return MAX_BLOCKS };
    let threads: u32 = grid.group.iter().product();
    let counts = grid.group_count();
    let mut room = (max_items / u64::from(threads)).max(1);
    [0, 1, 2].map(|axis| {
        let blocks = counts[axis].min(room).min(MAX_BLOCKS[axis].into());
        room /= blocks;
        blocks as u32
    })
}

/// Takes note of a launch, and gives the version of its code that it is to run.
pub fn resolve(launch: &Launch) -> Result<&Code> {
    let plan: &Plan =
        launch.code.downcast_ref().ok_or_else(|| Error::new(ErrorKind::Resources, "the code is not for a GPU"))?;
    Ok(plan.start_launch(&launch.grid, &launch.arguments))
}

/// # Safety
/// All that the arguments name stays valid until the stream has run the launch.
pub unsafe fn issue(cuda: &Entered, stream: Handle, launch: &Launch, code: &Code) -> Result<()> {
    for_each_grid(cuda.gpu, launch, code, |node| {
        let KernelNode { function, blocks: [x, y, z], threads: [width, height, depth], shared_size, parameters, extra } =
            *node;
        // SAFETY: there is a pointer to the bytes of each of the function's parameters.
        match unsafe { (cuda.launch)(function, x, y, z, width, height, depth, shared_size, stream, parameters, extra) }
        {
            Status::SUCCESS => Ok(()),
            status => Err(cuda.error(status, &format!("launch the kernel '{}'", code.source.description.name))),
        }
    })
}

/// A node's parameters last as long as the call that is given it.
pub fn for_each_grid(
    gpu: &Gpu,
    launch: &Launch,
    code: &Code,
    mut visit: impl FnMut(&KernelNode) -> Result<()>,
) -> Result<()> {
    let Launch { grid, arguments, .. } = launch;
    let description = &code.source.description;
    let shared_size = code.dynamic_local_size + launch.local_size as u32;
    let mut hidden = Hidden {
        dimensions: grid.dimensions.into(),
        printf: launch.printf,
        globals: launch.globals,
        global_offset: grid.offset,
        global_size: grid.global,
        enqueued_local_size: grid.group.map(u64::from),
        group_count: grid.group_count(),
        first_group: [0; 3],
    };
    let mut start = |hidden: &Hidden, blocks, threads| {
        let given = description.arguments.iter().map(|argument| arguments[argument.offset as usize..].as_ptr().cast());
        let parameters: SmallVec<[*const c_void; 32]> = given.chain([ptr::from_ref(hidden).cast()]).collect();
        let parameters = parameters.as_ptr();
        visit(&KernelNode { function: code.function, blocks, threads, shared_size, parameters, extra: ptr::null() })
    };
    if code.variant.regular {
        let [x, y, z] = hidden.group_count.map(|count| count as u32);
        return start(&hidden, [x / code.groups_per_block, y, z], grid.group);
    }
    grid.dispatches(max_blocks(gpu, grid)).try_for_each(|runs| {
        hidden.first_group = runs.map(|run| run.first);
        start(&hidden, runs.map(|run| run.count), runs.map(|run| run.size))
    })
}
