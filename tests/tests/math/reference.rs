//! The functions that Rust lacks, in double precision. Each is good to an ulp or two, and that error counts against
//! the limits of the device's double.

use std::f64::consts::PI;

#[link(name = "m")]
unsafe extern "C" {
    #[link_name = "acosh"]
    safe fn acosh_from_one(x: f64) -> f64;
    pub safe fn asinh(x: f64) -> f64;
    pub safe fn atanh(x: f64) -> f64;
    pub safe fn erf(x: f64) -> f64;
    pub safe fn erfc(x: f64) -> f64;
    pub safe fn ldexp(x: f64, n: i32) -> f64;
    pub safe fn lgamma(x: f64) -> f64;
    pub safe fn logb(x: f64) -> f64;
    pub safe fn remainder(x: f64, y: f64) -> f64;
    pub safe fn tgamma(x: f64) -> f64;
}

/// musl's gives a number for some that are far below zero.
pub fn acosh(x: f64) -> f64 {
    if x < 1.0 { f64::NAN } else { acosh_from_one(x) }
}

/// On Arm, Rust's `max` does not pass over a signalling NaN.
pub fn fmax(x: f64, y: f64) -> f64 {
    if x.is_nan() || y > x { y } else { x }
}

pub fn fmin(x: f64, y: f64) -> f64 {
    -fmax(-x, -y)
}

/// C libraries differ by several ulp, which one Newton step removes.
pub fn cbrt(x: f64) -> f64 {
    if x != 0.0 && x.abs() < 1e-200 {
        return ldexp(cbrt(ldexp(x, 300)), -100);
    }
    let (y, square) = (x.cbrt(), x.cbrt() * x.cbrt());
    let excess = square.mul_add(y, -x) + y.mul_add(y, -square) * y;
    if y.is_normal() { y - excess / (3.0 * square) } else { y }
}

pub fn sinpi(x: f64) -> f64 {
    let turn = remainder(x, 2.0);
    let near = if turn.abs() > 0.5 { 1f64.copysign(turn) - turn } else { turn };
    if near == 0.0 { 0f64.copysign(x) } else { (near * PI).sin() }
}

pub fn cospi(x: f64) -> f64 {
    ((0.5 - remainder(x, 2.0).abs()) * PI).sin()
}

pub fn powr(x: f64, y: f64) -> f64 {
    let undefined = x < 0.0 || (x.ln() * y).is_nan();
    if undefined { f64::NAN } else { x.abs().powf(y) }
}

pub fn rootn(x: f64, n: i32) -> f64 {
    if n == 0 || x < 0.0 && n % 2 == 0 {
        return f64::NAN;
    }
    let (count, inverse) = (f64::from(n), 1.0 / f64::from(n));
    let mut root = x.abs().powf(inverse);
    if root.is_normal() {
        root += root * (x.abs().ln() * (-inverse).mul_add(count, 1.0) / count);
    }
    if n % 2 == 0 { root } else { root.copysign(x) }
}
