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

/// The work-items of a launch. Unused dimensions have size 1 and offset 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grid {
    pub dimensions: u32,
    pub offset: [u64; 3],
    pub global: [u64; 3],
    /// The enqueued group size. With non-uniform groups it need not divide `global`, and may pass it.
    pub group: [u32; 3],
}

impl Grid {
    /// The whole groups along an axis, and the work-items left over. Most launches need no division.
    #[inline]
    fn split(&self, axis: usize) -> (u64, u64) {
        let (items, size) = (self.global[axis], u64::from(self.group[axis]));
        if size.is_power_of_two() { (items >> size.ilog2(), items & (size - 1)) } else { (items / size, items % size) }
    }

    #[inline]
    pub fn group_count(&self) -> [u64; 3] {
        [0, 1, 2].map(|axis| self.split(axis)).map(|(whole, rest)| whole + u64::from(rest > 0))
    }

    #[inline]
    pub fn is_uniform(&self) -> bool {
        (0..3).all(|axis| self.split(axis).1 == 0)
    }
}

/// What the runtime knows of a launch's arguments that machine code may depend on.
#[derive(Clone, Copy, Debug)]
pub struct Specialization<'a> {
    /// As [`weft_abi::Variant::large`].
    pub large: bool,
    /// Every pointer argument is null or a buffer, and no two of those buffers share a byte.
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

/// Up to 256 work-items in whole warps, in a tile where the range has rows, since neighbouring rows share data.
pub fn choose_group(global: [u64; 3], max_size: u32, max_extent: [u32; 3]) -> [u32; 3] {
    let divisor = |axis: usize, limit: u32| {
        let most = global[axis].min(limit.min(max_extent[axis]).into()) as u32;
        let whole_warps = (1..=most / 32).rev().map(|warps| 32 * warps).take_while(|size| size * 4 >= limit);
        whole_warps.chain((1..=most).rev()).find(|&size| global[axis].is_multiple_of(size.into())).unwrap_or(1)
    };
    let total = max_size.min(256);
    let y = divisor(1, total / divisor(0, total.min(32)));
    let x = divisor(0, total / y);
    [x, y, divisor(2, total / (x * y))]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chosen_groups_divide_the_range() {
        let choose = |global| choose_group(global, 1024, [1024, 1024, 64]);
        assert_eq!(choose([1 << 20, 1, 1]), [256, 1, 1]);
        assert_eq!(choose([1920, 1080, 1]), [32, 8, 1]);
        assert_eq!(choose([4, 2, 4096]), [4, 2, 32]);
        assert_eq!(choose([1009, 1, 1]), [1, 1, 1]);
    }
}
