//! Starts the commands that a stream has kept back, when the application has not flushed them.
//!
//! A stream keeps short commands back, since a wait or more commands usually follow. Programs that never flush expect
//! them to start all the same, and the buffers that they hold should not outlive their release for long. So a timer
//! thread looks at each stream that has been given such a command, and flushes it once that has waited for a tick.

use std::{
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, AtomicU64, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use weft_device::{Device, Hints, Result, Stream, Submission, Ticket};
use weft_os::fork::PerProcess;

use crate::mailbox::Mailbox;

/// Far longer than a stream takes to gather a batch, and long enough that the timer's wake-ups do not show.
const TICK: Duration = Duration::from_millis(2);
/// The timer goes on for this many ticks without work, so that steady submissions need not wake it.
const LINGERING_TICKS: u32 = 25;
/// A flush may drop a stream's last reference, and with it objects of a GPU's driver.
const STACK_SIZE: usize = 1 << 20;

/// A stream whose commands all start soon.
pub(crate) struct AutoFlush(Arc<Shared>);

struct Shared {
    stream: Box<dyn Stream>,
    /// The last ticket that the stream may have kept back.
    latest: AtomicU64,
    is_listed: AtomicBool,
}

struct Listed {
    stream: Weak<Shared>,
    /// What was the latest ticket a tick ago.
    seen: Ticket,
}

impl AutoFlush {
    pub fn new(device: &dyn Device, hints: Hints) -> Result<Self> {
        let stream = device.create_hinted_stream(hints)?;
        Ok(Self(Arc::new(Shared { stream, latest: AtomicU64::new(0), is_listed: AtomicBool::new(false) })))
    }

    /// The back end's own, for it to recognise.
    pub fn inner(&self) -> &dyn Stream {
        &*self.0.stream
    }

    #[cold]
    fn list_if_kept(&self, ticket: Ticket) {
        if self.0.stream.due() >= ticket {
            return;
        }
        if arrivals().start("weft-flush", STACK_SIZE, serve).is_err() {
            return self.0.stream.flush();
        }
        self.0.is_listed.store(true, Relaxed);
        arrivals().post(Listed { stream: Arc::downgrade(&self.0), seen: Ticket::default() });
    }
}

// SAFETY: the inner stream does all the work.
unsafe impl Stream for AutoFlush {
    #[inline]
    unsafe fn submit(&self, submission: Submission) -> Ticket {
        let may_be_kept = !submission.urgency.watched && !submission.urgency.awaited;
        // SAFETY: the caller's promise.
        let ticket = unsafe { self.0.stream.submit(submission) };
        if may_be_kept {
            self.0.latest.store(ticket.0, Relaxed);
            if !self.0.is_listed.load(Relaxed) {
                self.list_if_kept(ticket);
            }
        }
        ticket
    }

    #[inline]
    fn make_room(&self) {
        self.0.stream.make_room();
    }

    fn flush(&self) {
        self.0.stream.flush();
    }

    fn due(&self) -> Ticket {
        self.0.stream.due()
    }

    #[inline]
    fn wait(&self, ticket: Ticket) {
        self.0.stream.wait(ticket);
    }
}

impl Listed {
    /// Says whether the stream stays on the list.
    fn tick(&mut self) -> bool {
        let Some(shared) = self.stream.upgrade() else { return false };
        let latest = Ticket(shared.latest.load(Relaxed));
        if latest == self.seen {
            // A submission takes the stream's lock before this flush, which then covers it, or after, and then it finds
            // the stream unlisted.
            shared.is_listed.store(false, Relaxed);
            shared.stream.flush();
            return false;
        }
        if shared.stream.due() < self.seen {
            shared.stream.flush();
        }
        self.seen = latest;
        true
    }
}

/// The streams that the timer has yet to take up.
fn arrivals() -> &'static Mailbox<Listed> {
    static ARRIVALS: PerProcess<Mailbox<Listed>> = PerProcess::new();
    ARRIVALS.get_or_init(Mailbox::new)
}

fn serve() {
    let mut listed = Vec::new();
    let mut idle_ticks = 0;
    loop {
        let is_lingering = !listed.is_empty() || (1..LINGERING_TICKS).contains(&idle_ticks);
        listed.extend(if is_lingering { arrivals().take() } else { arrivals().wait() });
        listed.retain_mut(Listed::tick);
        idle_ticks = if listed.is_empty() { idle_ticks + 1 } else { 0 };
        thread::sleep(TICK);
    }
}
