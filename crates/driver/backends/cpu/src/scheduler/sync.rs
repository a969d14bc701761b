//! What the scheduler's threads wait and agree by.

use std::{
    cell::Cell,
    io,
    sync::atomic::Ordering::SeqCst,
    thread::{self, Thread},
    time::Duration,
};
pub use std::{
    hint::spin_loop,
    sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64, AtomicUsize},
    time::Instant,
};

use weft_os::numa::Node;
pub use weft_os::{
    numa::current_core,
    sync::{Condvar, Mutex, MutexGuard},
};

thread_local! {
    static CLUSTER: Cell<Option<usize>> = const { Cell::new(None) };
}

pub fn spawn_worker(cluster: usize, node: Option<Node>, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    weft_os::thread::spawn_on_permitted_cores("weft-worker", crate::THREAD_STACK, move || {
        CLUSTER.set(Some(cluster));
        node.iter().for_each(Node::bind_this_thread);
        body();
    })
}

/// `None` on a thread that is no worker.
pub fn own_cluster() -> Option<usize> {
    CLUSTER.get()
}

/// Spins until the condition holds or the time is up, and says which.
pub fn spin_until(limit: Duration, condition: impl Fn() -> bool) -> bool {
    let mut start = None;
    while !condition() {
        if start.get_or_insert_with(Instant::now).elapsed() >= limit {
            return false;
        }
        spin_loop();
    }
    true
}

/// Lets the thread that made it sleep until another wakes it. It has no spurious wake-ups.
pub struct Parker {
    thread: Thread,
    is_woken: AtomicBool,
}

impl Parker {
    pub fn for_this_thread() -> Self {
        Self { thread: thread::current(), is_woken: AtomicBool::new(false) }
    }

    pub fn park(&self) {
        while !self.is_woken.swap(false, SeqCst) {
            thread::park();
        }
    }

    pub fn unpark(&self) {
        self.is_woken.store(true, SeqCst);
        self.thread.unpark();
    }
}
