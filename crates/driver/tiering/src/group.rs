//! The group size for a launch that names none.

/// A warp, and a multiple of every CPU's vector.
const LANES: u32 = 32;
/// Groups larger than this gain nothing, and smaller than this lose more than idle compute units do.
const LARGEST: u64 = 256;
const SMALLEST: u64 = 64;

/// What a device wants of a group.
#[derive(Clone, Copy, Debug)]
pub struct GroupChoice {
    /// The most work-items in a group, in all and along each axis.
    pub max_size: u32,
    pub max_extent: [u32; 3],
    /// Groups shrink until there are this many.
    pub fewest_groups: u64,
    /// Tiles, whose rows share data, are better than single long rows.
    pub prefers_tiles: bool,
}

impl GroupChoice {
    /// Tiles for a device whose compute units are not known.
    pub fn tiles(max_size: u32, max_extent: [u32; 3]) -> Self {
        Self { max_size, max_extent, fewest_groups: 1, prefers_tiles: true }
    }

    /// A size that divides the range, with rows of whole warps or vectors where it can.
    pub fn choose(&self, global: [u64; 3]) -> [u32; 3] {
        let items = global.iter().fold(1u64, |items, &size| items.saturating_mul(size));
        let share = (items / self.fewest_groups.max(1)).clamp(SMALLEST, LARGEST);
        let total = self.max_size.min(share as u32);
        let along = |axis: usize, room: u32| divisor(global[axis], room.min(self.max_extent[axis]));

        let shortest_row = along(0, if self.prefers_tiles { total.min(LANES) } else { total });
        let y = along(1, total / shortest_row);
        let x = along(0, total / y);
        let z = along(2, total / (x * y));
        [x, y, z]
    }
}

/// The largest divisor up to the limit, or a multiple of [`LANES`] that is over a quarter of it.
fn divisor(size: u64, limit: u32) -> u32 {
    let mut divisors = (1..=limit).rev().filter(|&divisor| size.is_multiple_of(divisor.into()));
    let largest = divisors.clone().next().unwrap_or(1);
    divisors.find(|divisor| divisor.is_multiple_of(LANES) && 4 * divisor > largest).unwrap_or(largest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chosen_groups_divide_the_range() {
        let choose = |global| GroupChoice::tiles(1024, [1024, 1024, 64]).choose(global);
        assert_eq!(choose([1 << 20, 1, 1]), [256, 1, 1]);
        assert_eq!(choose([1920, 1080, 1]), [32, 8, 1]);
        assert_eq!(choose([4, 2, 4096]), [4, 2, 32]);
        assert_eq!(choose([1009, 1, 1]), [1, 1, 1]);
    }
}
