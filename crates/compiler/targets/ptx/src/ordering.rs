//! Memory order. LLVM 19 has only relaxed atomic operations for PTX, so the stronger ones get fences here.

use weft_llvm::{AtomicOrdering, Builder, Module, Opcode, Value, space};

pub fn lower(module: &Module) {
    use AtomicOrdering::*;
    let builder = Builder::new(module.context());
    for function in module.functions().collect::<Vec<_>>() {
        let instructions: Vec<Value> = function.instructions().collect();
        for (&instruction, &next) in instructions.iter().zip(instructions.iter().skip(1)) {
            let (address, reads, writes) = match instruction.opcode() {
                Some(Opcode::LLVMLoad) => (Some(instruction.operand(0)), true, false),
                Some(Opcode::LLVMStore) => (Some(instruction.operand(1)), false, true),
                Some(Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg) => (Some(instruction.operand(0)), true, true),
                Some(Opcode::LLVMFence) => (None, true, false),
                _ => continue,
            };
            let (releases, acquires) = match instruction.ordering() {
                LLVMAtomicOrderingNotAtomic => continue,
                _ if address.is_none() => (true, false),
                LLVMAtomicOrderingUnordered | LLVMAtomicOrderingMonotonic => (false, false),
                LLVMAtomicOrderingAcquire => (false, true),
                LLVMAtomicOrderingRelease => (true, false),
                LLVMAtomicOrderingAcquireRelease => (true, true),
                LLVMAtomicOrderingSequentiallyConsistent => (true, reads),
            };
            // Only the block can see local memory.
            let is_local = address.is_some_and(|address| address.type_of().space() == Some(space::LOCAL));
            let fence = if is_local { "llvm.nvvm.membar.cta" } else { "llvm.nvvm.membar.gl" };
            for (wanted, place) in [(releases, instruction), (acquires, next)] {
                if wanted {
                    builder.before(place);
                    builder.intrinsic(module, fence, &[], &[]);
                }
            }
            if address.is_none() {
                instruction.erase();
            } else if reads != writes {
                instruction.with_ordering(LLVMAtomicOrderingNotAtomic).with_volatile(true);
            }
        }
    }
}
