//! An in-order line of commands over a CUDA stream.
//!
//! The submitting thread gives CUDA whatever it takes without waiting. A thread that waits, or else the stream's own,
//! runs the other commands and polls for those that have ended. No CUDA callback is used.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use parking_lot::{Condvar, Mutex, MutexGuard};
use weft_device::{Command, Completion, Error, ErrorKind, Place, Result, Stream, Ticket, Times, Urgency, host_time};

use crate::{
    api::{Handle, Status},
    beacon::Beacon,
    clock::NON_BLOCKING,
    gpu::{Entered, Gpu},
    launch, transfer,
};

/// One in this many commands has an event even if nobody asks, so that what a stream keeps is bounded.
const MARK_EVERY: u64 = 256;
/// A waiting thread spins this long before it starts to sleep between polls.
const SPIN: Duration = Duration::from_millis(20);
const SHORTEST_SLEEP: Duration = Duration::from_micros(50);
const LONGEST_SLEEP: Duration = Duration::from_millis(1);
/// The stream's thread polls on for this long after its last work, so that steady submissions need not wake it.
const LINGER: Duration = Duration::from_millis(10);
/// A command that CUDA took longer ago than this may well have ended, and CUDA then tells sooner than the beacon.
const FRESH: u64 = 4_000;
const SPARE_EVENTS: usize = 1024;

pub struct CudaStream(Arc<Shared>);

struct Shared {
    gpu: &'static Gpu,
    handle: Handle,
    beacon: Option<Beacon>,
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
    /// Threads in `wait`. They poll, so the stream's thread need not.
    waiters: u32,
    parked: bool,
    closed: bool,
    /// Those that keep no time, and those that do.
    spare_events: [Vec<Handle>; 2],
    last_end: u64,
    /// When CUDA last took a command.
    last_issue: u64,
    /// The ticket after which the beacon was last set, and the count that it is to show.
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

impl CudaStream {
    pub fn new(gpu: &'static Gpu) -> Result<Self> {
        let cuda = gpu.enter()?;
        // SAFETY: the answer's place is valid.
        let handle = cuda.get("make a stream", |stream| unsafe { (cuda.create_stream)(stream, NON_BLOCKING) })?;
        let shared = Arc::new(Shared {
            gpu,
            handle,
            beacon: Beacon::new(gpu),
            state: Mutex::default(),
            wake: Condvar::new(),
            reported: AtomicU64::new(0),
            is_crowded: AtomicBool::new(false),
        });
        let served = shared.clone();
        match weft_device::spawn("weft-cuda", 2 << 20, move || served.serve()) {
            Ok(_) => Ok(Self(shared)),
            Err(error) => Err(Error::new(ErrorKind::Resources, format!("no thread could be started: {error}"))),
        }
    }
}

impl Stream for CudaStream {
    fn submit(&self, command: Command, urgency: Urgency, completion: Arc<dyn Completion>) -> Ticket {
        let shared = &*self.0;
        let mut state = shared.state.lock();
        state.last += 1;
        let ticket = state.last;
        let entry =
            Entry { ticket, command, urgency, completion, issue_time: 0, start: None, end: None, failure: None };
        let is_held = state.blocked || !state.held.is_empty() || !shared.is_asynchronous(&entry.command);
        if is_held {
            state.held.push_back(entry);
        } else {
            shared.issue(&mut state, entry);
        }
        if ticket.is_multiple_of(MARK_EVERY) {
            shared.is_crowded.store(!is_held, Ordering::Relaxed);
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
                shared.advance(&mut state);
            }
        }
    }

    fn flush(&self) {
        self.0.want_all(&mut self.0.state.lock());
    }

