//! Memory order. LLVM 19 has only relaxed atomic operations for PTX, so the stronger ones get fences here.
//!
//! ```text
//! store atomic release p, 1        membar; store volatile p, 1
//! x = load atomic acquire q   =>   x = load volatile q; membar
//! ```

use weft_llvm::AtomicOrdering::*;
use weft_llvm::{Builder, Module, Opcode, Value, space};

use crate::Lowered;

/// The fences that order memory for the block, and for the whole GPU.
const BLOCK_FENCE: &str = "llvm.nvvm.membar.cta";
const DEVICE_FENCE: &str = "llvm.nvvm.membar.gl";

pub fn lower(Lowered { module, .. }: &mut Lowered) {
    let builder = Builder::new(module.context());
    for instruction in module.instructions().collect::<Vec<_>>() {
        match instruction.opcode() {
            Some(Opcode::LLVMFence) => {
                builder.before(instruction);
                builder.intrinsic(module, DEVICE_FENCE, &[], &[]);
                instruction.erase();
            }
            Some(Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg) => add_fences(module, &builder, instruction),
            Some(Opcode::LLVMLoad | Opcode::LLVMStore) if instruction.ordering() != LLVMAtomicOrderingNotAtomic => {
                add_fences(module, &builder, instruction);
                instruction.with_ordering(LLVMAtomicOrderingNotAtomic).with_volatile(true);
            }
            _ => {}
        }
    }
}

fn add_fences<'c>(module: &Module<'c>, builder: &Builder<'c>, access: Value<'c>) {
    let ordering = access.ordering();
    let does_both = matches!(ordering, LLVMAtomicOrderingAcquireRelease | LLVMAtomicOrderingSequentiallyConsistent);
    let releases = does_both || ordering == LLVMAtomicOrderingRelease;
    let acquires = (does_both || ordering == LLVMAtomicOrderingAcquire) && !access.is(Opcode::LLVMStore);
    let address = access.accessed_address().unwrap_or_else(|| access.operand(0));
    // Only the block can see local memory.
    let fence = if address.type_of().space() == Some(space::LOCAL) { BLOCK_FENCE } else { DEVICE_FENCE };
    if releases {
        builder.before(access);
        builder.intrinsic(module, fence, &[], &[]);
    }
    if acquires {
        builder.after(access);
        builder.intrinsic(module, fence, &[], &[]);
    }
}
