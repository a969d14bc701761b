//! Cuts a launch with non-uniform groups into boxes whose groups have one size.

use weft_abi::cpu::Range;
use weft_device::Grid;

/// A box of work-items whose groups have one size.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    pub items: Range,
    pub group: [u64; 3],
}

impl Part {
    /// All of a launch, for code that ignores groups.
    pub fn whole(grid: &Grid) -> Self {
        Self { items: Range { start: [0; 3], end: grid.global }, group: grid.group.map(u64::from) }
    }
}

/// The whole groups of a launch, if it has any, and then each edge and corner where groups are smaller.
pub fn parts(grid: &Grid) -> impl Iterator<Item = Part> {
    let remainders = remainders(grid);
    let ragged = (0..3).filter(|&axis| remainders[axis] > 0).fold(0, |axes, axis| axes | 1 << axis);
    (0..=ragged).filter(move |edges| edges & !ragged == 0).filter_map(move |edges| {
        let mut part = Part::whole(grid);
        for (axis, remainder) in remainders.into_iter().enumerate() {
            let border = grid.global[axis] - remainder;
            if edges & 1 << axis != 0 {
                part.items.start[axis] = border;
                part.group[axis] = remainder;
            } else {
                part.items.end[axis] = border;
            }
        }
        (!part.items.end.contains(&0)).then_some(part)
    })
}

fn remainders(grid: &Grid) -> [u64; 3] {
    [0, 1, 2].map(|axis| grid.split(axis).1)
}

/// What decides the sizes of the groups in a launch's parts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct GroupSizes {
    enqueued: [u32; 3],
    remainders: [u64; 3],
    has_whole_groups: [bool; 3],
}

impl GroupSizes {
    pub fn of(grid: &Grid) -> Self {
        let has_whole_groups = [0, 1, 2].map(|axis| grid.global[axis] >= grid.group[axis].into());
        Self { enqueued: grid.group, remainders: remainders(grid), has_whole_groups }
    }
}
