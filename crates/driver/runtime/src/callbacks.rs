//! The thread that calls the application back, so that no device waits for it and it may call anything.

use std::collections::VecDeque;

use parking_lot::{Condvar, Mutex};

type Callback = Box<dyn FnOnce() + Send>;

struct Backlog {
    callbacks: VecDeque<Callback>,
    has_thread: bool,
}

static BACKLOG: Mutex<Backlog> = Mutex::new(Backlog { callbacks: VecDeque::new(), has_thread: false });
static POSTED: Condvar = Condvar::new();

/// As much as the main thread usually has, since the code that runs here is the application's.
const STACK_SIZE: usize = 8 << 20;

/// Makes sure that the thread exists.
pub fn start() -> std::io::Result<()> {
    let mut backlog = BACKLOG.lock();
    if !backlog.has_thread {
        weft_os::thread::spawn("weft-callbacks", STACK_SIZE, serve)?;
        backlog.has_thread = true;
    }
    Ok(())
}

/// Runs a callback after all those posted before it, once the thread has been started.
pub fn post(callback: impl FnOnce() + Send + 'static) {
    BACKLOG.lock().callbacks.push_back(Box::new(callback));
    POSTED.notify_one();
}

fn serve() {
    loop {
        let mut backlog = BACKLOG.lock();
        POSTED.wait_while(&mut backlog, |backlog| backlog.callbacks.is_empty());
        let callbacks = std::mem::take(&mut backlog.callbacks);
        drop(backlog);
        callbacks.into_iter().for_each(|callback| callback());
    }
}
