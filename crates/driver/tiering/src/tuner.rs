//! The thread that waits for tuned code. It exists only while it has requests, and takes one at a time: that of the
//! plan whose quick code has cost the most. Shapes that an application tried briefly, to tune itself, thus come last.

use std::{sync::Weak, time::Duration};

use parking_lot::Mutex;
use weft_device::Result;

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
static REQUESTS: Mutex<Option<Vec<Request>>> = Mutex::new(None);

/// The request is dropped if no thread can be had.
pub fn submit(plan: Weak<dyn Tunable>, constants: Vec<Constant>) {
    let mut requests = REQUESTS.lock();
    if requests.is_none()
        && let Err(error) = weft_os::thread::spawn_on_permitted_cores("weft-tuner", STACK_SIZE, serve)
    {
        return tracing::warn!("a kernel stays with its quick code, since no thread could be started: {error}");
    }
    requests.get_or_insert_default().push(Request { plan, constants });
}

/// Whether the compiler is taking a core for tuned code.
pub fn is_tuning() -> bool {
    REQUESTS.lock().is_some()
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
    let mut requests = REQUESTS.lock();
    let waiting = requests.as_mut()?;
    let cost = |&index: &usize| waiting[index].plan.upgrade().map(|plan| plan.quick_time());
    let costliest = (0..waiting.len()).max_by_key(cost);
    let request = costliest.map(|index| waiting.swap_remove(index));
    if request.is_none() {
        *requests = None;
    }
    request
}
