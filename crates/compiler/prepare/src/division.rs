//! Makes integer division safe.
//!
//! In OpenCL C a division by zero, or one that overflows, gives an unspecified value. A processor may trap on it, and
//! LLVM assumes that it never happens, so this comes before any optimisation.
//!
//! ```text
//!                        traps = b == 0 || b == -1
//! q = sdiv a, b    =>    q = traps ? -a : sdiv a, (traps ? 1 : b)
//! ```

use weft_llvm::{Builder, IntPredicate, Opcode};

use crate::Prepared;

/// The guard looks at the divisor alone, so that a uniform divisor stays uniform, and it folds away for a constant.
pub fn guard(Prepared { module, .. }: &mut Prepared) {
    use Opcode::*;
    let builder = Builder::new(module.context());
    for division in module.instructions().collect::<Vec<_>>() {
        let Some(opcode @ (LLVMUDiv | LLVMURem | LLVMSDiv | LLVMSRem)) = division.opcode() else { continue };
        let dividend = division.operand(0);
        let divisor = division.operand(1);
        let zero = division.type_of().zero();
        let one = division.type_of().with_bits(1);
        builder.before(division);
        let traps = if matches!(opcode, LLVMUDiv | LLVMURem) {
            builder.compare(IntPredicate::LLVMIntEQ, divisor, zero)
        } else {
            let successor = builder.binary(LLVMAdd, divisor, one);
            builder.compare(IntPredicate::LLVMIntULE, successor, one)
        };
        if traps.is_zero() {
            continue;
        }
        let safe_divisor = builder.select(traps, one, divisor);
        let mut result = builder.binary(opcode, dividend, safe_divisor);
        if opcode == LLVMSDiv {
            let negated = builder.binary(LLVMSub, zero, dividend);
            result = builder.select(traps, negated, result);
        }
        division.replace_with(result);
    }
}
