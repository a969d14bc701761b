//! Changes the sign of a float in integer code, wherever its other bits can be seen. It follows all optimisation.
//!
//! LLVM makes `fneg` and `fabs` of integer code such as `as_uint(x) ^ 0x80000000`, since its own keep all other bits. A GPU's
//! are arithmetic, which may flush a subnormal number or replace a NaN, and so spoil an integer that a float only carries.
//!
//! ```text
//! store (fneg x)       =>    store (bitcast (xor (bitcast x), 0x80000000))
//! fmul (fneg x), y           fmul (fneg x), y
//! ```

use rustc_hash::FxHashSet;
use weft_llvm::{Builder, Module, Opcode, Value};

/// `apply` makes an `and` or an `xor` of integers.
pub fn keep_other_bits<'c>(
    module: &Module<'c>,
    apply: impl Fn(&Builder<'c>, Opcode, Value<'c>, Value<'c>) -> Value<'c>,
) {
    let builder = Builder::new(module.context());
    let seen = seen_floats(module);
    for change in module.instructions().filter(|it| seen.contains(it)).collect::<Vec<_>>() {
        let ty = change.type_of();
        let Some(width) = ty.element().float_bits() else { continue };
        let sign = 1 << (width - 1);
        let (opcode, mask) = match change.opcode() {
            Some(Opcode::LLVMFNeg) => (Opcode::LLVMXor, sign),
            _ if change.called_intrinsic().as_deref() == Some("llvm.fabs") => (Opcode::LLVMAnd, sign - 1),
            _ => continue,
        };
        let integer = module.context().integer(width).with_lanes_of(ty);
        builder.before(change);
        let bits = builder.cast(Opcode::LLVMBitCast, change.operand(0), integer);
        let changed = apply(&builder, opcode, bits, integer.with_bits(mask));
        change.replace_with(builder.cast(Opcode::LLVMBitCast, changed, ty));
    }
}

/// Those whose bits can reach anything but arithmetic.
fn seen_floats<'c>(module: &Module<'c>) -> FxHashSet<Value<'c>> {
    let mut seen = FxHashSet::default();
    let mut readers: Vec<_> = module.instructions().filter(|&it| !is_arithmetic(it) && !passes_bits_on(it)).collect();
    while let Some(reader) = readers.pop() {
        for operand in reader.operands().filter(|operand| operand.type_of().element().float_bits().is_some()) {
            if seen.insert(operand) && passes_bits_on(operand) {
                readers.push(operand);
            }
        }
    }
    seen
}

fn is_arithmetic(instruction: Value) -> bool {
    use Opcode::*;
    const INTRINSICS: [&str; 6] = ["fma", "fmuladd", "sqrt", "minnum", "maxnum", "floor"];
    let is_listed = |name: String| name.contains(".approx.") || INTRINSICS.contains(&&name["llvm.".len()..]);
    match instruction.opcode() {
        Some(LLVMFAdd | LLVMFSub | LLVMFMul | LLVMFDiv | LLVMFCmp) => true,
        Some(LLVMFPExt | LLVMFPTrunc | LLVMFPToSI | LLVMFPToUI) => true,
        _ => instruction.called_intrinsic().is_some_and(is_listed),
    }
}

fn passes_bits_on(value: Value) -> bool {
    use Opcode::*;
    match value.opcode() {
        Some(LLVMPHI | LLVMSelect | LLVMFreeze | LLVMFNeg) => true,
        Some(LLVMExtractElement | LLVMInsertElement | LLVMShuffleVector) => true,
        _ => matches!(value.called_intrinsic().as_deref(), Some("llvm.fabs" | "llvm.copysign")),
    }
}
