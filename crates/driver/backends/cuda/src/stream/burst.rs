//! Tells when a GPU's commands come so fast that the calls to CUDA had better be left to the streams' own threads.
//!
//! The pace is that of all its streams together, since a program that alternates between queues has one thread too.
//! A program that repeats a long step between waits has its burst right after the step's first launch.

use weft_device::{Launch, host_time};

use crate::repeats;

/// A stream takes the pace once in this many of its own commands.
const INTERVAL: u64 = 32;
/// A burst begins where commands are on average this many nanoseconds apart, and ends at twice that.
const PACE: u64 = 12_000;
/// The least time over which a burst is judged to have ended.
const WINDOW: u64 = 64_000;
/// A step of fewer commands may end before its pace has been taken twice.
const LONG_STEP: u64 = 2 * INTERVAL;

#[derive(Default)]
pub struct Burst {
    is_on: bool,
    /// The time and the GPU's count of commands when the pace was last taken, unless there has been a wait since.
    since: Option<(u64, u64)>,
    /// The fingerprint and the ticket of the first launch since the last wait.
    opening: Option<(u64, u64)>,
    /// The fingerprint of the one that last led to a burst.
    step: Option<u64>,
}

impl Burst {
    pub fn is_on(&self) -> bool {
        self.is_on
    }

    /// Notes a submission. `count` is that of the GPU's commands, and `launch` is the command if a graph could hold it.
    /// Returns whether a burst begins after it.
    #[inline]
    pub fn begins(&mut self, ticket: u64, count: u64, launch: Option<&Launch>) -> bool {
        if let Some(launch) = launch.filter(|_| self.opening.is_none()) {
            let fingerprint = repeats::fingerprint(launch);
            self.opening = Some((fingerprint, ticket));
            if self.step == Some(fingerprint) {
                self.since = Some((host_time(), count));
                self.is_on = true;
                return true;
            }
        }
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

    /// A thread waits for the stream, whose last command has that ticket.
    pub fn end(&mut self, ticket: u64) {
        let mut step = self.step;
        if let Some((fingerprint, first)) = self.opening {
            if self.is_on && ticket - first >= LONG_STEP {
                step = Some(fingerprint);
            } else if step == Some(fingerprint) {
                step = None;
            }
        }
        *self = Self { step, ..Self::default() };
    }

    fn judge(&mut self, now: u64, count: u64, pace: u64) {
        let before = self.since.replace((now, count));
        self.is_on = before.is_some_and(|(start, first)| now - start < count.saturating_sub(first) * pace);
    }
}
