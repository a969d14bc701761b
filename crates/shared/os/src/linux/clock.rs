//! Clocks.

use rustix::time::{ClockId, clock_gettime};

/// Nanoseconds on the clock that all timestamps use. Nothing sets or slews it.
#[inline]
pub fn host_time() -> u64 {
    let time = clock_gettime(ClockId::MonotonicRaw);
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
