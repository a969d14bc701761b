//! An in-order line of commands over a CUDA stream.
//!
//! The submitting thread gives CUDA whatever it takes without waiting. A thread that waits, or else the stream's own,
//! runs the other commands and polls for those that have ended. In a burst it also takes over the calls to CUDA, which
//! cost several times what the rest of an enqueue does. No CUDA callback is used.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use weft_device::{
    Command, Completion, Error, ErrorKind, Result, Stream, Submission, Ticket, Times, Urgency, host_time,
};
use weft_os::sync::{Condvar, Mutex, MutexGuard};

use crate::{
    api::{Handle, Status},
    clock::NON_BLOCKING,
    events::Events,
    gpu::{Entered, Gpu},
    launch,
    semaphore::Semaphore,
    transfer,
};

/// One in this many commands has an event even if nobody asks, so that what a stream keeps is bounded.
const MARK_EVERY: u64 = 256;
/// A waiting thread spins this long before it starts to sleep between polls.
const SPIN: Duration = Duration::from_millis(20);
/// On a Tegra, a spinning core takes power from the GPU.
const INTEGRATED_SPIN: Duration = Duration::from_millis(1);
const SHORTEST_SLEEP: Duration = Duration::from_micros(50);
const LONGEST_SLEEP: Duration = Duration::from_millis(1);
/// The stream's thread polls on for this long after its last work, so that steady submissions need not wake it.
const LINGER: Duration = Duration::from_millis(10);
/// A command that CUDA took longer ago than this may well have ended, and CUDA then tells sooner than the semaphore.
const FRESH: u64 = 4_000;
/// A burst is this many commands in so many nanoseconds, with no wait between. They are then issued so many at a time.
const BURST: u64 = 32;
const BURST_TIME: u64 = BURST * 8_000;
/// A burst is slowed to CUDA's pace once this many commands are held.
const MOST_HELD: usize = 1024;

pub struct CudaStream(Arc<Shared>);

struct Shared {
    gpu: &'static Gpu,
    handle: Handle,
    semaphore: Option<Semaphore>,
    events: Events,
    state: Mutex<State>,
    wake: Condvar,
    /// The last ticket whose report has returned.
    reported: AtomicU64,
    /// It is time for a submitting thread to report what has ended.
    is_crowded: AtomicBool,
}

#[derive(Default)]
struct State {
    /// CUDA has these. They come before the held ones.
    issued: VecDeque<Entry>,
    held: VecDeque<Entry>,
    last: u64,
    /// The stream's thread works until this ticket is reported.
    wanted: u64,
    /// A thread is reporting, or running a command, outside the lock.
    busy: bool,
    /// That thread is running a command, which later ones must not pass.
    blocked: bool,
    /// A thread is giving CUDA the first of the held commands, outside the lock.
    issuing: bool,
    /// Threads in `wait`. They poll, so the stream's thread need not.
    waiters: u32,
    parked: bool,
    closed: bool,
    last_end: u64,
    /// When CUDA last took a command.
    last_issue: u64,
    /// What that was at the last multiple of [`BURST`], or 0 after a wait.
    burst_start: u64,
    /// The ticket after which the semaphore was last set, and the count that it is to show.
    signal: (u64, u32),
}

struct Entry {
    ticket: u64,
    /// Kept until the end, since a launch holds its code.
    command: Command,
    urgency: Urgency,
    completion: Arc<dyn Completion>,
    issue_time: u64,
    start: Option<Handle>,
    end: Option<Handle>,
    failure: Option<Error>,
}

impl State {
    /// Returns whether the commands since the last call were a burst.
    fn note_pace(&mut self) -> bool {
        let start = std::mem::replace(&mut self.burst_start, self.last_issue);
        self.last_issue - start < BURST_TIME
    }
}

impl CudaStream {
    pub fn new(gpu: &'static Gpu) -> Result<Self> {
        let cuda = gpu.enter()?;
        // SAFETY: the answer's place is valid.
        let handle = cuda.get("make a stream", |stream| unsafe { (cuda.create_stream)(stream, NON_BLOCKING) })?;
        let shared = Arc::new(Shared {
            gpu,
            handle,
            semaphore: Semaphore::new(gpu),
            events: Events::default(),
            state: Mutex::default(),
            wake: Condvar::new(),
            reported: AtomicU64::new(0),
            is_crowded: AtomicBool::new(false),
        });
        let served = shared.clone();
        match weft_os::thread::spawn("weft-cuda", 2 << 20, move || served.serve()) {
            Ok(_) => Ok(Self(shared)),
            Err(error) => Err(Error::new(ErrorKind::Resources, format!("no thread could be started: {error}"))),
        }
    }
}

