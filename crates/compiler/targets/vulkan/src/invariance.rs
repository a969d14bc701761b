//! Marks the loads of memory that nothing writes during the launch. A driver may move those past stores and barriers,
//! and take them through a scalar or a texture cache.

use rustc_hash::FxHashSet;
use weft_llvm::{AtomicOrdering, Opcode, Value, space};
use weft_optimizations::Optimization;
use weft_target_gpu::buffers::is_in_buffer;

use crate::Lowered;

/// A pointer is followed through so many others.
const MAX_POINTERS: usize = 32;

pub fn mark_loads(Lowered { module, kernel, .. }: &mut Lowered) {
    let is_read_only = |at| ["noalias", "readonly"].iter().all(|name| kernel.parameter_attribute(at, name).is_some());
    let parameters =
        kernel.parameters().zip(0..).filter(|&(parameter, at)| is_in_buffer(parameter) && is_read_only(at));
    let read_only: FxHashSet<_> = parameters.map(|(parameter, _)| parameter).collect();
    let is_plain_load = |it: &Value| {
        it.is(Opcode::LLVMLoad) && !it.is_volatile() && it.ordering() == AtomicOrdering::LLVMAtomicOrderingNotAtomic
    };
    for load in module.instructions().filter(is_plain_load) {
        let address = load.operand(0);
        let is_invariant = address.type_of().space() == Some(space::CONSTANT) || comes_from(address, &read_only);
        if is_invariant && Optimization::InvariantLoads.fires() {
            module.context().mark_invariant(load);
        }
    }
}

fn comes_from<'c>(address: Value<'c>, origins: &FxHashSet<Value<'c>>) -> bool {
    let mut seen = FxHashSet::default();
    let mut pending = vec![address];
    while let Some(pointer) = pending.pop().map(Value::base_pointer) {
        if origins.contains(&pointer) || !seen.insert(pointer) {
            continue;
        }
        if seen.len() > MAX_POINTERS || !matches!(pointer.opcode(), Some(Opcode::LLVMPHI | Opcode::LLVMSelect)) {
            return false;
        }
        pending.extend(pointer.operands().filter(|operand| operand.type_of().space().is_some()));
    }
    true
}
