//! Hides the constant of a comparison that chooses between a float and a constant, for Arm.
//!
//! LLVM's code generator turns `x > C ? x : C` into an instruction that gives a NaN for a signalling one, where the choice
//! gives C. It forms such choices from branches too, so this pass is the last, and takes a φ for a choice.
//!
//! ```text
//! select (fcmp ogt x, 2), x, 2    =>    select (fcmp ogt x, 2 + fence(-0)), x, 2
//! ```

use weft_llvm::{Builder, Module, Opcode, Value};

use super::Exported;

pub fn hide(Exported { module, .. }: &mut Exported) {
    let builder = Builder::new(module.context());
    for comparison in module.instructions().filter(|it| it.is(Opcode::LLVMFCmp)).collect::<Vec<_>>() {
        let Some(side) = (0..2).find(|&side| comparison.operand(side).is_constant()) else { continue };
        let compared = comparison.operand(1 - side);
        if !compared.is_constant() && is_chosen_beside_constant(compared) {
            builder.before(comparison);
            comparison.set_operand(side, plus_hidden_zero(&builder, module, comparison.operand(side)));
        }
    }
}

/// As it is, or with another precision.
fn is_chosen_beside_constant(value: Value) -> bool {
    let conversions = value.users().filter(|user| user.is(Opcode::LLVMFPExt) || user.is(Opcode::LLVMFPTrunc));
    let mut users = value.users().chain(conversions.flat_map(Value::users));
    users.any(|user| {
        (user.is(Opcode::LLVMSelect) || user.is(Opcode::LLVMPHI)) && user.operands().any(Value::is_constant)
    })
}

/// The sum with a -0 that LLVM cannot see: the same number, or a quiet NaN for a signalling one.
pub fn plus_hidden_zero<'c>(builder: &Builder<'c>, module: &Module<'c>, value: Value<'c>) -> Value<'c> {
    let ty = value.type_of();
    let zero = builder.intrinsic(module, "llvm.arithmetic.fence", &[ty.element()], &[ty.element().real(-0.0)]);
    let zeros = ty.lanes().map_or(zero, |lanes| builder.splat(zero, lanes));
    builder.binary(Opcode::LLVMFAdd, value, zeros)
}
