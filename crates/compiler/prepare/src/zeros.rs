//! Keeps the sign of a zero that is chosen by a comparison with zero.
//!
//! LLVM's code generators make a minimum of `x < 0 ? x : 0`. That of RISC-V and of PTX gives -0 for -0, where the choice
//! gives +0. They leave a choice between integers alone, so this follows all optimisation.
//!
//! ```text
//! select (fcmp olt x, 0), x, 0    =>    bitcast (select (fcmp olt x, 0), bitcast x, 0)
//! ```

use weft_llvm::{Builder, Module, Opcode, RealPredicate, Value};

pub fn keep_signs_of_zeros(module: &Module) {
    let builder = Builder::new(module.context());
    for choice in module.instructions().filter(may_lose_sign).collect::<Vec<_>>() {
        let ty = choice.type_of();
        let Some(width) = ty.element().float_bits() else { continue };
        let integer = module.context().integer(width).with_lanes_of(ty);
        builder.before(choice);
        let [first, second] = [1, 2].map(|arm| builder.cast(Opcode::LLVMBitCast, choice.operand(arm), integer));
        let chosen = builder.select(choice.operand(0), first, second);
        choice.replace_with(builder.cast(Opcode::LLVMBitCast, chosen, ty));
    }
}

fn may_lose_sign(choice: &Value) -> bool {
    if !choice.is(Opcode::LLVMSelect) || !choice.operand(0).is(Opcode::LLVMFCmp) {
        return false;
    }
    let comparison = choice.operand(0);
    let compared = [comparison.operand(0), comparison.operand(1)];
    let arms = [choice.operand(1), choice.operand(2)];
    let may_be_zero = |value: &Value| value.is_constant() && !value.is_normal_float();
    // The usual `x > 0 ? x : 0` is the maximum, whose zero is +0 too.
    let is_maximum =
        comparison.float_predicate() == RealPredicate::LLVMRealOGT && arms == compared && arms[1].is_zero();
    compared.iter().any(may_be_zero)
        && arms.iter().all(|arm| arm.is_constant() || compared.contains(arm))
        && !is_maximum
}
