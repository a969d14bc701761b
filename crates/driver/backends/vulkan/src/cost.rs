//! What launches are expected to take, learnt from earlier ones, and how many groups may go in one submission.
//!
//! The system resets a GPU that is too long over one submission. Times are the host's, in nanoseconds.

use std::hash::Hasher;
use std::sync::Arc;

use rustc_hash::FxHasher;
use weft_abi::vulkan::{LoopBound, Shader};
use weft_device::{Grid, Level};
use weft_os::sync::Mutex;
use weft_tiering::Cache;

use crate::physical::Physical;

/// A fifth of the 500 ms that Linux's drivers for Adreno, Mali and VideoCore allow.
const BUDGET: f64 = 100e6;
/// A fifth of the 2 s that amdgpu and Windows allow.
const DISCRETE_BUDGET: f64 = 400e6;
/// All streams share one queue, so one of low priority gives way by letting the others in between short submissions.
const LOW_PRIORITY_BUDGET: f64 = 10e6;
/// A slice may last for this many rounds of groups, whatever the budget. With fewer, the GPU would idle much at its end.
const ROUNDS: f64 = 4.0;
/// The most by which one slice passes the last, whose groups may have been the cheap ones.
const GROWTH: u64 = 3;
/// The same while slices take under a hundredth of the budget. None is then over one of so many parts of the launch.
const EARLY_GROWTH: u64 = 8;
const PARTS: u64 = 8;
/// The classes of launches that one pipeline remembers.
const MAX_CLASSES: usize = 512;

/// The time that a submission is meant to take at most.
pub fn budget(physical: &Physical, priority: Level) -> f64 {
    match priority {
        Level::Low => LOW_PRIORITY_BUDGET,
        _ if physical.is_discrete() => DISCRETE_BUDGET,
        _ => BUDGET,
    }
}

/// A low estimate of the bytes that a GPU copies in a nanosecond: over its bus, or in a small board's memory.
pub fn copy_rate(physical: &Physical) -> f64 {
    if physical.is_discrete() { 4.0 } else { 1.0 }
}

/// The sizes of a launch and of its slices, in groups, and the time for each slice.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub groups: u64,
    smallest_slice: u64,
    budget: f64,
}

impl Limits {
    pub fn new(physical: &Physical, shader: &Shader, grid: &Grid, budget: f64) -> Self {
        let smallest_slice = if shader.waits {
            // Its groups may wait for each other, which works only if all that the GPU can hold start together.
            let units = physical.likely_compute_units();
            (u64::from(units) * 2048).div_ceil(grid.group.iter().product::<u32>().into())
        } else {
            physical.compute_units.map_or(1, |units| 4 * u64::from(units))
        };
        Self { groups: grid.group_count().iter().product(), smallest_slice, budget }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    /// A launch's time, divided by its groups.
    pub per_group: f64,
    /// The time of one round of groups, below which a smaller slice gains nothing.
    round: f64,
}

impl Estimate {
    fn time_for_slice(self, limits: &Limits) -> f64 {
        limits.budget.max(ROUNDS * self.round)
    }

    /// `None` if the launch is too long for one submission.
    pub fn time_in_one_piece(self, limits: &Limits) -> Option<f64> {
        let time = self.per_group * limits.groups as f64;
        (limits.groups <= limits.smallest_slice || time <= self.time_for_slice(limits)).then_some(time)
    }

    /// The estimate after a batch took `actual` in place of `expected`.
    pub fn corrected(self, expected: f64, actual: f64) -> Self {
        let per_group = self.per_group * actual.max(1.0) / expected;
        Self { per_group: per_group.max(f64::EPSILON), round: self.round.min(actual) }
    }
}

/// What is known of the launches whose numbers of groups, and whose bounds of loops, are within a factor of two.
pub struct Cost {
    class: u64,
    pub estimate: Mutex<Option<Estimate>>,
}

#[derive(Default)]
pub struct Costs(Cache<Cost, MAX_CLASSES>);

impl Costs {
    pub fn of(&self, groups: u64, bounds: &[LoopBound], arguments: &[u8]) -> Arc<Cost> {
        let mut hasher = FxHasher::default();
        hasher.write_u32(groups.ilog2());
        bounds.iter().for_each(|bound| hasher.write_u64(magnitude(bound, arguments)));
        let class = hasher.finish();
        let known = self.0.find(|cost| cost.class == class);
        known.unwrap_or_else(|| self.0.insert(Cost { class, estimate: Mutex::new(None) }))
    }
}

/// An integer's number of significant bits, or a float's sign and exponent.
fn magnitude(bound: &LoopBound, arguments: &[u8]) -> u64 {
    let size = usize::from(bound.size);
    let mut bytes = [0; 8];
    bytes[8 - size..].copy_from_slice(&arguments[bound.offset as usize..][..size]);
    let aligned = i64::from_le_bytes(bytes);
    if bound.is_float {
        let exponent_bits = if size == 8 { 11 } else { 8 };
        return aligned as u64 >> (63 - exponent_bits);
    }
    let value = aligned >> (64 - 8 * size);
    value.unsigned_abs().leading_zeros().into()
}

/// Chooses the size of each slice of one launch from the time that the last one took.
pub struct Slicer {
    limits: Limits,
    next: u64,
    done: u64,
    total_time: f64,
    round: f64,
}

impl Slicer {
    pub fn new(limits: Limits, known: Option<Estimate>) -> Self {
        // The first groups may cost more than the average.
        let first = known.map_or(0.0, |known| known.time_for_slice(&limits) / 2.0 / known.per_group);
        let round = known.map_or(f64::INFINITY, |known| known.round);
        Self { limits, next: limits.smallest_slice.max(first as u64), done: 0, total_time: 0.0, round }
    }

