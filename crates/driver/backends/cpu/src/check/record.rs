//! An access, packed into one word of a cell.

use weft_device::Grid;

/// A stamp that needs more bits than it gets is taken to be ordered with all its group's accesses.
const FEWEST_STAMP_BITS: u32 = 16;

/// From the low end: the site plus one, the work-item, whether it makes an asynchronous copy, the stamp and the group. So no record is zero, and those of one
/// group before a barrier are one range.
#[derive(Clone, Copy)]
pub struct Encoding {
    item_shift: u32,
    stamp_shift: u32,
    group_shift: u32,
}

fn bits_for(count: u64) -> u32 {
    count.next_power_of_two().ilog2()
}

impl Encoding {
    pub fn new(grid: &Grid, sites: usize) -> Self {
        let item_shift = bits_for(sites as u64 + 1);
        let stamp_shift = item_shift + bits_for(grid.group.iter().map(|&size| u64::from(size)).product()) + 1;
        let group_bits = bits_for(grid.group_count().iter().product()).max(1);
        Self { item_shift, stamp_shift, group_shift: (u64::BITS - group_bits).max(stamp_shift + FEWEST_STAMP_BITS) }
    }

    pub fn last_stamp(self) -> u64 {
        (1 << (self.group_shift - self.stamp_shift)) - 1
    }

    /// What is below all the records of a group with this stamp, and above those with an earlier one.
    pub fn start(self, group: u64, stamp: u64) -> u64 {
        group << self.group_shift | stamp.min(self.last_stamp()) << self.stamp_shift
    }

    /// The bit that makes an asynchronous copy's access another's than its work-item's.
    pub fn copy_bit(self) -> u64 {
        1 << (self.stamp_shift - 1)
    }

    /// How many words a group's records span.
    pub fn group_span(self) -> u64 {
        1 << self.group_shift
    }

    #[inline(always)]
    pub fn record(self, start: u64, item: u64, site: u32) -> u64 {
        start | item << self.item_shift | u64::from(site + 1)
    }

    /// The bits that name the work-item and its group.
    pub fn identity(self) -> u64 {
        u64::MAX << self.group_shift | ((1 << self.stamp_shift) - (1 << self.item_shift))
    }

    pub fn site(self, record: u64) -> u32 {
        (record & ((1 << self.item_shift) - 1)) as u32 - 1
    }

    pub fn item(self, record: u64) -> usize {
        ((record & (self.copy_bit() - 1)) >> self.item_shift) as usize
    }

    pub fn stamp(self, record: u64) -> u64 {
        record >> self.stamp_shift & self.last_stamp()
    }

    pub fn group(self, record: u64) -> u64 {
        record >> self.group_shift
    }
}
