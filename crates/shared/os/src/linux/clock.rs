//! Clocks.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

pub use crate::stopwatch::Stopwatch;

/// Nanoseconds on the clock that all timestamps use. Nothing sets or slews it.
#[inline]
pub fn host_time() -> u64 {
    let time = clock_gettime(ClockId::MonotonicRaw);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// The nanoseconds of one step of [`host_time`].
pub fn resolution() -> u64 {
    1
}

/// The time for which this process's threads have run.
pub fn processor_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}
