//! Copies of a launch's memory, and the pointers that must follow them.
//!
//! Memory has no types here. As in a conservative garbage collector, an aligned word counts as a pointer if its value
//! is an address that matters.

use std::ops::Range;

use weft_device::{Allocation, Placement};

use super::footprint::Footprint;
use super::not_comparable;
use crate::{Device, Result};

/// A copy keeps this much of its original's alignment, which a kernel may look at.
const ALIGNMENT: u64 = 4096;
const WORD: usize = size_of::<u64>();

/// Device memory for a copy of each region.
pub struct Copies<'a> {
    footprint: &'a Footprint,
    /// By region.
    pub starts: Vec<u64>,
    _allocations: Vec<Box<dyn Allocation>>,
}

impl<'a> Copies<'a> {
    pub fn allocate(device: &Device, footprint: &'a Footprint) -> Result<Self> {
        let mut starts = Vec::new();
        let mut allocations = Vec::new();
        for region in &footprint.regions {
            let allocation = device.back_end.allocate(region.end - region.start + ALIGNMENT, Placement::Device)?;
            starts.push(allocation.address() + region.start.wrapping_sub(allocation.address()) % ALIGNMENT);
            allocations.push(allocation);
        }
        Ok(Self { footprint, starts, _allocations: allocations })
    }

    /// The same place in the copies. Any other address stays as it is.
    pub fn relocate(&self, address: u64) -> u64 {
        let region = self.footprint.region_at(address);
        region.map_or(address, |index| self.starts[index] + (address - self.footprint.regions[index].start))
    }

    /// Makes the pointers in `bytes`, which stand for those at `start`, point into the copies.
    pub fn relocate_all(&self, start: u64, bytes: &mut [u8]) {
        for word in words_mut(start, bytes) {
            *word = self.relocate(u64::from_ne_bytes(*word)).to_ne_bytes();
        }
    }

    /// Turns back each pointer in `bytes` that points to the copy of what its counterpart in `original` points to.
    pub fn restore_all(&self, start: u64, bytes: &mut [u8], original: &[u8]) {
        for (word, original) in words_mut(start, bytes).iter_mut().zip(words(start, original)) {
            let value = u64::from_ne_bytes(*word);
            if value != original && value == self.relocate(original) {
                *word = original.to_ne_bytes();
            }
        }
    }
}

fn first_word(start: u64, size: usize) -> usize {
    (start.wrapping_neg() as usize % WORD).min(size)
}

/// The aligned words of `bytes`, which stand for those at `start`.
pub fn words(start: u64, bytes: &[u8]) -> impl Iterator<Item = u64> {
    let (words, _) = bytes[first_word(start, bytes.len())..].as_chunks();
    words.iter().map(|&word| u64::from_ne_bytes(word))
}

fn words_mut(start: u64, bytes: &mut [u8]) -> &mut [[u8; WORD]] {
    let first = first_word(start, bytes.len());
    bytes[first..].as_chunks_mut().0
}

/// The memory of this process that can be read, ascending.
pub fn readable_memory() -> Result<Vec<Range<u64>>> {
    weft_os::memory::readable()
        .map_err(|error| not_comparable(format!("this process's memory map cannot be read: {error}")))
}
