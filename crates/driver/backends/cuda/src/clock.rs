//! Places the times of CUDA's events on the host's clock.

use weft_device::{Result, Times, host_time};
use weft_os::sync::Mutex;

use crate::{api::Handle, gpu::Entered};

pub const NON_BLOCKING: u32 = 1;
/// CUDA gives a distance in time as a float, which is good to a tenth of a microsecond this far.
const LIFETIME: u64 = 1_000_000_000;

#[derive(Default)]
pub struct Clock(Mutex<Option<Anchor>>);

/// An event on an idle stream, and when it was seen to happen.
struct Anchor {
    stream: Handle,
    event: Handle,
    time: u64,
}

impl Clock {
    /// Takes two events that have happened.
    pub fn times(&self, cuda: &Entered, start: Handle, end: Handle) -> Result<Times> {
        const ATTEMPT: &str = "time a command";
        let mut anchor = self.0.lock();
        // SAFETY: the handles are live, and each answer's place is valid.
        unsafe {
            let anchor = match &mut *anchor {
                Some(anchor) => anchor,
                empty => empty.insert(Anchor {
                    stream: cuda.get(ATTEMPT, |stream| (cuda.create_stream)(stream, NON_BLOCKING))?,
                    event: cuda.get(ATTEMPT, |event| (cuda.create_event)(event, 0))?,
                    time: 0,
                }),
            };
            if anchor.time == 0 || host_time() - anchor.time > LIFETIME {
                cuda.check((cuda.record_event)(anchor.event, anchor.stream), ATTEMPT)?;
                cuda.check((cuda.wait_for_stream)(anchor.stream), ATTEMPT)?;
                anchor.time = host_time();
            }
            let between = |from, to| {
                cuda.get(ATTEMPT, |time| (cuda.elapsed_time)(time, from, to))
                    .map(|milliseconds| (f64::from(milliseconds) * 1e6) as i64)
            };
            let end_time = anchor.time.saturating_add_signed(between(anchor.event, end)?).min(host_time());
            Ok(Times { start: end_time.saturating_sub_signed(between(start, end)?), end: end_time })
        }
    }
}
