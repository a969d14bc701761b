//! Which work-items share a logical vector.

use weft_ir::{Function, Op, Query, Space};

use crate::{analysis::Shape, lanes::Lanes, rewrite::instructions};

/// What a kernel can observe of the way its work-items are grouped.
#[derive(Clone, Copy, Debug, Default)]
pub struct KernelUses {
    /// It has a barrier, local memory, or a query that tells groups apart.
    pub groups: bool,
    pub barriers: bool,
    pub sub_groups: bool,
    /// It asks for an id in y.
    pub rows: bool,
}

impl KernelUses {
    pub fn of(kernel: &Function, has_local_arguments: bool) -> Self {
        let mut uses = Self { groups: has_local_arguments, ..Self::default() };
        for inst in instructions(kernel) {
            uses.barriers |= inst.op == Op::Barrier;
            uses.rows |= matches!(inst.op, Op::Query(Query::GlobalId(1) | Query::LocalId(1)));
            uses.sub_groups |=
                matches!(inst.op, Op::SubGroup(_) | Op::Query(Query::SubGroupId | Query::SubGroupLocalId));
            uses.groups |= match inst.op {
                Op::Query(query) => matches!(query, Query::LocalId(_) | Query::GroupId(_) | Query::LocalSize(_)),
                Op::Slot(slot) => kernel.slots[slot].space == Space::Local,
                _ => false,
            };
        }
        uses.groups |= uses.barriers || uses.sub_groups;
        uses
    }
}

/// What is cut into steps, and how.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tiling {
    /// Tiles of the launch, whatever its groups. With `whole_tiles`, each range that is run holds only whole ones.
    Launch { whole_tiles: bool },
    /// Tiles of a group, whose size is given if it is fixed. Only the end of a row may be ragged.
    Group(Option<[u32; 3]>),
    /// Runs of linear ids in a group of this size.
    Linear([u32; 3]),
}

/// A step runs one logical vector. Its position is the id, in each dimension, of its first lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    pub lanes: Lanes,
    /// The high bits of a lane's index that count rows. The others count along x.
    pub row_bits: u32,
    pub tiling: Tiling,
}

impl Layout {
    /// The work-items of one step, in each dimension.
    pub fn tile(&self) -> [u32; 3] {
        [self.lanes.items() >> self.row_bits, 1 << self.row_bits, 1]
    }

    /// The bound on a step's position in each dimension, where it is fixed.
    pub fn extent(&self) -> Option<[u32; 3]> {
        match self.tiling {
            Tiling::Launch { .. } => None,
            Tiling::Group(group) => group,
            Tiling::Linear(group) => Some([group.iter().product(), 1, 1]),
        }
    }

    /// The steps of a group in each dimension, where that is fixed.
    pub fn step_counts(&self) -> Option<[u32; 3]> {
        self.extent().map(|extent| std::array::from_fn(|dimension| extent[dimension].div_ceil(self.tile()[dimension])))
    }

    pub fn steps(&self) -> Option<u32> {
        self.step_counts().map(|counts| counts.iter().product())
    }

    /// Whether some lanes of a step may lie past the end of a row.
    pub fn is_ragged(&self) -> bool {
        if self.tiling == (Tiling::Launch { whole_tiles: true }) {
            return false;
        }
        let columns = self.tile()[0];
        match self.extent() {
            Some([row_length, ..]) => !row_length.is_multiple_of(columns),
            None => columns > 1,
        }
    }

    /// The shape of the work-items' positions in one dimension.
    pub fn position_shape(&self, dimension: usize) -> Shape {
        let bits = self.tile()[dimension].ilog2();
        // The low bits that are zero in the first lane. With one step, its position is 0.
        let aligned = match self.step_counts() {
            Some(counts) if counts[dimension] == 1 => 32,
            _ if self.tiling == Tiling::Launch { whole_tiles: false } => 0,
            _ => bits,
        };
        let first = if dimension == 0 { self.lanes.inner_bits() } else { self.lanes.bits() - self.row_bits };
        Shape::linear(first, bits, 1, aligned)
    }
}
