//! Conversions in every rounding mode, with and without saturation.

use weft_tests::{Cl, skip_unless, sys::*};

use crate::expression::{BATCH, evaluate, evaluate_integers, integer_types, integers, wrap};

type Round = fn(f64) -> f64;

pub const MODES: [(&str, Round); 4] =
    [("rte", f64::round_ties_even), ("rtz", f64::trunc), ("rtp", f64::ceil), ("rtn", f64::floor)];

/// A floating-point type's significant bits and largest exponent.
pub const HALF: (i32, i32) = (11, 15);
const FLOAT: (i32, i32) = (24, 127);

/// Rounds to a narrower floating-point type.
pub fn round_to((precision, top): (i32, i32), round: Round, value: f64) -> f64 {
    let exponent = (value.to_bits() >> 52 & 0x7ff) as i32 - 1023;
    let unit = 2f64.powi(exponent.clamp(1 - top, top + 1) + 1 - precision);
    let (rounded, largest) = (round(value / unit) * unit, (2.0 - 2f64.powi(1 - precision)) * 2f64.powi(top));
    let outward = round(0.75f64.copysign(value)) != 0.0;
    match rounded.abs() > largest && value.is_finite() {
        true => if outward { f64::INFINITY } else { largest }.copysign(value),
        false => rounded,
    }
}

/// Values on, between and next to those of the narrower types, and the special ones.
pub fn reals(seed: u64) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut values = vec![0.0, -0.0, f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 65519.9, 65520.0, -1e300, 1e-300];
    values.extend(
        [7, 8, 15, 16, 31, 32, 63, 64].into_iter().flat_map(|bits| [1.0, -1.0].map(|sign| sign * 2f64.powi(bits))),
    );
    values.resize_with(16 * BATCH, || {
        let digits = (random.i32(..) >> [6, 19, 28][random.usize(..3)]) as f64;
        let value = digits * 2f64.powi([random.i32(-40..45), -1][random.usize(..2)]);
        [value, value.next_up(), value.next_down()][random.usize(..3)]
    });
    values
}

pub fn same(a: f64, b: f64) -> bool {
    a.to_bits() == b.to_bits() || a.is_nan() && b.is_nan()
}

#[test]
fn integers_saturate_to_every_integer_type() {
    let (cl, mut random) = (Cl::new(), fastrand::Rng::with_seed(2));
    let expressions: Vec<_> = integer_types().map(|(to, ..)| format!("convert_{to}#_sat(x)")).collect();
    for (from, min, max) in integer_types() {
        let inputs = [integers(&mut random, min, max)];
        for ((to, min, max), results) in integer_types().zip(evaluate_integers(&cl, &from, 4, &expressions, &inputs)) {
            let expected: Vec<_> = inputs[0].iter().map(|&value| value.clamp(min, max) as u64).collect();
            assert_eq!(results, expected, "{from} to {to}");
        }
    }
}

#[test]
fn floats_round_and_saturate_to_every_integer_type() {
    let cl = Cl::new();
    let values: Vec<_> = reals(3).into_iter().map(|value| value as f32).collect();
    let inputs = [values.iter().map(|value| value.to_bits().into()).collect()];
    for ((to, min, max), lanes) in integer_types().flat_map(|to| [(to.clone(), 1), (to, 3)]) {
        let expressions = MODES.map(|(mode, _)| format!("convert_{to}#_sat_{mode}(as_float#(x))"));
        for ((mode, round), results) in
            MODES.into_iter().zip(evaluate_integers(&cl, "uint", lanes, &expressions, &inputs))
        {
            for (&value, found) in values.iter().zip(results) {
                let expected = (round(value.into()) as i128).clamp(min, max);
                assert_eq!(wrap(found.into(), min, max), expected, "{value} to {to}, {mode}");
            }
        }
    }
}

#[test]
fn integers_round_to_float_in_every_mode() {
    let (cl, mut random) = (Cl::new(), fastrand::Rng::with_seed(4));
    let expressions = MODES.map(|(mode, _)| format!("as_uint#(convert_float#_{mode}(x))"));
    for (from, min, max) in integer_types().skip(4) {
        let inputs = [integers(&mut random, min, max)];
        let results = evaluate_integers(&cl, &from, 2, &expressions, &inputs);
        for (at, &value) in inputs[0].iter().enumerate() {
            let nearest = value as f32;
            let down = if nearest as i128 > value { nearest.next_down() } else { nearest };
            let up = if (nearest as i128) < value { nearest.next_up() } else { nearest };
            let found = [0, 1, 2, 3].map(|mode| f32::from_bits(results[mode][at] as u32));
            assert_eq!(found, [nearest, if value < 0 { up } else { down }, up, down], "{from} {value}");
        }
    }
}

#[test]
fn doubles_are_rounded_once_to_float_and_to_half() {
    let cl = Cl::new();
    skip_unless!(cl.has_extension("cl_khr_fp64") && cl.has_extension("cl_khr_fp16"), "no double, or no half");
    let may_flush = cl.device_info::<u64>(CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_DENORM == 0;
    let inputs = [reals(5)];
    for (to, limits, lanes) in [("float", FLOAT, 1), ("float", FLOAT, 16), ("half", HALF, 1), ("half", HALF, 4)] {
        let expressions = MODES.map(|(mode, _)| format!("convert_{to}#_{mode}(x)"));
        for ((mode, round), results) in
            MODES.into_iter().zip(evaluate(&cl, "double", "double", lanes, &expressions, &inputs))
        {
            for (&value, found) in inputs[0].iter().zip(results) {
                let expected = round_to(limits, round, value);
                let is_flushed = may_flush && to == "float" && value.abs() < f32::MIN_POSITIVE.into() && found == 0.0;
                assert!(same(found, expected) || is_flushed, "{value:e} to {to}, {mode}, gave {found:e}");
            }
        }
    }
}
