//! What the vectorizer is asked, and what it answers.

use cranelift_entity::SecondaryMap;
use weft_abi::{Variant, cpu::Geometry};
use weft_ir::{Block, FunctionId, Location, Module, Slot};

/// What the vectorizer needs to know of an instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Machine {
    pub register_bits: u32,
    pub registers: u32,
    /// Masks have registers of their own.
    pub mask_registers: bool,
    /// The narrowest lane, in bits, that one instruction loads or stores under a mask, if any can be.
    pub masked_access_bits: Option<u32>,
    /// What a gather instruction costs for each lane, in simple operations, if there is one.
    pub gather: Option<u32>,
    pub scatter: bool,
    /// The most registers of 32-bit lanes that are one table to a cheap [`weft_ir::Op::Permute`], or 0 if it has none.
    pub permuted_registers: u32,
    /// Arithmetic can take an operand from memory.
    pub memory_operands: bool,
}

/// Where a kernel's parameter comes from. Each number is an offset into the argument block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// The value stored there.
    Value(u32),
    /// The address of that place, for an argument that is too large to be a value.
    Address(u32),
    /// The thread's local memory, plus the 64-bit offset stored there.
    Local(u32),
}

/// A kernel to be turned into a [`weft_abi::cpu::Entry`].
///
/// Only the kernel itself, and no function that it calls, may hold a barrier, a sub-group operation, a query or a
/// local slot. Integer division must already be safe from traps in every work-item that executes it.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub kernel: FunctionId,
    pub parameters: &'a [Parameter],
    /// For remarks: the offset and the name of each argument that is one integer.
    pub scalar_names: &'a [(u32, &'a str)],
    pub machine: Machine,
    pub variant: &'a Variant,
    /// A power of two, at most 64.
    pub sub_group_size: u32,
    /// A debugger will step through it. No instruction is repeated away from its line.
    pub is_for_debugger: bool,
}

impl Request<'_> {
    pub(crate) fn has_local_arguments(&self) -> bool {
        self.parameters.iter().any(|parameter| matches!(parameter, Parameter::Local(_)))
    }
}

#[derive(Clone, Debug)]
pub struct Vectorized {
    /// It holds no barrier, sub-group operation or query. Functions that the entry does not reach are left over.
    pub module: Module,
    pub entry: FunctionId,
    pub geometry: Geometry,
    /// Work-items in one logical vector.
    pub width: u32,
    /// Why that width, as a clause.
    pub width_reason: String,
    /// How many other layouts are worth a timed trial. See [`Variant::rival`].
    pub rivals: u8,
    pub remarks: Vec<Remark>,
    /// For a debugger, if the kernel has barriers.
    pub barrier_frame: Option<BarrierFrame>,
}

/// Where an entry with several regions keeps the private variables of the step that is running.
#[derive(Clone, Debug)]
pub struct BarrierFrame {
    /// Holds the address of the step's scratch memory.
    pub cursor: Slot,
    /// The offset there of what was each slot.
    pub offsets: SecondaryMap<Slot, Option<u64>>,
    /// The first block of each region's code. A region's blocks are consecutive.
    pub regions: Vec<Block>,
}

/// A place where the code is slower than plain vector code.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Remark {
    pub location: Location,
    pub kind: RemarkKind,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RemarkKind {
    Gather,
    Scatter,
    /// Runs for one work-item at a time.
    Scalar,
    /// Neighbours are far apart, though the layout does without a gather.
    Stride,
}
