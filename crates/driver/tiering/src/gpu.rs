//! What the back ends for GPUs decide alike: when a launch counts as hot, and how many groups a block may run.

use std::{sync::Arc, time::Duration};

use weft_abi::Effort;
use weft_device::Grid;

use crate::{Compile, Tiers, Version};

/// Launches are not timed, so their time is estimated. At this rate 2^22 work-items make a kernel hot.
const ITEMS_PER_NANOSECOND: u64 = 4;
/// The most that one launch counts for, so that a kernel is launched a few times before its arguments count as steady.
const MAX_CHARGE: Duration = Duration::from_micros(250);
const MAX_GROUPS_PER_BLOCK: u32 = 4;
/// With fewer groups than this for each multiprocessor, they had better all run at once.
const PLENTY_OF_GROUPS: u64 = 64;

/// The most groups that one block of a regular launch may run. A setting that holds kernels to tuned code is for tests,
/// whose launches are small.
pub fn groups_per_block(grid: &Grid, compute_units: u32, setting: Option<Effort>) -> u32 {
    let counts = grid.group_count();
    let is_plenty = counts.iter().product::<u64>() >= PLENTY_OF_GROUPS * u64::from(compute_units);
    let dividing = 1 << counts[0].trailing_zeros().min(MAX_GROUPS_PER_BLOCK.ilog2());
    if is_plenty || setting == Some(Effort::Tuned) { dividing } else { 1 }
}

impl<C: Compile> Tiers<C> {
    /// [`Self::start_launch`], for a launch that nobody times.
    #[inline]
    pub fn start_untimed_launch(self: &Arc<Self>, grid: &Grid, arguments: &[u8]) -> Option<&C::Code> {
        let tuned = self.start_launch(arguments);
        let estimate = Duration::from_nanos(grid.items() / ITEMS_PER_NANOSECOND);
        self.charge(tuned, estimate.min(MAX_CHARGE), false);
        tuned.map(Version::code)
    }
}