// SAFETY: a command is reported once CUDA, or the word that the GPU writes after it, says that it has ended.
unsafe impl Stream for CudaStream {
    unsafe fn submit(&self, Submission { command, urgency, completion }: Submission) -> Ticket {
        let shared = &*self.0;
        let mut state = shared.state.lock();
        state.last += 1;
        let ticket = state.last;
        let mut entry =
            Entry { ticket, command, urgency, completion, issue_time: 0, start: None, end: None, failure: None };
        let is_late = state.blocked || state.issuing || !state.held.is_empty();
        let starts_burst = !is_late && !urgency.awaited && ticket.is_multiple_of(BURST) && state.note_pace();
        let is_held = is_late || starts_burst || !shared.is_asynchronous(&entry.command);
        if is_held {
            state.held.push_back(entry);
        } else {
            shared.issue(shared.gpu.enter().as_ref(), &mut entry);
            state.last_issue = host_time();
            state.issued.push_back(entry);
        }
        if ticket.is_multiple_of(MARK_EVERY) {
            shared.is_crowded.store(true, Ordering::Relaxed);
        }
        if starts_burst {
            shared.wake.notify_one();
        }
        if (urgency.watched || is_held) && !urgency.awaited {
            shared.want_all(&mut state);
        }
        Ticket(ticket)
    }

    fn make_room(&self) {
        let shared = &self.0;
        if shared.is_crowded.load(Ordering::Relaxed) && shared.is_crowded.swap(false, Ordering::Relaxed) {
            // A report may drop the last other reference.
            let shared = shared.clone();
            let mut state = shared.state.lock();
            if !state.issued.is_empty() {
                shared.conclude(&mut state);
            }
            while state.issuing && state.held.len() > MOST_HELD {
                MutexGuard::unlocked(&mut state, || thread::sleep(SHORTEST_SLEEP));
            }
        }
    }

    fn flush(&self) {
        self.0.want_all(&mut self.0.state.lock());
    }

    fn due(&self) -> Ticket {
        Ticket(self.0.state.lock().wanted.max(self.0.reported.load(Ordering::Acquire)))
    }

    fn wait(&self, Ticket(ticket): Ticket) {
        // A report may drop the last other reference.
        let shared = self.0.clone();
        if shared.has_reported(ticket) {
            return;
        }
        let mut state = shared.state.lock();
        state.waiters += 1;
        state.burst_start = 0;
        shared.watch_semaphore(&mut state, ticket);
        let spin = if shared.gpu.is_integrated { INTEGRATED_SPIN } else { SPIN };
        let mut since = Instant::now();
        while !shared.has_reported(ticket) {
            if shared.advance(&mut state) {
                since = Instant::now();
            } else if state.blocked || since.elapsed() > spin {
                MutexGuard::unlocked(&mut state, || thread::sleep(pause(since.elapsed() / 64)));
            } else {
                MutexGuard::unlocked(&mut state, || (0..8).for_each(|_| std::hint::spin_loop()));
            }
        }
        state.waiters -= 1;
    }
}

impl Drop for CudaStream {
    fn drop(&mut self) {
        self.0.state.lock().closed = true;
        self.0.wake.notify_one();
    }
}

fn pause(idle: Duration) -> Duration {
    idle.clamp(SHORTEST_SLEEP, LONGEST_SLEEP)
}

impl Shared {
    fn has_reported(&self, ticket: u64) -> bool {
        self.reported.load(Ordering::Acquire) >= ticket
    }

    fn want_all(&self, state: &mut State) {
        state.wanted = state.last;
        if !self.has_reported(state.wanted) && std::mem::take(&mut state.parked) {
            self.wake.notify_one();
        }
    }

