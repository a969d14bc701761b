//! Settles how each float operation rounds, so that every version of a kernel gives the same bits.
//!
//! What LLVM makes of a fast-math flag, such as leave to regroup sums or to fuse a product, depends on the constants that it sees,
//! on unrolling and on the width of vectors. So the flags are used here or not at all, and then dropped.
//!
//! ```text
//! p = fmul fast a, b        s = fma a, b, c
//! s = fadd fast p, c   =>   q = fmul s, 0.1
//! q = fdiv fast s, 10.0
//! ```

use weft_ir::Flags;
use weft_llvm::{Builder, IntPredicate, Module, Opcode, RealPredicate, Value};
use weft_optimizations::Optimization;

use crate::{Assumptions, Prepared};

/// What the device's arithmetic is like.
#[derive(Clone, Copy, Debug)]
pub struct FloatUnit {
    pub fma: Fma,
    /// Arithmetic on halves may take a subnormal one for zero. Conversions never do.
    pub flushes_halves: bool,
    /// It makes no promise to keep subnormal floats.
    pub flushes_floats: bool,
    /// Its plain division and square root of floats need not be correctly rounded.
    pub approximates: bool,
}

/// A multiply-add that rounds once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fma {
    Emulated,
    /// It is one instruction, but the device prefers another for `a * b + c`.
    Slow,
    Fast,
}

impl FloatUnit {
    /// One that keeps subnormal numbers, and rounds correctly.
    pub fn new(has_fma: bool) -> Self {
        Self {
            fma: if has_fma { Fma::Fast } else { Fma::Emulated },
            flushes_halves: false,
            flushes_floats: false,
            approximates: false,
        }
    }
}

/// Uses the source's fast-math flags. Nothing may yet depend on the launch or the effort.
pub fn use_fast_math(Prepared { module, .. }: &mut Prepared) -> Result<(), String> {
    let is_relaxed =
        |instruction: Value| instruction.flags().has(Flags::CONTRACT) || instruction.flags().has(Flags::RECIPROCAL);
    if !module.instructions().any(is_relaxed) {
        return Ok(());
    }
    module.run_passes("function(sroa)", None)?;
    let builder = Builder::new(module.context());
    for division in module.instructions().filter(|it| it.is(Opcode::LLVMFDiv)).collect::<Vec<_>>() {
        multiply_by_reciprocal(&builder, division);
    }
    let is_sum = |instruction: &Value| matches!(instruction.opcode(), Some(Opcode::LLVMFAdd | Opcode::LLVMFSub));
    for sum in module.instructions().filter(is_sum).collect::<Vec<_>>() {
        contract(module, &builder, sum);
    }
    Ok(())
}

fn multiply_by_reciprocal<'c>(builder: &Builder<'c>, division: Value<'c>) {
    let divisor = division.operand(1);
    if !division.flags().has(Flags::RECIPROCAL) || !divisor.is_constant() {
        return;
    }
    builder.before(division);
    let reciprocal = builder.binary(Opcode::LLVMFDiv, divisor.type_of().real(1.0), divisor);
    if reciprocal.is_normal_float() && Optimization::ReciprocalDivisors.fires() {
        let product = builder.binary(Opcode::LLVMFMul, division.operand(0), reciprocal);
        division.replace_with(product.with_flags(division.flags()));
    }
}

/// Fuses a sum with a product that nothing else uses.
fn contract<'c>(module: &Module<'c>, builder: &Builder<'c>, sum: Value<'c>) {
    let may_fuse = |product: Value| {
        product.is(Opcode::LLVMFMul) && product.flags().has(Flags::CONTRACT) && product.users().nth(1).is_none()
    };
    let Some(side) = (0..2).find(|&side| may_fuse(sum.operand(side))) else { return };
    if !sum.flags().has(Flags::CONTRACT) || !Optimization::ContractProducts.fires() {
        return;
    }
    builder.before(sum);
    let product = sum.operand(side);
    let mut operands = [product.operand(0), product.operand(1), sum.operand(1 - side)];
    if sum.is(Opcode::LLVMFSub) {
        let subtracted = if side == 0 { 2 } else { 0 };
        operands[subtracted] = builder.negate_float(operands[subtracted]);
    }
    let fused = builder.intrinsic(module, "llvm.fmuladd", &[sum.type_of()], &operands);
    sum.replace_with(fused);
    product.erase();
}

