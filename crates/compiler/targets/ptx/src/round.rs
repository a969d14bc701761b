//! Arguments that the host has found to be multiples of 16. Programs that keep many arrays in one buffer pass such
//! offsets, and neighbouring loads from them can then be one.
//!
//! ```text
//! kernel k(char *p, ulong offset) { ... p + offset ... }    =>    kernel k(aligned(16) char *p, ulong offset) { ... p + (offset & -16) ... }
//! ```

use weft_llvm::{Builder, Opcode};
use weft_optimizations::Optimization;

use crate::Lowered;

/// The bytes in the GPU's widest access.
const ROUND: u64 = 16;

pub fn assume_multiples(&mut Lowered { ref module, kernel, variant, .. }: &mut Lowered) {
    if variant.round_arguments == 0 || !Optimization::RoundArguments.fires() {
        return;
    }
    let builder = Builder::new(module.context());
    builder.at_entry(kernel);
    for (at, parameter) in
        (0..u64::BITS).zip(kernel.parameters()).filter(|(at, _)| variant.round_arguments >> at & 1 == 1)
    {
        if parameter.type_of().space().is_some() {
            kernel.put_attribute(Some(at), "align", kernel.parameter_attribute(at, "align").unwrap_or(1).max(ROUND));
        } else {
            let rounded = builder.binary(Opcode::LLVMAnd, parameter, parameter.type_of().constant(!(ROUND - 1)));
            parameter.replace_uses_with(rounded);
            rounded.set_operand(0, parameter);
        }
    }
}
