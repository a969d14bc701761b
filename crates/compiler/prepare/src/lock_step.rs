//! Keeps the order of local accesses in kernels that take a sub-group to run in lock-step.
//!
//! Such a kernel ends a reduction with `sum[id] += sum[id + step]` in a loop without a barrier. That is a data race, but
//! it works on the GPUs that it was written for, unless an optimiser unrolls the loop and moves the loads to the front.

use rustc_hash::{FxHashMap, FxHashSet};
use weft_ir::SubGroupOp;
use weft_llvm::{Opcode, Value, space};

use super::Primitive;
use super::shape::Shape;

fn is_barrier(instruction: Value) -> bool {
    matches!(Primitive::called_by(instruction), Some(Primitive::Barrier | Primitive::SubGroup(SubGroupOp::Barrier)))
}

fn local_address(instruction: Value) -> Option<Value> {
    let address = match instruction.opcode()? {
        Opcode::LLVMLoad => instruction.operand(0),
        Opcode::LLVMStore => instruction.operand(1),
        _ => return None,
    };
    (address.type_of().space() == Some(space::LOCAL)).then_some(address)
}

/// Makes a loop's accesses to a local array volatile if it has no barrier, writes the array, and reads it elsewhere.
pub fn keep_order(kernel: Value) {
    let shape = Shape::of(kernel);
    let (mut accesses, mut ordered) = (FxHashMap::<_, Vec<_>>::default(), FxHashSet::default());
    for instruction in kernel.instructions() {
        let Some(innermost) = shape.loops.of(shape.ids[&instruction.block()]) else { continue };
        if is_barrier(instruction) {
            ordered.insert(innermost);
        } else if let Some(address) = local_address(instruction) {
            accesses.entry((innermost, address.base_pointer())).or_default().push((instruction, address));
        }
    }
    for ((innermost, _), accesses) in accesses {
        let addresses = |opcode| accesses.iter().filter(move |it| it.0.opcode() == Some(opcode)).map(|it| it.1);
        let written: FxHashSet<_> = addresses(Opcode::LLVMStore).collect();
        let reads_elsewhere = addresses(Opcode::LLVMLoad).any(|address| !written.contains(&address));
        if !ordered.contains(&innermost) && !written.is_empty() && reads_elsewhere {
            for (access, _) in accesses {
                access.with_volatile(true);
            }
        }
    }
}