    /// Waits a little for a command that CUDA has only just taken, and that has no event.
    fn watch_semaphore(&self, state: &mut MutexGuard<'_, State>, ticket: u64) {
        let is_last = state.issued.back().is_some_and(|entry| entry.ticket == ticket && entry.end.is_none());
        let is_due = is_last && state.signal.0 != ticket && host_time() - state.last_issue < FRESH;
        let count = state.signal.1.wrapping_add(1);
        // SAFETY: the stream lives until its last command is reported, which takes this write, or CUDA's word on the
        // whole stream or on a later event.
        let is_set = |semaphore: &&Semaphore| is_due && unsafe { semaphore.set(self.gpu, self.handle, count) };
        if let Some(semaphore) = self.semaphore.as_ref().filter(is_set) {
            state.signal = (ticket, count);
            MutexGuard::unlocked(state, || semaphore.watch(count));
        }
    }

    /// Whether the semaphore shows that all issued commands have ended.
    fn is_signalled(&self, state: &State) -> bool {
        let (ticket, count) = state.signal;
        state.issued.back().is_some_and(|entry| entry.ticket == ticket)
            && self.semaphore.as_ref().is_some_and(|semaphore| semaphore.shows(count))
    }

    /// The stream's own thread.
    fn serve(&self) {
        let mut state = self.state.lock();
        let mut since = Instant::now();
        let mut seen = 0;
        while !state.closed {
            let has_work = !self.has_reported(state.wanted);
            let advanced = has_work && state.waiters == 0 && self.advance(&mut state);
            if advanced || seen != state.wanted {
                since = Instant::now();
                seen = state.wanted;
            }
            if advanced && (state.issued.is_empty() && !state.held.is_empty() || self.can_issue(&state)) || state.closed
            {
                continue;
            }
            if self.has_reported(state.wanted) && since.elapsed() > LINGER {
                state.parked = true;
                self.wake.wait(&mut state);
            } else {
                self.wake.wait_for(&mut state, pause(since.elapsed() / 8));
            }
        }
    }

    fn is_asynchronous(&self, command: &Command) -> bool {
        match command {
            Command::Transfer(copy) => transfer::is_asynchronous(self.gpu, copy),
            Command::Fill(fill) => !self.gpu.blocks.is_on_host(fill.target.start),
            Command::Marker | Command::Launch(_) => true,
            Command::Call(_) => false,
        }
    }

    /// Gives a command to CUDA.
    fn issue(&self, cuda: std::result::Result<&Entered, &Error>, entry: &mut Entry) {
        let Urgency { watched, timed, .. } = entry.urgency;
        let outcome = cuda.map_err(Error::clone).and_then(|cuda| {
            // SAFETY: the stream lives as long as `self`.
            let record = || unsafe { self.events.record(cuda, self.handle, timed) };
            if timed {
                entry.issue_time = host_time();
                entry.start = Some(record()?);
            }
            self.send(cuda, &entry.command)?;
            if timed || watched || entry.ticket.is_multiple_of(MARK_EVERY) {
                entry.end = Some(record()?);
            }
            Ok(())
        });
        entry.failure = outcome.err();
    }

    fn can_issue(&self, state: &State) -> bool {
        !state.blocked && !state.issuing && state.held.front().is_some_and(|next| self.is_asynchronous(&next.command))
    }

    fn issue_held(&self, state: &mut MutexGuard<'_, State>) {
        let next = || state.held.pop_front_if(|next| self.is_asynchronous(&next.command));
        let mut batch: Vec<_> = std::iter::from_fn(next).take(BURST as usize).collect();
        state.issuing = true;
        MutexGuard::unlocked(state, || {
            let cuda = self.gpu.enter();
            batch.iter_mut().for_each(|entry| self.issue(cuda.as_ref(), entry));
        });
        state.issuing = false;
        state.issued.extend(batch);
    }

    fn send(&self, cuda: &Entered, command: &Command) -> Result<()> {
        // SAFETY: the submitter keeps all that a command names until it is reported.
        unsafe {
            match command {
                Command::Marker => Ok(()),
                Command::Transfer(copy) => transfer::copy(cuda, self.handle, copy),
                Command::Fill(fill) => transfer::fill(cuda, self.handle, fill),
                Command::Launch(launch) => launch::issue(cuda, self.handle, launch),
                Command::Call(_) => Err(Error::new(ErrorKind::Resources, "a GPU cannot run a native kernel")),
            }
        }
    }

    /// Returns whether there was anything to do.
    fn advance(&self, state: &mut MutexGuard<'_, State>) -> bool {
        if self.can_issue(state) {
            self.issue_held(state);
            return true;
        }
        self.conclude(state)
    }

