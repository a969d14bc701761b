//! A stream's CUDA events, kept for reuse.

use weft_device::Result;
use weft_os::sync::Mutex;

use crate::{api::Handle, gpu::Entered};

const MOST_SPARE: usize = 1024;
const DISABLE_TIMING: u32 = 2;

/// Those that keep no time, and those that do.
#[derive(Default)]
pub struct Events([Mutex<Vec<Handle>>; 2]);

impl Events {
    /// # Safety
    /// The stream is live.
    pub unsafe fn record(&self, cuda: &Entered, stream: Handle, timed: bool) -> Result<Handle> {
        let spare = &self.0[usize::from(timed)];
        let flags = if timed { 0 } else { DISABLE_TIMING };
        let reused = spare.lock().pop();
        // SAFETY: the handles are live, and the answer's place is valid.
        unsafe {
            let event =
                reused.map_or_else(|| cuda.get("make an event", |event| (cuda.create_event)(event, flags)), Ok)?;
            let recorded = cuda.check((cuda.record_event)(event, stream), "record an event");
            recorded.map(|()| event).inspect_err(|_| spare.lock().push(event))
        }
    }

    /// # Safety
    /// The event came from `record` with the same `timed`, and is no longer in use.
    pub unsafe fn recycle(&self, cuda: Option<&Entered>, event: Handle, timed: bool) {
        let mut spare = self.0[usize::from(timed)].lock();
        match cuda.filter(|_| spare.len() >= MOST_SPARE) {
            // SAFETY: the caller's promise.
            Some(cuda) => _ = unsafe { (cuda.destroy_event)(event) },
            None => spare.push(event),
        }
    }

    pub fn destroy(&mut self, cuda: &Entered) {
        let spare = self.0.iter_mut().flat_map(|spare| spare.get_mut().drain(..));
        // SAFETY: the events are live, and nothing else has them.
        spare.for_each(|event| _ = unsafe { (cuda.destroy_event)(event) });
    }
}
