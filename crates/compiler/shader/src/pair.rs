//! Arithmetic on an integer that is held as two words, of either 32 or 64 bits.
//!
//! ```text
//! x = add a, b    =>    low = add a.low, b.low; high = add (add a.high, b.high), (low < a.low)
//! ```

use weft_ir::BinaryOp::{self, *};
use weft_ir::{Builder, Predicate, Value};

/// The low word, then the high word.
pub type Pair = [Value; 2];

/// The same comparison, of unsigned integers.
pub fn unsigned(predicate: Predicate) -> Predicate {
    match predicate {
        Predicate::Slt => Predicate::Ult,
        Predicate::Sle => Predicate::Ule,
        Predicate::Sgt => Predicate::Ugt,
        Predicate::Sge => Predicate::Uge,
        other => other,
    }
}

pub fn compare(builder: &mut Builder, predicate: Predicate, a: Pair, b: Pair) -> Value {
    let tie = builder.compare(Predicate::Eq, a[1], b[1]);
    let by_low = builder.compare(unsigned(predicate), a[0], b[0]);
    let by_high = builder.compare(predicate, a[1], b[1]);
    builder.select(tie, by_low, by_high)
}

pub fn select(builder: &mut Builder, condition: Value, a: Pair, b: Pair) -> Pair {
    [0, 1].map(|word| builder.select(condition, a[word], b[word]))
}

/// The operation on each word alone.
pub fn word_by_word(builder: &mut Builder, op: BinaryOp, a: Pair, b: Pair) -> Pair {
    [0, 1].map(|word| builder.binary(op, a[word], b[word]))
}

/// `op` is `Add` or `Sub`.
pub fn add_or_subtract(builder: &mut Builder, op: BinaryOp, a: Pair, b: Pair) -> Pair {
    let [low, high] = word_by_word(builder, op, a, b);
    let carried = builder.compare(if op == Add { Predicate::Ult } else { Predicate::Ugt }, low, a[0]);
    let [one, zero] = [1, 0].map(|value| builder.int(builder.type_of(low), value));
    let carry = builder.select(carried, one, zero);
    [low, builder.binary(op, high, carry)]
}

/// `high_product` gives the high word of the product of two unsigned words.
pub fn multiply(
    builder: &mut Builder,
    a: Pair,
    b: Pair,
    high_product: fn(&mut Builder, Value, Value) -> Value,
) -> Pair {
    let [low, left, right] = [(0, 0), (0, 1), (1, 0)].map(|(x, y)| builder.binary(Mul, a[x], b[y]));
    let cross = builder.binary(Add, left, right);
    let high = high_product(builder, a[0], b[0]);
    [low, builder.binary(Add, high, cross)]
}

pub fn shift(builder: &mut Builder, op: BinaryOp, [low, high]: Pair, amount: Value) -> Pair {
    let word = builder.type_of(low);
    let last = i64::from(word.lane_bits() - 1);
    // Bits move from the giver into the taker.
    let [giver, taker] = if op == Shl { [low, high] } else { [high, low] };
    let [forward, back] = if op == Shl { [Shl, LShr] } else { [LShr, Shl] };
    let within = builder.immediate(And, amount, last);
    let given = builder.binary(op, giver, within);
    let kept = builder.binary(forward, taker, within);
    let once = builder.immediate(back, giver, 1);
    let further = builder.immediate(Xor, within, last);
    let moved = builder.binary(back, once, further);
    let taken = builder.binary(Or, kept, moved);
    let filler = if op == AShr { builder.immediate(AShr, high, last) } else { builder.int(word, 0) };
    let is_far = builder.compare_immediate(Predicate::Uge, amount, last + 1);
    let giver = builder.select(is_far, filler, given);
    let taker = builder.select(is_far, given, taken);
    if op == Shl { [giver, taker] } else { [taker, giver] }
}

/// `0 - x` if the condition holds, and otherwise `x`.
pub fn negate_if(builder: &mut Builder, condition: Value, x: Pair) -> Pair {
    let zero = builder.int(builder.type_of(x[0]), 0);
    let negated = add_or_subtract(builder, Sub, [zero; 2], x);
    select(builder, condition, negated, x)
}

/// Whether it is negative, and its size.
pub fn sign_and_magnitude(builder: &mut Builder, x: Pair) -> (Value, Pair) {
    let is_negative = builder.compare_immediate(Predicate::Slt, x[1], 0);
    (is_negative, negate_if(builder, is_negative, x))
}
