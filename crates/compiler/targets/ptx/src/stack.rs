//! Moves private arrays to shared memory while a multiprocessor has room, and leaves the others on the stack.

use weft_llvm::{Builder, Module, Opcode, Value};
use weft_target_gpu::private::move_arrays;

use crate::{Lowered, entry::STATIC_LIMIT, queries::register};

/// NVPTX's address space for the stack.
const STACK: u32 = 5;
/// A multiprocessor must still have the shared memory for so many threads.
const FEWEST_THREADS: u64 = 1536;

/// Bytes of a multiprocessor's, from the table of compute capabilities in NVIDIA's programming guide.
fn shared_memory(sm: u32) -> u64 {
    let kibibytes = match sm {
        90 => 228,
        80 | 87 => 164,
        86 | 89 => 100,
        61 | 70 | 72 => 96,
        _ => 64,
    };
    kibibytes << 10
}

pub fn place_arrays(lowered: &mut Lowered) -> Result<(), String> {
    let Lowered { module, kernel, description, target, dynamic_local_size, .. } = &*lowered;
    let builder = Builder::new(module.context());
    if *dynamic_local_size == 0 && !description.uses.assembly {
        let budget = |threads: u64| (shared_memory(target.sm) * threads / FEWEST_THREADS).min(STATIC_LIMIT);
        move_arrays(lowered.view(), budget, |builder, axis| register(module, builder, "tid", axis))?;
    }
    for array in kernel.instructions().filter(|it| it.is(Opcode::LLVMAlloca)).collect::<Vec<_>>() {
        name_stack(module, &builder, array);
    }
    Ok(())
}

/// LLVM's code generator takes a pointer for generic once it has passed through a phi, unless it began with this cast.
fn name_stack<'c>(module: &Module<'c>, builder: &Builder<'c>, array: Value<'c>) {
    builder.after(array);
    let on_stack = builder.cast(Opcode::LLVMAddrSpaceCast, array, module.context().pointer(STACK));
    let generic = builder.cast(Opcode::LLVMAddrSpaceCast, on_stack, array.type_of());
    array.replace_uses_with(generic);
    on_stack.set_operand(0, array);
}
