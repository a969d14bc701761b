//! Bounds on integers, from the operations that give them.

use weft_ir::{BinaryOp, CastOp, Function, Intrinsic, Op, Value};

/// How deep a value is searched.
const DEPTH: u32 = 5;

/// The largest value that an integer of at most 64 bits can have, read as unsigned.
pub fn upper_bound(function: &Function, value: Value) -> u64 {
    bound(function, value, DEPTH)
}

/// It saturates for a wider integer.
fn bound(function: &Function, value: Value, depth: u32) -> u64 {
    let any = u64::MAX >> (64 - function.type_of(value).lane_bits().min(64));
    if let Some(bits) = function.bits_of(value) {
        return u64::try_from(bits).unwrap_or(any);
    }
    let is_integer = function.type_of(value).lane_bits() <= 64 && depth > 0;
    let Some(inst) = function.defining_inst(value).filter(|_| is_integer) else { return any };
    let arg = |index: usize| bound(function, inst.args[index], depth - 1);
    let count =
        inst.args.get(1).and_then(|&operand| function.signed_of(operand)).filter(|count| (0..64).contains(count));
    let found = match (&inst.op, count) {
        (Op::Cast(CastOp::ZExt | CastOp::Trunc, _), _) => Some(arg(0)),
        (Op::Binary(BinaryOp::And, _) | Op::Intrinsic(Intrinsic::UMin, _), _) => Some(arg(0).min(arg(1))),
        (Op::Binary(BinaryOp::Or | BinaryOp::Xor, _), _) => u64::MAX.checked_shr((arg(0) | arg(1)).leading_zeros()),
        (Op::Binary(BinaryOp::Add, _), _) => arg(0).checked_add(arg(1)),
        (Op::Binary(BinaryOp::Mul, _), _) => arg(0).checked_mul(arg(1)),
        (Op::Binary(BinaryOp::Shl, _), Some(count)) => arg(0).checked_mul(1 << count),
        (Op::Binary(BinaryOp::LShr, _), Some(count)) => Some(arg(0) >> count),
        (Op::Binary(BinaryOp::URem, _), _) => arg(1).checked_sub(1),
        (Op::Select, _) => Some(arg(1).max(arg(2))),
        _ => None,
    };
    found.map_or(any, |found| found.min(any))
}
