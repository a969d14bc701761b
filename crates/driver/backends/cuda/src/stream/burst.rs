//! Tells when a GPU's commands come so fast that the calls to CUDA had better be left to the streams' own threads.
//!
//! The pace is that of all its streams together, since a program that alternates between queues has one thread too.

use weft_device::host_time;

/// A stream takes the pace once in this many of its own commands.
const INTERVAL: u64 = 32;
/// A burst begins where commands are on average this many nanoseconds apart, and ends at twice that.
const PACE: u64 = 12_000;
/// The least time over which a burst is judged to have ended.
const WINDOW: u64 = 64_000;

#[derive(Default)]
pub struct Burst {
    is_on: bool,
    /// The time and the GPU's count of commands when the pace was last taken, unless there has been a wait since.
    since: Option<(u64, u64)>,
}

impl Burst {
    pub fn is_on(&self) -> bool {
        self.is_on
    }

    /// Notes a submission. `count` is that of the GPU's commands. Returns whether a burst begins with it.
    #[inline]
    pub fn begins(&mut self, ticket: u64, count: u64) -> bool {
        if self.is_on || !ticket.is_multiple_of(INTERVAL) {
            return false;
        }
        self.judge(host_time(), count, PACE);
        self.is_on
    }

    pub fn end_if_slow(&mut self, count: u64) {
        let now = host_time();
        if self.is_on && self.since.is_some_and(|(start, _)| now - start >= WINDOW) {
            self.judge(now, count, 2 * PACE);
        }
    }

    /// A thread waits for the stream.
    pub fn end(&mut self) {
        *self = Self::default();
    }

    fn judge(&mut self, now: u64, count: u64, pace: u64) {
        let before = self.since.replace((now, count));
        self.is_on = before.is_some_and(|(start, first)| now - start < count.saturating_sub(first) * pace);
    }
}
