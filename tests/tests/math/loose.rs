//! The forms that trade accuracy for speed: half_, native_ and relaxed math.

use weft_tests::{Cl, skip_unless};

use crate::real::{Input, Trial};
use crate::reference::powr;

#[test]
fn half_forms_keep_ten_bits() {
    let trial = Trial::<f32>::new().unwrap();
    trial.check("half_exp(x)", 8192.0, |i| i.x.exp());
    trial.check("half_log2(x)", 8192.0, |i| i.x.log2());
    trial.check("half_tan(x)", 8192.0, |i| i.x.tan());
    trial.check("half_rsqrt(x)", 8192.0, |i| 1.0 / i.x.sqrt());
    trial.check("half_powr(x, y)", 8192.0, |i| powr(i.x, i.y));
}

/// The error is absolute for results under 1 and relative above.
fn check(expression: &str, options: &str, limit: f64, reference: fn(Input) -> f64) {
    let ordinary = |value: f64| (1e-3..20.0).contains(&value.abs());
    let mut results = Trial::<f32>::new().unwrap().results(expression, options);
    results.retain(|&(input, _)| ordinary(input.x) && ordinary(input.y) && reference(input).abs() < 1e30);
    assert!(results.len() > 100);
    for (input, got) in results {
        let wanted = reference(input);
        assert!(
            (got - wanted).abs() <= limit * wanted.abs().max(1.0),
            "{expression} of {input:?} is {got}, not {wanted}"
        );
    }
}

#[test]
fn native_forms_are_as_documented() {
    check("native_exp(x)", "", 4e-6, |i| i.x.exp());
    check("native_exp10(x)", "", 8e-6, |i| 10f64.powf(i.x));
    check("native_log(x)", "", 2e-6, |i| i.x.ln());
    check("native_log10(x)", "", 2e-6, |i| i.x.log10());
    check("native_sin(x)", "", 4e-6, |i| i.x.sin());
    check("native_cos(x)", "", 4e-6, |i| i.x.cos());
    check("native_tan(x / 16)", "", 4e-6, |i| (i.x / 16.0).tan());
    check("native_rsqrt(x)", "", 5e-4, |i| 1.0 / i.x.sqrt());
    check("native_powr(x, y)", "", 1e-4, |i| powr(i.x, i.y));
}

#[test]
fn relaxed_math_leaves_the_reductions_whole() {
    let options = "-cl-fast-relaxed-math";
    check("exp(x)", options, 4e-6, |i| i.x.exp());
    check("log(x)", options, 4e-7, |i| i.x.ln());
    check("sin(x)", options, 4e-7, |i| i.x.sin());
    check("pow(x, y)", options, 1e-4, |i| i.x.powf(i.y));
}

/// Softmax is written this way, with masked entries at minus infinity.
#[test]
fn quick_exponentials_reach_zero_and_infinity() {
    let trial = Trial::<f32>::new().unwrap();
    for (input, got) in trial.results("native_exp(x)", "").into_iter().filter(|(input, _)| input.x.abs() > 89.0) {
        assert_eq!(got, if input.x < 0.0 { 0.0 } else { f64::INFINITY }, "{input:?}");
    }
}

#[test]
fn native_sine_and_cosine_keep_their_error_up_to_a_thousand_and_stay_bounded_beyond() {
    skip_unless!(!Cl::new().is_cuda(), "these functions are the hardware's");
    let trial = Trial::<f32>::new().unwrap();
    for (expression, reference) in [("native_sin(x)", f64::sin as fn(f64) -> f64), ("native_cos(x)", f64::cos)] {
        for (input, got) in trial.results(expression, "").into_iter().filter(|(input, _)| input.x.is_finite()) {
            let wanted = if input.x.abs() <= 1000.0 { reference(input.x) } else { got.clamp(-1.0, 1.0) };
            assert!((got - wanted).abs() <= 3e-7, "{expression} of {} is {got}", input.x);
        }
    }
}
