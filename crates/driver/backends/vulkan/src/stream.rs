//! A stream. Whoever holds its executor records, waits and reports: a waiting thread, or else the stream's own.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use weft_device::{Completion, Error, ErrorKind, Hints, Result, Stream, Submission, Ticket};
use weft_os::float::in_default_environment;
use weft_os::sync::{Condvar, Mutex, MutexGuard};

use crate::batch::MAX_COMMANDS;
use crate::executor::Executor;
use crate::gpu::Gpu;
use crate::poll::{LONGEST_WAIT, poll};

/// How long an eager stream's thread polls for the next command before it sleeps.
const LINGER: Duration = Duration::from_millis(1);

/// The right to run the stream's commands.
struct Runner {
    executor: Executor,
    /// Of the commands that the executor has taken, each with whether it has yet to hear of its start.
    completions: VecDeque<(Arc<dyn Completion>, bool)>,
}

#[derive(Default)]
struct State {
    runner: Option<Runner>,
    pending: VecDeque<Submission>,
    submitted: u64,
    /// The commands up to here must run with no further call.
    flushed: u64,
    reported: u64,
    closed: bool,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    /// Wakes the stream's thread.
    work: Condvar,
    /// A command was reported, or the runner came back.
    progress: Condvar,
    may_spin: bool,
    /// While its thread is awake, it starts each command as that comes. A GPU that shares its power with the processor
    /// would lose by the polling.
    is_eager: bool,
    /// For threads that poll: [`State::submitted`], and how often `progress` was signalled.
    submitted: AtomicU64,
    signals: AtomicU64,
}

pub struct VulkanStream(Arc<Shared>);

impl VulkanStream {
    pub fn new(gpu: &'static Gpu, hints: Hints) -> Result<Self> {
        let executor = Executor::new(gpu, hints);
        let may_spin = executor.may_spin;
        let is_eager = may_spin && gpu.physical.is_discrete();
        let shared = Arc::new(Shared { may_spin, is_eager, ..Shared::default() });
        shared.state.lock().runner = Some(Runner { executor, completions: VecDeque::new() });
        let served = shared.clone();
        let started = weft_os::thread::spawn("weft-vulkan", 2 << 20, move || served.serve());
        started.map_err(|error| Error::new(ErrorKind::Resources, format!("no thread could be started: {error}")))?;
        Ok(Self(shared))
    }
}

impl Shared {
    fn serve(&self) {
        let goal = |state: &State| if self.is_eager { state.submitted } else { state.flushed };
        let mut state = self.state.lock();
        while !state.closed {
            if state.reported < state.flushed {
                self.run(&mut state, goal);
            }
            let seen = state.submitted;
            let has_more = || self.submitted.load(Relaxed) != seen;
            if self.is_eager && MutexGuard::unlocked(&mut state, || poll(LINGER, has_more)) {
                state.flushed = state.submitted;
            } else if !state.closed && (state.reported >= state.flushed || state.runner.is_none()) {
                self.work.wait(&mut state);
            }
        }
    }

    /// Works until `goal` is reported, unless another thread has the runner.
    fn run(&self, state: &mut MutexGuard<State>, goal: impl Fn(&State) -> u64) -> bool {
        let Some(mut runner) = state.runner.take() else { return false };
        while state.reported < goal(state) {
            // What lies past the goal could keep this thread for long, and is left to the stream's.
            let taken = state.submitted - state.pending.len() as u64;
            let count = (goal(state).saturating_sub(taken) as usize).min(MAX_COMMANDS);
            let submissions: Vec<_> = state.pending.drain(..count).collect();
            let seen = state.submitted;
            let has_more = || self.is_eager && self.submitted.load(Relaxed) != seen;
            state.reported +=
                MutexGuard::unlocked(state, || in_default_environment(|| runner.advance(submissions, has_more)));
            self.signals.fetch_add(1, Relaxed);
            self.progress.notify_all();
        }
        if !state.closed {
            state.runner = Some(runner);
        }
        if state.reported < state.flushed {
            self.work.notify_one();
        }
        true
    }

    fn await_progress(&self, state: &mut MutexGuard<State>) {
        let seen = self.signals.load(Relaxed);
        let is_signalled = || self.signals.load(Relaxed) != seen;
        if self.may_spin {
            MutexGuard::unlocked(state, || poll(LONGEST_WAIT, is_signalled));
        }
        if !is_signalled() {
            self.progress.wait(state);
        }
    }

    fn flush(&self, state: &mut State) {
        state.flushed = state.submitted;
        if state.reported < state.flushed && state.runner.is_some() {
            self.work.notify_one();
        }
    }
}

impl Runner {
    /// Starts the submissions, or else waits for older ones unless it `has_more`. Returns how many commands it reported.
    fn advance(&mut self, submissions: Vec<Submission>, has_more: impl Fn() -> bool) -> u64 {
        if submissions.is_empty() {
            self.executor.retire_unless(has_more);
        }
        let mut count = 0;
        for Submission { command, urgency, completion } in submissions {
            self.completions.push_back((completion, urgency.watched));
            self.announce_oldest();
            self.executor.record(command, urgency.timed);
            count += self.report();
        }
        self.executor.submit();
        count + self.report()
    }

    /// Reports the commands that have ended, and returns their number.
    fn report(&mut self) -> u64 {
        let count = self.executor.outcomes.len();
        for (outcome, (completion, _)) in self.executor.outcomes.drain(..).zip(self.completions.drain(..count)) {
            completion.finished(outcome);
        }
        self.announce_oldest();
        count as u64
    }

    /// Only the oldest command can be running.
    fn announce_oldest(&mut self) {
        if let Some((completion, waits @ true)) = self.completions.front_mut() {
            *waits = false;
            completion.started();
        }
    }
}

// SAFETY: a command is reported once the fence of its last batch is signalled, and its downloads are copied.
unsafe impl Stream for VulkanStream {
    unsafe fn submit(&self, submission: Submission) -> Ticket {
        let urgency = submission.urgency;
        let mut state = self.0.state.lock();
        state.pending.push_back(submission);
        state.submitted += 1;
        self.0.submitted.store(state.submitted, Relaxed);
        let is_due = urgency.watched || state.submitted - state.flushed.max(state.reported) >= MAX_COMMANDS as u64;
        if is_due && !urgency.awaited {
            self.0.flush(&mut state);
        }
        Ticket(state.submitted)
    }

    fn flush(&self) {
        self.0.flush(&mut self.0.state.lock());
    }

    fn due(&self) -> Ticket {
        let state = self.0.state.lock();
        Ticket(state.flushed.max(state.reported))
    }

    fn wait(&self, Ticket(ticket): Ticket) {
        let mut state = self.0.state.lock();
        while state.reported < ticket {
            if !self.0.run(&mut state, |_| ticket) {
                self.0.await_progress(&mut state);
            }
        }
    }
}

/// The thread is not joined: a report on that very thread may be what drops the stream.
impl Drop for VulkanStream {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.closed = true;
        state.runner = None;
        self.0.work.notify_one();
    }
}