    fn wait(&self, Ticket(ticket): Ticket) {
        // A report may drop the last other reference.
        let shared = self.0.clone();
        if shared.has_reported(ticket) {
            return;
        }
        let mut state = shared.state.lock();
        state.waiters += 1;
        shared.watch_beacon(&mut state, ticket);
        let mut since = Instant::now();
        while !shared.has_reported(ticket) {
            if shared.advance(&mut state) {
                since = Instant::now();
            } else if state.blocked || since.elapsed() > SPIN {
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
    fn watch_beacon(&self, state: &mut MutexGuard<'_, State>, ticket: u64) {
        let is_last = state.issued.back().is_some_and(|entry| entry.ticket == ticket && entry.end.is_none());
        let is_due = is_last && state.signal.0 != ticket && host_time() - state.last_issue < FRESH;
        let count = state.signal.1.wrapping_add(1);
        // SAFETY: the stream lives until its last command is reported, which takes this write, or CUDA's word on the
        // whole stream or on a later event.
        let is_set = |beacon: &&Beacon| is_due && unsafe { beacon.set(self.gpu, self.handle, count) };
        if let Some(beacon) = self.beacon.as_ref().filter(is_set) {
            state.signal = (ticket, count);
            MutexGuard::unlocked(state, || beacon.watch(count));
        }
    }

    /// Whether the beacon shows that all issued commands have ended.
    fn is_signalled(&self, state: &State) -> bool {
        let (ticket, count) = state.signal;
        state.issued.back().is_some_and(|entry| entry.ticket == ticket)
            && self.beacon.as_ref().is_some_and(|beacon| beacon.shows(count))
    }

    /// The stream's own thread.
    fn serve(&self) {
        let mut state = self.state.lock();
        let (mut since, mut seen) = (Instant::now(), 0);
        while !state.closed {
            let has_work = !self.has_reported(state.wanted);
            let advanced = has_work && state.waiters == 0 && self.advance(&mut state);
            if advanced || seen != state.wanted {
                (since, seen) = (Instant::now(), state.wanted);
            }
            if advanced && state.issued.is_empty() && !state.held.is_empty() || state.closed {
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
            Command::Fill(fill) => matches!(fill.target.start, Place::Device(_)),
            Command::Marker | Command::Launch(_) => true,
            Command::Call(_) => false,
        }
    }

    /// Gives a command to CUDA.
    fn issue(&self, state: &mut State, mut entry: Entry) {
        let Urgency { watched, timed, .. } = entry.urgency;
        let outcome = self.gpu.enter().and_then(|cuda| {
            if timed {
                entry.issue_time = host_time();
                entry.start = Some(self.record(&cuda, state, true)?);
            }
            self.send(&cuda, &entry.command)?;
            if timed || watched || entry.ticket.is_multiple_of(MARK_EVERY) {
                entry.end = Some(self.record(&cuda, state, timed)?);
            }
            Ok(())
        });
        (entry.failure, state.last_issue) = (outcome.err(), host_time());
        state.issued.push_back(entry);
    }

    fn send(&self, cuda: &Entered, command: &Command) -> Result<()> {
        // SAFETY: the runtime keeps all that a command names alive until it is reported.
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

    fn record(&self, cuda: &Entered, state: &mut State, timed: bool) -> Result<Handle> {
        const DISABLE_TIMING: u32 = 2;
        // SAFETY: the handles are live, and the answer's place is valid.
        unsafe {
            let event = match state.spare_events[usize::from(timed)].pop() {
                Some(event) => event,
                None => cuda
                    .get("make an event", |event| (cuda.create_event)(event, if timed { 0 } else { DISABLE_TIMING }))?,
            };
            let recorded = cuda.check((cuda.record_event)(event, self.handle), "record an event");
            recorded.map(|()| event).inspect_err(|_| state.spare_events[usize::from(timed)].push(event))
        }
    }

    /// Reports what has ended, or runs the next held command. Returns whether it did either.
    fn advance(&self, state: &mut MutexGuard<'_, State>) -> bool {
        if state.busy {
            return false;
        }
        state.busy = true;
        let advanced = if state.issued.is_empty() { self.run_held(state) } else { self.report_ended(state) };
        state.busy = false;
        advanced
    }

    /// Runs a command that holds up its thread, now that all before it have ended, and issues those that follow it.
    fn run_held(&self, state: &mut MutexGuard<'_, State>) -> bool {
        let Some(entry) = state.held.pop_front() else { return false };
        state.blocked = true;
        let outcome = MutexGuard::unlocked(state, || {
            entry.completion.started();
            let start = host_time();
            self.run(&entry.command).map(|()| Times { start, end: host_time() })
        });
        state.blocked = false;
        while let Some(next) = state.held.pop_front_if(|next| self.is_asynchronous(&next.command)) {
            self.issue(state, next);
        }
        MutexGuard::unlocked(state, || self.report(entry, outcome));
        true
    }

    fn run(&self, command: &Command) -> Result<()> {
        let on_host = |place| matches!(place, Place::Host(_));
        // SAFETY: the runtime keeps all that a command names alive, and the stream is live and otherwise idle.
        unsafe {
            match command {
                Command::Transfer(copy) if on_host(copy.source.start) && on_host(copy.target.start) => {
                    copy.run_on_host()
                }
                Command::Fill(fill) if on_host(fill.target.start) => transfer::fill_on_host(fill),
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
                self.recycle(cuda.as_ref().ok(), state, &entry);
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

    fn recycle(&self, cuda: Option<&Entered>, state: &mut State, entry: &Entry) {
        let spare = &mut state.spare_events[usize::from(entry.urgency.timed)];
        spare.extend(entry.start.into_iter().chain(entry.end));
        if let Some(cuda) = cuda.filter(|_| spare.len() > SPARE_EVENTS) {
            // SAFETY: the events are live, and no longer in use.
            spare.drain(SPARE_EVENTS..).for_each(|event| _ = unsafe { (cuda.destroy_event)(event) });
        }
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
        // SAFETY: the handles are live, and nothing else has them.
        unsafe {
            self.state.get_mut().spare_events.iter().flatten().for_each(|&event| _ = (cuda.destroy_event)(event));
            let _ = (cuda.destroy_stream)(self.handle);
        }
    }
}
