//! An in-order line of commands, run by one thread at a time.
//!
//! A thread that waits for the stream runs it, so a short command never crosses threads. A worker runs it when
//! commands are due and nobody waits. Short commands that nobody watches become due only in batches, and the shortest
//! never do: the submitting thread runs them when it has queued many.

use std::{
    collections::VecDeque,
    mem,
    sync::{
        Arc,
        atomic::{
            AtomicBool, AtomicU64, AtomicUsize,
            Ordering::{Relaxed, SeqCst},
        },
    },
    time::Duration,
};

use parking_lot::{Condvar, Mutex, MutexGuard};
use weft_device::{Command, Result, Stream, Submission, Ticket, Times, host_time};

use crate::{
    launch::{self, ArgumentBlock},
    pool::spin_until,
    share::Team,
    transfer,
    workspace::Workspace,
};

/// Commands are kept back until they are expected to take this long, about the time that a worker takes to wake.
const BATCH_NANOSECONDS: f32 = 30_000.0;
/// A command that is shorter than this costs more to hand to another core, with all that it refers to, than to run.
const HAND_OVER_NANOSECONDS: f32 = 2000.0;
/// The submitting thread runs the commands that were kept back once there are this many.
const FULL: usize = 256;
/// How long a waiting thread spins while a worker ends the command that it is running.
const SPIN: Duration = Duration::from_micros(30);

pub struct CpuStream(Arc<Line>);

pub struct Line {
    team: Team,
    state: Mutex<State>,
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

struct State {
    submitted: VecDeque<Submission>,
    /// The last ticket given out.
    last: u64,
    /// The last ticket that must be reported with no further call.
    due: u64,
    /// The expected cost of the commands that are being kept back.
    held_nanoseconds: f32,
    /// The line is in the pool's list.
    scheduled: bool,
    /// Whoever takes this runs the stream.
    runner: Option<Box<Runner>>,
}

#[derive(Default)]
pub struct Runner {
    /// The commands that come before those in [`State::submitted`].
    taken: VecDeque<Submission>,
    arguments: ArgumentBlock,
    workspace: Workspace,
}

impl CpuStream {
    pub fn new(team: Team) -> Self {
        let runner = Some(Box::default());
        let state =
            State { submitted: VecDeque::new(), last: 0, due: 0, held_nanoseconds: 0.0, scheduled: false, runner };
        Self(Arc::new(Line {
            team,
            state: Mutex::new(state),
            progress: Progress::default(),
            changed: Condvar::new(),
            is_full: AtomicBool::new(false),
        }))
    }
}

// SAFETY: a command has ended when it is reported.
unsafe impl Stream for CpuStream {
    unsafe fn submit(&self, submission: Submission) -> Ticket {
        let urgency = submission.urgency;
        let nanoseconds = match &submission.command {
            Command::Marker => Some(0.0),
            Command::Transfer(transfer) => Some(transfer::nanoseconds(transfer.extent)),
            Command::Fill(fill) => Some(transfer::nanoseconds(fill.extent)),
            Command::Launch(launch) => launch::nanoseconds(launch),
            Command::Call(_) => None,
        };
        let mut state = self.0.state.lock();
        state.submitted.push_back(submission);
        state.last += 1;
        let nanoseconds = nanoseconds.unwrap_or(BATCH_NANOSECONDS);
        if nanoseconds >= HAND_OVER_NANOSECONDS {
            state.held_nanoseconds += nanoseconds;
        }
        self.0.is_full.store(state.submitted.len() >= FULL, Relaxed);
        let ticket = Ticket(state.last);
        if !urgency.awaited && (urgency.watched || state.held_nanoseconds >= BATCH_NANOSECONDS) {
            self.0.make_due(state);
        }
        ticket
    }

