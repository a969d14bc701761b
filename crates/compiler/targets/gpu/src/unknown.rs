//! Finds the values that a GPU's own compiler cannot turn into constants. It would compute an approximate instruction
//! exactly from those, and so give other bits than a version of the kernel in which it knows less.

use rustc_hash::FxHashSet;
use weft_llvm::{Opcode, Value, space};

/// The floats and integers that it cannot know, even once it has unrolled every loop and decided every
/// branch: those that come from an argument or from memory that others may write, on every path.
pub fn unknown_values<'c>(
    function: Value<'c>,
    is_entry: bool,
    is_approximate: fn(&Value) -> bool,
) -> FxHashSet<Value<'c>> {
    use Opcode::*;
    let mut unknown: FxHashSet<_> = function.instructions().chain(function.parameters().filter(|_| is_entry)).collect();
    let mut pending: Vec<_> = function.instructions().collect();
    while let Some(value) = pending.pop() {
        let is_unknown = |operand: Value<'c>| unknown.contains(&operand);
        let stays_unknown = match value.opcode() {
            Some(LLVMLoad) => {
                matches!(value.operand(0).type_of().space(), Some(space::GLOBAL | space::CONSTANT | space::LOCAL))
            }
            Some(LLVMPHI) => value.operands().all(is_unknown),
            Some(LLVMSelect) => value.operands().skip(1).all(is_unknown),
            // An integer times 0 is known, but a float times 0 is not.
            Some(LLVMFAdd | LLVMFSub | LLVMFMul | LLVMFDiv | LLVMFNeg | LLVMAdd) => value.operands().any(is_unknown),
            Some(LLVMSIToFP | LLVMUIToFP | LLVMFPExt | LLVMFPTrunc | LLVMBitCast | LLVMExtractElement) => {
                is_unknown(value.operand(0))
            }
            Some(LLVMCall) => match value.called_intrinsic().as_deref() {
                Some("llvm.fma" | "llvm.fmuladd" | "llvm.fabs" | "llvm.minnum" | "llvm.maxnum") => {
                    value.arguments().any(is_unknown)
                }
                _ => is_approximate(&value),
            },
            _ => false,
        };
        if !stays_unknown && unknown.remove(&value) {
            pending.extend(value.users());
        }
    }
    unknown
}

/// The reciprocal of a constant float that is a modest power of two, by which a GPU too divides exactly.
pub fn exact_reciprocal(divisor: Value) -> Option<Value> {
    const MODEST: std::ops::RangeInclusive<f32> = 1e-30..=1e30;
    let number = f32::from_bits(divisor.as_bits().filter(|_| divisor.type_of().float_bits() == Some(32))? as u32);
    let is_power_of_two = number.to_bits().trailing_zeros() >= f32::MANTISSA_DIGITS - 1;
    (is_power_of_two && MODEST.contains(&number.abs())).then(|| divisor.type_of().real(number.recip().into()))
}
