//! Time limits that a stopped process does not run into.

use std::time::{Duration, Instant};

/// Measures a wait against a time limit, and leaves out the time for which this process was stopped or frozen.
///
/// No clock does that. So the waiter wakes at intervals, and a much longer gap is taken for a stop.
pub struct Stopwatch {
    interval: Duration,
    last: Instant,
    elapsed: Duration,
}

impl Stopwatch {
    /// The most intervals that one gap counts for. A wake-up may be late on a busy machine.
    const LONGEST_GAP: u32 = 4;

    pub fn start(interval: Duration) -> Self {
        Self { interval, last: Instant::now(), elapsed: Duration::ZERO }
    }

    /// Counts the time since the last call, and returns the total. To be called at least once in each interval.
    pub fn tick(&mut self) -> Duration {
        let now = Instant::now();
        self.elapsed += (now - self.last).min(self.interval * Self::LONGEST_GAP);
        self.last = now;
        self.elapsed
    }

    /// Leaves out the time since the last call.
    pub fn skip(&mut self) {
        self.last = Instant::now();
    }
}
