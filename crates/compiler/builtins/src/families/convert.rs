//! The conversions, with every rounding mode and with saturation, on whole vectors.
//!
//! None changes the device's rounding mode. A directed rounding takes the nearest value, and steps back from it if it
//! went the wrong way.
//!
//! ```text
//! convert_float_rtn(i)   =>   f = (float)i;  (int)f > i ? the float below f : f
//! ```

use crate::builder::{Builder, Value};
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

pub fn define(b: &Builder, signature: &Signature, arguments: &[Value]) -> Option<Value> {
    let (name, rounding) = Rounding::split(signature.name.strip_prefix("convert_")?);
    let saturated = name.ends_with("_sat");
    let to = type_named(name.strip_suffix("_sat").unwrap_or(name))?;
    let &[x] = arguments else { return None };
    if x.ty.lanes != to.lanes || x.ty.space().is_some() {
        return None;
    }
    Some(match (x.ty.is_float(), to.is_float()) {
        (_, true) => to_float(b, x, to, rounding.unwrap_or(Rounding::Even)),
        (true, false) => to_integer(b, x, to, rounding.unwrap_or(Rounding::Zero), saturated),
        (false, false) if saturated => saturate(b, x, to),
        (false, false) => b.cast(x, to),
    })
}

/// Reads a name such as `uchar4`.
fn type_named(name: &str) -> Option<Type> {
    ARITHMETIC.into_iter().find_map(|(scalar, scalar_name, _)| {
        let lanes = lanes_named(name.strip_prefix(scalar_name)?)?;
        Some(Type { scalar, lanes })
    })
}

/// From one integer type to another.
pub fn saturate(b: &Builder, x: Value, to: Type) -> Value {
    let x = if to.min() > x.ty.min() { b.max(x, to.min()) } else { x };
    let x = if to.max() < x.ty.max() { b.min(x, to.max()) } else { x };
    b.cast(x, to)
}

/// It avoids LLVM's saturating conversions, which x86 takes one lane at a time.
pub fn to_integer(b: &Builder, x: Value, to: Type, rounding: Rounding, saturated: bool) -> Value {
    let x = if x.ty.bits() == 16 { b.cast(x, FLOAT) } else { x };
    let to = x.ty.with_element(to);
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
    if to.bits() < x.ty.precision() {
        truncate(b.select(b.lt(whole, to.max()), whole, to.max()))
    } else {
        b.select(b.lt(whole, to.max() + 1), truncate(whole), to.max())
    }
}

pub fn to_float(b: &Builder, x: Value, to: Type, rounding: Rounding) -> Value {
    let exact = if x.ty.is_float() { x.ty.bits() <= to.bits() } else { x.ty.bits() <= to.precision() };
    if to.bits() == 16 && !exact && x.ty.scalar != FLOAT.scalar {
        // Processors convert to half from float alone. An integer that float would round is past half's range.
        let single = if x.ty.is_float() { round_to_odd(b, x) } else { to_float(b, x, FLOAT, rounding) };
        return to_float(b, single, to, rounding);
    }
    let may_leave_zero = x.ty.is_float() && !exact && matches!(rounding, Rounding::Up | Rounding::Down);
    let x = if may_leave_zero && to.bits() == 16 { make_normal(b, x) } else { x };
    let nearest = b.cast(x, to);
    if exact || rounding == Rounding::Even {
        return nearest;
    }
    let (above, below) = if x.ty.is_float() {
        let back = b.cast(nearest, x.ty);
        (b.gt(back, x), b.lt(back, x))
    } else {
        let fits = b.lt(nearest, x.ty.max() + 1);
        let back = b.cast(nearest, x.ty);
        let above = b.select(fits, b.gt(back, x), 1);
        let below = b.select(fits, b.lt(back, x), 0);
        (above, below)
    };
    let bits = b.bitcast(nearest, nearest.ty.signed());
    let negative = b.lt(bits, 0);
    let upward = b.select(negative, bits.ty.constant(-1), 1);
    let stepped = match rounding {
        Rounding::Up => b.select(below, b.add(bits, upward), bits),
        Rounding::Down => b.select(above, b.sub(bits, upward), bits),
        _ => {
            let is_too_far_from_zero = b.select(negative, below, above);
            b.select(is_too_far_from_zero, b.sub(bits, 1), bits)
        }
    };
    if may_leave_zero && to.bits() == 32 {
        let is_tiny = b.lt(b.intrinsic("fabs", &[x]), x.ty.float_constant(f32::MIN_POSITIVE.into()));
        return b.bitcast(b.select(is_tiny, subnormal_bits(b, x, rounding), stepped), nearest.ty);
    }
    b.bitcast(stepped, nearest.ty)
}

/// The bits of the float for a double below the normal floats. They count the least one, so no device flushes them.
fn subnormal_bits(b: &Builder, x: Value, rounding: Rounding) -> Value {
    let least_float = f64::from(f32::from_bits(1));
    let units = b.mul(x, x.ty.float_constant(least_float.recip()));
    let count = to_integer(b, units, x.ty.with_element(INT), rounding, true);
    let sign = b.select(b.lt(b.bitcast(x, x.ty.signed()), 0), count.ty.constant(i32::MIN), 0);
    b.or(b.intrinsic_without_poison("abs", count), sign)
}

/// Replaces a subnormal float, which a device may compare as zero, by a normal one that gives the same half.
fn make_normal(b: &Builder, x: Value) -> Value {
    let least_normal = f32::MIN_POSITIVE.to_bits();
    let bits = b.bitcast(x, x.ty.unsigned());
    let magnitude = b.and(bits, i32::MAX);
    let is_subnormal = b.lt(b.sub(magnitude, 1), least_normal - 1);
    b.bitcast(b.select(is_subnormal, b.or(bits, least_normal), bits), x.ty)
}

/// An inexact result gets an odd last digit, so that rounding it again gives what one rounding would.
fn round_to_odd(b: &Builder, x: Value) -> Value {
    let truncated = to_float(b, x, FLOAT, Rounding::Zero);
    let back = b.cast(truncated, x.ty);
    let inexact = b.cast(b.ne(back, x), INT);
    let bits = b.bitcast(truncated, inexact.ty);
    b.bitcast(b.or(bits, inexact), truncated.ty)
}
