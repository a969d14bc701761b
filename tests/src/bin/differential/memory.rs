//! The buffers that generated kernels may name, with their sizes and first contents.

use fastrand::Rng;

use crate::launch::{KEY_LIMIT, Launch};

/// The elements of each input.
pub const INPUT_LENGTH: usize = 1 << 14;
/// The most bytes of a record.
pub const RECORD_SIZE: usize = 32;
/// The image is a square.
pub const IMAGE_SIDE: usize = 64;
pub const COUNTERS: usize = 512;
/// The elements of `group_words` that each group owns.
pub const GROUP_WORDS: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Length {
    Fixed(usize),
    ForEachItem(usize),
    ForEachGroup(usize),
    /// One for each work-item, as if all groups were whole.
    WholeGroups,
    /// Two of the largest records for each `id ^ key`.
    Records,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Start {
    Random,
    Byte(u8),
}

#[derive(PartialEq, Eq)]
pub struct Memory {
    pub name: &'static str,
    pub element: &'static str,
    /// The bytes in which it is filled and compared.
    pub unit: usize,
    length: Length,
    start: Start,
}

const fn input(name: &'static str, element: &'static str, unit: usize) -> Memory {
    Memory { name, element, unit, length: Length::Fixed(INPUT_LENGTH), start: Start::Random }
}

const fn owned(name: &'static str, element: &'static str, unit: usize, count: usize) -> Memory {
    Memory { name, element, unit, length: Length::ForEachItem(count), start: Start::Byte(0x11) }
}

const fn zeroed(name: &'static str, element: &'static str, unit: usize, length: Length) -> Memory {
    Memory { name, element, unit, length, start: Start::Byte(0) }
}

pub static INPUTS: [Memory; 6] = [
    input("in_uint", "uint", 4),
    input("in_uchar", "uchar", 1),
    input("in_short", "short", 2),
    input("in_float", "float", 4),
    input("in_ulong", "ulong", 8),
    Memory { length: Length::Fixed(INPUT_LENGTH * RECORD_SIZE / 4), ..input("in_records", "record", 4) },
];

/// The image, with four bytes to a pixel.
pub static PIXELS: &Memory = &INPUTS[1];

/// Results that OpenCL leaves open, but that must not change from one version of a kernel's code to another.
pub const INEXACT: &str = "inexact";

/// How often each work-item has reached a planted fault.
pub const WITNESSES: &str = "witnesses";
/// What a planted fault reads and writes. It is never compared.
pub const VICTIM: &str = "victim";

pub static OUTPUTS: [Memory; 16] = [
    Memory { length: Length::Records, ..input("records", "record", 4) },
    owned("quads", "uint", 4, 4),
    owned("triples", "uint", 4, 3),
    owned("stretches", "uint", 4, 16),
    owned("mirror", "uint", 4, 1),
    owned("bytes", "uchar", 1, 1),
    owned("shorts", "ushort", 2, 1),
    owned("longs", "ulong", 8, 1),
    zeroed(INEXACT, "float", 4, Length::ForEachItem(1)),
    zeroed("counters", "uint", 4, Length::Fixed(COUNTERS)),
    zeroed("long_counters", "ulong", 8, Length::Fixed(COUNTERS)),
    zeroed("group_words", "uint", 4, Length::ForEachGroup(GROUP_WORDS)),
    zeroed("group_tiles", "uint", 4, Length::WholeGroups),
    zeroed(WITNESSES, "uint", 4, Length::ForEachItem(1)),
    zeroed(VICTIM, "uint", 4, Length::ForEachItem(4)),
    owned("rows", "uint", 4, 4),
];

impl Memory {
    pub fn named(name: &str) -> Option<&'static Self> {
        INPUTS.iter().chain(&OUTPUTS).find(|memory| memory.name == name)
    }

    pub fn input_size(&self) -> usize {
        let Length::Fixed(length) = self.length else { panic!("{} is no input", self.name) };
        length * self.unit
    }

    pub fn size(&self, launch: &Launch) -> usize {
        let length = match self.length {
            Length::Fixed(length) => length,
            Length::ForEachItem(count) => count * launch.items(),
            Length::ForEachGroup(count) => count * launch.groups(),
            Length::WholeGroups => launch.groups() * launch.group_size(),
            Length::Records => 2 * launch.items().next_multiple_of(KEY_LIMIT) * RECORD_SIZE / self.unit,
        };
        length * self.unit
    }

    pub fn contents(&self, size: usize) -> Vec<u8> {
        if let Start::Byte(byte) = self.start {
            return vec![byte; size];
        }
        let mut rng = Rng::with_seed(self.name.len() as u64);
        let mut element = || match self.element {
            "float" => (f32::from(rng.i16(-2000..2000)) / 16.0).to_bits().into(),
            // Small numbers make comparisons and loop counts interesting.
            _ if rng.u8(..4) == 0 => rng.u64(..16),
            _ => rng.u64(..),
        };
        (0..size / self.unit).flat_map(|_| element().to_le_bytes().into_iter().take(self.unit)).collect()
    }
}
