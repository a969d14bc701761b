//! Settles how each float operation rounds, so that every version of a kernel gives the same bits.
//!
//! What LLVM makes of a permission, such as to regroup sums or to fuse a product, depends on the constants that it sees,
//! on unrolling and on the width of vectors. So permissions are used here or not at all, and then dropped.
//!
//! ```text
//! p = fmul fast a, b        s = fma a, b, c
//! s = fadd fast p, c   =>   q = fmul s, 0.1
//! q = fdiv fast s, 10.0
//! ```

use weft_ir::Flags;
use weft_llvm::{Builder, Module, Opcode, RealPredicate, Value};
use weft_optimizations::Optimization;

use super::Plan;

/// Uses the source's permissions. Nothing may yet depend on the launch or the effort.
pub fn use_permissions(module: &Module) -> Result<(), String> {
    let instructions = || module.functions().flat_map(Value::instructions);
    let is_relaxed =
        |instruction: Value| instruction.flags().has(Flags::CONTRACT) || instruction.flags().has(Flags::RECIPROCAL);
    if !instructions().any(is_relaxed) {
        return Ok(());
    }
    module.run_passes("function(sroa)", None)?;
    let builder = Builder::new(module.context());
    for division in instructions().filter(|it| it.opcode() == Some(Opcode::LLVMFDiv)).collect::<Vec<_>>() {
        multiply_by_reciprocal(&builder, division);
    }
    let is_sum = |instruction: &Value| matches!(instruction.opcode(), Some(Opcode::LLVMFAdd | Opcode::LLVMFSub));
    for sum in instructions().filter(is_sum).collect::<Vec<_>>() {
        contract(module, &builder, sum);
    }
    Ok(())
}

fn replace<'c>(old: Value<'c>, new: Value<'c>) {
    old.replace_uses_with(new);
    old.erase();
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
        replace(division, product.with_flags(division.flags()));
    }
}

fn contract<'c>(module: &Module<'c>, builder: &Builder<'c>, sum: Value<'c>) {
    let may_fuse = |product: Value| {
        product.opcode() == Some(Opcode::LLVMFMul)
            && product.flags().has(Flags::CONTRACT)
            && product.users().nth(1).is_none()
    };
    let Some(side) = (0..2).find(|&side| may_fuse(sum.operand(side))) else { return };
    if !sum.flags().has(Flags::CONTRACT) || !Optimization::ContractProducts.fires() {
        return;
    }
    builder.before(sum);
    let product = sum.operand(side);
    let mut operands = [product.operand(0), product.operand(1), sum.operand(1 - side)];
    if sum.opcode() == Some(Opcode::LLVMFSub) {
        let subtracted = if side == 0 { 2 } else { 0 };
        operands[subtracted] = builder.negate_float(operands[subtracted]);
    }
    replace(sum, builder.intrinsic(module, "llvm.fmuladd", &[sum.type_of()], &operands));
    product.erase();
}

/// Gives each operation that LLVM may do in several ways one meaning. It must precede any folding of constants, and
/// follow the linking of the library again.
pub fn fix_meanings(module: &Module, plan: Plan) {
    module.drop_fast_math();
    let builder = Builder::new(module.context());
    for function in module.functions().collect::<Vec<_>>() {
        let Some(name) = function.intrinsic_name() else { continue };
        for call in function.users().collect::<Vec<_>>() {
            builder.before(call);
            let fixed = match name.as_str() {
                "llvm.fmuladd" => multiply_add(module, &builder, call, plan),
                "llvm.minnum" if !plan.is_gpu => Some(extremum(&builder, call, RealPredicate::LLVMRealOLT)),
                "llvm.maxnum" if !plan.is_gpu => Some(extremum(&builder, call, RealPredicate::LLVMRealOGT)),
                _ => break,
            };
            fixed.inspect(|&fixed| replace(call, fixed));
        }
    }
    if !plan.is_gpu {
        let conversions: Vec<_> =
            module.functions().flat_map(Value::instructions).filter(is_narrow_conversion).collect();
        conversions.into_iter().for_each(|conversion| convert_through_int(module, &builder, conversion));
    }
}

/// LLVM rounds the product of two constants, though it fuses any other. A GPU that is not known to fuse is left to
/// choose, and has one version of each kernel.
fn multiply_add<'c>(module: &Module<'c>, builder: &Builder<'c>, call: Value<'c>, plan: Plan) -> Option<Value<'c>> {
    let operands: Vec<_> = call.arguments().collect();
    let is_half = call.type_of().element().float_bits() == Some(16);
    if plan.has_fma && (plan.is_gpu || !is_half) {
        return Some(builder.intrinsic(module, "llvm.fma", &[call.type_of()], &operands));
    }
    (!plan.is_gpu).then(|| {
        let product = builder.binary(Opcode::LLVMFMul, operands[0], operands[1]);
        builder.binary(Opcode::LLVMFAdd, product, operands[2])
    })
}

/// Of two zeros, x86 takes the second, and LLVM swaps the operands as it likes.
fn extremum<'c>(builder: &Builder<'c>, call: Value<'c>, order: RealPredicate) -> Value<'c> {
    let (first, second) = (call.operand(0), call.operand(1));
    let wins = builder.compare_floats(order, first, second);
    let second_is_nan = builder.compare_floats(RealPredicate::LLVMRealUNO, second, second);
    builder.select(builder.binary(Opcode::LLVMOr, wins, second_is_nan), first, second)
}

fn is_narrow_conversion(instruction: &Value) -> bool {
    matches!(instruction.opcode(), Some(Opcode::LLVMFPToSI | Opcode::LLVMFPToUI))
        && instruction.type_of().element().bits() < Some(32)
}

/// A value that is too large for a byte or a short would wrap in scalar code and saturate in vectors.
fn convert_through_int<'c>(module: &Module<'c>, builder: &Builder<'c>, conversion: Value<'c>) {
    let (narrow, int) = (conversion.type_of(), module.context().integer(32));
    let wide = narrow.lanes().map_or(int, |lanes| int.vector(lanes));
    builder.before(conversion);
    let converted = builder.cast(Opcode::LLVMFPToSI, conversion.operand(0), wide);
    replace(conversion, builder.cast(Opcode::LLVMTrunc, converted, narrow));
}
