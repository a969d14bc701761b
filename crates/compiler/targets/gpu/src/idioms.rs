//! Idioms with narrow integers, for which the targets have cheaper forms.
//!
//! ```text
//! (float)byte    =>    as_float(byte + 0x4b400000) - 0x1.8p23
//! ```

use weft_llvm::{Builder, Module, Opcode, Value};
use weft_optimizations::Optimization;

/// Around this float, the last place of the mantissa is 1.
const BIAS: f32 = (3 << 22) as f32;

/// On NVIDIA's GPUs the conversion of a byte or a short runs at an eighth of the rate of an addition. The builder stands
/// before the conversion, which is left without users.
pub fn convert_by_bias<'c>(module: &Module<'c>, builder: &Builder<'c>, conversion: Value<'c>) -> Option<()> {
    let integer = conversion.operand(0);
    let int = module.context().integer(32).with_lanes_of(integer.type_of());
    let bits = integer.type_of().element().bits()?;
    let is_narrow = match integer.opcode() {
        _ if bits != 32 => matches!(bits, 8 | 16),
        Some(Opcode::LLVMAnd) => integer.operand(1).as_integer()? <= u16::MAX.into(),
        Some(Opcode::LLVMLShr) => integer.operand(1).as_integer()? >= u16::BITS.into(),
        _ => false,
    };
    if !is_narrow || conversion.type_of().element().float_bits() != Some(32) || !Optimization::ConvertByBias.fires() {
        return None;
    }
    let float = conversion.type_of();
    let extension = if conversion.is(Opcode::LLVMSIToFP) { Opcode::LLVMSExt } else { Opcode::LLVMZExt };
    let extended = builder.cast(extension, integer, int);
    let sum = builder.binary(Opcode::LLVMAdd, extended, int.with_bits(BIAS.to_bits().into()));
    let biased = builder.cast(Opcode::LLVMBitCast, sum, float);
    conversion.replace_uses_with(builder.binary(Opcode::LLVMFSub, biased, float.real(BIAS.into())));
    Some(())
}

/// The operands of `max(a, b) - min(a, b)`, and whether they are signed.
pub fn absolute_difference(difference: Value) -> Option<([Value; 2], bool)> {
    let [larger, smaller] = [0, 1].map(|at| difference.operand(at));
    let is_signed = match (larger.called_intrinsic()?.as_str(), smaller.called_intrinsic()?.as_str()) {
        ("llvm.umax", "llvm.umin") => false,
        ("llvm.smax", "llvm.smin") => true,
        _ => return None,
    };
    let [a, b] = [0, 1].map(|at| larger.operand(at));
    [[a, b], [b, a]].contains(&[0, 1].map(|at| smaller.operand(at))).then_some(([a, b], is_signed))
}

/// Replaces an integer, and its extensions by zeros, with a word of the same unsigned value.
pub fn replace_unsigned<'c>(builder: &Builder<'c>, integer: Value<'c>, word: Value<'c>) {
    let resized = |to: Value<'c>| {
        let resize = if to.type_of().bits() < Some(32) { Opcode::LLVMTrunc } else { Opcode::LLVMZExt };
        builder.cast(resize, word, to.type_of())
    };
    for extended in integer.users().filter(|user| user.is(Opcode::LLVMZExt)).collect::<Vec<_>>() {
        extended.replace_uses_with(resized(extended));
    }
    integer.replace_uses_with(resized(integer));
}
