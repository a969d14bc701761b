//! Keeps the order of local accesses in kernels that take a sub-group to run in lock-step.
//!
//! Such a kernel ends a reduction with `sum[id] += sum[id + step]` in a loop without a barrier. That is a data race, but
//! it works on the GPUs that it was written for, unless an optimiser unrolls the loop and moves the loads to the front.
//!
//! ```text
//! for (step = 16; step; step /= 2)          for (step = 16; step; step /= 2)
//!     sum[id] += sum[id + step];      =>        volatile sum[id] += volatile sum[id + step];
//! ```

use rustc_hash::{FxHashMap, FxHashSet};
use weft_import::Primitive;
use weft_ir::SubGroupOp;
use weft_llvm::{Opcode, Value, space};

use crate::{ControlFlow, Prepared};

fn is_barrier(instruction: Value) -> bool {
    matches!(Primitive::called_by(instruction), Some(Primitive::Barrier | Primitive::SubGroup(SubGroupOp::Barrier)))
}

/// Makes a loop's accesses to a local array volatile if it has no barrier, writes the array, and reads it elsewhere.
pub fn keep_order(Prepared { kernel, description, .. }: &mut Prepared) {
    if !description.uses.sub_groups {
        return;
    }
    let flow = ControlFlow::of(*kernel);
    let mut loops_with_barriers = FxHashSet::default();
    let mut accesses_by_loop_and_array = FxHashMap::<_, Vec<_>>::default();
    for instruction in kernel.instructions() {
        let Some(innermost) = flow.loops.of(flow.block_of(instruction)) else { continue };
        if is_barrier(instruction) {
            loops_with_barriers.insert(innermost);
        } else if let Some(address) = instruction.accessed_address()
            && address.type_of().space() == Some(space::LOCAL)
        {
            accesses_by_loop_and_array.entry((innermost, address.base_pointer())).or_default().push(instruction);
        }
    }
    for ((innermost, _), accesses) in accesses_by_loop_and_array {
        if !loops_with_barriers.contains(&innermost) && writes_and_reads_elsewhere(&accesses) {
            for access in accesses {
                access.with_volatile(true);
            }
        }
    }
}

fn writes_and_reads_elsewhere(accesses: &[Value]) -> bool {
    let stores = accesses.iter().filter(|access| access.is(Opcode::LLVMStore));
    let written: FxHashSet<_> = stores.map(|store| store.accessed_address()).collect();
    !written.is_empty() && accesses.iter().any(|access| !written.contains(&access.accessed_address()))
}
