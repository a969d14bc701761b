//! Integer idioms that have a cheaper form on the GPU than the one that LLVM and the library leave.
//!
//! ```text
//! mul_hi(a, b), of longs               (a * b as 128 bits) >> 64, which is one instruction
//! max(a, b) - min(a, b)          =>    sad a, b, 0
//! dp4a(a, b, 0) + c                    dp4a a, b, c
//! as_float((x & 15) + 0x4b400000)      lop3 x, 15, 0x4b400000
//! next = i + 1; if (i < 255)           next = i + 1; if (next < 256)
//! ```

use weft_llvm::{Assembly, Builder, IntPredicate, Module, Opcode, Value};
use weft_optimizations::Optimization;
use weft_portable::describe::unmangled;
use weft_prepare::Prepared;
use weft_target_gpu::idioms::{absolute_difference, convert_by_bias, replace_unsigned};

use crate::{Lowered, primitives::is_dot};

/// The library builds them from 32-bit products, which a CPU's vectors have.
pub fn widen_products(Prepared { module, .. }: &mut Prepared) {
    let builder = Builder::new(module.context());
    for function in module.declarations() {
        let name = function.name();
        let base = unmangled(&name);
        if !matches!(base, "mul_hi" | "mad_hi") {
            continue;
        }
        let is_signed = name.split_once(base).is_some_and(|(_, parameters)| parameters.contains('l'));
        for call in function.users().filter(|call| call.type_of().element().bits() == Some(64)).collect::<Vec<_>>() {
            builder.before(call);
            let wide = module.context().integer(128).with_lanes_of(call.type_of());
            let extension = if is_signed { Opcode::LLVMSExt } else { Opcode::LLVMZExt };
            let [a, b] = [0, 1].map(|at| builder.cast(extension, call.operand(at), wide));
            let product = builder.binary(Opcode::LLVMMul, a, b);
            let shifted = builder.binary(Opcode::LLVMLShr, product, wide.with_bits(64));
            let high = builder.cast(Opcode::LLVMTrunc, shifted, call.type_of());
            let addend = call.arguments().nth(2);
            call.replace_with(addend.map_or(high, |addend| builder.binary(Opcode::LLVMAdd, high, addend)));
        }
    }
}

/// Comes after the optimiser, which would undo these.
pub fn choose_instructions(Lowered { module, .. }: &mut Lowered) -> Result<(), String> {
    let builder = Builder::new(module.context());
    for instruction in module.instructions().filter(|it| it.type_of().lanes().is_none()).collect::<Vec<_>>() {
        builder.before(instruction);
        _ = match instruction.opcode() {
            Some(Opcode::LLVMSub) => subtract_absolutely(module, &builder, instruction),
            Some(Opcode::LLVMAdd) => accumulate_dot(&builder, instruction),
            Some(Opcode::LLVMUIToFP | Opcode::LLVMSIToFP) => convert_by_bias(module, &builder, instruction),
            Some(Opcode::LLVMICmp) => compare_after_increment(&builder, instruction),
            _ => None,
        };
    }
    for cast in module.instructions().filter(|it| it.is(Opcode::LLVMBitCast)).collect::<Vec<_>>() {
        builder.before(cast);
        insert_field(&builder, cast);
    }
    module.run_passes("function(dce)", None)
}

/// Makes a float of some bits of a word and a constant, as `convert_by_bias` does. An instruction holds only one
/// constant, and the assembler would rather take two instructions than keep the other in a register.
fn insert_field<'c>(builder: &Builder<'c>, cast: Value<'c>) -> Option<()> {
    let sum = Some(cast.operand(0)).filter(|sum| sum.is(Opcode::LLVMAdd) && sum.type_of().bits() == Some(32))?;
    let field = Some(sum.operand(0)).filter(|field| field.is(Opcode::LLVMAnd))?;
    if field.operand(1).as_integer()? & sum.operand(1).as_integer()? != 0 {
        return None;
    }
    // 0xea is the truth table of `a & b | c`.
    let text = "lop3.b32 $0, $1, $2, $3, 0xea;".into();
    let and_or = Assembly { text, constraints: "=r,r,r,r".into(), has_effects: false, is_convergent: false };
    let bits = builder.call_assembly(&and_or, sum.type_of(), &[field.operand(0), field.operand(1), sum.operand(1)]);
    cast.set_operand(0, bits);
    Some(())
}

