//! The shadow in which races are looked for: a cell of a few words for each granule of memory.
//!
//! It is allocated in chunks and cleared in pages, each when it is first touched. A page has a lock, which a callback
//! takes once for all its lanes that fall there.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use weft_device::HostMemory;
use weft_os::sync::{Mutex, MutexGuard};

const PAGE_CELLS: u64 = 1 << 9;
const CHUNK_CELLS: u64 = 1 << 21;

/// The last plain write, and the hash of its value.
pub const WRITE_WORDS: usize = 2;
/// Those, and two accesses that need not exclude each other.
pub const SHARED_WORDS: usize = 4;

pub struct Cells {
    pub granule_bits: u32,
    words: usize,
    count: u64,
    /// `None` where there was no memory for one.
    chunks: Box<[OnceLock<Option<Chunk>>]>,
}

struct Chunk {
    memory: HostMemory,
    /// Whether each page has been cleared.
    pages: Box<[Mutex<bool>]>,
}

/// One page, locked.
pub struct Page<'a> {
    first_cell: u64,
    words_in_cell: usize,
    words: &'a mut [u64],
    _lock: Option<MutexGuard<'a, bool>>,
}

impl Cells {
    pub fn new(size: u64, granule: u32, is_shared: bool) -> Self {
        let count = size.div_ceil(granule.into());
        Self {
            granule_bits: granule.ilog2(),
            words: if is_shared { SHARED_WORDS } else { WRITE_WORDS },
            count,
            chunks: (0..count.div_ceil(CHUNK_CELLS)).map(|_| OnceLock::new()).collect(),
        }
    }

    pub fn was_refused(&self) -> bool {
        self.chunks.iter().any(|chunk| matches!(chunk.get(), Some(None)))
    }

    fn allocate(&self, first_cell: u64, budget: &AtomicU64) -> Option<Chunk> {
        let cells = (self.count - first_cell).min(CHUNK_CELLS);
        let size = cells * (self.words * size_of::<u64>()) as u64;
        budget.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(size)).ok()?;
        let memory = HostMemory::new(size).ok()?;
        Some(Chunk { memory, pages: (0..cells.div_ceil(PAGE_CELLS)).map(|_| Mutex::new(false)).collect() })
    }

    /// The page that holds a cell. The thread must hold no other. A new chunk comes out of the budget.
    pub fn page(&self, cell: u64, budget: &AtomicU64) -> Option<Page<'_>> {
        let first_cell = cell - cell % PAGE_CELLS;
        let within = first_cell % CHUNK_CELLS;
        let chunk = self.chunks.get((cell / CHUNK_CELLS) as usize)?;
        let chunk = chunk.get_or_init(|| self.allocate(first_cell - within, budget)).as_ref()?;
        let mut is_cleared = chunk.pages.get((within / PAGE_CELLS) as usize)?.lock();
        let start = chunk.memory.as_ptr().cast::<u64>().wrapping_add(within as usize * self.words);
        let length = (self.count - first_cell).min(PAGE_CELLS) as usize * self.words;
        if !std::mem::replace(&mut *is_cleared, true) {
            // SAFETY: the page lies in the chunk, and its lock is held.
            unsafe { start.write_bytes(0, length) };
        }
        // SAFETY: as above, for as long as the slice lives. The words have been cleared.
        let words = unsafe { std::slice::from_raw_parts_mut(start, length) };
        Some(Page { first_cell, words_in_cell: self.words, words, _lock: Some(is_cleared) })
    }
}

impl Page<'_> {
    /// One that holds no cell.
    pub fn none() -> Self {
        Self { first_cell: u64::MAX / 2, words_in_cell: 0, words: &mut [], _lock: None }
    }

    #[inline(always)]
    pub fn holds(&self, cell: u64) -> bool {
        cell.wrapping_sub(self.first_cell) < PAGE_CELLS
    }

    #[inline(always)]
    pub fn cells_from(&mut self, cell: u64) -> impl Iterator<Item = &mut [u64]> {
        self.words[(cell - self.first_cell) as usize * self.words_in_cell..].chunks_exact_mut(self.words_in_cell)
    }

    #[inline(always)]
    pub fn cell(&mut self, cell: u64) -> &mut [u64] {
        &mut self.words[(cell - self.first_cell) as usize * self.words_in_cell..][..self.words_in_cell]
    }
}
