//! What machine code for a kernel may assume about its launches.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A launch is small when every global id, and the size in bytes of every allocation that a pointer argument points
/// into, is under this. The margin below 2^31 keeps the index of an idle lane from wrapping.
pub const SMALL_LIMIT: u64 = (1 << 31) - (1 << 24);

/// How much build time to spend.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Effort {
    /// For a first launch: one register a value, and any range of work.
    #[default]
    Quick,
    /// For a kernel that has proved hot.
    Tuned,
}

impl fmt::Display for Effort {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Quick => "quick",
            Self::Tuned => "tuned",
        })
    }
}

/// The product of some integer arguments, by index, is a multiple of a power of two.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Multiple {
    pub arguments: Vec<u32>,
    pub zero_bits: u32,
}

/// How much of a GPU a launch fills. Where that is little, it lasts as long as one warp waits for its loads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Occupancy {
    #[default]
    Any,
    Low,
    /// So low that all its threads run at once, however many registers each takes.
    Lowest,
}

/// One version of a kernel's machine code. The default serves every small launch of a kernel without images,
/// samplers or sub-groups.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Variant {
    pub effort: Effort,
    /// The size of every group that this code runs. On a CPU, a kernel that uses sub-groups needs it unless its
    /// groups are a single row, or their rows are whole sub-groups.
    pub group: Option<[u32; 3]>,
    /// For a CPU: the global size in x. It is given for a launch of a few work-items, whose loops step by it.
    pub columns: Option<u32>,
    /// The launch may pass [`SMALL_LIMIT`], or has a pointer into memory of unknown size.
    pub large: bool,
    /// The global offset is zero, and all groups have the enqueued size.
    pub regular: bool,
    /// Each `global` or `constant` argument is null or the start of a buffer, and no two reach the same memory. For
    /// CUDA, each also starts an allocation, and for Vulkan it is aligned to 128 bytes.
    pub separate_buffers: bool,
    /// For a GPU: the arguments fail a [`Multiple`] on which its code's wide accesses rest.
    pub misaligned: bool,
    /// For CUDA's tuned code: a bit for each of the first 64 arguments that is an address or an integer, and a multiple of 16.
    pub round_arguments: u64,
    /// For CUDA's tuned code. It bears on speed alone.
    pub occupancy: Occupancy,
    /// For Vulkan: the sources in [`crate::vulkan::Bindings::pooled`] may lie in several buffers.
    pub scattered: bool,
    /// The largest tile of work-items, in x and y, that suits the launches: powers of two, or 0 where unknown.
    pub tile_limit: [u32; 2],
    /// Arguments known in advance, by ascending index: an image's format, a sampler's bits, or an integer's value.
    pub constants: Vec<(u32, u64)>,
    /// Work-items in one logical vector, a power of two, in place of the compiler's choice. For a GPU, the most groups
    /// that one block may run.
    pub width: Option<u32>,
    /// For a CPU's tuned code: 0 for the layout that the cost model prefers, or the number, from 1, of one of its
    /// [`crate::cpu::Image::rivals`].
    pub rival: u8,
    /// For a CPU: the checks that are compiled in.
    pub checks: crate::check::Checks,
}

/// As in "tuned code for groups of 16 x 16 x 1, separate buffers and argument 2 = 512".
impl fmt::Display for Variant {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut facts = Vec::from_iter(self.group.map(|[x, y, z]| format!("groups of {x} x {y} x {z}")));
        facts.extend(self.columns.map(|columns| format!("a global size of {columns}")));
        let switches = [
            (self.large, "large launches"),
            (self.regular, "whole groups without an offset"),
            (self.separate_buffers, "separate buffers"),
            (self.misaligned, "misaligned arguments"),
            (self.round_arguments != 0, "round offsets"),
            (self.occupancy == Occupancy::Low, "few warps"),
            (self.occupancy == Occupancy::Lowest, "very few warps"),
        ];
        facts.extend(switches.into_iter().filter(|&(holds, _)| holds).map(|(_, fact)| fact.into()));
        facts.extend(self.constants.iter().map(|(index, value)| format!("argument {index} = {value}")));
        write!(formatter, "{}{} code", if self.checks.is_empty() { "" } else { "checked, " }, self.effort)?;
        if self.rival > 0 {
            write!(formatter, " in its rival layout {}", self.rival)?;
        }
        match facts.as_slice() {
            [] => Ok(()),
            [only] => write!(formatter, " for {only}"),
            [others @ .., last] => write!(formatter, " for {} and {last}", others.join(", ")),
        }
    }
}
