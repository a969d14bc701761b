//! The thread that waits for tuned code. It exists only while it has requests, and takes one at a time: that of the
//! plan whose quick code has cost the most. Shapes that an application tried briefly, to tune itself, thus come last.

use std::{sync::Weak, time::Duration};

use weft_device::Result;
use weft_os::fork::PerProcess;
use weft_os::sync::{Mutex, MutexGuard};

use crate::profile::Constant;

/// A GPU's assembler runs on it.
const STACK_SIZE: usize = 16 << 20;

pub trait Tunable: Send + Sync {
    /// What launches have taken since the last version came, for want of another.
    fn quick_time(&self) -> Duration;

    fn make_version(&self, constants: Vec<Constant>) -> Result<()>;
}

struct Request {
    /// A kernel that is released before its turn costs no compilation.
    plan: Weak<dyn Tunable>,
    constants: Vec<Constant>,
}

/// `None` while there is no thread.
fn requests() -> MutexGuard<'static, Option<Vec<Request>>> {
    static REQUESTS: PerProcess<Mutex<Option<Vec<Request>>>> = PerProcess::new();
    REQUESTS.get_or_init(Mutex::default).lock()
}

/// The request is dropped if no thread can be had.
pub fn submit(plan: Weak<dyn Tunable>, constants: Vec<Constant>) {
    let mut requests = requests();
    if requests.is_none()
        && let Err(error) = weft_os::thread::spawn_on_permitted_cores("weft-tuner", STACK_SIZE, serve)
    {
        return tracing::warn!("a kernel stays with its quick code, since no thread could be started: {error}");
    }
    requests.get_or_insert_default().push(Request { plan, constants });
}

/// Whether the compiler is taking a core for tuned code.
pub fn is_tuning() -> bool {
    requests().is_some()
}

fn serve() {
    while let Some(Request { plan, constants }) = next() {
        let Some(plan) = plan.upgrade() else { continue };
        if let Err(error) = plan.make_version(constants) {
            tracing::warn!("a kernel stays with its quick code: {error}");
        }
    }
}

fn next() -> Option<Request> {
    let mut requests = requests();
    let waiting = requests.as_mut()?;
    let cost = |&index: &usize| waiting[index].plan.upgrade().map(|plan| plan.quick_time());
    let costliest = (0..waiting.len()).max_by_key(cost);
    let request = costliest.map(|index| waiting.swap_remove(index));
    if request.is_none() {
        *requests = None;
    }
    request
}
