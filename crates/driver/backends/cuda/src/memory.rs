//! Allocations. Freeing one makes CUDA wait for the whole GPU, so a few are kept for reuse.

use std::collections::{BTreeMap, VecDeque};

use weft_device::{Allocation, Error, ErrorKind, Place, Placement, Result};
use weft_os::sync::{Mutex, RwLock};

use crate::{
    api::Status,
    gpu::{Entered, Gpu},
};

const SPARE_COUNT: usize = 64;
/// The spare blocks take at most this share of the GPU's memory.
const SPARE_SHARE: u64 = 256;
/// CUDA's own alignment.
const GRAIN: u64 = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Device,
    /// Moves to whichever side touches it.
    Managed,
    /// The host's memory, which the GPU reaches at the same address.
    Pinned,
}

#[derive(Clone, Copy)]
struct Span {
    address: u64,
    size: u64,
    kind: Kind,
}

#[derive(Default)]
pub struct Blocks {
    /// All that CUDA has given, by address.
    known: RwLock<BTreeMap<u64, Span>>,
    /// The oldest is first.
    spare: Mutex<VecDeque<Span>>,
}

pub struct Block {
    gpu: &'static Gpu,
    span: Span,
}

impl Blocks {
    /// Whether CUDA can copy to and from a host address without the calling thread's help.
    pub fn is_known(&self, address: u64) -> bool {
        self.kind_at(address).is_some()
    }

    /// Whether a place is in the host's memory, as a device's address is too if it is pinned.
    pub fn is_on_host(&self, place: Place) -> bool {
        matches!(place, Place::Host(_)) || self.kind_at(place.address()) == Some(Kind::Pinned)
    }

    /// Whether an address is in memory that only the GPU reaches.
    pub fn is_on_device(&self, address: u64) -> bool {
        self.kind_at(address) == Some(Kind::Device)
    }

    fn kind_at(&self, address: u64) -> Option<Kind> {
        let known = self.known.read();
        let (start, span) = known.range(..=address).next_back()?;
        (address - start < span.size).then_some(span.kind)
    }

    /// Whether each address is the start of another block. Unless they `are_buffers`, one may be meant as the end of
    /// the block before, so it must not be that as well.
    pub fn are_separate(&self, addresses: &[u64], are_buffers: bool) -> bool {
        if addresses.iter().enumerate().any(|(at, address)| addresses[..at].contains(address)) {
            return false;
        }
        let known = self.known.read();
        let is_own = |span: &Span| are_buffers || !addresses.contains(&(span.address + span.size));
        addresses.iter().all(|address| known.get(address).is_some_and(is_own))
    }

    fn take_spare(&self, size: u64, kind: Kind) -> Option<Span> {
        let mut spare = self.spare.lock();
        let index = spare.iter().rposition(|span| span.size == size && span.kind == kind)?;
        spare.remove(index)
    }

    /// Frees the oldest spare blocks until the rest take no more than this many bytes.
    fn trim(&self, gpu: &'static Gpu, bytes: u64) {
        loop {
            let mut spare = self.spare.lock();
            if spare.len() <= SPARE_COUNT && spare.iter().map(|span| span.size).sum::<u64>() <= bytes {
                return;
            }
            let oldest = spare.pop_front();
            drop(spare);
            oldest.inspect(|span| self.free(gpu, span));
        }
    }

    fn free(&self, gpu: &'static Gpu, span: &Span) {
        self.known.write().remove(&span.address);
        if let Ok(cuda) = gpu.enter() {
            let free = if span.kind == Kind::Pinned { cuda.free_pinned } else { cuda.free };
            // SAFETY: the block is CUDA's, and nothing uses it. Only a lost GPU refuses.
            let _ = unsafe { free(span.address) };
        }
    }

    /// Managed memory beyond what the GPU has free would be paged to and fro without end.
    fn has_room_to_manage(&self, cuda: &Entered, size: u64) -> bool {
        let managed =
            self.known.read().values().filter(|span| span.kind == Kind::Managed).map(|span| span.size).sum::<u64>();
        // SAFETY: both answers' places are valid.
        let free = cuda.get("measure its memory", |free| unsafe { (cuda.memory_info)(free, &mut 0) });
        free.is_ok_and(|free| managed.saturating_add(size) <= free as u64 / 10 * 9)
    }
}

impl Block {
    pub fn new(gpu: &'static Gpu, size: u64, placement: Placement) -> Result<Self> {
        const PORTABLE_AND_MAPPED: u32 = 3;
        const ATTACH_GLOBAL: u32 = 1;
        let cuda = gpu.enter()?;
        let blocks = &gpu.blocks;
        let size = size.max(1).checked_next_multiple_of(GRAIN).unwrap_or(u64::MAX);
        let kind = match placement {
            Placement::Device => Kind::Device,
            Placement::Shared if gpu.has_managed_memory && blocks.has_room_to_manage(&cuda, size) => Kind::Managed,
            _ => Kind::Pinned,
        };
        if let Some(span) = blocks.take_spare(size, kind) {
            return Ok(Self { gpu, span });
        }
        let mut address = 0;
        // SAFETY: the answer's place is valid.
        let mut allocate = || unsafe {
            match kind {
                Kind::Device => (cuda.allocate)(&mut address, size as usize),
                Kind::Managed => (cuda.allocate_managed)(&mut address, size as usize, ATTACH_GLOBAL),
                Kind::Pinned => (cuda.allocate_pinned)(&mut address, size as usize, PORTABLE_AND_MAPPED),
            }
        };
        let mut status = allocate();
        if status == Status::OUT_OF_MEMORY {
            blocks.trim(gpu, 0);
            status = allocate();
        }
        if status != Status::SUCCESS {
            let error = cuda.error(status, &format!("allocate {size} bytes"));
            return Err(if status == Status::OUT_OF_MEMORY {
                Error { kind: ErrorKind::Allocation, ..error }
            } else {
                error
            });
        }
        let span = Span { address, size, kind };
        blocks.known.write().insert(address, span);
        Ok(Self { gpu, span })
    }
}

// SAFETY: the span is its own until it drops. CUDA gives the host and the GPU one space of addresses.
unsafe impl Allocation for Block {
    fn address(&self) -> u64 {
        self.span.address
    }

    fn host_address(&self) -> u64 {
        self.address()
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let blocks = &self.gpu.blocks;
        let limit = self.gpu.capabilities.global_memory_size / SPARE_SHARE;
        if self.span.size > limit {
            return blocks.free(self.gpu, &self.span);
        }
        blocks.spare.lock().push_back(self.span);
        blocks.trim(self.gpu, limit);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_starts_of_different_blocks_are_separate() {
        let blocks = Blocks::default();
        let span = |address| (address, Span { address, size: 512, kind: Kind::Device });
        blocks.known.write().extend([512, 1024, 4096].map(span));
        assert!(blocks.are_separate(&[512, 1024, 4096], true) && blocks.are_separate(&[512, 4096], false));
        assert!(!blocks.are_separate(&[512, 512], true) && !blocks.are_separate(&[512, 4100], true));
        assert!(!blocks.are_separate(&[1024, 512], false), "the first may be the end of the second");
    }
}
