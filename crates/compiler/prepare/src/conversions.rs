//! Makes conversions from floats to integers safe.
//!
//! In OpenCL C a float that is out of range converts to a value of the implementation's choice. To LLVM it is poison,
//! which spoils all that is computed from it, even behind a clamp. So this comes before any optimisation.
//!
//! ```text
//! i = fptosi x    =>   i = freeze (fptosi x)
//! ```
//!
//! Programs count on a negative float to wrap in an unsigned integer, as it does on x86 before AVX-512. So it does on
//! every CPU.

use weft_llvm::{Builder, Opcode, RealPredicate, Value};
use weft_portable::describe::unmangled;

use crate::Prepared;

pub fn guard(Prepared { module, assumptions, .. }: &mut Prepared) {
    let builder = Builder::new(module.context());
    for instruction in module.instructions().collect::<Vec<_>>() {
        // The front end has already folded the conversions of literals.
        for (index, operand) in (0..).zip(instruction.operands()) {
            if operand.is_poison() && is_number(operand) {
                instruction.set_operand(index, operand.type_of().zero());
            } else if reads_all_lanes(instruction) && has_poison_lane(operand) || picks_poison(instruction, index) {
                builder.before(instruction);
                instruction.set_operand(index, builder.freeze(operand));
            }
        }
        if may_be_out_of_range(instruction) {
            builder.after(instruction);
            let frozen = builder.freeze(instruction);
            let wraps = instruction.is(Opcode::LLVMFPToUI) && instruction.type_of().element().bits() >= Some(32);
            let result =
                if wraps && !assumptions.is_gpu { wrap_negative(&builder, instruction, frozen) } else { frozen };
            instruction.replace_uses_with(result);
            frozen.set_operand(0, instruction);
        }
    }
}

fn wrap_negative<'c>(builder: &Builder<'c>, conversion: Value<'c>, unsigned: Value<'c>) -> Value<'c> {
    let real = conversion.operand(0);
    let is_negative = builder.compare_floats(RealPredicate::LLVMRealOLT, real, real.type_of().zero());
    let signed = builder.freeze(builder.cast(Opcode::LLVMFPToSI, real, conversion.type_of()));
    builder.select(is_negative, signed, unsigned)
}

fn is_number(value: Value) -> bool {
    value.type_of().bits().or(value.type_of().float_bits()).is_some()
}

/// The others pass on vectors that are still being built.
fn reads_all_lanes(instruction: Value) -> bool {
    use Opcode::*;
    !matches!(instruction.opcode(), Some(LLVMInsertElement | LLVMShuffleVector | LLVMPHI))
}

/// Whether it is a swizzle that takes a poisoned lane of a literal from this operand.
fn picks_poison(instruction: Value, index: u32) -> bool {
    if !instruction.is(Opcode::LLVMShuffleVector) {
        return false;
    }
    let vector = instruction.operand(index);
    let lanes = vector.type_of().lanes().unwrap_or(0);
    let picked = instruction.shuffle_lanes().filter_map(|lane| u32::try_from(lane).ok()?.checked_sub(index * lanes));
    picked.filter(|&lane| lane < lanes).any(|lane| is_poisoned(vector, lane))
}

fn is_poisoned(mut vector: Value, lane: u32) -> bool {
    while vector.is(Opcode::LLVMInsertElement) {
        if vector.operand(2).as_integer() == Some(lane.into()) {
            return false;
        }
        vector = vector.operand(0);
    }
    vector.is_poison() || vector.is_constant() && vector.operands().nth(lane as usize).is_some_and(Value::is_poison)
}

/// A literal is a constant into which its other lanes are inserted. Whether that has more poison than they cover.
fn has_poison_lane(mut vector: Value) -> bool {
    let Some(lanes) = vector.type_of().lanes() else { return false };
    let mut inserted = 0;
    while vector.is(Opcode::LLVMInsertElement) {
        inserted += 1;
        vector = vector.operand(0);
    }
    match vector.is_poison() {
        true => lanes as usize > inserted,
        false => vector.is_constant() && vector.operands().filter(|lane| lane.is_poison()).count() > inserted,
    }
}

fn may_be_out_of_range(instruction: Value) -> bool {
    if matches!(instruction.opcode(), Some(Opcode::LLVMFPToSI | Opcode::LLVMFPToUI)) {
        return true;
    }
    let Some(name) = instruction.callee().map(Value::name) else { return false };
    let name = unmangled(&name);
    let takes_floats = instruction.arguments().any(|it| it.type_of().element().float_bits().is_some());
    let gives_integers = instruction.type_of().element().bits().is_some();
    name.starts_with("convert_") && !name.contains("_sat") && takes_floats && gives_integers
}