/// Gives one meaning to each operation that LLVM may do in several ways. It must precede any folding of constants, and
/// run again on what the library brings.
pub fn pin(Prepared { module, assumptions, description, .. }: &mut Prepared) {
    module.drop_fast_math();
    let FloatUnit { flushes_floats, flushes_halves, .. } = assumptions.floats;
    if flushes_floats || flushes_halves || description.options.flush_denormals && !assumptions.is_gpu {
        expect_flushing(module);
    }
    let builder = Builder::new(module.context());
    let choose = |call, order| {
        let chosen = extremum(&builder, call, order);
        Some(if description.options.flush_denormals { flush(module, &builder, chosen) } else { chosen })
    };
    for function in module.functions().collect::<Vec<_>>() {
        let Some(name) = function.intrinsic_name() else { continue };
        for call in function.users().collect::<Vec<_>>() {
            builder.before(call);
            let pinned = match name.as_str() {
                "llvm.fmuladd" => multiply_add(module, &builder, call, assumptions),
                "llvm.minnum" if !assumptions.is_gpu => choose(call, RealPredicate::LLVMRealOLT),
                "llvm.maxnum" if !assumptions.is_gpu => choose(call, RealPredicate::LLVMRealOGT),
                _ => break,
            };
            if let Some(pinned) = pinned {
                call.replace_with(pinned);
            }
        }
    }
    if !assumptions.is_gpu {
        for conversion in module.instructions().filter(is_narrow_conversion).collect::<Vec<_>>() {
            convert_through_int(module, &builder, conversion);
        }
    }
}

/// Keeps LLVM from making a comparison with zero, which a flushed number passes too, of a test of a float's bits.
pub fn expect_flushing(module: &Module) {
    for function in module.definitions() {
        function.set_text_attribute("denormal-fp-math", "dynamic,dynamic");
    }
}

/// Keeps LLVM from narrowing an operation on floats that were halves, as in `vstore_half(vload_half(i, p) * 2, i, p)`.
pub fn fence_halves(Prepared { module, .. }: &mut Prepared) {
    let builder = Builder::new(module.context());
    let is_widening =
        |it: &Value| it.is(Opcode::LLVMFPExt) && it.operand(0).type_of().element().float_bits() == Some(16);
    for wide in module.instructions().filter(is_widening).collect::<Vec<_>>() {
        builder.after(wide);
        let fenced = builder.intrinsic(module, "llvm.arithmetic.fence", &[wide.type_of()], &[wide]);
        wide.replace_uses_with(fenced);
        fenced.set_operand(0, wide);
    }
}

/// LLVM rounds the product of two constants, though it fuses any other. A GPU that was not seen to fuse rounds it
/// too, and is left its cheapest instruction.
fn multiply_add<'c>(
    module: &Module<'c>,
    builder: &Builder<'c>,
    call: Value<'c>,
    device: &Assumptions,
) -> Option<Value<'c>> {
    let operands: Vec<_> = call.arguments().collect();
    let is_half = call.type_of().element().float_bits() == Some(16);
    if device.floats.fma == Fma::Fast && (device.is_gpu || !is_half) {
        return Some(builder.intrinsic(module, "llvm.fma", &[call.type_of()], &operands));
    }
    if device.is_gpu {
        return None;
    }
    let product = builder.binary(Opcode::LLVMFMul, operands[0], operands[1]);
    Some(builder.binary(Opcode::LLVMFAdd, product, operands[2]))
}

/// Of two zeros, x86 takes the second, and LLVM swaps the operands as it likes.
fn extremum<'c>(builder: &Builder<'c>, call: Value<'c>, order: RealPredicate) -> Value<'c> {
    let first = call.operand(0);
    let second = call.operand(1);
    let first_wins = builder.compare_floats(order, first, second);
    let second_is_nan = builder.compare_floats(RealPredicate::LLVMRealUNO, second, second);
    let takes_first = builder.binary(Opcode::LLVMOr, first_wins, second_is_nan);
    builder.select(takes_first, first, second)
}

/// Zero for a subnormal float or double. A comparison takes two of those as equal, so either may have been chosen.
fn flush<'c>(module: &Module<'c>, builder: &Builder<'c>, value: Value<'c>) -> Value<'c> {
    let ty = value.type_of();
    let Some(width @ (32 | 64)) = ty.element().float_bits() else { return value };
    let integer = module.context().integer(width).with_lanes_of(ty);
    let [bits, infinity, sign] =
        [value, ty.real(f64::INFINITY), ty.real(-0.0)].map(|float| builder.cast(Opcode::LLVMBitCast, float, integer));
    let exponent = builder.binary(Opcode::LLVMAnd, bits, infinity);
    let is_tiny = builder.compare(IntPredicate::LLVMIntEQ, exponent, integer.zero());
    let zero = builder.binary(Opcode::LLVMAnd, bits, sign);
    builder.cast(Opcode::LLVMBitCast, builder.select(is_tiny, zero, bits), ty)
}

fn is_narrow_conversion(instruction: &Value) -> bool {
    matches!(instruction.opcode(), Some(Opcode::LLVMFPToSI | Opcode::LLVMFPToUI))
        && instruction.type_of().element().bits() < Some(32)
}

/// A value that is too large for a byte or a short would wrap in scalar code and saturate in vectors.
fn convert_through_int<'c>(module: &Module<'c>, builder: &Builder<'c>, conversion: Value<'c>) {
    let narrow = conversion.type_of();
    let wide = module.context().integer(32).with_lanes_of(narrow);
    builder.before(conversion);
    let converted = builder.cast(Opcode::LLVMFPToSI, conversion.operand(0), wide);
    conversion.replace_with(builder.cast(Opcode::LLVMTrunc, converted, narrow));
}
