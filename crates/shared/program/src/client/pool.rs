//! The compiler processes of this application: one for each build in progress, kept for the next.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use weft_os::fork::PerProcess;

use super::{
    executable::Executable,
    process::{Fault, Process},
};
use crate::Failure;

#[derive(Default)]
struct Pool {
    processes: Mutex<Processes>,
    freed: Condvar,
}

#[derive(Default)]
struct Processes {
    idle: Vec<Process>,
    busy: usize,
}

/// Builds that may run at once beyond one a core, so that a short one need not wait for long ones.
const SPARE: usize = 2;

/// A forked child starts compilers of its own, and leaves its parent's alone.
fn pool() -> &'static Pool {
    static POOL: PerProcess<Pool> = PerProcess::new();
    POOL.get_or_init(Pool::default)
}

fn lock() -> MutexGuard<'static, Processes> {
    pool().processes.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The right to run one process.
struct Permit(Option<Process>);

impl Permit {
    fn acquire() -> Self {
        let is_full = |processes: &mut Processes| {
            processes.busy > SPARE
                && processes.busy >= SPARE + std::thread::available_parallelism().map_or(1, usize::from)
        };
        let mut processes = pool().freed.wait_while(lock(), is_full).unwrap_or_else(PoisonError::into_inner);
        processes.busy += 1;
        Self(processes.idle.pop())
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut processes = lock();
        processes.busy = processes.busy.saturating_sub(1);
        processes.idle.extend(self.0.take());
        pool().freed.notify_one();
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
    let mut processes = lock();
    if processes.idle.is_empty() && processes.busy == 0 {
        processes.idle.extend(Process::start(compiler).ok());
    }
}