    /// Reports what has ended, or runs the next held command. Returns whether it did either.
    fn conclude(&self, state: &mut MutexGuard<'_, State>) -> bool {
        if state.busy || state.issuing && state.issued.is_empty() {
            return false;
        }
        state.busy = true;
        let advanced = if state.issued.is_empty() { self.run_held(state) } else { self.report_ended(state) };
        state.busy = false;
        advanced
    }

    /// Runs a command that holds up its thread, now that all before it have ended, and issues the next few.
    fn run_held(&self, state: &mut MutexGuard<'_, State>) -> bool {
        let Some(entry) = state.held.pop_front() else { return false };
        state.blocked = true;
        let outcome = MutexGuard::unlocked(state, || {
            entry.completion.started();
            let start = host_time();
            self.run(&entry.command).map(|()| Times { start, end: host_time() })
        });
        state.blocked = false;
        if self.can_issue(state) {
            self.issue_held(state);
        }
        MutexGuard::unlocked(state, || self.report(entry, outcome));
        true
    }

    fn run(&self, command: &Command) -> Result<()> {
        // SAFETY: the submitter keeps all that a command names, and the stream is live and otherwise idle.
        unsafe {
            match command {
                Command::Transfer(copy) if transfer::is_within_host(self.gpu, copy) => copy.run_on_host(),
                Command::Fill(fill) if self.gpu.blocks.is_on_host(fill.target.start) => fill.run_on_host(),
                _ => {
                    let cuda = self.gpu.enter()?;
                    let sent = self.send(&cuda, command);
                    cuda.check((cuda.wait_for_stream)(self.handle), "copy").and(sent)?;
                }
            }
        }
        Ok(())
    }

    /// Asks after the first command that has an event, or else the whole stream, for as long as they have ended.
    fn report_ended(&self, state: &mut MutexGuard<'_, State>) -> bool {
        let cuda = self.gpu.enter();
        let mut ended = Vec::new();
        while !state.issued.is_empty() {
            let marked = state.issued.iter().enumerate().find_map(|(index, entry)| Some((index + 1, entry.end?)));
            let outcome = match &cuda {
                Ok(_) if marked.is_none() && self.is_signalled(state) => Ok(()),
                // SAFETY: the handles are live.
                Ok(cuda) => match unsafe {
                    marked.map_or_else(|| (cuda.query_stream)(self.handle), |(_, end)| (cuda.query_event)(end))
                } {
                    Status::NOT_READY => break,
                    status => cuda.check(status, "finish a command"),
                },
                Err(error) => Err(error.clone()),
            };
            let count = marked.map_or(state.issued.len(), |(count, _)| count);
            for _ in 0..count {
                let Some(mut entry) = state.issued.pop_front() else { break };
                let outcome = entry.failure.take().map_or(outcome.clone(), Err);
                let outcome = outcome.and_then(|()| self.times(cuda.as_ref().map_err(Error::clone)?, state, &entry));
                for event in entry.start.into_iter().chain(entry.end) {
                    // SAFETY: `issue` recorded it, and its command has ended.
                    unsafe { self.events.recycle(cuda.as_ref().ok(), event, entry.urgency.timed) };
                }
                ended.push((entry, outcome));
            }
        }
        drop(cuda);
        if ended.is_empty() {
            return false;
        }
        MutexGuard::unlocked(state, || ended.into_iter().for_each(|(entry, outcome)| self.report(entry, outcome)));
        true
    }

    /// The two clocks agree only to some microseconds, so a command is moved after its submission and its forerunner.
    fn times(&self, cuda: &Entered, state: &mut State, entry: &Entry) -> Result<Times> {
        let (Some(start), Some(end)) = (entry.start, entry.end) else { return Ok(Times::default()) };
        let measured = self.gpu.clock.times(cuda, start, end)?;
        let start = measured.start.max(entry.issue_time).max(state.last_end);
        state.last_end = start + measured.end.saturating_sub(measured.start);
        Ok(Times { start, end: state.last_end })
    }

    fn report(&self, entry: Entry, outcome: Result<Times>) {
        entry.completion.finished(outcome);
        let ticket = entry.ticket;
        drop(entry);
        self.reported.store(ticket, Ordering::Release);
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let Ok(cuda) = self.gpu.enter() else { return };
        self.events.destroy(&cuda);
        // SAFETY: the stream is live, and nothing else has it.
        let _ = unsafe { (cuda.destroy_stream)(self.handle) };
    }
}
