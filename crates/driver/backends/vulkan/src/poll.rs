//! Waiting without sleep. Being woken would cost a short kernel more than its own time.

use std::time::{Duration, Instant};

/// How long a wait for the GPU polls before it sleeps.
pub const LONGEST_WAIT: Duration = Duration::from_millis(20);

/// After so many tests, any other thread that wants the core gets it.
const TESTS_PER_TURN: u32 = 64;

/// Says whether the condition came to hold in that time.
pub fn poll(longest: Duration, holds: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    let test = |_| {
        std::hint::spin_loop();
        holds()
    };
    while !(0..TESTS_PER_TURN).any(test) {
        if start.elapsed() > longest {
            return false;
        }
        std::thread::yield_now();
    }
    true
}
