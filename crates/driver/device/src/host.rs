//! The host's memory.

use std::alloc::Layout;
use std::ptr::NonNull;

use weft_abi::cpu::ALIGNMENT;

use crate::mapping::{HUGE_PAGE, Mapping};
use crate::{Allocation, Error, ErrorKind, Result};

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

const SMALL_PAGE: usize = 4096;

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
        // A kernel can keep a table in registers only if it lies in one page.
        let alignment = if size <= SMALL_PAGE { size.next_power_of_two().max(ALIGNMENT) } else { ALIGNMENT };
        let layout = Layout::from_size_align(size.max(1), alignment).ok()?.pad_to_align();
        // SAFETY: the layout's size is not zero.
        let start = NonNull::new(unsafe { std::alloc::alloc(layout) })?;
        Some(Self { start, source: Source::Heap(layout) })
    }

    fn from_mapping(size: usize) -> Option<Self> {
        let mapping = Mapping::new(size)?;
        Some(Self { start: mapping.start(), source: Source::Mapping(Some(mapping)) })
    }

    /// Gives the system back the address space that is kept for later allocations.
    pub fn release_spares() {
        Mapping::release_spares();
    }

    pub fn as_ptr(&self) -> *mut u8 {
        self.start.as_ptr()
    }
}

// SAFETY: it owns the memory.
unsafe impl Allocation for HostMemory {
    fn address(&self) -> u64 {
        self.start.as_ptr() as u64
    }

    fn host_address(&self) -> u64 {
        self.address()
    }

    fn is_zeroed(&self) -> bool {
        matches!(&self.source, Source::Mapping(Some(mapping)) if mapping.is_fresh)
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
