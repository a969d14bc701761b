//! The thread that waits for tuned code. It exists only while it has requests, and takes one at a time.

use std::collections::VecDeque;

use parking_lot::Mutex;

use crate::os;

type Request = Box<dyn FnOnce() + Send>;

/// `None` while there is no thread.
static REQUESTS: Mutex<Option<VecDeque<Request>>> = Mutex::new(None);

/// The request is dropped if no thread can be had.
pub fn submit(request: Request) {
    let mut requests = REQUESTS.lock();
    if requests.is_none()
        && let Err(error) = os::spawn("weft-tuner", serve)
    {
        return tracing::warn!("a kernel stays with its quick code, since no thread could be started: {error}");
    }
    requests.get_or_insert_default().push_back(request);
}

fn serve() {
    while let Some(request) = next() {
        request();
    }
}

fn next() -> Option<Request> {
    let mut requests = REQUESTS.lock();
    let request = requests.as_mut()?.pop_front();
    if request.is_none() {
        *requests = None;
    }
    request
}
