//! The host's memory, clock and threads, from the operating system.

use std::alloc::Layout;
use std::ptr::{self, NonNull};
use std::{io, mem, thread};

use weft_abi::cpu::ALIGNMENT;

use crate::mapping::{HUGE_PAGE, Mapping};
use crate::{Allocation, Error, ErrorKind, Result};

/// Nanoseconds on the clock that all timestamps use.
pub fn host_time() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable, and the clock exists on every supported kernel.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_RAW, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Starts a detached thread that takes none of the application's signals.
pub fn spawn(name: &str, stack_size: usize, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let builder = thread::Builder::new().name(name.into()).stack_size(stack_size);
    // SAFETY: both sets are written before they are read, and this thread gets its own mask back.
    unsafe {
        let (mut blocked, mut before) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut blocked);
        // A fault in a kernel should reach the application's crash handler.
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP, libc::SIGSYS] {
            libc::sigdelset(&mut blocked, fault);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &blocked, &mut before);
        let spawned = builder.spawn(body);
        libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
        spawned.map(drop)
    }
}

/// Uninitialised memory of this process, aligned for every OpenCL type.
#[derive(Debug)]
pub struct HostMemory {
    start: NonNull<u8>,
    source: Source,
}

#[derive(Debug)]
enum Source {
    Heap(Layout),
    /// `None` once it has been released.
    Mapping(Option<Mapping>),
}

// SAFETY: the memory is owned, and only its address is handed out.
unsafe impl Send for HostMemory {}
// SAFETY: as above.
unsafe impl Sync for HostMemory {}

impl HostMemory {
    pub fn new(size: u64) -> Result<Self> {
        let memory = match usize::try_from(size) {
            Ok(size) if size < HUGE_PAGE => Self::from_heap(size),
            Ok(size) => Self::from_mapping(size),
            Err(_) => None,
        };
        memory.ok_or_else(|| Error::new(ErrorKind::Allocation, format!("the system refused {size} bytes of memory")))
    }

    fn from_heap(size: usize) -> Option<Self> {
        let layout = Layout::from_size_align(size.max(1), ALIGNMENT).ok()?.pad_to_align();
        // SAFETY: the layout's size is not zero.
        let start = NonNull::new(unsafe { std::alloc::alloc(layout) })?;
        Some(Self { start, source: Source::Heap(layout) })
    }

    fn from_mapping(size: usize) -> Option<Self> {
        let mapping = Mapping::new(size)?;
        Some(Self { start: mapping.start(), source: Source::Mapping(Some(mapping)) })
    }

    pub fn as_ptr(&self) -> *mut u8 {
        self.start.as_ptr()
    }
}

impl Allocation for HostMemory {
    fn address(&self) -> u64 {
        self.start.as_ptr() as u64
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        match &mut self.source {
            // SAFETY: it is released once, with the layout that it was made with.
            Source::Heap(layout) => unsafe { std::alloc::dealloc(self.start.as_ptr(), *layout) },
            Source::Mapping(mapping) => mapping.take().into_iter().for_each(Mapping::retire),
        }
    }
}
