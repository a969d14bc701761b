//! Integers of 64 bits, and so global pointers, on a GPU that lacks them. Each is a pair of words.
//!
//! ```text
//! x: i64 = sext a; y = shl x, 2    =>    y.low = shl a, 2; y.high = or (shl (ashr a, 31), 2), (lshr a, 30)
//! ```
//!
//! The type remains only where the IR demands it: in a query, a ballot, the integer that an address is made from, and
//! the full product of two words. There `emit` writes it as a vector of two words.

mod conversion;
mod division;

use weft_ir::BinaryOp::{self, *};
use weft_ir::{Builder, CastOp, Flags, Intrinsic, Op, Predicate, Type, Value, Values};

use super::{Emulation, Operation};
use crate::Translation;
use crate::pair::{self, Pair};

const TWO_WORDS: Type = Type::I32.with_lanes(2);

const LOWERED: &str = "lowering leaves no such operation on 64 bits";

pub fn split(translation: &mut Translation) {
    super::apply(&Pairs, translation.module.to_mut());
}

struct Pairs;

impl Emulation for Pairs {
    fn parts(&self, ty: Type) -> (Type, u32) {
        if ty == Type::I64 { (Type::I32, 2) } else { (ty, 1) }
    }

    fn rewrite(&self, builder: &mut Builder, Operation { inst, args, from, to }: &Operation) -> Option<Values> {
        if matches!(inst.op, Op::Call(_)) || !from.iter().chain(to).any(|&ty| ty == Type::I64) {
            return None;
        }
        let arg = |at: usize| [args[at][0], args[at][1]];
        let result = match inst.op {
            Op::Compare(predicate, _) => {
                return Some(Values::from_elem(compare(builder, predicate, arg(0), arg(1)), 1));
            }
            Op::Cast(op, _) if from[0] == Type::I64 => {
                return Some(Values::from_elem(cast_from(builder, op, arg(0), (*to)?), 1));
            }
            Op::Cast(op, _) => cast_to(builder, op, args[0][0]),
            Op::Binary(op, _) => binary(builder, op, arg(0), arg(1)),
            Op::Select => pair::select(builder, args[0][0], arg(1), arg(2)),
            Op::Intrinsic(Intrinsic::Abs, _) => pair::sign_and_magnitude(builder, arg(0)).1,
            Op::Intrinsic(op, _) => extreme(builder, op, arg(0), arg(1)),
            Op::Query(_) | Op::SubGroup(_) | Op::Clock(_) => {
                let whole = builder.value(inst.op.clone(), args.first().map_or(&[], |parts| parts), Type::I64);
                words_of(builder, whole)
            }
            _ => unreachable!("{LOWERED}"),
        };
        Some(Values::from_slice(&result))
    }

    /// The position of the case that matches, or one that no case has.
    fn selector(&self, builder: &mut Builder, parts: &[Value], cases: &mut [u64]) -> Value {
        let &[low, high] = parts else { return parts[0] };
        let mut selector = builder.int(Type::I32, -1);
        for (position, case) in (0..).zip(cases) {
            let wanted = constant(builder, std::mem::replace(case, position));
            let matches = compare(builder, Predicate::Eq, [low, high], wanted);
            let position = builder.int(Type::I32, position as i64);
            selector = builder.select(matches, position, selector);
        }
        selector
    }
}

fn constant(builder: &mut Builder, bits: u64) -> Pair {
    [bits, bits >> 32].map(|word| builder.int(Type::I32, word as i64))
}

fn known(builder: &Builder, [low, high]: Pair) -> Option<u64> {
    Some((builder.function.bits_of(low)? | builder.function.bits_of(high)? << 32) as u64)
}

/// The bits of a scalar of 64.
fn words_of(builder: &mut Builder, whole: Value) -> Pair {
    let words = builder.value(Op::Cast(CastOp::Bitcast, Flags::NONE), &[whole], TWO_WORDS);
    [0, 1].map(|lane| builder.extract(words, lane))
}

fn from_words(builder: &mut Builder, x: Pair, to: Type) -> Value {
    let words = builder.build_vector(&x);
    builder.cast(CastOp::Bitcast, words, to)
}

