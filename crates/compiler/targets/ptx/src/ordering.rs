//! Memory order. LLVM 19 has only relaxed atomic operations for PTX, so the stronger ones get fences here.
//!
//! ```text
//! store atomic release p, 1                                fence.acq_rel.gpu; store volatile p, 1
//! x = load atomic syncscope("workgroup") acquire q    =>   x = load volatile q; fence.acq_rel.cta
//! ```

use weft_llvm::AtomicOrdering::*;
use weft_llvm::{Assembly, Builder, Module, Opcode, Value, space};
use weft_portable::describe::unmangled;
use weft_prepare::{Prepared, keep_from_threading};

use crate::Lowered;

/// Volta brought fences that are weaker than sequential consistency, and much cheaper.
const FIRST_WITH_WEAK_FENCES: u32 = 70;

/// Programs for NVIDIA's driver count on a warp's lanes to pass a `mem_fence` together. So none is copied into the
/// branches before it.
pub fn keep_fences_convergent(Prepared { module, .. }: &mut Prepared) {
    let fences = module.declarations().filter(|function| unmangled(&function.name()).ends_with("mem_fence"));
    for call in fences.flat_map(Value::users).collect::<Vec<_>>() {
        keep_from_threading(module, call.block());
    }
}

pub fn lower(Lowered { module, target, .. }: &mut Lowered) {
    let fences = Fences { module, builder: Builder::new(module.context()), sm: target.sm };
    for instruction in module.instructions().collect::<Vec<_>>() {
        match instruction.opcode() {
            Some(Opcode::LLVMFence) => {
                fences.builder.before(instruction);
                fences.add(instruction.has_widest_scope(), is_sequential(instruction));
                instruction.erase();
            }
            Some(Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg) => fences.surround(instruction),
            Some(Opcode::LLVMLoad | Opcode::LLVMStore) if instruction.ordering() != LLVMAtomicOrderingNotAtomic => {
                fences.surround(instruction);
                instruction.make_plain().with_volatile(true);
            }
            _ => {}
        }
    }
}

fn is_sequential(instruction: Value) -> bool {
    instruction.ordering() == LLVMAtomicOrderingSequentiallyConsistent
}

struct Fences<'a, 'c> {
    module: &'a Module<'c>,
    builder: Builder<'c>,
    sm: u32,
}

impl<'c> Fences<'_, 'c> {
    fn add(&self, is_for_device: bool, is_sequential: bool) {
        let is_weak = !is_sequential && self.sm >= FIRST_WITH_WEAK_FENCES;
        let text = match (is_weak, is_for_device) {
            (true, true) => "fence.acq_rel.gpu;",
            (true, false) => "fence.acq_rel.cta;",
            (false, true) => "membar.gl;",
            (false, false) => "membar.cta;",
        };
        let fence =
            Assembly { text: text.into(), constraints: "~{memory}".into(), has_effects: true, is_convergent: true };
        self.builder.call_assembly(&fence, self.module.context().void(), &[]);
    }

    /// PTX's memory model asks a sequentially consistent access for a strong fence before it, and a weak one after.
    fn surround(&self, access: Value<'c>) {
        let ordering = access.ordering();
        let does_both = is_sequential(access) || ordering == LLVMAtomicOrderingAcquireRelease;
        let releases = does_both || ordering == LLVMAtomicOrderingRelease;
        let acquires = (does_both || ordering == LLVMAtomicOrderingAcquire) && !access.is(Opcode::LLVMStore);
        let address = access.accessed_address().unwrap_or_else(|| access.operand(0));
        // Only the block can see local memory.
        let is_for_device = access.has_widest_scope() && address.type_of().space() != Some(space::LOCAL);
        if releases {
            self.builder.before(access);
            self.add(is_for_device, is_sequential(access));
        }
        if acquires {
            self.builder.after(access);
            self.add(is_for_device, false);
        }
    }
}
