//! Builds the high half of a 64-bit product from the products of 32-bit halves, which vector units have.
//!
//! ```text
//! umul_high x, y    =>    high(x) * high(y) + the carries of the other three products
//! ```

use weft_ir::{BinaryOp, Builder, Function, Intrinsic, Op, Value};

use crate::rewrite::{instructions, one, rewrite};

fn is_high_product(op: &Op) -> bool {
    matches!(op, Op::Intrinsic(Intrinsic::UMulHigh, _))
}

pub fn split(function: &mut Function) {
    if instructions(function).any(|inst| is_high_product(&inst.op)) {
        rewrite(function, |out, inst| is_high_product(&inst.op).then(|| from_halves(out, &inst.args)).and_then(one));
    }
}

/// The low and the high one.
fn halves(out: &mut Builder, value: Value) -> [Value; 2] {
    [out.immediate(BinaryOp::And, value, u32::MAX.into()), out.immediate(BinaryOp::LShr, value, 32)]
}

fn multiply_add(out: &mut Builder, a: Value, b: Value, addend: Value) -> Value {
    let product = out.binary(BinaryOp::Mul, a, b);
    out.binary(BinaryOp::Add, product, addend)
}

fn from_halves(out: &mut Builder, factors: &[Value]) -> Value {
    let [x_low, x_high] = halves(out, factors[0]);
    let [y_low, y_high] = halves(out, factors[1]);
    let lowest = out.binary(BinaryOp::Mul, x_low, y_low);
    let [_, carry] = halves(out, lowest);
    let first = multiply_add(out, x_high, y_low, carry);
    let [first_low, first_carry] = halves(out, first);
    let second = multiply_add(out, x_low, y_high, first_low);
    let [_, second_carry] = halves(out, second);
    let highest = multiply_add(out, x_high, y_high, first_carry);
    out.binary(BinaryOp::Add, highest, second_carry)
}
