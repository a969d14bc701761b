//! The scheduler's `sync` module, on the simulated machine. Each type has the size of the real one, so that what shares
//! a cache line there does here.

use std::{
    cell::UnsafeCell,
    io,
    ops::{Add, Deref, DerefMut, Sub},
    ptr,
    sync::atomic::{
        self,
        Ordering::{self, SeqCst},
    },
    time::Duration,
};

use weft_os::numa::Node;

use crate::machine::{self, access};
pub use crate::machine::{current_core, own_cluster};

/// Nanoseconds for a reading of the clock, or for a pause.
const CLOCK: u64 = 20;
/// The tries that the standard library's lock makes before it sleeps.
const LOCK_SPINS: u32 = 100;

fn address<T>(value: &T) -> usize {
    ptr::from_ref(value) as usize
}

macro_rules! atomic {
    ($name:ident $(<$parameter:ident>)?, $value:ty $(, $update:ident)*) => {
        pub struct $name$(<$parameter>)?(atomic::$name$(<$parameter>)?);

        impl$(<$parameter>)? Default for $name$(<$parameter>)? {
            fn default() -> Self {
                Self(Default::default())
            }
        }

        impl$(<$parameter>)? $name$(<$parameter>)? {
            pub fn new(value: $value) -> Self {
                Self(value.into())
            }

            pub fn load(&self, order: Ordering) -> $value {
                access(address(self), false);
                self.0.load(order)
            }

            pub fn store(&self, value: $value, order: Ordering) {
                self.swap(value, order);
            }

            pub fn compare_exchange(&self, old: $value, new: $value, _: Ordering, _: Ordering) -> Result<$value, $value> {
                access(address(self), true);
                self.0.compare_exchange(old, new, SeqCst, SeqCst)
            }

            pub fn fetch_update(
                &self,
                set: Ordering,
                fetch: Ordering,
                mut update: impl FnMut($value) -> Option<$value>,
            ) -> Result<$value, $value> {
                let mut old = self.load(fetch);
                loop {
                    match self.compare_exchange(old, update(old).ok_or(old)?, set, fetch) {
                        Err(found) => old = found,
                        done => return done,
                    }
                }
            }

            $(pub fn $update(&self, value: $value, order: Ordering) -> $value {
                access(address(self), true);
                self.0.$update(value, order)
            })*
        }

        impl$(<$parameter>)? Drop for $name$(<$parameter>)? {
            fn drop(&mut self) {
                machine::forget(address(self));
            }
        }
    };
}

atomic!(AtomicBool, bool, swap);
atomic!(AtomicU32, u32, swap, fetch_add, fetch_sub, fetch_and, fetch_or);
atomic!(AtomicU64, u64, swap, fetch_add);
atomic!(AtomicUsize, usize, swap, fetch_add, fetch_sub);
atomic!(AtomicPtr<T>, *mut T, swap);

const FREE: u32 = 0;
const HELD: u32 = 1;
const CONTENDED: u32 = 2;

#[derive(Default)]
pub struct Mutex<T> {
    state: AtomicU32,
    value: UnsafeCell<T>,
}

// SAFETY: only the holder reaches the value.
unsafe impl<T: Send> Sync for Mutex<T> {}

pub struct MutexGuard<'a, T>(&'a Mutex<T>);

impl<T> Mutex<T> {
    pub fn new(value: T) -> Self {
        Self { state: AtomicU32::new(FREE), value: value.into() }
    }

    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.acquire();
        MutexGuard(self)
    }

    fn try_acquire(&self) -> bool {
        self.state.compare_exchange(FREE, HELD, SeqCst, SeqCst).is_ok()
    }

    fn acquire(&self) {
        if self.try_acquire() {
            return;
        }
        (0..LOCK_SPINS).take_while(|_| self.state.load(SeqCst) == HELD).for_each(|_| machine::pass(CLOCK));
        if self.try_acquire() {
            return;
        }
        while self.state.swap(CONTENDED, SeqCst) != FREE {
            machine::sleep_if(address(self), || self.state.0.load(SeqCst) == CONTENDED);
        }
    }

    fn release(&self) {
        if self.state.swap(FREE, SeqCst) == CONTENDED {
            machine::wake(address(self), 1);
        }
    }
}

impl<T> MutexGuard<'_, T> {
    pub fn unlocked<R>(guard: &mut Self, body: impl FnOnce() -> R) -> R {
        guard.0.release();
        let result = body();
        guard.0.acquire();
        result
    }
}

impl<T> Drop for MutexGuard<'_, T> {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.0.release();
        }
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the lock is held.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: the lock is held.
        unsafe { &mut *self.0.value.get() }
    }
}

#[derive(Default)]
pub struct Condvar {
    notifications: AtomicU32,
    waiters: AtomicUsize,
}

impl Condvar {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn wait_while<T>(&self, guard: &mut MutexGuard<T>, mut condition: impl FnMut(&mut T) -> bool) {
        while condition(guard) {
            self.waiters.fetch_add(1, SeqCst);
            let seen = self.notifications.load(SeqCst);
            let is_unchanged = || self.notifications.0.load(SeqCst) == seen;
            MutexGuard::unlocked(guard, || machine::sleep_if(address(&self.notifications), is_unchanged));
            self.waiters.fetch_sub(1, SeqCst);
        }
    }

    fn notify(&self, most: usize) {
        if self.waiters.load(SeqCst) > 0 {
            self.notifications.fetch_add(1, SeqCst);
            machine::wake(address(&self.notifications), most);
        }
    }

    pub fn notify_one(&self) {
        self.notify(1);
    }

    pub fn notify_all(&self) {
        self.notify(usize::MAX);
    }
}

/// On a line of its own, so that no run depends on what the allocator puts beside it.
#[derive(Default)]
#[repr(align(64))]
pub struct Parker(AtomicBool);

impl Parker {
    pub fn for_this_thread() -> Self {
        Self::default()
    }

    pub fn park(&self) {
        while !self.0.swap(false, SeqCst) {
            machine::sleep_if(address(self), || !self.0.0.load(SeqCst));
        }
    }

    pub fn unpark(&self) {
        self.0.store(true, SeqCst);
        machine::wake(address(self), 1);
    }
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub struct Instant(Duration);

impl Instant {
    pub fn now() -> Self {
        machine::advance(CLOCK);
        Self(Duration::from_nanos(machine::now()))
    }

    pub fn elapsed(self) -> Duration {
        Self::now() - self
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
        self.0.saturating_sub(earlier.0)
    }
}

pub fn spin_loop() {
    machine::spin();
}

pub fn spin_until(limit: Duration, condition: impl Fn() -> bool) -> bool {
    let end = machine::now() + limit.as_nanos() as u64;
    while !condition() {
        if machine::now() >= end {
            return false;
        }
        spin_loop();
    }
    true
}

pub fn spawn_worker(cluster: usize, node: Option<Node>, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    machine::spawn(Some(cluster), node, body);
    Ok(())
}
