//! The arguments that decide whether a kernel's accesses can be 16 bytes wide: its buffers, and its offsets in bytes.

use weft_abi::Multiple;
use weft_program::Kernel;

pub struct RoundArguments {
    /// As [`weft_abi::Variant::round_arguments`].
    bits: u64,
    /// The place of each one's lowest byte in the argument block.
    places: Vec<usize>,
    has_offsets: bool,
}

impl RoundArguments {
    /// An offset is an argument of 64 bits on which alone some vector's alignment depends.
    pub fn new(kernel: &Kernel, aligned_if: &[Multiple]) -> Self {
        let mut found = Self { bits: 0, places: Vec::new(), has_offsets: false };
        for (index, argument) in (0..u64::BITS).zip(&kernel.arguments) {
            let is_offset = argument.is_integer
                && argument.size == 8
                && aligned_if.iter().any(|multiple| multiple.arguments == [index]);
            if is_offset || argument.kind.is_device_pointer() {
                found.bits |= 1 << index;
                found.places.push(argument.offset as usize);
                found.has_offsets |= is_offset;
            }
        }
        found
    }

    /// All or none, so that a kernel has few plans. Separate buffers are known to be aligned already.
    #[inline]
    pub fn of_launch(&self, block: &[u8], has_separate_buffers: bool) -> u64 {
        let is_news = self.has_offsets || !has_separate_buffers;
        if is_news && self.places.iter().all(|&place| block[place].is_multiple_of(16)) { self.bits } else { 0 }
    }
}
