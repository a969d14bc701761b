//! What every object that the application holds by a handle has in common.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};

use opencl_sys::cl_int;
use weft_os::fork;
use weft_os::sync::Mutex;

use crate::Context;

static DISPATCH_TABLE: AtomicUsize = AtomicUsize::new(0);

/// The first field of every object, as the ICD loader requires.
#[repr(C)]
pub struct Header {
    dispatch_table: usize,
    /// Tells the kinds of object apart, and a live one from one just freed.
    tag: AtomicU32,
    /// The application's references. Between them they hold one count of the object's `Arc`.
    references: AtomicU32,
    /// That of the process which made it.
    generation: u32,
}

/// An object with a handle, which is its address.
///
/// # Safety
/// The type must be `repr(C)` and begin with the [`Header`] that was made for it. No other type may have its
/// [`Self::INVALID`], and its values may leave this crate only in an `Arc`.
pub unsafe trait Object: Send + Sync + Sized + 'static {
    /// For messages.
    const NAME: &'static str;
    /// The code for a handle that is not one of these.
    const INVALID: cl_int;

    /// The context whose callback hears of errors about this object.
    fn context(&self) -> Option<&Context>;

    fn header(&self) -> &Header {
        // SAFETY: the trait's contract puts it at the object's address.
        unsafe { &*std::ptr::from_ref(self).cast() }
    }
}

/// Each kind has a code of its own, so the code makes the tag.
const fn tag<T: Object>() -> u32 {
    u32::from_be_bytes(*b"Wft\0") + T::INVALID.unsigned_abs()
}

impl Header {
    /// Sets the address that every later object begins with.
    pub fn set_dispatch_table(address: usize) {
        DISPATCH_TABLE.store(address, Ordering::Relaxed);
    }

    pub(crate) fn new<T: Object>() -> Self {
        Self {
            dispatch_table: DISPATCH_TABLE.load(Ordering::Relaxed),
            tag: tag::<T>().into(),
            references: 0.into(),
            generation: fork::generation(),
        }
    }

    /// Whether this is Weft's at all. Of another driver's object, only the first word may be read.
    #[inline]
    pub fn is_dispatch_table(first_word: usize) -> bool {
        first_word == DISPATCH_TABLE.load(Ordering::Relaxed)
    }

    #[inline]
    pub fn is<T: Object>(&self) -> bool {
        self.tag.load(Ordering::Relaxed) == tag::<T>()
    }

    /// Whether the object was made before this process was forked. Its threads are then gone, and may hold its locks.
    #[inline]
    pub fn is_inherited(&self) -> bool {
        self.generation != fork::generation()
    }

    pub fn references(&self) -> u32 {
        self.references.load(Ordering::Relaxed)
    }

    /// Adds a reference, and says whether it is the only one.
    ///
    /// # Safety
    /// If it is, the caller must leak one count of the object's `Arc`, which the last release takes back.
    pub unsafe fn retain(&self) -> bool {
        self.references.fetch_add(1, Ordering::AcqRel) == 0
    }

    /// Takes a reference away, and says how many are left. Gives `None` if there was none to take.
    ///
    /// # Safety
    /// The reference must be one that its holder has given up: with the last, the object may be freed.
    pub unsafe fn release(&self) -> Option<u32> {
        let before = self.references.fetch_update(Ordering::AcqRel, Ordering::Acquire, |count| count.checked_sub(1));
        before.ok().map(|count| count - 1)
    }
}

impl Drop for Header {
    fn drop(&mut self) {
        // SAFETY: the field is ours. A plain store to memory about to be freed would be optimised away.
        unsafe { self.tag.as_ptr().write_volatile(0) };
    }
}

/// The application's destructor callbacks on one object.
#[derive(Default)]
pub struct Destructors(Mutex<Vec<Box<dyn FnOnce() + Send>>>);

impl Destructors {
    pub fn push(&self, callback: impl FnOnce() + Send + 'static) {
        self.0.lock().push(Box::new(callback));
    }

    /// Calls them, the newest first.
    pub(crate) fn run(&mut self) {
        std::mem::take(self.0.get_mut()).into_iter().rev().for_each(|callback| callback());
    }
}
