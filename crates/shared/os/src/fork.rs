//! State that a forked child must not share with its parent.

use std::{
    marker::PhantomData,
    ptr::null_mut,
    sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, Ordering},
};

static GENERATION: AtomicU32 = AtomicU32::new(0);

/// A number that is higher in a forked child than it was in the parent.
#[inline]
pub fn generation() -> u32 {
    count_forks();
    GENERATION.load(Ordering::Relaxed)
}

/// A value for a `static` that is made on first use, and made anew in a forked child.
///
/// The child has none of its parent's other threads, so a lock that one of them held, or a `OnceLock` that one was
/// filling, would make it wait for ever. This never waits. The parent's value stays in the child, unused.
pub struct PerProcess<T> {
    current: AtomicPtr<Entry<T>>,
    _shared_as: PhantomData<std::sync::OnceLock<T>>,
}

struct Entry<T> {
    generation: u32,
    value: T,
}

impl<T> PerProcess<T> {
    #[expect(clippy::new_without_default, reason = "only a static can use it")]
    pub const fn new() -> Self {
        Self { current: AtomicPtr::new(null_mut()), _shared_as: PhantomData }
    }

    /// Threads that come at once may each run `make`. One value is kept, and the others are dropped.
    #[inline]
    pub fn get_or_init(&'static self, make: impl FnOnce() -> T) -> &'static T {
        let current = self.current.load(Ordering::Acquire);
        // SAFETY: an entry that has been published is never freed.
        match unsafe { current.as_ref() } {
            Some(entry) if entry.generation == GENERATION.load(Ordering::Relaxed) => &entry.value,
            _ => self.replace(current, make()),
        }
    }

    #[cold]
    fn replace(&self, stale: *mut Entry<T>, value: T) -> &'static T {
        let fresh = Box::into_raw(Box::new(Entry { generation: generation(), value }));
        let kept = match self.current.compare_exchange(stale, fresh, Ordering::AcqRel, Ordering::Acquire) {
            Ok(_) => fresh,
            Err(winner) => {
                // SAFETY: it was never published.
                drop(unsafe { Box::from_raw(fresh) });
                winner
            }
        };
        // SAFETY: it has been published, so it is never freed.
        unsafe { &(*kept).value }
    }
}

#[inline]
fn count_forks() {
    extern "C" fn in_child() {
        GENERATION.fetch_add(1, Ordering::Relaxed);
    }
    // No `Once`, which is a lock too. A second handler does no harm.
    static IS_COUNTING: AtomicBool = AtomicBool::new(false);
    if !IS_COUNTING.load(Ordering::Acquire) {
        // SAFETY: the handler only changes an atomic.
        unsafe { crate::process::at_fork(in_child) };
        IS_COUNTING.store(true, Ordering::Release);
    }
}
