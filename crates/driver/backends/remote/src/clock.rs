//! Places a server's times on the host's clock.

use weft_device::host_time;

/// Two clocks drift apart by up to one part in this many.
const DRIFT: i64 = 10_000;

#[derive(Default)]
pub struct Clock {
    /// What to add, and when it was found.
    offset: Option<(i64, u64)>,
}

impl Clock {
    /// Takes in a message that the server sent at `sent` on its clock, and returns what to add to its times. The
    /// message that was least delayed is believed, but less and less as the clocks drift.
    pub fn observe(&mut self, sent: u64) -> i64 {
        let now = host_time();
        let seen = now.wrapping_sub(sent) as i64;
        let drifted = self.offset.map(|(offset, then)| offset.saturating_add((now - then) as i64 / DRIFT));
        let offset = drifted.map_or(seen, |drifted| seen.min(drifted));
        self.offset = Some((offset, now));
        offset
    }
}
