//! Conversions between pairs and floats, with the one rounding that OpenCL asks for.

use weft_ir::BinaryOp::*;
use weft_ir::{Builder, CastOp, Constant, Intrinsic, Predicate, Type, Value};

use super::division::significant_word;
use crate::pair::{self, Pair};

fn power_of_two(builder: &mut Builder, ty: Type, exponent: i32) -> Value {
    let value = 2f64.powi(exponent);
    let bits = if ty == Type::F64 { value.to_bits() } else { (value as f32).to_bits().into() };
    builder.function.constant(ty, Constant::Bits(bits.into()))
}

pub fn to_float(builder: &mut Builder, x: Pair, signed: bool, to: Type) -> Value {
    if builder.is_zero(x[1]) {
        return builder.cast(CastOp::UiToFp, x[0], to);
    }
    if to == Type::F64 {
        // Only the sum is rounded.
        let low = builder.cast(CastOp::UiToFp, x[0], to);
        let high = builder.cast(if signed { CastOp::SiToFp } else { CastOp::UiToFp }, x[1], to);
        let weight = power_of_two(builder, to, 32);
        let weighted = builder.binary(FMul, high, weight);
        return builder.binary(FAdd, weighted, low);
    }
    let single = if signed {
        let (is_negative, magnitude) = pair::sign_and_magnitude(builder, x);
        let size = unsigned_to_single(builder, magnitude);
        let negated = builder.intrinsic(Intrinsic::FNeg, &[size]);
        builder.select(is_negative, negated, size)
    } else {
        unsigned_to_single(builder, x)
    };
    // Whatever a half can hold was converted exactly.
    builder.cast(CastOp::FpTrunc, single, to)
}

/// The top 32 bits are converted, with a sticky bit for all below them.
fn unsigned_to_single(builder: &mut Builder, x: Pair) -> Value {
    const EXPONENT_BIAS: i64 = 127;
    const FRACTION_BITS: i64 = 23;
    let (dropped, top) = significant_word(builder, x);
    let [zero, one] = [0, 1].map(|value| builder.int(Type::I32, value));
    let restored = pair::shift(builder, Shl, [top, zero], dropped);
    let lost = builder.binary(Xor, restored[0], x[0]);
    let sticky = builder.intrinsic(Intrinsic::UMin, &[lost, one]);
    let marked = builder.binary(Or, top, sticky);
    let rounded = builder.cast(CastOp::UiToFp, marked, Type::F32);
    let exponent = builder.immediate(Add, dropped, EXPONENT_BIAS);
    let scale = builder.immediate(Shl, exponent, FRACTION_BITS);
    let scale = builder.cast(CastOp::Bitcast, scale, Type::F32);
    builder.binary(FMul, rounded, scale)
}

/// Every step is exact.
pub fn from_float(builder: &mut Builder, x: Value, signed: bool) -> Pair {
    let ty = if builder.type_of(x) == Type::F64 { Type::F64 } else { Type::F32 };
    let x = builder.cast(CastOp::FpExt, x, ty);
    let size = builder.intrinsic(Intrinsic::FAbs, &[x]);
    let [down, up] = [-32, 32].map(|exponent| power_of_two(builder, ty, exponent));
    let scaled = builder.binary(FMul, size, down);
    let high = builder.cast(CastOp::FpToUi, scaled, Type::I32);
    let whole = builder.cast(CastOp::UiToFp, high, ty);
    let taken = builder.binary(FMul, whole, up);
    let rest = builder.binary(FSub, size, taken);
    let magnitude = [builder.cast(CastOp::FpToUi, rest, Type::I32), high];
    if !signed {
        return magnitude;
    }
    let is_negative = builder.compare_immediate(Predicate::FOlt, x, 0);
    pair::negate_if(builder, is_negative, magnitude)
}