fn subtract_absolutely<'c>(module: &Module<'c>, builder: &Builder<'c>, difference: Value<'c>) -> Option<()> {
    let ([a, b], is_signed) = absolute_difference(difference)?;
    if difference.type_of().bits() > Some(32) || !Optimization::AbsoluteDifferences.fires() {
        return None;
    }
    let (intrinsic, extension) =
        if is_signed { ("llvm.nvvm.sad.i", Opcode::LLVMSExt) } else { ("llvm.nvvm.sad.ui", Opcode::LLVMZExt) };
    let int = module.context().integer(32);
    let operands = [builder.cast(extension, a, int), builder.cast(extension, b, int), int.zero()];
    replace_unsigned(builder, difference, builder.intrinsic(module, intrinsic, &[], &operands));
    Some(())
}

fn accumulate_dot<'c>(builder: &Builder<'c>, sum: Value<'c>) -> Option<()> {
    let is_bare_dot = |term: Value| {
        is_dot(term) && term.operand(2).is_zero() && term.users().count() == 1 && term.block() == sum.block()
    };
    let at = (0..2).find(|&at| is_bare_dot(sum.operand(at)))?;
    if !Optimization::AccumulateDots.fires() {
        return None;
    }
    let dot = sum.operand(at);
    builder.move_here(dot);
    dot.set_operand(2, sum.operand(1 - at));
    sum.replace_uses_with(dot);
    Some(())
}

/// Otherwise a counter's old and new values are both live, which costs a copy in each round.
fn compare_after_increment<'c>(builder: &Builder<'c>, comparison: Value<'c>) -> Option<()> {
    let [counter, bound] = [0, 1].map(|at| comparison.operand(at));
    let is_less = matches!(comparison.integer_predicate(), IntPredicate::LLVMIntULT | IntPredicate::LLVMIntSLT);
    let bits = counter.type_of().bits().filter(|bits| is_less && (32..=64).contains(bits))?;
    let largest = (1 << (bits - 1)) - 1;
    let bound = bound.as_integer().filter(|&bound| bound < largest && counter.is(Opcode::LLVMPHI))?;
    let is_increment = |next: &Value<'c>| {
        next.is(Opcode::LLVMAdd) && next.operand(0) == counter && next.operand(1).as_integer() == Some(1)
    };
    let next = counter.operands().find(is_increment)?;
    // Only a counter that stays under the bound is sure not to wrap.
    let mut starts = counter.operands().filter(|&start| start != next);
    let starts_under = starts.all(|start| start.as_integer().is_some_and(|start| start <= bound));
    let is_in_latch = counter.incoming().any(|edge| edge == (next, comparison.block()))
        && next.block() == comparison.block()
        && continues_only_if(comparison, counter);
    let only_counts = counter.users().all(|user| user == next || user == comparison);
    if !starts_under || !only_counts || !is_in_latch || !Optimization::CompareAfterIncrement.fires() {
        return None;
    }
    builder.before(comparison.block().instructions().find(|&it| it != next && !it.is(Opcode::LLVMPHI))?);
    builder.move_here(next);
    // The code generator's strength reduction would otherwise go back to the old value.
    let frozen = builder.freeze(next);
    next.replace_uses_with(frozen);
    frozen.set_operand(0, next);
    comparison.set_operand(0, frozen);
    comparison.set_operand(1, counter.type_of().constant(bound + 1));
    Some(())
}

/// Whether a comparison's block goes back to the counter's only where it holds.
fn continues_only_if<'c>(comparison: Value<'c>, counter: Value<'c>) -> bool {
    let branch = comparison.block().terminator();
    let successors: Vec<_> = comparison.block().successors().map(|next| next == counter.block()).collect();
    if !branch.is(Opcode::LLVMBr) || successors != [true, false] || counter.operands().count() != 2 {
        return false;
    }
    let condition = branch.operand(0);
    let is_conjunction =
        condition.is(Opcode::LLVMAnd) || condition.is(Opcode::LLVMSelect) && condition.operand(2).is_zero();
    is_conjunction && condition.operands().take(2).any(|operand| operand == comparison)
}
