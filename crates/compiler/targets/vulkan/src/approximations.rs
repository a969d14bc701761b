//! Shows the GPU's driver again those operands of approximate operations that need no hiding.
//!
//! ```text
//! fdiv x, (opaque (load p))    =>    fdiv x, (load p)
//! fdiv x, (opaque 4.0)               fmul x, 0.25
//! ```

use weft_llvm::{Builder, Opcode, Value};
use weft_optimizations::Optimization;
use weft_prepare::{OPAQUE, is_approximate};
use weft_target_gpu::unknown::{exact_reciprocal, unknown_values};

use crate::Lowered;

pub fn reveal_operands(Lowered { module, kernel, .. }: &mut Lowered) {
    let builder = Builder::new(module.context());
    for function in module.definitions() {
        let hidden: Vec<_> = function.instructions().filter(|&it| OPAQUE.is_called_by(it)).collect();
        if hidden.is_empty() {
            continue;
        }
        let unknown =
            unknown_values(function, function == *kernel, |it| is_approximate(it) || OPAQUE.is_called_by(*it));
        for call in hidden {
            if unknown.contains(&call.operand(0)) && Optimization::UnknownOperands.fires() {
                call.replace_with(call.operand(0));
            } else if let Some(reciprocal) = exact_reciprocal(call.operand(0)) {
                multiply_in_place_of_dividing(&builder, call, reciprocal);
            }
        }
    }
}

fn multiply_in_place_of_dividing<'c>(builder: &Builder<'c>, divisor: Value<'c>, reciprocal: Value<'c>) {
    let divides =
        |user: &Value<'c>| user.is(Opcode::LLVMFDiv) && user.operand(1) == divisor && user.operand(0) != divisor;
    for division in divisor.users().filter(divides).collect::<Vec<_>>() {
        if Optimization::ReciprocalDivisors.fires() {
            builder.before(division);
            division.replace_with(builder.binary(Opcode::LLVMFMul, division.operand(0), reciprocal));
        }
    }
}
