//! The thread that waits for tuned code. It exists only while it has requests, and takes one at a time: that of the
//! plan whose quick code has cost the most. Shapes that an application tried briefly, to tune itself, thus come last.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::{THREAD_STACK, plan::Plan, tiers::Constant};

/// A kernel that is released before its turn costs no compilation.
type Request = (Weak<Plan>, Vec<Constant>);

/// `None` while there is no thread.
static REQUESTS: Mutex<Option<Vec<Request>>> = Mutex::new(None);

/// The request is dropped if no thread can be had.
pub fn submit(plan: &Arc<Plan>, constants: Vec<Constant>) {
    let mut requests = REQUESTS.lock();
    if requests.is_none()
        && let Err(error) = weft_os::thread::spawn_on_permitted_cores("weft-tuner", THREAD_STACK, serve)
    {
        return tracing::warn!("a kernel stays with its quick code, since no thread could be started: {error}");
    }
    requests.get_or_insert_default().push((Arc::downgrade(plan), constants));
}

pub fn is_working() -> bool {
    REQUESTS.lock().is_some()
}

fn serve() {
    while let Some((plan, constants)) = next() {
        if let Some(Err(error)) = plan.upgrade().map(|plan| plan.make_version(constants)) {
            tracing::warn!("a kernel stays with its quick code: {error}");
        }
    }
}

fn next() -> Option<Request> {
    let mut requests = REQUESTS.lock();
    let waiting = requests.as_mut()?;
    let costliest = (0..waiting.len()).max_by_key(|&index| waiting[index].0.upgrade().map(|plan| plan.quick_time()));
    let request = costliest.map(|index| waiting.swap_remove(index));
    if request.is_none() {
        *requests = None;
    }
    request
}
