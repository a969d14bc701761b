//! Computes offsets into buffers in 32 bits. GPUs add such an offset to a base that all threads share as part of the
//! access, where a 64-bit address takes two registers and several instructions.
//!
//! ```text
//! &a[(long)i]    =>    (a - 2^31) + (ulong)(uint)(4 * i + 2^31)
//! ```
//!
//! The allocation is under 2 GiB, so the offset fits a signed word. The bias makes it an unsigned one, as GPUs want.

use rustc_hash::FxHashSet;
use weft_llvm::{Builder, Module, Opcode, Value};
use weft_optimizations::Optimization;
use weft_target_gpu::buffers::is_in_buffer;

use crate::Lowered;

const BIAS: u64 = 1 << 31;
/// This keeps the work in proportion to the kernel.
const MAX_STEPS: usize = 8;

pub fn narrow_offsets(Lowered { module, kernel, .. }: &mut Lowered) -> Result<(), String> {
    let builder = Builder::new(module.context());
    let parameters: FxHashSet<_> = kernel.parameters().filter(|&it| is_in_buffer(it)).collect();
    let addresses: Vec<_> = kernel.instructions().filter_map(Value::accessed_address).collect();
    let accessed: FxHashSet<_> = addresses.iter().copied().collect();
    let mut seen = FxHashSet::default();
    let mut narrowed = Vec::new();
    for address in addresses.into_iter().filter(|&it| it.is(Opcode::LLVMGetElementPtr) && seen.insert(it)) {
        let base = address.base_pointer();
        // A constant goes into the instruction.
        let is_near_another = accessed.contains(&address.operand(0)) && module.constant_offset(address).is_some();
        if parameters.contains(&base)
            && !is_near_another
            && address.users().all(|user| only_accesses(module, user, address))
        {
            narrowed.extend(narrow(module, &builder, address, base).map(|new| (address, new)));
        }
    }
    narrowed.into_iter().for_each(|(old, new)| old.replace_uses_with(new));
    module.run_passes("function(dce)", None)
}

/// A pointer that is only compared or passed on may lie anywhere.
fn only_accesses<'c>(module: &Module<'c>, user: Value<'c>, address: Value<'c>) -> bool {
    let is_stored = user.is(Opcode::LLVMStore) && user.operand(0) == address;
    user.accessed_address().is_some() && !is_stored
        || user.is(Opcode::LLVMGetElementPtr) && module.constant_offset(user).is_some()
}

fn narrow<'c>(module: &Module<'c>, builder: &Builder<'c>, address: Value<'c>, base: Value<'c>) -> Option<Value<'c>> {
    let steps = std::iter::successors(Some(address), |step| Some(step.operand(0)).filter(|&it| it != base));
    let steps: Vec<_> = steps.take(MAX_STEPS + 1).map(|step| module.address_terms(step)).collect();
    let terms: Vec<_> = steps.iter().flat_map(|(_, terms)| terms).collect();
    if steps.len() > MAX_STEPS || terms.is_empty() || !Optimization::BiasedOffsets.fires() {
        return None;
    }
    let context = module.context();
    let int = context.integer(32);
    let constant = steps.iter().fold(BIAS, |sum, (constant, _)| sum.wrapping_add_signed(*constant));
    builder.before(address);
    let offset = terms.into_iter().fold(int.constant(constant), |sum, &(index, scale)| {
        let resize = if index.type_of().bits() < Some(32) { Opcode::LLVMSExt } else { Opcode::LLVMTrunc };
        let bytes = builder.binary(Opcode::LLVMMul, builder.cast(resize, index, int), int.constant(scale as u64));
        builder.binary(Opcode::LLVMAdd, bytes, sum)
    });
    let byte = context.integer(8);
    let start = builder.element_pointer(byte, base, &[context.integer(64).constant(BIAS.wrapping_neg())], false);
    Some(builder.element_pointer(byte, start, &[builder.cast(Opcode::LLVMZExt, offset, context.integer(64))], false))
}
