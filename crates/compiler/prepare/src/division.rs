//! Makes integer division safe.
//!
//! In OpenCL C a division by zero, or one that overflows, gives an unspecified value. A processor may trap on it, and
//! LLVM assumes that it never happens, so this comes before any optimisation.

use weft_llvm::{Builder, IntPredicate, Module, Opcode, Value};

/// Divides by 1 in place of 0 and, in a signed division, of -1. The guard looks at the divisor alone, so that one which
/// is the same for all work-items stays so, and it folds away for a constant.
pub fn guard(module: &Module) {
    use Opcode::*;
    let builder = Builder::new(module.context());
    for division in module.functions().flat_map(Value::instructions).collect::<Vec<_>>() {
        let Some(opcode @ (LLVMUDiv | LLVMURem | LLVMSDiv | LLVMSRem)) = division.opcode() else { continue };
        let (dividend, divisor, ty) = (division.operand(0), division.operand(1), division.type_of());
        let one = ty.with_bits(1);
        builder.before(division);
        let traps = match opcode {
            LLVMUDiv | LLVMURem => builder.compare(IntPredicate::LLVMIntEQ, divisor, ty.zero()),
            _ => builder.compare(IntPredicate::LLVMIntULE, builder.binary(LLVMAdd, divisor, one), one),
        };
        if traps.is_zero() {
            continue;
        }
        let mut result = builder.binary(opcode, dividend, builder.select(traps, one, divisor));
        if opcode == LLVMSDiv {
            result = builder.select(traps, builder.binary(LLVMSub, ty.zero(), dividend), result);
        }
        division.replace_uses_with(result);
        division.erase();
    }
}
