//! An in-order queue of commands, run by one thread at a time.
//!
//! A thread that waits for the stream runs it, so a short command never crosses threads. A worker runs it when
//! commands are due and nobody waits. Short commands that nobody watches become due only in batches, and the shortest
//! never do: the submitting thread runs them when it has queued many.

use std::{
    collections::VecDeque,
    mem,
    sync::{
        Arc,
        atomic::Ordering::{Relaxed, SeqCst},
    },
    time::Duration,
};

use weft_device::{Command, Level, Result, Stream, Submission, Ticket, Times, host_time};

use super::{
    pool::{Pool, Runnable},
    sync::{AtomicBool, AtomicU64, AtomicUsize, Condvar, Mutex, MutexGuard, spin_until},
};

/// Commands are kept back until they are expected to take this long, about the time that a worker takes to wake.
const BATCH_NANOSECONDS: u64 = 30_000;
/// A command that is shorter than this costs more to hand to another core, with all that it refers to, than to run.
const HAND_OVER_NANOSECONDS: u64 = 2000;
/// The submitting thread runs the commands that were kept back once there are this many.
pub(super) const FULL: usize = 256;
/// How long a waiting thread spins while a worker ends the command that it is running.
const SPIN: Duration = Duration::from_micros(30);

/// Carries out a stream's commands, one at a time, on whichever thread has it.
pub trait Execute: Send + 'static {
    /// What one thread is expected to take over a command, if that is known.
    fn nanoseconds(command: &Command) -> Option<u64>;

    /// Returns when the command has ended.
    ///
    /// # Safety
    /// As for [`Stream::submit`].
    unsafe fn execute(&mut self, command: Command) -> Result<()>;
}

pub struct CpuStream<E>(Arc<Shared<E>>);

struct Shared<E> {
    pool: Arc<Pool>,
    priority: Level,
    state: Mutex<State<E>>,
    progress: Progress,
    changed: Condvar,
    /// [`FULL`] commands had been submitted when last counted.
    is_full: AtomicBool,
}

/// What the running thread touches for every command, away from what the submitting thread does.
#[derive(Default)]
#[repr(align(128))]
struct Progress {
    /// The last ticket that has been reported.
    reported: AtomicU64,
    /// The threads that wait while another has the runner. It changes only under the lock.
    waiting: AtomicUsize,
    /// Counts the times that the runner was put back.
    releases: AtomicU64,
}

struct State<E> {
    submitted: VecDeque<Submission>,
    /// The last ticket given out.
    last: u64,
    /// The last ticket that must be reported with no further call.
    due: u64,
    /// The expected cost of the commands that are being kept back.
    held_nanoseconds: u64,
    /// The stream is in the pool's run queue.
    scheduled: bool,
    /// Whoever takes this runs the stream.
    runner: Option<Box<Runner<E>>>,
}

struct Runner<E> {
    /// The commands that come before those in [`State::submitted`].
    taken: VecDeque<Submission>,
    executor: E,
}

impl<E> CpuStream<E> {
    pub fn new(pool: Arc<Pool>, executor: E, priority: Level) -> Self {
        let runner = Some(Box::new(Runner { taken: VecDeque::new(), executor }));
        let state =
            State { submitted: VecDeque::new(), last: 0, due: 0, held_nanoseconds: 0, scheduled: false, runner };
        Self(Arc::new(Shared {
            pool,
            priority,
            state: Mutex::new(state),
            progress: Progress::default(),
            changed: Condvar::new(),
            is_full: AtomicBool::new(false),
        }))
    }
}

// SAFETY: a command has ended when it is reported.
unsafe impl<E: Execute> Stream for CpuStream<E> {
    unsafe fn submit(&self, submission: Submission) -> Ticket {
        let urgency = submission.urgency;
        let nanoseconds = E::nanoseconds(&submission.command).unwrap_or(BATCH_NANOSECONDS);
        let mut state = self.0.state.lock();
        state.submitted.push_back(submission);
        state.last += 1;
        if nanoseconds >= HAND_OVER_NANOSECONDS {
            state.held_nanoseconds += nanoseconds.min(BATCH_NANOSECONDS);
        }
        self.0.is_full.store(state.submitted.len() >= FULL, Relaxed);
        let ticket = Ticket(state.last);
        if !urgency.awaited && (urgency.watched || state.held_nanoseconds >= BATCH_NANOSECONDS) {
            self.0.make_due(state);
        }
        ticket
    }

    fn make_room(&self) {
        let shared = &self.0;
        if !shared.is_full.load(Relaxed) {
            return;
        }
        let mut state = shared.state.lock();
        // Commands that are due, or that another thread means to wait for, may be long ones.
        if state.due <= shared.reported() && state.held_nanoseconds < BATCH_NANOSECONDS {
            let last = state.last;
            shared.run_until(&mut state, last);
            shared.schedule_if_due(state);
        }
    }

    fn flush(&self) {
        self.0.make_due(self.0.state.lock());
    }

