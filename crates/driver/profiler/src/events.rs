//! The events of commands whose end has not been recorded yet.
//!
//! They are polled after each wait, now and then as commands are enqueued, and at exit. Callbacks would change when
//! some drivers submit their work. No driver is called under the lock, since a program's callback may enqueue.

use std::{
    collections::{HashMap, VecDeque},
    mem,
};

use opencl_sys::{
    CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS, CL_PROFILING_COMMAND_END, CL_PROFILING_COMMAND_QUEUED,
    CL_PROFILING_COMMAND_START, cl_command_queue, cl_event, cl_int,
};
use weft_journal::{DeviceTimes, Record};
use weft_os::{
    fork::PerProcess,
    sync::{Mutex, MutexGuard},
};

use crate::{
    below,
    queries::{query, value},
};

/// A program that never waits has its events polled once in this many commands.
const POLL_INTERVAL: usize = 256;

/// The layer's own reference to an event.
pub struct Event(cl_event);

// SAFETY: an event may be used from any thread.
unsafe impl Send for Event {}

impl Event {
    /// # Safety
    /// The caller gives up one reference to a live event.
    pub unsafe fn adopt(event: cl_event) -> Self {
        Self(event)
    }

    /// Records the command's end and lets go of the event, or else gives it back.
    fn try_finish(self) -> Option<Self> {
        // SAFETY: the event is live until it is released here, and the answers have these types.
        unsafe {
            let status = value::<cl_int>(query!(clGetEventInfo(self.0, CL_EVENT_COMMAND_EXECUTION_STATUS)));
            if status.is_some_and(|status| status > CL_COMPLETE) {
                return Some(self);
            }
            let time = |name| value::<u64>(query!(clGetEventProfilingInfo(self.0, name)));
            let times = || {
                let queued = time(CL_PROFILING_COMMAND_QUEUED)?;
                let start = time(CL_PROFILING_COMMAND_START)?;
                Some(DeviceTimes { queued, start, end: time(CL_PROFILING_COMMAND_END)? })
            };
            let times = if status == Some(CL_COMPLETE) { times() } else { None };
            weft_journal::write(&Record::Ended { event: self.0 as u64, times });
            below!(clReleaseEvent(self.0));
        }
        None
    }
}

/// For each queue, from the oldest on.
type Pending = HashMap<usize, VecDeque<Event>>;

fn pending() -> MutexGuard<'static, Pending> {
    static PENDING: PerProcess<Mutex<Pending>> = PerProcess::new();
    let make = || {
        // The driver has registered its own handlers by now, so this one runs while it still works.
        weft_os::process::at_exit(poll_at_exit);
        Mutex::default()
    };
    PENDING.get_or_init(make).lock()
}

pub fn watch(queue: cl_command_queue, event: Event) {
    let mut pending = pending();
    let events = pending.entry(queue.addr()).or_default();
    events.push_back(event);
    let is_due = events.len().is_multiple_of(POLL_INTERVAL);
    drop(pending);
    if is_due {
        poll();
    }
}

/// Records the commands of each queue up to the first that has not ended.
pub fn poll() {
    let taken = mem::take(&mut *pending());
    for (queue, mut events) in taken {
        let Some(running) = std::iter::from_fn(|| events.pop_front()).find_map(Event::try_finish) else { continue };
        events.push_front(running);
        let mut pending = pending();
        let later = pending.entry(queue).or_default();
        events.append(later);
        *later = events;
    }
}

extern "C" fn poll_at_exit() {
    let taken = mem::take(&mut *pending());
    for event in taken.into_values().flatten() {
        event.try_finish();
    }
}
