//! Each approximated function stays within the specification's limit, and gets its special values right.

use std::f64::consts::PI;

use crate::real::{Input, Real, Trial, for_each_type};
use crate::reference::*;

/// An expression, its limits in ulp for half and for the wider types, and its reference.
type Case = (&'static str, f64, f64, fn(Input) -> f64);

fn check<T: Real>(trial: &Trial<T>, cases: &[Case]) {
    for &(expression, for_half, for_wider, reference) in cases {
        trial.check(expression, if T::NAME == "half" { for_half } else { for_wider }, reference);
    }
}

for_each_type!(exponentials_and_logarithms);
fn exponentials_and_logarithms<T: Real>(trial: &Trial<T>) {
    let cases: &[Case] = &[
        ("exp(x)", 2.0, 3.0, |i| i.x.exp()),
        ("exp2(x)", 2.0, 3.0, |i| i.x.exp2()),
        ("exp10(x)", 2.0, 3.0, |i| 10f64.powf(i.x)),
        ("expm1(x)", 2.0, 3.0, |i| i.x.exp_m1()),
        ("log(x)", 2.0, 3.0, |i| i.x.ln()),
        ("log2(x)", 2.0, 3.0, |i| i.x.log2()),
        ("log10(x)", 2.0, 3.0, |i| i.x.log10()),
        ("log1p(x)", 2.0, 2.0, |i| i.x.ln_1p()),
    ];
    check(trial, cases);
}

for_each_type!(hyperbolic_functions);
fn hyperbolic_functions<T: Real>(trial: &Trial<T>) {
    let cases: &[Case] = &[
        ("sinh(x)", 2.0, 4.0, |i| i.x.sinh()),
        ("cosh(x)", 2.0, 4.0, |i| i.x.cosh()),
        ("tanh(x)", 2.0, 5.0, |i| i.x.tanh()),
        ("asinh(x)", 2.0, 4.0, |i| asinh(i.x)),
        ("acosh(x)", 2.0, 4.0, |i| acosh(i.x)),
        ("atanh(x)", 2.0, 5.0, |i| atanh(i.x)),
    ];
    check(trial, cases);
}

for_each_type!(trigonometric_functions);
fn trigonometric_functions<T: Real>(trial: &Trial<T>) {
    let cases: &[Case] = &[
        ("sin(x)", 2.0, 4.0, |i| i.x.sin()),
        ("cos(x)", 2.0, 4.0, |i| i.x.cos()),
        ("tan(x)", 2.0, 5.0, |i| i.x.tan()),
        ("z = sincos(x, &other), n & 1 ? z : other", 2.0, 4.0, |i| if i.n & 1 == 1 { i.x.sin() } else { i.x.cos() }),
        ("sinpi(x)", 2.0, 4.0, |i| sinpi(i.x)),
        ("cospi(x)", 2.0, 4.0, |i| cospi(i.x)),
        ("tanpi(x)", 2.0, 6.0, |i| sinpi(i.x) / cospi(i.x)),
    ];
    check(trial, cases);
}

#[test]
fn huge_floats_beside_a_multiple_of_a_quadrant_keep_their_digits() {
    // The nearest for each word of 2 / pi at which a reduction starts.
    let nearest = [(10838702, -2), (10741887, 11), (10057457, 62), (16367173, 72), (12438944, 103)];
    let angles = nearest.map(|(mantissa, exponent)| mantissa as f32 * 2f32.powi(exponent));
    let signed = angles.into_iter().flat_map(|angle| [angle, -angle]);
    trigonometric_functions(&Trial::new().unwrap().with_x(signed.cycle()));
}

for_each_type!(inverse_trigonometric_functions);
fn inverse_trigonometric_functions<T: Real>(trial: &Trial<T>) {
    let cases: &[Case] = &[
        ("asin(x)", 2.0, 4.0, |i| i.x.asin()),
        ("acos(x)", 2.0, 4.0, |i| i.x.acos()),
        ("atan(x)", 2.0, 5.0, |i| i.x.atan()),
        ("atan2(y, x)", 2.0, 6.0, |i| i.y.atan2(i.x)),
        ("asinpi(x)", 2.0, 5.0, |i| i.x.asin() / PI),
        ("acospi(x)", 2.0, 5.0, |i| i.x.acos() / PI),
        ("atanpi(x)", 2.0, 5.0, |i| i.x.atan() / PI),
        ("atan2pi(y, x)", 2.0, 6.0, |i| i.y.atan2(i.x) / PI),
    ];
    check(trial, cases);
}

for_each_type!(powers_and_roots);
fn powers_and_roots<T: Real>(trial: &Trial<T>) {
    let cases: &[Case] = &[
        ("pow(x, y)", 4.0, 16.0, |i| i.x.powf(i.y)),
        ("pow(x, (T)3)", 4.0, 16.0, |i| i.x.powf(3.0)),
        ("powr(x, y)", 4.0, 16.0, |i| powr(i.x, i.y)),
        ("pown(x, n)", 4.0, 16.0, |i| i.x.powf(i.n.into())),
        ("rootn(x, n)", 4.0, 16.0, |i| rootn(i.x, i.n)),
        ("x / y", 1.0, 2.5, |i| i.x / i.y),
        ("(T)(MAXFLOAT / 4) / fmax(x, (T)(MAXFLOAT / 2))", 1.0, 2.5, |i| {
            let [a, b] = [4.0, 2.0].map(|part| T::round(f64::from(f32::MAX / part)).value());
            a / fmax(i.x, b)
        }),
        ("sqrt(x)", 1.0, 3.0, |i| i.x.sqrt()),
        ("rsqrt(x)", 1.0, 2.0, |i| 1.0 / i.x.sqrt()),
        ("cbrt(x)", 2.0, 2.0, |i| cbrt(i.x)),
        ("hypot(x, y)", 2.0, 4.0, |i| i.x.hypot(i.y)),
    ];
    check(trial, cases);
}

for_each_type!(error_and_gamma_functions);
fn error_and_gamma_functions<T: Real>(trial: &Trial<T>) {
    let cases: &[Case] = &[
        ("erf(x)", 4.0, 16.0, |i| erf(i.x)),
        ("erfc(x)", 4.0, 16.0, |i| erfc(i.x)),
        ("tgamma(x)", 4.0, 16.0, |i| tgamma(i.x)),
        // The specification sets no limit. Weft keeps this one for positive arguments.
        ("lgamma(fabs(x))", 4.0, 16.0, |i| lgamma(i.x.abs())),
        ("lgamma_r(x, &count), x == floor(x) || isnan(x) ? 0 : count", 0.0, 0.0, |i| {
            if i.x == i.x.floor() || i.x.is_nan() { 0.0 } else { 1f64.copysign(tgamma(i.x)) }
        }),
    ];
    check(trial, cases);
}
