//! The scheduler's `sync` module, on loom. The clock stands still, and parked workers end with the model.

use std::{
    cell::{Cell, RefCell},
    io,
    ops::{Add, Deref, DerefMut, Sub},
    panic::{self, AssertUnwindSafe},
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

pub use loom::hint::spin_loop;
use weft_os::numa::Node;

/// Loom keeps a sequentially consistent load from a stale value only if that value's store was sequentially consistent,
/// which its initial store is not. So each atomic stores its first value again.
macro_rules! atomic {
    ($name:ident $(<$parameter:ident>)?, $value:ty) => {
        pub struct $name$(<$parameter>)?(loom::sync::atomic::$name$(<$parameter>)?);

        impl$(<$parameter>)? $name$(<$parameter>)? {
            pub fn new(value: $value) -> Self {
                let atomic = loom::sync::atomic::$name::new(value);
                atomic.store(value, SeqCst);
                Self(atomic)
            }
        }

        impl$(<$parameter>)? Default for $name$(<$parameter>)? {
            fn default() -> Self {
                Self::new(Default::default())
            }
        }

        impl$(<$parameter>)? Deref for $name$(<$parameter>)? {
            type Target = loom::sync::atomic::$name$(<$parameter>)?;

            fn deref(&self) -> &Self::Target {
                &self.0
            }
        }
    };
}

atomic!(AtomicBool, bool);
atomic!(AtomicU32, u32);
atomic!(AtomicU64, u64);
atomic!(AtomicUsize, usize);
atomic!(AtomicPtr<T>, *mut T);

#[derive(Default)]
pub struct Mutex<T>(loom::sync::Mutex<T>);

pub struct MutexGuard<'a, T> {
    mutex: &'a loom::sync::Mutex<T>,
    held: Option<loom::sync::MutexGuard<'a, T>>,
}

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self(loom::sync::Mutex::new(value))
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        MutexGuard { mutex: &self.0, held: self.0.lock().ok() }
    }
}

impl<T> MutexGuard<'_, T> {
    pub fn unlocked<R>(guard: &mut Self, body: impl FnOnce() -> R) -> R {
        guard.held = None;
        let result = body();
        guard.held = guard.mutex.lock().ok();
        result
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.held.as_ref().unwrap()
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        self.held.as_mut().unwrap()
    }
}

#[derive(Default)]
pub struct Condvar(loom::sync::Condvar);

impl Condvar {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn wait_while<T>(&self, guard: &mut MutexGuard<T>, mut condition: impl FnMut(&mut T) -> bool) {
        while condition(guard) {
            guard.held = self.0.wait(guard.held.take().unwrap()).ok();
        }
    }

    pub fn notify_one(&self) {
        self.0.notify_one();
    }

    pub fn notify_all(&self) {
        self.0.notify_all();
    }
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Instant(Duration);

impl Instant {
    pub fn now() -> Self {
        Self(Duration::ZERO)
    }

    pub fn elapsed(self) -> Duration {
        Duration::ZERO
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0 + duration)
    }
}

impl Sub for Instant {
    type Output = Duration;

    fn sub(self, earlier: Self) -> Duration {
        self.0 - earlier.0
    }
}

/// One look is as good as many, since loom tries every moment for it.
pub fn spin_until(_: Duration, condition: impl Fn() -> bool) -> bool {
    condition()
}

// Loom runs all of a model's threads on one of the system's.
thread_local! {
    static PARKERS: RefCell<Vec<Arc<Signal>>> = RefCell::default();
    static IS_ENDING: Cell<bool> = Cell::default();
}

/// What a parked worker unwinds with.
struct End;

/// A flag that a thread can wait for.
#[derive(Default)]
pub struct Signal {
    is_set: Mutex<bool>,
    changed: Condvar,
}

impl Signal {
    pub fn set(&self) {
        *self.is_set.lock() = true;
        self.changed.notify_one();
    }

    /// Waits for the flag, and clears it.
    pub fn take(&self) {
        let mut is_set = self.is_set.lock();
        self.changed.wait_while(&mut is_set, |is_set| !*is_set);
        *is_set = false;
    }
}

pub struct Parker(Arc<Signal>);

impl Parker {
    pub fn for_this_thread() -> Self {
        let signal = Arc::<Signal>::default();
        PARKERS.with_borrow_mut(|parkers| parkers.push(signal.clone()));
        Self(signal)
    }

    pub fn park(&self) {
        if !IS_ENDING.get() {
            self.0.take();
        }
        if IS_ENDING.get() {
            panic::resume_unwind(Box::new(End));
        }
    }

    pub fn unpark(&self) {
        self.0.set();
    }
}

/// Every thread counts as one of the first cluster, which only changes who is asked first.
pub fn own_cluster() -> Option<usize> {
    None
}

pub fn current_core() -> usize {
    0
}

pub fn spawn_worker(_: usize, _: Option<Node>, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    loom::thread::spawn(|| match panic::catch_unwind(AssertUnwindSafe(body)) {
        Err(cause) if !cause.is::<End>() => panic::resume_unwind(cause),
        _ => {}
    });
    Ok(())
}

/// Runs every interleaving of `body` with up to this many preemptions. A lost wake-up shows as a deadlock.
pub fn model(preemptions: usize, body: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.max_branches = 10_000;
    builder.check(move || {
        IS_ENDING.set(false);
        PARKERS.take();
        body();
        loom::stop_exploring();
        IS_ENDING.set(true);
        PARKERS.take().iter().for_each(|signal| signal.set());
    });
}
