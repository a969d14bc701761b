//! The threads that wait for tuned code. They exist only while there are requests, which they take in the
//! [`Agenda`]'s order.

use std::{
    sync::{
        Weak,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use weft_device::Result;
use weft_os::fork::PerProcess;
use weft_os::sync::{Condvar, Mutex, MutexGuard};

use crate::{
    agenda::{Agenda, Demand, Turn},
    leftovers,
};

/// A GPU's assembler runs on it.
const STACK_SIZE: usize = 16 << 20;
const CORES_PER_THREAD: usize = 4;
const MAX_THREADS: usize = 8;
/// Requests that are not yet worth a core are judged again after a sixteenth of the time since one came, within these.
const SHORTEST_PAUSE: Duration = Duration::from_millis(4);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const PAUSE_PARTS: u32 = 16;

#[derive(Clone, Copy)]
pub enum Job {
    /// The next version, for the arguments that are steady when its turn comes.
    Version,
    /// A rival layout of the version in this slot.
    Rival { slot: usize, rival: u8 },
}

pub trait Tunable: Send + Sync {
    /// `None` if the job is no longer wanted.
    fn demand(&self, job: Job) -> Option<Demand>;

    fn perform(&self, job: Job) -> Result<()>;

    /// Gives the version that it still waits for to [`leftovers`].
    fn leave(&self);
}

struct Request {
    /// A kernel that is released before its turn costs this process no compilation.
    plan: Weak<dyn Tunable>,
    job: Job,
}

struct Tuner {
    state: Mutex<State>,
    submitted: Condvar,
    /// The threads that have a request in hand.
    at_work: AtomicUsize,
    start: Instant,
}

struct State {
    agenda: Agenda<Request>,
    threads: usize,
    /// 0 until a thread has counted them.
    cores: usize,
    last_submitted: Instant,
}

fn tuner() -> &'static Tuner {
    static TUNER: PerProcess<Tuner> = PerProcess::new();
    TUNER.get_or_init(|| {
        let start = Instant::now();
        let state = State { agenda: Agenda::default(), threads: 0, cores: 0, last_submitted: start };
        Tuner { state: Mutex::new(state), submitted: Condvar::new(), at_work: AtomicUsize::new(0), start }
    })
}

pub fn submit(plan: Weak<dyn Tunable>, job: Job) {
    // A forked child could wait for a `Once` for good.
    static IS_REGISTERED: AtomicBool = AtomicBool::new(false);
    if !IS_REGISTERED.swap(true, Relaxed) {
        weft_os::process::at_exit(leave_requests);
    }
    let tuner = tuner();
    let mut state = tuner.state.lock();
    state.agenda.push(Request { plan, job });
    state.last_submitted = Instant::now();
    tuner.submitted.notify_one();
    tuner.staff(&mut state);
}

/// The cores that the compiler is taking for tuned code.
pub fn cores_in_use() -> usize {
    tuner().at_work.load(Relaxed)
}

/// A signal's handler may call `exit` on a thread that has the lock, so it is not waited for.
extern "C" fn leave_requests() {
    let requests = tuner().state.try_lock().map(|mut state| Vec::from_iter(state.agenda.drain()));
    requests.into_iter().flatten().filter_map(|request| request.plan.upgrade()).for_each(|plan| plan.leave());
    leftovers::hand_over();
}

impl Tuner {
    /// Sees to it that a thread is free for the waiting requests, as far as the cores allow.
    fn staff(&'static self, state: &mut State) {
        let most = (state.cores / CORES_PER_THREAD).clamp(1, MAX_THREADS);
        if state.agenda.is_empty() || state.threads > self.at_work.load(Relaxed) || state.threads >= most {
            return;
        }
        match weft_os::thread::spawn_on_permitted_cores("weft-tuner", STACK_SIZE, || self.serve()) {
            Ok(()) => state.threads += 1,
            Err(error) => tracing::warn!("kernels wait for tuned code, since no thread could be started: {error}"),
        }
    }

    fn serve(&'static self) {
        let cores = weft_os::thread::permitted_cores();
        let mut state = self.state.lock();
        state.cores = cores;
        while !state.agenda.is_empty() {
            // A plan's end may call a GPU's driver, so none ends under the lock.
            let mut plans = Vec::new();
            let demand = |request: &Request| {
                plans.push(request.plan.upgrade()?);
                plans.last()?.demand(request.job)
            };
            if let Some(turn) = state.agenda.next(self.start.elapsed() * cores as u32, demand) {
                self.take_turn(&mut state, turn, || drop(plans));
            } else {
                let seen = state.last_submitted;
                MutexGuard::unlocked(&mut state, || drop(plans));
                if state.last_submitted == seen && !state.agenda.is_empty() {
                    let pause = (seen.elapsed() / PAUSE_PARTS).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
                    self.submitted.wait_for(&mut state, pause);
                }
            }
        }
        state.threads -= 1;
    }

    fn take_turn(&'static self, state: &mut MutexGuard<State>, turn: Turn<Request>, release_plans: impl FnOnce()) {
        self.at_work.fetch_add(1, Relaxed);
        self.staff(state);
        let start = Instant::now();
        MutexGuard::unlocked(state, || {
            release_plans();
            if let Some(Err(error)) = turn.request.plan.upgrade().map(|plan| plan.perform(turn.request.job)) {
                tracing::warn!("a kernel stays with the code that it has: {error}");
            }
        });
        self.at_work.fetch_sub(1, Relaxed);
        if let Some(advance) = turn.advance {
            state.agenda.settle(advance, start.elapsed());
        }
    }
}
