//! The conversions, with every rounding mode and with saturation, on whole vectors.
//!
//! None changes the device's rounding mode. A directed rounding takes the nearest value, and steps back from it if it
//! went the wrong way.

use crate::body::{Body, Value};
use crate::signature::Signature;
use crate::types::{ARITHMETIC, FLOAT, INT, Type, lanes_named};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    Even,
    Zero,
    Up,
    Down,
}

impl Rounding {
    /// Takes the mode off the end of a name.
    pub fn split(name: &str) -> (&str, Option<Self>) {
        let modes = [("_rte", Self::Even), ("_rtz", Self::Zero), ("_rtp", Self::Up), ("_rtn", Self::Down)];
        let found = modes.into_iter().find_map(|(suffix, mode)| Some((name.strip_suffix(suffix)?, Some(mode))));
        found.unwrap_or((name, None))
    }
}

pub fn define(b: &Body, signature: &Signature, arguments: &[Value]) -> Option<Value> {
    let (name, rounding) = Rounding::split(signature.name.strip_prefix("convert_")?);
    let (name, saturated) = name.strip_suffix("_sat").map_or((name, false), |name| (name, true));
    let to = ARITHMETIC
        .iter()
        .find_map(|&(scalar, word, _)| Some(Type::of(scalar).with_lanes(lanes_named(name.strip_prefix(word)?)?)))?;
    let &[x] = arguments else { return None };
    if x.of.lanes != to.lanes || x.of.space().is_some() {
        return None;
    }
    Some(match (x.of.is_float(), to.is_float()) {
        (_, true) => to_float(b, x, to, rounding.unwrap_or(Rounding::Even)),
        (true, false) => to_integer(b, x, to, rounding.unwrap_or(Rounding::Zero), saturated),
        (false, false) if saturated => saturate(b, x, to),
        (false, false) => b.cast(x, to),
    })
}

/// From one integer type to another.
pub fn saturate(b: &Body, x: Value, to: Type) -> Value {
    let x = if to.min() > x.of.min() { b.max(x, to.min()) } else { x };
    b.cast(if to.max() < x.of.max() { b.min(x, to.max()) } else { x }, to)
}

/// It avoids LLVM's saturating conversions, which x86 takes one lane at a time.
pub fn to_integer(b: &Body, x: Value, to: Type, rounding: Rounding, saturated: bool) -> Value {
    let x = if x.of.bits() == 16 { b.cast(x, FLOAT) } else { x };
    let to = x.of.holding(to);
    let whole = match rounding {
        Rounding::Zero => x,
        Rounding::Even => b.intrinsic("roundeven", &[x]),
        Rounding::Up => b.intrinsic("ceil", &[x]),
        Rounding::Down => b.intrinsic("floor", &[x]),
    };
    let truncate = |x| b.cast(b.cast(x, if to.bits() < 32 { INT } else { to }), to);
    if !saturated {
        return b.emit(to, format_args!("freeze {}", truncate(whole)));
    }
    let whole = if to.is_signed() { b.select(b.eq(x, x), whole, 0) } else { whole };
    let whole = b.select(b.gt(whole, to.min()), whole, to.min());
    if to.bits() < x.of.precision() {
        truncate(b.select(b.lt(whole, to.max()), whole, to.max()))
    } else {
        b.select(b.lt(whole, to.max() + 1), truncate(whole), to.max())
    }
}

pub fn to_float(b: &Body, x: Value, to: Type, rounding: Rounding) -> Value {
    let exact = if x.of.is_float() { x.of.bits() <= to.bits() } else { x.of.bits() <= to.precision() };
    if to.bits() == 16 && !exact && x.of.scalar != FLOAT.scalar {
        // Processors convert to half from float alone. An integer that float would round is past half's range.
        let twice = x.of.is_float() && rounding == Rounding::Even;
        return to_float(b, if twice { to_odd_float(b, x) } else { to_float(b, x, FLOAT, rounding) }, to, rounding);
    }
    let nearest = b.cast(x, to);
    if exact || rounding == Rounding::Even {
        return nearest;
    }
    let (above, below) = if x.of.is_float() {
        let back = b.cast(nearest, x.of);
        (b.gt(back, x), b.lt(back, x))
    } else {
        let (fits, back) = (b.lt(nearest, x.of.max() + 1), b.cast(nearest, x.of));
        (b.select(fits, b.gt(back, x), 1), b.select(fits, b.lt(back, x), 0))
    };
    let bits = b.reinterpret(nearest, nearest.of.signed());
    let negative = b.lt(bits, 0);
    let upward = b.select(negative, bits.of.number(-1), 1);
    let stepped = match rounding {
        Rounding::Up => b.select(below, b.add(bits, upward), bits),
        Rounding::Down => b.select(above, b.sub(bits, upward), bits),
        _ => b.select(b.select(negative, below, above), b.sub(bits, 1), bits),
    };
    b.reinterpret(stepped, nearest.of)
}

/// An inexact result gets an odd last digit, so that rounding it again gives what one rounding would.
fn to_odd_float(b: &Body, x: Value) -> Value {
    let truncated = to_float(b, x, FLOAT, Rounding::Zero);
    let inexact = b.cast(b.ne(b.cast(truncated, x.of), x), INT);
    b.reinterpret(b.or(b.reinterpret(truncated, inexact.of), inexact), truncated.of)
}
