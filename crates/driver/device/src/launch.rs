//! A kernel launch, and what is settled before it.

use std::any::Any;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// Whatever [`crate::Kernel::prepare`] wants handed back with the launch. It must keep the machine code alive.
pub type Code = Arc<dyn Any + Send + Sync>;

/// The argument block, at the offsets in the kernel's description. It has no particular alignment here.
pub type Arguments = SmallVec<[u8; 128]>;

#[derive(Clone)]
pub struct Launch {
    pub code: Code,
    pub grid: Grid,
    pub arguments: Arguments,
    /// Bytes of local memory that the `local` arguments cover. Their offsets count from 0.
    pub local_size: u64,
    /// The device address of the printf buffer, or 0.
    pub printf: u64,
    /// The device address of the program-scope variables, or 0.
    pub globals: u64,
}

impl PartialEq for Launch {
    fn eq(&self, other: &Self) -> bool {
        let places = |launch: &Self| (launch.grid, launch.local_size, launch.printf, launch.globals);
        Arc::ptr_eq(&self.code, &other.code) && places(self) == places(other) && self.arguments == other.arguments
    }
}

/// The work-items of a launch. Unused dimensions have size 1 and offset 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grid {
    pub dimensions: u32,
    pub offset: [u64; 3],
    pub global: [u64; 3],
    /// The enqueued group size. With non-uniform groups it need not divide `global`, and may pass it.
    pub group: [u32; 3],
}

/// Consecutive groups of one size along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    pub first: u64,
    pub count: u32,
    pub size: u32,
}

impl Grid {
    /// The work-items. The runtime has checked that they are under 2^64.
    #[inline]
    pub fn items(&self) -> u64 {
        self.global.iter().product()
    }

    /// The whole groups along an axis, and the work-items left over. Most launches need no division.
    #[inline]
    pub fn split(&self, axis: usize) -> (u64, u64) {
        let items = self.global[axis];
        let size = u64::from(self.group[axis]);
        if size.is_power_of_two() { (items >> size.ilog2(), items & (size - 1)) } else { (items / size, items % size) }
    }

    #[inline]
    pub fn group_count(&self) -> [u64; 3] {
        let count = |axis| {
            let (whole, rest) = self.split(axis);
            whole + u64::from(rest > 0)
        };
        [count(0), count(1), count(2)]
    }

    #[inline]
    pub fn is_uniform(&self) -> bool {
        (0..3).all(|axis| self.split(axis).1 == 0)
    }

    /// Whether a GPU runs it as one dispatch from 0, so that the hardware's registers answer every query.
    #[inline]
    pub fn is_one_dispatch(&self, max_count: [u32; 3]) -> bool {
        let counts = self.group_count();
        self.offset == [0; 3] && self.is_uniform() && (0..3).all(|axis| counts[axis] <= max_count[axis].into())
    }

    /// Cuts it into boxes of equal groups, for a GPU that takes at most `max_count` groups along each axis.
    pub fn dispatches(&self, max_count: [u32; 3]) -> impl Iterator<Item = [Run; 3]> + use<> {
        let [xs, ys, zs] = [0, 1, 2].map(|axis| self.runs(axis, max_count[axis]));
        zs.flat_map(move |z| {
            let xs = xs.clone();
            ys.clone().flat_map(move |y| xs.clone().map(move |x| [x, y, z]))
        })
    }

    fn runs(&self, axis: usize, max_count: u32) -> impl Iterator<Item = Run> + Clone + use<> {
        let (whole, rest) = self.split(axis);
        let size = self.group[axis];
        let from = move |first| Run { first, count: (whole - first).min(max_count.into()) as u32, size };
        let short = (rest > 0).then_some(Run { first: whole, count: 1, size: rest as u32 });
        (0..whole).step_by(max_count as usize).map(from).chain(short)
    }
}

/// What the runtime knows of a launch's arguments that machine code may depend on.
#[derive(Clone, Copy, Debug)]
pub struct Specialization<'a> {
    /// As [`weft_abi::Variant::large`].
    pub large: bool,
    /// Every pointer argument is null or the start of a buffer or an SVM allocation, and no two of those share a byte.
    pub disjoint: bool,
    /// The formats of the images and the bits of the samplers, as [`weft_abi::Variant::constants`].
    pub constants: &'a [(u32, u64)],
    /// The argument block, for a back end that specialises on integers.
    pub arguments: &'a [u8],
    /// As [`Launch::local_size`].
    pub local_size: u64,
}

/// What a kernel can do on a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KernelLimits {
    pub max_group_size: u32,
    pub preferred_group_multiple: u32,
    /// Bytes of private memory for each work-item.
    pub private_size: u64,
    /// The size that the kernel requires, or else the device's default.
    pub sub_group_size: u32,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grid(global: [u64; 3], group: [u32; 3]) -> Grid {
        Grid { dimensions: 3, offset: [0; 3], global, group }
    }

    #[test]
    fn an_axis_splits_at_the_limit_and_before_a_short_group() {
        let grid = grid([8, 4 * 70_000 + 3, 1], [8, 4, 1]);
        let expected =
            [(0, 65_535, 4), (65_535, 4_465, 4), (70_000, 1, 3)].map(|(first, count, size)| Run { first, count, size });
        assert_eq!(grid.runs(1, 65_535).collect::<Vec<_>>(), expected);
        assert!(!grid.is_one_dispatch([65_535; 3]));
    }

    #[test]
    fn a_dimension_is_cut_at_the_limit_and_at_its_short_group() {
        let run = |first, count, size| Run { first, count, size };
        let runs = |global, size, max_count| grid([global, 1, 1], [size, 1, 1]).runs(0, max_count);
        assert_eq!(runs(23, 4, 3).collect::<Vec<_>>(), [run(0, 3, 4), run(3, 2, 4), run(5, 1, 3)]);
        assert_eq!(runs(3, 4, 3).collect::<Vec<_>>(), [run(0, 1, 3)]);
    }
}