    fn make_room(&self) {
        let line = &self.0;
        if !line.is_full.load(Relaxed) {
            return;
        }
        let mut state = line.state.lock();
        // Commands that are due, or that another thread means to wait for, may be long ones.
        if state.due <= line.reported() && state.held_nanoseconds < BATCH_NANOSECONDS {
            let last = state.last;
            line.run_until(&mut state, last);
            line.schedule_if_due(state);
        }
    }

    fn flush(&self) {
        self.0.make_due(self.0.state.lock());
    }

    fn wait(&self, Ticket(ticket): Ticket) {
        let line = &self.0;
        if line.reported() >= ticket {
            return;
        }
        let mut state = line.state.lock();
        while line.reported() < ticket {
            if !line.run_until(&mut state, ticket) {
                line.await_turn(&mut state, ticket);
            }
        }
        line.schedule_if_due(state);
    }
}

impl Runner {
    fn refill(&mut self, state: &mut State) {
        if self.taken.is_empty() {
            mem::swap(&mut self.taken, &mut state.submitted);
            state.held_nanoseconds = 0.0;
        }
    }

    fn execute(&mut self, command: Command, team: &Team) -> Result<()> {
        match command {
            Command::Marker => Ok(()),
            Command::Transfer(transfer) => transfer::copy(&transfer, team, &mut self.workspace),
            Command::Fill(fill) => transfer::fill(&fill, team, &mut self.workspace),
            Command::Launch(launch) => {
                let outcome = launch::run(&launch, team, &mut self.arguments, &mut self.workspace);
                self.workspace.trim();
                outcome
            }
            Command::Call(function) => {
                function();
                Ok(())
            }
        }
    }
}

impl Line {
    fn reported(&self) -> u64 {
        self.progress.reported.load(SeqCst)
    }

    fn is_awaited(&self) -> bool {
        self.progress.waiting.load(SeqCst) > 0
    }

    fn needs_worker(&self, state: &State) -> bool {
        state.runner.is_some() && state.due > self.reported() && !self.is_awaited()
    }

    fn make_due(self: &Arc<Self>, mut state: MutexGuard<State>) {
        (state.due, state.held_nanoseconds) = (state.last, 0.0);
        self.schedule_if_due(state);
    }

    /// Every thread that changes what [`Self::needs_worker`] looks at ends with this.
    fn schedule_if_due(self: &Arc<Self>, mut state: MutexGuard<State>) {
        if !state.scheduled && self.needs_worker(&state) {
            state.scheduled = true;
            drop(state);
            self.team.pool.schedule(self.clone());
        }
    }

    /// Whether a worker that took this line from the pool's list would find work.
    pub fn is_unattended(&self) -> bool {
        self.needs_worker(&self.state.lock())
    }

    /// Called by the worker that took this line from the pool's list.
    pub fn claim(&self) -> Option<Box<Runner>> {
        let mut state = self.state.lock();
        state.scheduled = false;
        let wanted = self.needs_worker(&state);
        let mut runner = state.runner.take_if(|_| wanted)?;
        runner.refill(&mut state);
        Some(runner)
    }

    /// Runs what is due, until a thread comes to wait. Between batches, other streams get their turn.
    pub fn serve(self: &Arc<Self>, mut runner: Box<Runner>) {
        loop {
            while self.run_next(&mut runner) && !self.is_awaited() {}
            let mut state = self.state.lock();
            if state.due <= self.reported() || self.is_awaited() || self.team.pool.has_ready_stream() {
                self.release(&mut state, runner);
                return self.schedule_if_due(state);
            }
            runner.refill(&mut state);
        }
    }

    /// Runs one batch on this thread, as far as the ticket. Says whether the runner was free.
    fn run_until(&self, state: &mut MutexGuard<State>, ticket: u64) -> bool {
        let Some(mut runner) = state.runner.take() else { return false };
        runner.refill(state);
        MutexGuard::unlocked(state, || while self.reported() < ticket && self.run_next(&mut runner) {});
        self.release(state, runner);
        true
    }

