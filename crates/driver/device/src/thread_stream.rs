//! The simplest stream, for a back end whose commands are calls that return when the work is done.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, mpsc};

use weft_os::sync::{Condvar, Mutex};

use crate::{Command, Error, ErrorKind, Result, Stream, Submission, Ticket, Times, host_time};

/// Runs each command at once, on a thread of its own. The thread ends with the stream.
pub struct ThreadStream {
    sender: mpsc::Sender<Submission>,
    submitted: AtomicU64,
    progress: Arc<Progress>,
}

#[derive(Default)]
struct Progress {
    reported: Mutex<u64>,
    changed: Condvar,
}

impl ThreadStream {
    /// `run` may rely on what the caller of [`Stream::submit`] promises, until it returns.
    pub fn start(name: &str, stack_size: usize, run: impl Fn(Command) -> Result<()> + Send + 'static) -> Result<Self> {
        let (sender, submissions) = mpsc::channel();
        let progress = Arc::<Progress>::default();
        let shared = progress.clone();
        let serve = move || {
            for Submission { command, urgency, completion } in submissions {
                if urgency.watched {
                    completion.started();
                }
                let start = host_time();
                let outcome = run(command);
                completion.finished(outcome.map(|()| Times { start, end: host_time() }));
                drop(completion);
                *shared.reported.lock() += 1;
                shared.changed.notify_all();
            }
        };
        let refusal = |error| Error::new(ErrorKind::Resources, format!("no thread could be started: {error}"));
        weft_os::thread::spawn(name, stack_size, serve).map_err(refusal)?;
        Ok(Self { sender, submitted: 0.into(), progress })
    }
}

// SAFETY: its thread reports a command when it has run it.
unsafe impl Stream for ThreadStream {
    unsafe fn submit(&self, submission: Submission) -> Ticket {
        self.sender.send(submission).expect("the thread lives as long as the sender");
        Ticket(self.submitted.fetch_add(1, Relaxed) + 1)
    }

    fn flush(&self) {}

    fn due(&self) -> Ticket {
        Ticket(self.submitted.load(Relaxed))
    }

    fn wait(&self, Ticket(ticket): Ticket) {
        self.progress.changed.wait_while(&mut self.progress.reported.lock(), |reported| *reported < ticket);
    }
}
