//! Expands the intrinsics that some target lacks, and that need no library.
//!
//! ```text
//! n = llvm.lround(x)    =>    n = (long)llvm.round(x)
//! ```

use weft_llvm::{Builder, IntPredicate, Module, Opcode, Value};

/// What `FLT_ROUNDS` is for rounding to the nearest.
const TO_NEAREST: u64 = 1;

pub fn expand<'c>(module: &Module<'c>, builder: &Builder<'c>, call: Value<'c>) -> Option<()> {
    let name = call.called_intrinsic()?;
    let ty = call.type_of();
    let round_to_integer = |rounding| {
        let x = call.operand(0);
        let whole = builder.intrinsic(module, rounding, &[x.type_of()], &[x]);
        // C promises 64 bits of a `long long`, and not every target converts a float to more.
        let narrow = if ty.bits() > Some(64) { module.context().integer(64) } else { ty };
        let integer = builder.cast(Opcode::LLVMFPToSI, whole, narrow);
        builder.cast(Opcode::LLVMSExt, integer, ty)
    };
    let result = match name.strip_prefix("llvm.")? {
        "lround" | "llround" => round_to_integer("llvm.round"),
        "lrint" | "llrint" => round_to_integer("llvm.roundeven"),
        "canonicalize" | "arithmetic.fence" => call.operand(0),
        "get.rounding" => ty.constant(TO_NEAREST),
        "allow.runtime.check" => ty.all_ones(),
        "smul.with.overflow" => checked_product(builder, call, Opcode::LLVMSDiv)?,
        "umul.with.overflow" => checked_product(builder, call, Opcode::LLVMUDiv)?,
        // Every allocation that stays has a fixed place.
        "stacksave" => ty.zero(),
        "stackrestore" | "clear_cache" => {
            call.erase();
            return Some(());
        }
        _ => return None,
    };
    call.replace_with(result);
    Some(())
}

/// A product has overflowed if dividing it by one factor does not give the other.
fn checked_product<'c>(builder: &Builder<'c>, call: Value<'c>, divide: Opcode) -> Option<Value<'c>> {
    let x = call.operand(0);
    let y = call.operand(1);
    let ty = x.type_of();
    let bits = ty.bits().filter(|&bits| bits <= u128::BITS)?;
    let equals = |a, b| builder.compare(IntPredicate::LLVMIntEQ, a, b);
    let product = builder.binary(Opcode::LLVMMul, x, y);

    // A factor of 0, or of -1 with a sign, cannot be divided by, and overflows only as -1 times the least number.
    let is_zero = equals(x, ty.zero());
    let never = is_zero.type_of().zero();
    let is_minus_one = if divide == Opcode::LLVMSDiv { equals(x, ty.all_ones()) } else { never };
    let is_special = builder.binary(Opcode::LLVMOr, is_zero, is_minus_one);
    let is_least = equals(y, ty.with_bits(1 << (bits - 1)));
    let special_overflow = builder.binary(Opcode::LLVMAnd, is_minus_one, is_least);

    let divisor = builder.select(is_special, ty.constant(1), x);
    let quotient = builder.binary(divide, product, divisor);
    let differs = builder.compare(IntPredicate::LLVMIntNE, quotient, y);
    let overflow = builder.select(is_special, special_overflow, differs);
    let with_product = builder.insert_field(call.type_of().poison(), product, 0);
    Some(builder.insert_field(with_product, overflow, 1))
}