    fn release(&self, state: &mut State, runner: Box<Runner>) {
        state.runner = Some(runner);
        if self.is_awaited() {
            self.progress.releases.fetch_add(1, SeqCst);
            self.changed.notify_all();
        }
    }

    /// Waits until the ticket is reported or the runner is put back.
    fn await_turn(&self, state: &mut MutexGuard<State>, ticket: u64) {
        let Progress { waiting, releases, .. } = &self.progress;
        waiting.fetch_add(1, SeqCst);
        let seen = releases.load(SeqCst);
        let moved = || self.reported() >= ticket || releases.load(SeqCst) != seen;
        MutexGuard::unlocked(state, || spin_until(self.team.pool.patience(SPIN), moved));
        self.changed.wait_while(state, |_| !moved());
        waiting.fetch_sub(1, SeqCst);
    }

    /// Runs and reports one command, if the runner has any.
    fn run_next(&self, runner: &mut Runner) -> bool {
        let Some(Submission { command, urgency, completion }) = runner.taken.pop_front() else { return false };
        if urgency.watched {
            completion.started();
        }
        let time = || if urgency.timed { host_time() } else { 0 };
        let start = time();
        completion.finished(runner.execute(command, &self.team).map(|()| Times { start, end: time() }));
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

#[cfg(test)]
mod tests {
    use std::{sync::mpsc, thread};

    use weft_device::{Completion, Urgency};

    use super::*;
    use crate::pool::Pool;

    /// Checks that it is reported in its turn.
    struct Turn(u64, Arc<AtomicU64>, mpsc::Sender<()>);

    impl Completion for Turn {
        fn started(&self) {}

        fn finished(&self, outcome: Result<Times>) {
            let is_in_turn = outcome.is_ok() && self.1.load(SeqCst) == self.0;
            self.1.store(if is_in_turn { self.0 + 1 } else { u64::MAX }, SeqCst);
            let _ = self.2.send(());
        }
    }

    /// Submits commands, and sees each run of them out in one of the ways that the contract allows.
    fn feed(stream: &CpuStream, next: &Mutex<u64>, reported: &Arc<AtomicU64>, seed: u64) {
        let mut rng = fastrand::Rng::with_seed(seed);
        for _ in 0..1500 {
            let (way, (sender, receiver)) = (rng.u8(..4), mpsc::channel());
            let (count, mut ticket) = (if rng.u8(..50) == 0 { 2 * FULL } else { rng.usize(1..5) }, Ticket(0));
            for _ in 0..count {
                let urgency = Urgency { watched: way == 0, awaited: way == 1, timed: false };
                let mut next = next.lock();
                let completion = Arc::new(Turn(*next, reported.clone(), sender.clone()));
                // SAFETY: a marker names no memory.
                ticket = unsafe { stream.submit(Submission { command: Command::Marker, urgency, completion }) };
                *next += 1;
                drop(next);
                stream.make_room();
            }
            match way {
                1 | 2 => stream.wait(ticket),
                3 => stream.flush(),
                _ => {}
            }
            let patience = Duration::from_secs(if way == 1 || way == 2 { 0 } else { 300 });
            assert!((0..count).all(|_| receiver.recv_timeout(patience).is_ok()));
        }
    }

    #[test]
    fn streams_that_share_threads_report_everything_in_order() {
        for threads in [1, 2, 5] {
            let team = Team { pool: Arc::new(Pool::new(threads, 2)), size: threads as u64 };
            let streams = [(); 3].map(|()| (CpuStream::new(team.clone()), Mutex::new(0), Arc::new(AtomicU64::new(0))));
            thread::scope(|scope| {
                for (seed, (stream, next, reported)) in (0..7).zip(streams.iter().cycle()) {
                    scope.spawn(move || feed(stream, next, reported, seed));
                }
            });
            assert!(streams.iter().all(|(_, next, reported)| *next.lock() == reported.load(SeqCst)));
        }
    }
}
