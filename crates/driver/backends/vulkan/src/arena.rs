//! Memory on a GPU without buffer device addresses. Allocations are parts of a few large buffers, so that one binding
//! reaches many. An address is its arena's number, in the high word, and an offset.

use std::ops::Range;

use ash::vk;
use gpu_allocator::MemoryLocation;
use range_alloc::RangeAllocator;
use weft_device::{Error, ErrorKind, Result};
use weft_os::sync::Mutex;

use crate::gpu::Gpu;
use crate::memory::{ALIGNMENT, Backing, DEVICE_BLOCK_SIZE, HOST_BLOCK_SIZE, Placed, Spot, largest_buffer};

/// A shader takes an offset for a signed number.
pub const LARGEST: u64 = (1 << 31) - (1 << 24);

struct Arena {
    backing: Backing,
    location: MemoryLocation,
    parts: RangeAllocator<u64>,
}

impl Arena {
    fn has_usual_size(&self) -> bool {
        self.parts.initial_range().end == usual_size(self.location)
    }
}

/// Every GPU can bind twice as much.
fn usual_size(location: MemoryLocation) -> u64 {
    if location == MemoryLocation::GpuOnly { DEVICE_BLOCK_SIZE } else { HOST_BLOCK_SIZE }
}

/// By their numbers less one, since null has the number 0.
#[derive(Default)]
pub struct Arenas(Mutex<Vec<Option<Arena>>>);

/// The number of the arena that an address lies in.
pub fn number(address: u64) -> u32 {
    (address >> 32) as u32
}

impl Arenas {
    pub fn buffer_at(&self, address: u64) -> Option<vk::Buffer> {
        let index = number(address).checked_sub(1)?;
        Some(self.0.lock().get(index as usize)?.as_ref()?.backing.raw)
    }
}

pub struct Part {
    arenas: &'static Arenas,
    index: usize,
    range: Range<u64>,
}

impl Part {
    pub fn new(
        gpu: &'static Gpu,
        arenas: &'static Arenas,
        size: u64,
        location: MemoryLocation,
    ) -> Result<(Self, Placed)> {
        let size = size.max(1).next_multiple_of(ALIGNMENT);
        let largest = largest_buffer(gpu.physical);
        if size > largest {
            return Err(Error::new(
                ErrorKind::Allocation,
                format!("{size} bytes are wanted, and the GPU binds {largest}"),
            ));
        }
        let mut all = arenas.0.lock();
        loop {
            let suitable = all.iter_mut().enumerate().filter_map(|(index, arena)| Some((index, arena.as_mut()?)));
            for (index, arena) in suitable.filter(|(_, arena)| arena.location == location) {
                let Ok(range) = arena.parts.allocate_range(size) else { continue };
                let start = Spot { buffer: arena.backing.raw, offset: range.start };
                let address = (index as u64 + 1) << 32 | range.start;
                let placed = Placed { start, address, host: arena.backing.host_address(range.start) };
                return Ok((Self { arenas, index, range }, placed));
            }
            let capacity = size.max(usual_size(location));
            let backing = Backing::new(gpu, capacity, location)?;
            let arena = Some(Arena { backing, location, parts: RangeAllocator::new(0..capacity) });
            match all.iter_mut().find(|place| place.is_none()) {
                Some(vacant) => *vacant = arena,
                None => all.push(arena),
            }
        }
    }
}

/// An empty arena is freed, unless the next small allocation would have to make it again.
impl Drop for Part {
    fn drop(&mut self) {
        let mut all = self.arenas.0.lock();
        let Some(mut own) = all[self.index].take() else { return };
        own.parts.free_range(self.range.clone());
        let can_stand_in = |other: &Arena| other.location == own.location && other.has_usual_size();
        if !own.parts.is_empty() || own.has_usual_size() && !all.iter().flatten().any(can_stand_in) {
            all[self.index] = Some(own);
        }
    }
}