fn cast_from(builder: &mut Builder, op: CastOp, x: Pair, to: Type) -> Value {
    match op {
        CastOp::Trunc => builder.resize(x[0], to.lane_bits(), false),
        CastOp::Bitcast => from_words(builder, x, to),
        CastOp::IntToPtr => {
            let whole = from_words(builder, x, Type::I64);
            builder.cast(op, whole, to)
        }
        CastOp::UiToFp | CastOp::SiToFp => conversion::to_float(builder, x, op == CastOp::SiToFp, to),
        _ => unreachable!("{LOWERED}"),
    }
}

fn cast_to(builder: &mut Builder, op: CastOp, x: Value) -> Pair {
    match op {
        CastOp::ZExt => [builder.resize(x, 32, false), builder.int(Type::I32, 0)],
        CastOp::SExt => {
            let low = builder.resize(x, 32, true);
            [low, builder.immediate(AShr, low, 31)]
        }
        CastOp::Bitcast => words_of(builder, x),
        CastOp::FpToUi | CastOp::FpToSi => conversion::from_float(builder, x, op == CastOp::FpToSi),
        _ => unreachable!("{LOWERED}"),
    }
}

fn compare(builder: &mut Builder, predicate: Predicate, a: Pair, b: Pair) -> Value {
    if a[1] == b[1] {
        return builder.compare(pair::unsigned(predicate), a[0], b[0]);
    }
    pair::compare(builder, predicate, a, b)
}

fn extreme(builder: &mut Builder, op: Intrinsic, a: Pair, b: Pair) -> Pair {
    let predicate = match op {
        Intrinsic::SMin => Predicate::Slt,
        Intrinsic::SMax => Predicate::Sgt,
        Intrinsic::UMin => Predicate::Ult,
        Intrinsic::UMax => Predicate::Ugt,
        _ => unreachable!("{LOWERED}"),
    };
    let is_first = compare(builder, predicate, a, b);
    pair::select(builder, is_first, a, b)
}

fn binary(builder: &mut Builder, op: BinaryOp, a: Pair, b: Pair) -> Pair {
    match (op, known(builder, b)) {
        (And | Or | Xor, _) => pair::word_by_word(builder, op, a, b),
        (Add | Sub, _) => pair::add_or_subtract(builder, op, a, b),
        (Mul, Some(factor)) if factor.is_power_of_two() => shift_by(builder, Shl, a, factor.ilog2()),
        (Mul, _) => pair::multiply(builder, a, b, high_product),
        (Shl | LShr | AShr, Some(amount)) => shift_by(builder, op, a, (amount % 64) as u32),
        (Shl | LShr | AShr, None) => pair::shift(builder, op, a, b[0]),
        (UDiv, _) => division::unsigned(builder, a, b).quotient,
        (URem, _) => division::unsigned(builder, a, b).remainder,
        (SDiv, _) => division::signed_quotient(builder, a, b),
        _ => unreachable!("{LOWERED}"),
    }
}

fn high_product(builder: &mut Builder, a: Value, b: Value) -> Value {
    let factors = [a, b].map(|word| builder.value(Op::Cast(CastOp::ZExt, Flags::NONE), &[word], Type::I64));
    let product = builder.value(Op::Binary(Mul, Flags::NONE), &factors, Type::I64);
    words_of(builder, product)[1]
}

/// A word that is known to be zero stays known, so that what follows can do without it.
fn shift_by(builder: &mut Builder, op: BinaryOp, [low, high]: Pair, amount: u32) -> Pair {
    let zero = builder.int(Type::I32, 0);
    let mut shift = |op, word, by: u32| if word == zero { zero } else { builder.immediate(op, word, by.into()) };
    match (op, amount) {
        (_, 0) => [low, high],
        (Shl, 32..) => [zero, shift(Shl, low, amount - 32)],
        (LShr, 32..) => [shift(LShr, high, amount - 32), zero],
        (_, 32..) => [shift(AShr, high, amount - 32), shift(AShr, high, 31)],
        (Shl, _) => {
            let [own, moved, kept] = [shift(Shl, low, amount), shift(LShr, low, 32 - amount), shift(Shl, high, amount)];
            [own, builder.binary(Or, kept, moved)]
        }
        _ => {
            let [own, moved, kept] = [shift(op, high, amount), shift(Shl, high, 32 - amount), shift(LShr, low, amount)];
            [builder.binary(Or, kept, moved), own]
        }
    }
}
