//! An in-order line of commands over a CUDA stream.
//!
//! The submitting thread gives CUDA whatever it takes without waiting. A thread that waits, or else the stream's own,
//! runs the other commands and polls for those that have ended. In a burst it also takes over the calls to CUDA, which
//! cost several times what the rest of an enqueue does, and makes graphs of the runs of launches that repeat. Those are
//! cheap to launch, so the submitting thread does that again. No CUDA callback is used.

mod burst;
mod issue;
mod report;

use std::{
    any::Any,
    collections::VecDeque,
    ptr,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use weft_device::{
    Command, Completion, Error, ErrorKind, Hints, Level, Result, Stream, Submission, Ticket, Urgency, host_time,
};
use weft_os::sync::{Condvar, Mutex, MutexGuard};

use self::burst::Burst;
use crate::{
    api::Handle,
    clock::NON_BLOCKING,
    events::Events,
    gpu::Gpu,
    repeats::{self, Graphs},
    semaphore::Semaphore,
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
/// In a burst, launches are gathered into whole runs until none has come for this long.
const GATHERING: Duration = Duration::from_micros(40);
/// A burst is slowed to CUDA's pace once this many commands are held.
const MOST_HELD: usize = 1024;
/// CUDA takes the nearest that the GPU has.
const HIGHEST_PRIORITY: i32 = -100;

pub struct CudaStream(Arc<Shared>);

struct Shared {
    gpu: &'static Gpu,
    handle: Handle,
    /// How long a waiting thread spins.
    spin: Duration,
    semaphore: Option<Semaphore>,
    events: Events,
    /// Only the thread that is issuing takes it.
    graphs: Mutex<Graphs>,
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
    issued: VecDeque<Box<Entry>>,
    held: VecDeque<Box<Entry>>,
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
    burst: Burst,
    /// The last run of launches had a graph.
    is_replaying: bool,
    /// The ticket of the last command that holds a thread up.
    last_synchronous: u64,
    /// The ticket of the last command that is watched or was flushed. Something may be waiting to hear of its end.
    last_urgent: u64,
    /// The ticket after which the semaphore was last set, and the count that it is to show.
    signal: (u64, u32),
    /// For the next command.
    leaders: Vec<Leader>,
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
    /// Of a held launch that needs no event, and so may be part of a graph.
    fingerprint: Option<u64>,
    /// It is reported only after these.
    leaders: Vec<Leader>,
    /// CUDA has been told to wait for so many of them.
    leaders_told: usize,
}

/// A command of another stream, which one of this stream's follows.
#[derive(Clone)]
struct Leader {
    stream: Arc<Shared>,
    ticket: u64,
}

impl Entry {
    fn untold_leader(&self) -> Option<&Leader> {
        self.leaders.get(self.leaders_told)
    }

    /// A stream that has yet to report what this command follows.
    fn pending_leader(&self) -> Option<&Arc<Shared>> {
        self.leaders.iter().find(|leader| !leader.stream.has_reported(leader.ticket)).map(|leader| &leader.stream)
    }
}

impl CudaStream {
    pub fn new(gpu: &'static Gpu, hints: Hints) -> Result<Self> {
        let cuda = gpu.enter()?;
        // SAFETY: the answer's place is valid.
        let handle = cuda.get("make a stream", |stream| unsafe {
            match hints.priority {
                Level::High => (cuda.create_urgent_stream)(stream, NON_BLOCKING, HIGHEST_PRIORITY),
                // CUDA's default is its lowest.
                Level::Medium | Level::Low => (cuda.create_stream)(stream, NON_BLOCKING),
            }
        })?;
        let spin = match hints.throttle {
            Level::Low => Duration::ZERO,
            Level::Medium if gpu.is_integrated => INTEGRATED_SPIN,
            Level::Medium | Level::High => SPIN,
        };
        let shared = Arc::new(Shared {
            gpu,
            handle,
            spin,
            semaphore: Semaphore::new(gpu),
            events: Events::default(),
            graphs: Mutex::default(),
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
        let leaders = std::mem::take(&mut state.leaders);
        let mut entry = Box::new(Entry {
            ticket,
            command,
            urgency,
            completion,
            issue_time: 0,
            start: None,
            end: None,
            failure: None,
            fingerprint: None,
            leaders,
            leaders_told: 0,
        });
        let count = shared.gpu.submissions.fetch_add(1, Ordering::Relaxed);
        if urgency.awaited {
            state.burst.end(ticket);
        }
        let follows = !entry.leaders.is_empty();
        let plain_launch = match &entry.command {
            Command::Launch(launch) if !urgency.watched && !urgency.timed && !follows => Some(launch),
            _ => None,
        };
        // The command that starts a burst is not part of it, so the GPU has work while the first run is gathered.
        let is_in_burst = state.burst.is_on();
        let starts_burst = state.burst.begins(ticket, count, plain_launch);
        let is_asynchronous = shared.is_asynchronous(&entry.command);
        if !is_asynchronous {
            state.last_synchronous = ticket;
        }
        if urgency.watched {
            state.last_urgent = ticket;
        }
        let is_late = state.blocked || state.issuing || !state.held.is_empty();
        let is_held = is_late || is_in_burst || !is_asynchronous;
        if is_held || follows {
            let fingerprint = plain_launch.map(repeats::fingerprint);
            entry.fingerprint = fingerprint;
            state.held.push_back(entry);
            if fingerprint.is_some_and(|last| repeats::ends_run(state.held.len(), last)) {
                shared.replay_held(&mut state);
            }
        } else {
            shared.issue(shared.gpu.enter().as_ref(), &mut entry);
            state.last_issue = host_time();
            state.issued.push_back(entry);
        }
        if follows && !is_held {
            shared.issue_through(&mut state, ticket);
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

    fn follow(&self, leader: &dyn Stream, Ticket(ticket): Ticket) -> bool {
        let shared = &*self.0;
        let leader = (leader as &dyn Any).downcast_ref::<Self>().filter(|leader| ptr::eq(leader.0.gpu, shared.gpu));
        let Some(Self(leader)) = leader else { return false };
        // CUDA cannot be given what lies behind a command that holds a thread up.
        let last_synchronous = leader.state.lock().last_synchronous;
        let can_follow = leader.has_reported(last_synchronous);
        if can_follow {
            shared.state.lock().leaders.push(Leader { stream: leader.clone(), ticket });
        }
        can_follow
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
        let mut state = self.0.state.lock();
        state.last_urgent = state.last;
        self.0.want_all(&mut state);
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
        let last = state.last;
        state.burst.end(last);
        shared.watch_semaphore(&mut state, ticket);
        let mut since = Instant::now();
        while !shared.has_reported(ticket) {
            if shared.advance(&mut state) {
                since = Instant::now();
            } else if state.blocked || since.elapsed() > shared.spin {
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

    /// The stream's own thread.
    fn serve(&self) {
        let mut state = self.state.lock();
        let mut since = Instant::now();
        let mut last_arrival = since;
        let mut seen = 0;
        while !state.closed {
            if seen != state.wanted {
                seen = state.wanted;
                since = Instant::now();
                last_arrival = since;
            }
            state.burst.end_if_slow(self.gpu.submissions.load(Ordering::Relaxed));
            let has_work = !self.has_reported(state.wanted) && state.waiters == 0;
            let is_gathering = state.burst.is_on() && last_arrival.elapsed() < GATHERING && !state.next_run().1;
            // The submitting thread reports what has ended as it goes. A report from here would take the objects that
            // it uses out of its cache, and hold it up at the lock.
            let is_urgent = !self.has_reported(state.last_urgent);
            let advanced = match is_gathering {
                true => has_work && is_urgent && !state.issued.is_empty() && self.conclude(&mut state),
                false => has_work && self.advance(&mut state),
            };
            if advanced {
                since = Instant::now();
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

    /// Returns whether there was anything to do.
    fn advance(&self, state: &mut MutexGuard<'_, State>) -> bool {
        if self.can_issue(state) {
            self.issue_held(state);
            return true;
        }
        self.conclude(state)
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
