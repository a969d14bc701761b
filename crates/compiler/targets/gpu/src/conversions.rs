//! On NVIDIA's GPUs the conversion of a byte or a short runs at an eighth of the rate of an addition.
//!
//! ```text
//! (float)byte    =>    as_float(byte + 0x4b400000) - 0x1.8p23
//! ```

use weft_llvm::{Builder, Module, Opcode, Value};
use weft_optimizations::Optimization;

/// Around this float, the last place of the mantissa is 1.
const BIAS: f32 = (3 << 22) as f32;

/// The builder stands before the conversion, which is left without users.
pub fn convert_by_bias<'c>(module: &Module<'c>, builder: &Builder<'c>, conversion: Value<'c>) -> Option<()> {
    let integer = conversion.operand(0);
    let int = module.context().integer(32);
    let bits = integer.type_of().bits()?;
    let is_narrow = match integer.opcode() {
        _ if bits != 32 => matches!(bits, 8 | 16),
        Some(Opcode::LLVMAnd) => integer.operand(1).as_integer()? <= u16::MAX.into(),
        Some(Opcode::LLVMLShr) => integer.operand(1).as_integer()? >= u16::BITS.into(),
        _ => false,
    };
    if !is_narrow || conversion.type_of().float_bits() != Some(32) || !Optimization::ConvertByBias.fires() {
        return None;
    }
    let float = conversion.type_of();
    let extension = if conversion.is(Opcode::LLVMSIToFP) { Opcode::LLVMSExt } else { Opcode::LLVMZExt };
    let extended = builder.cast(extension, integer, int);
    let sum = builder.binary(Opcode::LLVMAdd, extended, int.constant(BIAS.to_bits().into()));
    let biased = builder.cast(Opcode::LLVMBitCast, sum, float);
    conversion.replace_uses_with(builder.binary(Opcode::LLVMFSub, biased, float.real(BIAS.into())));
    Some(())
}
