//! Large allocations, each mapped on its own so that it can lie in huge pages.
//!
//! Clearing fresh pages takes longer than most kernels that fill them, and array libraries make and release a buffer
//! for every expression. So a few released mappings are kept, with leave for the system to take their pages back.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Mutex;

pub const HUGE_PAGE: usize = 2 << 20;
const MAX_SPARES: usize = 8;
const MAX_SPARE_BYTES: usize = 512 << 20;

/// The oldest is first. Nobody waits for the lock, which a thread may have held when the process forked.
static SPARES: Mutex<Spares> = Mutex::new(Spares(Vec::new()));

struct Spares(Vec<Mapping>);

#[derive(Debug)]
pub struct Mapping {
    pages: weft_os::memory::Mapping,
    /// From the first huge page on. One more huge page is mapped, to align them.
    size: usize,
    /// It has had no earlier owner, so its pages came as zeros.
    pub is_fresh: bool,
}

impl Spares {
    /// The smallest that is large enough and wastes at most a quarter. The newest of equals is likeliest in a cache.
    fn take(&mut self, size: usize) -> Option<Mapping> {
        let fitting = self.0.iter().enumerate().rev().filter(|(_, it)| it.size >= size && it.size - size <= size / 4);
        let (index, _) = fitting.min_by_key(|(_, it)| it.size)?;
        Some(self.0.remove(index))
    }

    fn keep(&mut self, mapping: Mapping) {
        self.0.push(mapping);
        while self.0.len() > MAX_SPARES || self.0.iter().map(|it| it.size).sum::<usize>() > MAX_SPARE_BYTES {
            self.0.remove(0);
        }
    }
}

impl Mapping {
    pub fn new(size: usize) -> Option<Self> {
        let Ok(mut spares) = SPARES.try_lock() else { return Self::fresh(size) };
        spares.take(size).or_else(|| Self::fresh(size)).or_else(|| {
            spares.0.clear();
            Self::fresh(size)
        })
    }

    pub fn release_spares() {
        if let Ok(mut spares) = SPARES.try_lock() {
            spares.0.clear();
        }
    }

    fn fresh(size: usize) -> Option<Self> {
        let pages = weft_os::memory::Mapping::new(size.checked_add(HUGE_PAGE)?).ok()?;
        let mapping = Self { pages, size, is_fresh: true };
        mapping.pages.prefer_huge_pages(mapping.offsets());
        Some(mapping)
    }

    /// The part of the pages that is used.
    fn offsets(&self) -> Range<usize> {
        let start = self.pages.start().align_offset(HUGE_PAGE);
        start..start + self.size
    }

    pub fn start(&self) -> NonNull<u8> {
        // SAFETY: no mapping is at null, and this one has a huge page to spare for the offset.
        unsafe { NonNull::new_unchecked(self.pages.start().add(self.offsets().start)) }
    }

    /// Gives up the contents, and keeps the mapping for a later allocation if there is room.
    pub fn retire(mut self) {
        self.is_fresh = false;
        if self.size <= MAX_SPARE_BYTES / 2
            && self.pages.discard(self.offsets()).is_ok()
            && let Ok(mut spares) = SPARES.try_lock()
        {
            spares.keep(self);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spares(megabytes: &[usize]) -> Spares {
        let mut spares = Spares(Vec::new());
        megabytes.iter().for_each(|size| spares.keep(Mapping::fresh(size << 20).unwrap()));
        spares
    }

    fn megabytes(spares: &Spares) -> Vec<usize> {
        spares.0.iter().map(|it| it.size >> 20).collect()
    }

    #[test]
    fn a_spare_serves_once_and_only_a_size_near_its_own() {
        let mut spares = spares(&[20, 17, 15, 64]);
        let taken = [(); 3].map(|()| spares.take(16 << 20).map(|it| it.size >> 20));
        assert_eq!(taken, [Some(17), Some(20), None]);
    }

    #[test]
    fn the_oldest_spares_go_when_there_are_too_many_or_too_much() {
        assert_eq!(megabytes(&spares(&[2, 3, 4, 5, 6, 7, 8, 9, 10])), [3, 4, 5, 6, 7, 8, 9, 10]);
        assert_eq!(megabytes(&spares(&[2, 200, 201, 202])), [201, 202]);
    }
}
