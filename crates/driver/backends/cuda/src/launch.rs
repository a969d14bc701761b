//! A launch as CUDA's: one grid of equal blocks, or several where groups differ or are too many.

use std::{ffi::c_void, ptr};

use smallvec::SmallVec;
use weft_abi::cuda::Hidden;
use weft_device::{Error, ErrorKind, Grid, Launch, Result};

use crate::{
    api::{Handle, Status},
    code::Code,
    gpu::Entered,
};

const MAX_BLOCKS: [u64; 3] = [i32::MAX as u64, 65_535, 65_535];

/// Groups of one size along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Run {
    first: u64,
    count: u32,
    size: u32,
}

/// Whether the launch is a single grid that starts at 0, so that CUDA's registers answer every query.
pub fn is_regular(grid: &Grid) -> bool {
    let counts = grid.group_count();
    grid.offset == [0; 3] && grid.is_uniform() && (0..3).all(|axis| counts[axis] <= MAX_BLOCKS[axis])
}

fn runs(grid: &Grid, axis: usize) -> impl Iterator<Item = Run> {
    let (size, limit) = (grid.group[axis], MAX_BLOCKS[axis]);
    let (whole, rest) = (grid.global[axis] / u64::from(size), grid.global[axis] % u64::from(size));
    let equal = (0..whole).step_by(limit as usize).map(move |first| Run {
        first,
        count: limit.min(whole - first) as u32,
        size,
    });
    equal.chain((rest > 0).then_some(Run { first: whole, count: 1, size: rest as u32 }))
}

/// # Safety
/// All that the arguments name stays valid until the stream has run the launch.
pub unsafe fn issue(cuda: &Entered, stream: Handle, launch: &Launch) -> Result<()> {
    let Launch { grid, arguments, .. } = launch;
    let code: &Code =
        launch.code.downcast_ref().ok_or_else(|| Error::new(ErrorKind::Resources, "the code is not for a GPU"))?;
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
    let start = |hidden: &Hidden, [x, y, z]: [u32; 3], [width, height, depth]: [u32; 3]| {
        let given = description.arguments.iter().map(|argument| arguments[argument.offset as usize..].as_ptr().cast());
        let parameters: SmallVec<[*const c_void; 32]> = given.chain([ptr::from_ref(hidden).cast()]).collect();
        // SAFETY: there is a pointer to the bytes of each of the function's parameters.
        let status = unsafe {
            (cuda.launch)(
                code.function,
                x,
                y,
                z,
                width,
                height,
                depth,
                shared_size,
                stream,
                parameters.as_ptr(),
                ptr::null(),
            )
        };
        match status {
            Status::SUCCESS => Ok(()),
            _ => Err(cuda.error(status, &format!("launch the kernel '{}'", description.name))),
        }
    };
    if code.regular {
        let [x, y, z] = hidden.group_count.map(|count| count as u32);
        return start(&hidden, [x / code.groups_per_block, y, z], grid.group);
    }
    for z in runs(grid, 2) {
        for y in runs(grid, 1) {
            for x in runs(grid, 0) {
                hidden.first_group = [x.first, y.first, z.first];
                start(&hidden, [x.count, y.count, z.count], [x.size, y.size, z.size])?;
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_axis_splits_at_the_limit_and_before_a_short_group() {
        let grid = Grid { dimensions: 2, offset: [0; 3], global: [8, 4 * 70_000 + 3, 1], group: [8, 4, 1] };
        let expected =
            [(0, 65_535, 4), (65_535, 4_465, 4), (70_000, 1, 3)].map(|(first, count, size)| Run { first, count, size });
        assert_eq!(runs(&grid, 1).collect::<Vec<_>>(), expected);
        assert!(!is_regular(&grid));
    }
}
