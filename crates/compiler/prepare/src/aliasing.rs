//! Decides which pointers LLVM may take as `restrict`, which it calls `noalias`.
//!
//! ```text
//! kernel k(int *restrict a, const int *restrict b) { barrier(); }    =>    kernel k(int *a, const int *restrict b)
//! kernel k(int *a, int *b) { ... }, launched with two buffers        =>    kernel k(int *restrict a, int *restrict b)
//! ```

use weft_llvm::{AtomicOrdering, Opcode, Value};
use weft_optimizations::Optimization;
use weft_portable::describe::unmangled;
use weft_program::{ArgumentKind, Uses};

use crate::Prepared;

/// LLVM takes `restrict` to mean that no call touches the memory, but other work-items do during a barrier or behind a
/// fence. So in a kernel that has either, it stays only on the kernel's pointers to `const`.
pub fn limit_restrict(Prepared { module, kernel, description, .. }: &mut Prepared) {
    let orders_memory = |function: Value| {
        let name = function.name();
        unmangled(&name).ends_with("fence") || name.contains("_Atomic")
    };
    let Uses { barriers, sub_groups, assembly, .. } = description.uses;
    if !barriers && !sub_groups && !assembly && !module.declarations().any(orders_memory) {
        return;
    }
    for function in module.functions() {
        for index in 0..function.parameters().count() {
            if function != *kernel || !description.arguments[index].qualifiers.is_const {
                function.drop_attribute(Some(index as u32), "noalias");
            }
        }
    }
}

/// Treats the kernel's separate buffers as `restrict`, where nothing else can reach them and its work-items do not
/// communicate through them.
pub fn restrict_buffers(Prepared { module, kernel, description, assumptions, .. }: &mut Prepared) {
    let is_sound = assumptions.variant.separate_buffers
        && !description.uses.barriers
        && !description.uses.sub_groups
        && !module.instructions().any(|instruction| synchronizes(instruction) || makes_pointer(instruction));
    if is_sound && Optimization::RestrictBuffers.fires() {
        for (index, argument) in (0..).zip(&description.arguments) {
            if argument.kind == ArgumentKind::Global {
                kernel.put_attribute(Some(index), "noalias", 0);
            }
        }
    }
}

fn synchronizes(instruction: Value) -> bool {
    match instruction.opcode() {
        Some(Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg | Opcode::LLVMFence) => true,
        Some(Opcode::LLVMLoad | Opcode::LLVMStore) => {
            instruction.is_volatile() || instruction.ordering() != AtomicOrdering::LLVMAtomicOrderingNotAtomic
        }
        _ => instruction.assembly().is_some_and(|assembly| assembly.has_effects),
    }
}

/// Whether an instruction or a constant expression gives a pointer that need not come from an argument or a variable:
/// one from memory, from an integer, from null and an offset, or an address in inline PTX. An argument that has become
/// a constant leaves such a pointer among the operands.
pub fn makes_pointer(value: Value) -> bool {
    let makes = match value.operator() {
        Some(Opcode::LLVMIntToPtr) => true,
        Some(Opcode::LLVMLoad) => value.type_of().may_hold_pointer(),
        Some(Opcode::LLVMGetElementPtr) => value.operand(0).is_zero(),
        Some(Opcode::LLVMCall) => value.assembly().is_some_and(|assembly| assembly.text.contains('[')),
        _ => false,
    };
    makes || value.operands().any(|operand| operand.expression().is_some() && makes_pointer(operand))
}
