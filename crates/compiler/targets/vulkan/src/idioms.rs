//! Integer idioms that have a cheaper form in a shader. A GPU's registers have 32 bits, so each step on bytes or shorts
//! needs a mask.
//!
//! ```text
//! (int)(max(a, b) - min(a, b)), of bytes    =>    abs((int)a - (int)b)
//! ```

use weft_llvm::{Builder, Module, Opcode, Value};
use weft_optimizations::Optimization;

use weft_target_gpu::idioms::{absolute_difference, convert_by_bias, replace_unsigned};

use crate::Lowered;

pub fn choose_instructions(Lowered { module, features, .. }: &mut Lowered) -> Result<(), String> {
    let builder = Builder::new(module.context());
    for instruction in module.instructions().collect::<Vec<_>>() {
        builder.before(instruction);
        _ = match instruction.opcode() {
            Some(Opcode::LLVMSub) => subtract_in_words(module, &builder, instruction),
            Some(Opcode::LLVMUIToFP | Opcode::LLVMSIToFP) if features.converts_bytes_slowly => {
                convert_by_bias(module, &builder, instruction)
            }
            _ => None,
        };
    }
    module.run_passes("function(dce)", None)
}

fn subtract_in_words<'c>(module: &Module<'c>, builder: &Builder<'c>, difference: Value<'c>) -> Option<()> {
    let (operands, is_signed) = absolute_difference(difference)?;
    if difference.type_of().bits()? > 16 || !Optimization::AbsoluteDifferences.fires() {
        return None;
    }
    let int = module.context().integer(32);
    let extension = if is_signed { Opcode::LLVMSExt } else { Opcode::LLVMZExt };
    let [a, b] = operands.map(|operand| builder.cast(extension, operand, int));
    let arguments = [builder.binary(Opcode::LLVMSub, a, b), module.context().integer(1).zero()];
    replace_unsigned(builder, difference, builder.intrinsic(module, "llvm.abs", &[int], &arguments));
    Some(())
}
