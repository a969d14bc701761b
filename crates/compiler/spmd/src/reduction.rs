//! The operations that reductions are made of.

use weft_ir::{BinaryOp, Builder, Intrinsic, ReduceOp, Type, Value};

pub fn combine(out: &mut Builder, op: ReduceOp, a: Value, b: Value) -> Value {
    match op {
        ReduceOp::Add => out.binary(BinaryOp::Add, a, b),
        ReduceOp::Mul => out.binary(BinaryOp::Mul, a, b),
        ReduceOp::And => out.binary(BinaryOp::And, a, b),
        ReduceOp::Or => out.binary(BinaryOp::Or, a, b),
        ReduceOp::Xor => out.binary(BinaryOp::Xor, a, b),
        ReduceOp::FAdd => out.binary(BinaryOp::FAdd, a, b),
        ReduceOp::FMul => out.binary(BinaryOp::FMul, a, b),
        ReduceOp::SMin => out.intrinsic(Intrinsic::SMin, &[a, b]),
        ReduceOp::SMax => out.intrinsic(Intrinsic::SMax, &[a, b]),
        ReduceOp::UMin => out.intrinsic(Intrinsic::UMin, &[a, b]),
        ReduceOp::UMax => out.intrinsic(Intrinsic::UMax, &[a, b]),
        ReduceOp::FMin => out.intrinsic(Intrinsic::MinNum, &[a, b]),
        ReduceOp::FMax => out.intrinsic(Intrinsic::MaxNum, &[a, b]),
    }
}

/// The value that changes nothing when it is combined with another.
pub fn identity(out: &mut Builder, op: ReduceOp, ty: Type) -> Value {
    let sign = 1i64 << (ty.lane_bits() - 1);
    let bits = match op {
        ReduceOp::Add | ReduceOp::Or | ReduceOp::Xor | ReduceOp::UMax => 0,
        ReduceOp::Mul => 1,
        // All ones is a quiet NaN, which the float minimum and maximum ignore.
        ReduceOp::And | ReduceOp::UMin | ReduceOp::FMin | ReduceOp::FMax => -1,
        ReduceOp::SMin => sign.wrapping_sub(1),
        ReduceOp::SMax | ReduceOp::FAdd => sign,
        ReduceOp::FMul => match ty.lane_bits() {
            16 => 0x3c00,
            32 => 1f32.to_bits().into(),
            _ => 1f64.to_bits() as i64,
        },
    };
    out.int(ty, bits)
}
