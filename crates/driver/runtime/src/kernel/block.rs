//! A kernel's argument block, whose values change without a lock. Programs set dozens of them for each launch.
//!
//! The application orders its calls on one kernel, as the specification demands. If two race, values may be mixed, and
//! no more.

use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::Relaxed};

use weft_device::Arguments;
use weft_program::Kernel;

const WORD: usize = size_of::<u32>();

pub(crate) struct Block {
    words: Box<[AtomicU32]>,
    size: usize,
    slots: Box<[Slot]>,
}

/// One argument's place.
struct Slot {
    offset: u32,
    size: u32,
    /// It is a plain value and has been set, so another of its size needs no check.
    has_value: AtomicBool,
    /// The address of the memory object that it names, or 0.
    object: AtomicUsize,
}

impl Block {
    pub fn new(kernel: &Kernel) -> Self {
        let places = kernel.arguments.iter().map(|argument| (argument.offset, argument.size));
        Self::with(kernel.arguments_size as usize, places)
    }

    fn with(size: usize, places: impl Iterator<Item = (u32, u32)>) -> Self {
        let slot = |(offset, size)| Slot { offset, size, has_value: false.into(), object: 0.into() };
        Self {
            words: (0..size.div_ceil(WORD)).map(|_| AtomicU32::new(0)).collect(),
            size,
            slots: places.map(slot).collect(),
        }
    }

    /// Takes the bytes of a block of the same kernel.
    pub fn copy_from(&self, other: &Self) {
        for (ours, theirs) in self.words.iter().zip(&other.words) {
            ours.store(theirs.load(Relaxed), Relaxed);
        }
    }

    /// Replaces a plain value by another of its size. Says whether it did.
    #[inline]
    pub fn replace_value(&self, index: u32, bytes: &[u8]) -> bool {
        let is_alike = |slot: &&Slot| slot.size as usize == bytes.len() && slot.has_value.load(Relaxed);
        self.slots.get(index as usize).filter(is_alike).map(|slot| self.write_at(slot.offset as usize, bytes)).is_some()
    }

    /// Allows [`Self::replace_value`] for an argument.
    pub fn note_value(&self, index: u32) {
        self.slots[index as usize].has_value.store(true, Relaxed);
    }

    /// Whoever notes an object keeps its address from being used again, until the next is noted.
    pub fn note_object(&self, index: u32, address: usize) {
        self.slots[index as usize].object.store(address, Relaxed);
    }

    #[inline]
    pub fn names_object(&self, index: u32, address: usize) -> bool {
        self.slots.get(index as usize).is_some_and(|slot| slot.object.load(Relaxed) == address)
    }

    pub fn write(&self, index: u32, bytes: &[u8]) {
        self.write_at(self.slots[index as usize].offset as usize, bytes);
    }

    #[inline]
    fn write_at(&self, offset: usize, bytes: &[u8]) {
        if offset.is_multiple_of(WORD) && bytes.len().is_multiple_of(WORD) {
            self.write_words(offset, bytes.as_chunks().0);
        } else {
            self.write_unaligned(offset, bytes);
        }
    }

    #[inline]
    fn write_words(&self, offset: usize, values: &[[u8; WORD]]) {
        for (word, &value) in self.words[offset / WORD..].iter().zip(values) {
            word.store(u32::from_ne_bytes(value), Relaxed);
        }
    }

    fn write_unaligned(&self, offset: usize, bytes: &[u8]) {
        let boundary = offset.next_multiple_of(WORD);
        let (head, rest) = bytes.split_at(bytes.len().min(boundary - offset));
        let (values, tail) = rest.as_chunks();
        self.write_within_word(offset, head);
        self.write_words(boundary, values);
        self.write_within_word(offset + bytes.len() - tail.len(), tail);
    }

    /// The word's other bytes may be another argument's.
    fn write_within_word(&self, offset: usize, bytes: &[u8]) {
        let merge = |word: u32| {
            let mut merged = word.to_ne_bytes();
            merged[offset % WORD..][..bytes.len()].copy_from_slice(bytes);
            Some(u32::from_ne_bytes(merged))
        };
        if !bytes.is_empty() {
            _ = self.words[offset / WORD].fetch_update(Relaxed, Relaxed, merge);
        }
    }

    /// Replaces the target in place. It is large, and moving it would show in a launch's cost.
    #[inline]
    pub fn read_into(&self, target: &mut Arguments) {
        *target = Arguments::from_elem(0, self.words.len() * WORD);
        for (bytes, word) in target.as_chunks_mut().0.iter_mut().zip(&self.words) {
            *bytes = word.load(Relaxed).to_ne_bytes();
        }
        target.truncate(self.size);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn contents(block: &Block) -> Vec<u8> {
        let mut bytes = Arguments::new();
        block.read_into(&mut bytes);
        bytes.to_vec()
    }

    #[test]
    fn a_write_changes_its_own_bytes_and_no_others() {
        const SIZE: u32 = 19;
        for (offset, size) in (0..=SIZE).flat_map(|offset| (0..=SIZE - offset).map(move |size| (offset, size))) {
            let block = Block::with(SIZE as usize, [(0, SIZE), (offset, size)].into_iter());
            let mut expected = vec![0xff; SIZE as usize];
            block.write(0, &expected);
            let value: Vec<_> = (1..=size as u8).collect();
            block.write(1, &value);
            expected[offset as usize..][..value.len()].copy_from_slice(&value);
            assert_eq!(contents(&block), expected);
        }
    }

    #[test]
    fn only_a_value_that_has_been_set_is_replaced_and_only_by_one_of_its_size() {
        let block = Block::with(4, [(0, 4)].into_iter());
        assert!(!block.replace_value(0, &[1; 4]));
        block.note_value(0);
        assert!(block.replace_value(0, &[2; 4]));
        assert!(!block.replace_value(0, &[3; 8]) && !block.replace_value(0, &[]) && !block.replace_value(1, &[4; 4]));
        assert_eq!(contents(&block), [2; 4]);
    }
}
