//! Waiting without sleep. Being woken would cost a short kernel more than its own time.

use std::time::{Duration, Instant};

/// How long a wait for the GPU polls before it sleeps.
pub const LONGEST_WAIT: Duration = Duration::from_millis(20);

/// Says whether the condition came to hold in that time. Any other thread that wants the core gets it.
pub fn poll(longest: Duration, holds: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !holds() {
        if start.elapsed() > longest {
            return false;
        }
        std::thread::yield_now();
    }
    true
}
