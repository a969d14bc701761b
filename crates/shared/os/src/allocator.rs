//! An allocator that outlasts a limit on memory, such as `ulimit -v` or a job's.
//!
//! Rust aborts when an allocation fails, and a driver may not. So some address space is kept mapped and untouched, as
//! a reserve. When the heap cannot grow, a part of the reserve is given back and the allocation is tried again. The
//! driver then refuses new work until [`replenish`] can make the reserve whole, so what is left of it serves to finish
//! and release the work that has been accepted.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    ptr::null_mut,
    sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering},
};

use crate::memory::{Mapping, page_size, resize_untouched};

/// The reserve, apart from what large blocks add.
const BASE: usize = 32 << 20;
/// A block of this size or more adds twice its size to the reserve, since it may be copied or doubled next.
const LARGE: usize = 4 << 20;
/// What is given back beyond a failed allocation's size. glibc grows its heap by up to 1 MiB at a time.
const MARGIN: usize = 2 << 20;

/// The bytes in all large blocks.
static LARGE_BYTES: AtomicUsize = AtomicUsize::new(0);
/// Whether the reserve has the size that it should.
static IS_WHOLE: AtomicBool = AtomicBool::new(false);
static RESERVE: Reserve = Reserve { holder: AtomicU32::new(0), start: AtomicUsize::new(0), size: AtomicUsize::new(0) };

/// The system's allocator, with the reserve behind it. For `#[global_allocator]`.
pub struct ReserveAllocator;

/// Makes the reserve whole. False says that memory is short, and that no new work should be taken on.
#[inline]
pub fn replenish() -> bool {
    IS_WHOLE.load(Ordering::Relaxed) || resize_to_wanted()
}

/// Whether this many bytes could be had now, without the reserve. To be asked before copying input of any size.
pub fn has_room_for(bytes: usize) -> bool {
    // The base of the reserve covers the small ones.
    bytes < LARGE || Mapping::new(bytes).is_ok()
}

#[cold]
fn resize_to_wanted() -> bool {
    RESERVE.locked(|reserve| {
        // First, so that a large block that comes meanwhile clears it again.
        IS_WHOLE.store(true, Ordering::SeqCst);
        let wanted = BASE.saturating_add(LARGE_BYTES.load(Ordering::SeqCst).saturating_mul(2));
        let is_whole = reserve.resize(wanted.next_multiple_of(page_size()));
        IS_WHOLE.fetch_and(is_whole, Ordering::SeqCst);
        is_whole
    })
}

/// Tries a failed allocation again, for as long as the reserve can make room for it.
#[cold]
fn retry(bytes: usize, mut allocate: impl FnMut() -> *mut u8) -> *mut u8 {
    RESERVE.locked(|reserve| {
        loop {
            // Another thread may have just made room.
            let block = allocate();
            let size = reserve.size.load(Ordering::Relaxed);
            if !block.is_null() || size < bytes.max(1) {
                return block;
            }
            IS_WHOLE.store(false, Ordering::SeqCst);
            if !reserve.resize(size.saturating_sub((bytes + MARGIN).next_multiple_of(page_size()))) {
                return null_mut();
            }
        }
    })
}

/// Counts a block whose size has changed. A size of 0 stands for no block.
#[inline]
fn account(before: usize, after: usize) {
    if before.max(after) >= LARGE {
        let counted = |size| if size >= LARGE { size } else { 0 };
        LARGE_BYTES.fetch_add(counted(after).wrapping_sub(counted(before)), Ordering::SeqCst);
        IS_WHOLE.store(false, Ordering::SeqCst);
    }
}

#[inline]
fn resize_block(before: usize, after: usize, mut allocate: impl FnMut() -> *mut u8) -> *mut u8 {
    let mut block = allocate();
    if block.is_null() {
        block = retry(after, allocate);
    }
    if !block.is_null() {
        account(before, after);
    }
    block
}

// SAFETY: every block comes from `System` and goes back to it, with the caller's own arguments.
unsafe impl GlobalAlloc for ReserveAllocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the two traits have one contract.
        resize_block(0, layout.size(), || unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        resize_block(0, layout.size(), || unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above, and a failure leaves the block as it was.
        resize_block(layout.size(), size, || unsafe { System.realloc(block, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) };
        account(layout.size(), 0);
    }
}

/// One mapping, under a spin lock, since other locks may allocate.
struct Reserve {
    /// The id of the process in which a thread holds the lock, or 0.
    holder: AtomicU32,
    start: AtomicUsize,
    size: AtomicUsize,
}

impl Reserve {
    fn locked<T>(&self, body: impl FnOnce(&Self) -> T) -> T {
        let own = std::process::id();
        let holder = loop {
            match self.holder.swap(own, Ordering::Acquire) {
                holder if holder == own => std::thread::yield_now(),
                holder => break holder,
            }
        };
        if holder != 0 {
            // This process was forked in the middle of a change, so the two numbers cannot be trusted.
            self.size.store(0, Ordering::Relaxed);
        }
        let result = body(self);
        self.holder.store(0, Ordering::Release);
        result
    }

    /// Takes a multiple of the page size. The lock must be held.
    fn resize(&self, size: usize) -> bool {
        let start = self.start.load(Ordering::Relaxed);
        // SAFETY: the pages are the reserve's own, and nothing reads or writes them.
        let pages = unsafe { resize_untouched(start..start + self.size.load(Ordering::Relaxed), size) };
        self.start.store(pages.start, Ordering::Relaxed);
        self.size.store(pages.len(), Ordering::Relaxed);
        pages.len() == size
    }
}