    /// The groups in the next slice, if any are left.
    pub fn next(&self) -> Option<u64> {
        Some(self.next.min(self.limits.groups - self.done)).filter(|&count| count > 0)
    }

    pub fn slice_ended(&mut self, count: u64, time: f64) {
        let Limits { groups, smallest_slice, budget } = self.limits;
        self.done += count;
        self.total_time += time.max(1.0);
        self.round = if self.next == smallest_slice { time } else { self.round.min(time) };
        let fitting = count as f64 * self.estimate().time_for_slice(&self.limits) / time;
        let is_early = time < budget / 100.0;
        let most = if is_early {
            count.saturating_mul(EARLY_GROWTH).min(groups / PARTS)
        } else {
            count.saturating_mul(GROWTH)
        };
        self.next = (fitting as u64).min(most).max(smallest_slice);
    }

    pub fn estimate(&self) -> Estimate {
        Estimate { per_group: self.total_time / self.done as f64, round: self.round }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: f64 = 1e6;
    /// What a submission and its wait cost.
    const OVERHEAD: f64 = 0.03 * MS;

    /// The time of each slice on a GPU that runs `width` groups at once, and what is learnt.
    fn simulate(
        limits: Limits,
        known: Option<Estimate>,
        width: u64,
        cost: impl Fn(u64) -> f64,
    ) -> (Vec<f64>, Estimate) {
        let mut slicer = Slicer::new(limits, known);
        let mut times = Vec::new();
        while let Some(count) = slicer.next() {
            let rounds = (slicer.done..slicer.done + count).step_by(width as usize);
            let time = OVERHEAD + rounds.map(&cost).sum::<f64>();
            slicer.slice_ended(count, time);
            times.push(time);
        }
        (times, slicer.estimate())
    }

    fn limits(groups: u64, smallest_slice: u64) -> Limits {
        Limits { groups, smallest_slice, budget: BUDGET }
    }

    #[test]
    fn no_slice_of_a_long_launch_comes_near_the_watchdog() {
        let limits = limits(40_000, 1);
        let level = |_| 2.0 * MS;
        let rising = |group| group as f64 / 10_000.0 * MS;
        let falling = |group| (40_000 - group) as f64 / 10_000.0 * MS;
        for cost in [&level as &dyn Fn(u64) -> f64, &rising, &falling] {
            let (first, estimate) = simulate(limits, None, 4, cost);
            assert_eq!(estimate.time_in_one_piece(&limits), None);
            let (second, _) = simulate(limits, Some(estimate), 4, cost);
            assert!(first.iter().chain(&second).all(|&time| time < 5.0 * BUDGET), "{first:?} {second:?}");
            assert!(second.len() < 250, "20 s take {} slices", second.len());
        }
    }

    #[test]
    fn a_short_launch_is_cut_only_the_first_time() {
        let limits = limits(65_536, 528);
        let (times, estimate) = simulate(limits, None, 1056, |_| 0.001 * MS);
        assert!(times.len() <= 10, "{times:?}");
        assert!(estimate.time_in_one_piece(&limits).is_some_and(|time| time < MS));
    }

    #[test]
    fn groups_that_outlast_the_budget_still_fill_the_gpu() {
        let limits = limits(100_000, 1);
        let long = |_| 1000.0 * MS;
        let long_but_the_first = |group| if group < 10 { 0.0 } else { 1000.0 * MS };
        for cost in [&long as &dyn Fn(u64) -> f64, &long_but_the_first] {
            let (times, _) = simulate(limits, None, 1000, cost);
            assert!(times.iter().sum::<f64>() < 1.5 * 100.0 * 1000.0 * MS, "{times:?}");
        }
    }

    #[test]
    fn launches_share_a_cost_only_while_their_bounds_are_alike() {
        let costs = Costs::default();
        let bounds =
            [LoopBound { offset: 0, size: 4, is_float: false }, LoopBound { offset: 4, size: 4, is_float: true }];
        let cost = |groups, count: i32, limit: f32, other: u32| {
            costs.of(groups, &bounds, &[count.to_le_bytes(), limit.to_le_bytes(), other.to_le_bytes()].concat())
        };
        let first = cost(64, 1000, 1.0, 0);
        assert!(Arc::ptr_eq(&first, &cost(100, 600, 1.9, 1 << 30)));
        for other in [cost(128, 1000, 1.0, 0), cost(64, 2000, 1.0, 0), cost(64, 1000, 2.0, 0)] {
            assert!(!Arc::ptr_eq(&first, &other));
        }
    }
}