    fn due(&self) -> Ticket {
        Ticket(self.0.state.lock().due.max(self.0.reported()))
    }

    fn wait(&self, Ticket(ticket): Ticket) {
        let shared = &self.0;
        if shared.reported() >= ticket {
            return;
        }
        let mut state = shared.state.lock();
        while shared.reported() < ticket {
            if !shared.run_until(&mut state, ticket) {
                shared.await_runner(&mut state, ticket);
            }
        }
        shared.schedule_if_due(state);
    }
}

impl<E> Runner<E> {
    fn refill(&mut self, state: &mut State<E>) {
        if self.taken.is_empty() {
            mem::swap(&mut self.taken, &mut state.submitted);
            state.held_nanoseconds = 0;
        }
    }
}

impl<E: Execute> Runnable for Shared<E> {
    fn priority(&self) -> Level {
        self.priority
    }

    fn has_work(&self) -> bool {
        self.needs_worker(&self.state.lock())
    }

    /// Runs what is due, until a thread comes to wait. Between batches, other streams get their turn.
    fn run(self: Arc<Self>, on_start: &dyn Fn()) -> bool {
        let Some(mut runner) = self.claim() else { return false };
        on_start();
        loop {
            while self.run_next(&mut runner) && !self.is_awaited() {}
            let mut state = self.state.lock();
            if state.due <= self.reported() || self.is_awaited() || self.pool.has_ready_stream() {
                self.release(&mut state, runner);
                self.schedule_if_due(state);
                return true;
            }
            runner.refill(&mut state);
        }
    }
}

impl<E: Execute> Shared<E> {
    fn reported(&self) -> u64 {
        self.progress.reported.load(SeqCst)
    }

    fn is_awaited(&self) -> bool {
        self.progress.waiting.load(SeqCst) > 0
    }

    fn needs_worker(&self, state: &State<E>) -> bool {
        state.runner.is_some() && state.due > self.reported() && !self.is_awaited()
    }

    fn make_due(self: &Arc<Self>, mut state: MutexGuard<State<E>>) {
        state.due = state.last;
        state.held_nanoseconds = 0;
        self.schedule_if_due(state);
    }

    /// Every thread that changes what [`Self::needs_worker`] looks at ends with this.
    fn schedule_if_due(self: &Arc<Self>, mut state: MutexGuard<State<E>>) {
        if !state.scheduled && self.needs_worker(&state) {
            state.scheduled = true;
            drop(state);
            self.pool.schedule(self.clone());
        }
    }

    /// Takes the runner for the worker that took this stream from the run queue, if a worker is still needed.
    fn claim(&self) -> Option<Box<Runner<E>>> {
        let mut state = self.state.lock();
        state.scheduled = false;
        let wanted = self.needs_worker(&state);
        let mut runner = state.runner.take_if(|_| wanted)?;
        runner.refill(&mut state);
        Some(runner)
    }

    /// Runs one batch on this thread, as far as the ticket. Says whether the runner was free.
    fn run_until(&self, state: &mut MutexGuard<State<E>>, ticket: u64) -> bool {
        let Some(mut runner) = state.runner.take() else { return false };
        runner.refill(state);
        MutexGuard::unlocked(state, || while self.reported() < ticket && self.run_next(&mut runner) {});
        self.release(state, runner);
        true
    }

    fn release(&self, state: &mut State<E>, runner: Box<Runner<E>>) {
        state.runner = Some(runner);
        if self.is_awaited() {
            self.progress.releases.fetch_add(1, SeqCst);
            self.changed.notify_all();
        }
    }

    /// Waits until the ticket is reported or the runner is put back.
    fn await_runner(&self, state: &mut MutexGuard<State<E>>, ticket: u64) {
        let Progress { waiting, releases, .. } = &self.progress;
        waiting.fetch_add(1, SeqCst);
        let seen = releases.load(SeqCst);
        let moved = || self.reported() >= ticket || releases.load(SeqCst) != seen;
        MutexGuard::unlocked(state, || spin_until(self.pool.spin_budget(SPIN), moved));
        self.changed.wait_while(state, |_| !moved());
        waiting.fetch_sub(1, SeqCst);
    }

    /// Runs and reports one command, if the runner has any.
    fn run_next(&self, runner: &mut Runner<E>) -> bool {
        let Some(Submission { command, urgency, completion }) = runner.taken.pop_front() else { return false };
        if urgency.watched {
            completion.started();
        }
        let time = || if urgency.timed { host_time() } else { 0 };
        let start = time();
        // SAFETY: it came through `submit`, and is not yet reported.
        let outcome = unsafe { runner.executor.execute(command) };
        completion.finished(outcome.map(|()| Times { start, end: time() }));
        drop(completion);
        let reported = &self.progress.reported;
        reported.store(reported.load(Relaxed) + 1, SeqCst);
        if self.is_awaited() {
            drop(self.state.lock());
            self.changed.notify_all();
        }
        true
    }
}
