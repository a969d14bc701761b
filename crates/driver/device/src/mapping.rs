//! Large allocations, each mapped on its own so that it can lie in huge pages.
//!
//! Clearing fresh pages takes longer than most kernels that fill them, and array libraries make and release a buffer
//! for every expression. So a few released mappings are kept, with leave for the system to take their pages back.

use std::ptr::{self, NonNull};
use std::sync::Mutex;

pub const HUGE_PAGE: usize = 2 << 20;
const MAX_SPARES: usize = 8;
const MAX_SPARE_BYTES: usize = 512 << 20;

/// The oldest is first. Nobody waits for the lock, which a thread may have held when the process forked.
static SPARES: Mutex<Spares> = Mutex::new(Spares(Vec::new()));

struct Spares(Vec<Mapping>);

#[derive(Debug)]
pub struct Mapping {
    base: NonNull<u8>,
    /// From the first huge page on. One more huge page is mapped, to align them.
    size: usize,
}

// SAFETY: the memory is owned, and only its address is handed out.
unsafe impl Send for Mapping {}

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

    fn fresh(size: usize) -> Option<Self> {
        let (protection, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new anonymous mapping touches nothing that exists.
        let base = unsafe { libc::mmap(ptr::null_mut(), size.checked_add(HUGE_PAGE)?, protection, flags, -1, 0) };
        if base == libc::MAP_FAILED {
            return None;
        }
        let mapping = Self { base: NonNull::new(base.cast())?, size };
        // SAFETY: the range lies in the mapping, and this advice changes no contents. A refusal only costs speed.
        unsafe { libc::madvise(mapping.start().as_ptr().cast(), size, libc::MADV_HUGEPAGE) };
        Some(mapping)
    }

    pub fn start(&self) -> NonNull<u8> {
        // SAFETY: the mapping has a huge page to spare for this.
        unsafe { self.base.add(self.base.align_offset(HUGE_PAGE)) }
    }

    /// Gives up the contents, and keeps the mapping for a later allocation if there is room.
    pub fn retire(self) {
        // SAFETY: the range lies in the mapping, whose contents nobody needs any more.
        let lend = || unsafe { libc::madvise(self.start().as_ptr().cast(), self.size, libc::MADV_FREE) } == 0;
        if self.size <= MAX_SPARE_BYTES / 2
            && lend()
            && let Ok(mut spares) = SPARES.try_lock()
        {
            spares.keep(self);
        }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: it is unmapped once, with the values that it was made with.
        unsafe { libc::munmap(self.base.as_ptr().cast(), self.size + HUGE_PAGE) };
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
