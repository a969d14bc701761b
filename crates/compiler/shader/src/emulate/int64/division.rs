//! Division of pairs, without a loop: long division in digits of 16 bits (Knuth, *The Art of Computer Programming*,
//! 4.3.1, algorithm D). Operands that fit a word, as indices do, take one instruction instead.

use weft_ir::BinaryOp::*;
use weft_ir::{Builder, Intrinsic, Predicate, Type, Value};

use super::{binary, compare, constant, shift_by};
use crate::pair::{self, Pair};

pub struct Division {
    pub quotient: Pair,
    pub remainder: Pair,
}

pub fn signed_quotient(builder: &mut Builder, a: Pair, b: Pair) -> Pair {
    let (a_is_negative, a) = pair::sign_and_magnitude(builder, a);
    let (b_is_negative, b) = pair::sign_and_magnitude(builder, b);
    let quotient = unsigned(builder, a, b).quotient;
    let signs_differ = builder.binary(Xor, a_is_negative, b_is_negative);
    pair::negate_if(builder, signs_differ, quotient)
}

pub fn unsigned(builder: &mut Builder, a: Pair, b: Pair) -> Division {
    let quotient = quotient(builder, a, b);
    let product = binary(builder, Mul, quotient, b);
    Division { quotient, remainder: binary(builder, Sub, a, product) }
}

fn quotient(builder: &mut Builder, a: Pair, b: Pair) -> Pair {
    let of_words = |builder: &mut Builder| [builder.binary(UDiv, a[0], b[0]), builder.int(Type::I32, 0)];
    let high_words = builder.binary(Or, a[1], b[1]);
    if builder.is_zero(high_words) {
        return of_words(builder);
    }
    let short = builder.function.add_block();
    let long = builder.function.add_block();
    let (join, joined) = builder.add_block(&[Type::I32; 2]);
    let are_words = builder.compare_immediate(Predicate::Eq, high_words, 0);
    builder.branch(are_words, short, long);

    builder.block = short;
    let result = of_words(builder);
    builder.jump(join, &result);

    builder.block = long;
    let result = long_quotient(builder, a, b);
    builder.jump(join, &result);

    builder.block = join;
    [joined[0], joined[1]]
}

/// A divisor of two words is cut to its top 32 bits, and the dividend alike. That quotient is right, or one too large.
fn long_quotient(builder: &mut Builder, a: Pair, b: Pair) -> Pair {
    let (cut, divisor) = significant_word(builder, b);
    let dividend = pair::shift(builder, LShr, a, cut);
    let high = builder.binary(UDiv, dividend[1], divisor);
    let taken = builder.binary(Mul, high, divisor);
    let rest = builder.binary(Sub, dividend[1], taken);
    let estimate = [divide_by_word(builder, [dividend[0], rest], divisor), high];

    // From one less, the product cannot overflow. An estimate of 0 is right.
    let any_word = builder.binary(Or, estimate[0], estimate[1]);
    let [zero, one] = [0, 1].map(|value| constant(builder, value));
    let step = [builder.intrinsic(Intrinsic::UMin, &[any_word, one[0]]), zero[1]];
    let lower = binary(builder, Sub, estimate, step);
    let product = binary(builder, Mul, lower, b);
    let remainder = binary(builder, Sub, a, product);
    let holds_another = compare(builder, Predicate::Uge, remainder, b);
    pair::select(builder, holds_another, estimate, lower)
}

/// The least shift to the right that leaves one word, and that word.
pub fn significant_word(builder: &mut Builder, x: Pair) -> (Value, Value) {
    let zeros = builder.intrinsic(Intrinsic::Ctlz, &[x[1]]);
    let width = builder.int(Type::I32, 32);
    let amount = builder.binary(Sub, width, zeros);
    (amount, pair::shift(builder, LShr, x, amount)[0])
}

/// The dividend's high word is less than the divisor, so the quotient fits a word.
fn divide_by_word(builder: &mut Builder, dividend: Pair, divisor: Value) -> Value {
    let zeros = builder.intrinsic(Intrinsic::Ctlz, &[divisor]);
    let divisor = builder.binary(Shl, divisor, zeros);
    let [low, mut rest] = pair::shift(builder, Shl, dividend, zeros);
    let mut quotient = builder.int(Type::I32, 0);
    for next in [builder.immediate(LShr, low, 16), builder.immediate(And, low, 0xffff)] {
        let digit;
        (digit, rest) = next_digit(builder, rest, next, divisor);
        let earlier = builder.immediate(Shl, quotient, 16);
        quotient = builder.binary(Or, earlier, digit);
    }
    quotient
}

/// The quotient and the remainder of `rest << 16 | next`, by a divisor that is over `rest` and has its top bit set.
fn next_digit(builder: &mut Builder, rest: Value, next: Value, divisor: Value) -> (Value, Value) {
    let zero = builder.int(Type::I32, 0);
    let top = builder.immediate(LShr, divisor, 16);
    let mut digit = builder.binary(UDiv, rest, top);
    let [low, high] = shift_by(builder, Shl, [rest, zero], 16);
    let dividend = [builder.binary(Or, low, next), high];
    let product = binary(builder, Mul, [digit, zero], [divisor, zero]);
    let mut remainder = binary(builder, Sub, dividend, product);
    // The estimate is at most 2 too large.
    for _ in 0..2 {
        let sign = builder.immediate(AShr, remainder[1], 31);
        let restored = builder.binary(And, divisor, sign);
        digit = builder.binary(Add, digit, sign);
        remainder = binary(builder, Add, remainder, [restored, zero]);
    }
    (digit, remainder[0])
}
