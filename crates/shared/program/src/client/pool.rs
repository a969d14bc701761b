//! The compiler processes of this application: one for each build in progress, kept for the next.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::{
    executable::Executable,
    process::{Fault, Process},
};
use crate::Failure;

struct Pool {
    /// The application that started them. After a fork, the child needs its own.
    owner: u32,
    idle: Vec<Process>,
    busy: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool { owner: 0, idle: Vec::new(), busy: 0 });
static FREED: Condvar = Condvar::new();

/// Builds that may run at once beyond one a core, so that a short one need not wait for long ones.
const SPARE: usize = 2;

fn lock() -> MutexGuard<'static, Pool> {
    let mut pool = POOL.lock().unwrap_or_else(PoisonError::into_inner);
    if pool.owner != std::process::id() {
        *pool = Pool { owner: std::process::id(), idle: Vec::new(), busy: 0 };
    }
    pool
}

/// The right to run one process.
struct Permit(Option<Process>);

impl Permit {
    fn acquire() -> Self {
        let is_full = |pool: &mut Pool| {
            pool.busy > SPARE && pool.busy >= SPARE + std::thread::available_parallelism().map_or(1, usize::from)
        };
        let mut pool = FREED.wait_while(lock(), is_full).unwrap_or_else(PoisonError::into_inner);
        pool.busy += 1;
        Self(pool.idle.pop())
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut pool = lock();
        pool.busy = pool.busy.saturating_sub(1);
        pool.idle.extend(self.0.take());
        FREED.notify_one();
    }
}

pub fn exchange(compiler: &Executable, request: &[u8]) -> Result<Vec<u8>, Failure> {
    let mut permit = Permit::acquire();
    let mut kept = permit.0.take().filter(|process| process.runs(compiler));
    loop {
        let is_fresh = kept.is_none();
        let mut process = kept.take().map_or_else(|| Process::start(compiler), Ok)?;
        match process.exchange(request) {
            Ok(reply) => {
                permit.0 = Some(process).filter(Process::is_worth_keeping);
                return Ok(reply);
            }
            // It may have ended for want of work, or been killed while idle.
            Err(Fault::Ended) if !is_fresh => {}
            Err(fault) => return Err(process.explain(fault)),
        }
    }
}

/// Starts a process if there is none. A failure will be met again, and reported, by the first build.
pub fn start_first(compiler: &Executable) {
    let mut pool = lock();
    if pool.idle.is_empty() && pool.busy == 0 {
        pool.idle.extend(Process::start(compiler).ok());
    }
}
