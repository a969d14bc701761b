//! Floating-point functions, within the specification's bounds of the host's results in double precision.
//!
//! Those come from the `libm` crate. MinGW's C library gets `fma` and the sines of large numbers wrong.

use anyhow::{Result, ensure};
use half::f16;

use super::{
    Check,
    needs::{self, Need},
    rig::Rig,
};
use crate::opencl::{Argument, Plain};

const DOUBLE: &[Need] = &[Need::Extension("cl_khr_fp64")];
const HALF: &[Need] = &[Need::Extension("cl_khr_fp16")];

pub const CHECKS: &[Check] = &[
    Check { name: "float arithmetic", needs: &[], run: |rig| evaluate::<f32>(rig, ARITHMETIC) },
    Check { name: "float powers and logarithms", needs: &[], run: |rig| evaluate::<f32>(rig, POWERS) },
    Check { name: "float trigonometry", needs: &[], run: |rig| evaluate::<f32>(rig, TRIGONOMETRY) },
    Check { name: "double arithmetic", needs: DOUBLE, run: |rig| evaluate::<f64>(rig, ARITHMETIC) },
    Check { name: "double powers and logarithms", needs: DOUBLE, run: |rig| evaluate::<f64>(rig, POWERS) },
    Check { name: "double trigonometry", needs: DOUBLE, run: |rig| evaluate::<f64>(rig, TRIGONOMETRY) },
    Check { name: "half arithmetic", needs: HALF, run: |rig| evaluate::<f16>(rig, ARITHMETIC) },
    Check { name: "half powers and logarithms", needs: HALF, run: |rig| evaluate::<f16>(rig, POWERS) },
    Check { name: "half trigonometry", needs: HALF, run: |rig| evaluate::<f16>(rig, TRIGONOMETRY) },
];

/// An expression, its bounds in ulps as `float`, `double` and `half`, and its value.
type Function = (&'static str, [f64; 3], fn([f64; 3]) -> f64);

const EXACT: [f64; 3] = [0.0; 3];
const ROUNDED: [f64; 3] = [0.5; 3];

const ARITHMETIC: &[Function] = &[
    ("x + y", ROUNDED, |[x, y, _]| x + y),
    ("x * y", ROUNDED, |[x, y, _]| x * y),
    ("x / y", [2.5, 0.5, 1.0], |[x, y, _]| x / y),
    ("fma(x, y, z)", ROUNDED, |[x, y, z]| libm::fma(x, y, z)),
    ("sqrt(x)", [3.0, 0.5, 1.5], |[x, ..]| x.sqrt()),
    ("rsqrt(x)", [2.0, 2.0, 1.0], |[x, ..]| x.sqrt().recip()),
    ("fmod(x, y)", EXACT, |[x, y, _]| x % y),
    ("floor(x)", EXACT, |[x, ..]| x.floor()),
    ("rint(x)", EXACT, |[x, ..]| x.round_ties_even()),
    ("round(x)", EXACT, |[x, ..]| x.round()),
    ("fmax(fabs(x), fabs(y))", EXACT, |[x, y, _]| x.abs().max(y.abs())),
];

const POWERS: &[Function] = &[
    ("exp(x)", [3.0, 3.0, 2.0], |[x, ..]| libm::exp(x)),
    ("exp2(x)", [3.0, 3.0, 2.0], |[x, ..]| libm::exp2(x)),
    ("expm1(x)", [3.0, 3.0, 2.0], |[x, ..]| libm::expm1(x)),
    ("log(x)", [3.0, 3.0, 2.0], |[x, ..]| libm::log(x)),
    ("log2(x)", [3.0, 3.0, 2.0], |[x, ..]| libm::log2(x)),
    ("log1p(x)", [2.0, 2.0, 2.0], |[x, ..]| libm::log1p(x)),
    ("pow(x, y)", [16.0, 16.0, 4.0], |[x, y, _]| libm::pow(x, y)),
    ("hypot(x, y)", [4.0, 4.0, 2.0], |[x, y, _]| libm::hypot(x, y)),
];

const TRIGONOMETRY: &[Function] = &[
    ("sin(x)", [4.0, 4.0, 2.0], |[x, ..]| libm::sin(x)),
    ("cos(x)", [4.0, 4.0, 2.0], |[x, ..]| libm::cos(x)),
    ("tan(x)", [5.0, 5.0, 2.5], |[x, ..]| libm::tan(x)),
    ("asin(x)", [4.0, 4.0, 2.0], |[x, ..]| libm::asin(x)),
    ("acos(x)", [4.0, 4.0, 2.0], |[x, ..]| libm::acos(x)),
    ("atan2(x, y)", [6.0, 6.0, 2.0], |[x, y, _]| libm::atan2(x, y)),
    ("tanh(x)", [5.0, 5.0, 2.0], |[x, ..]| libm::tanh(x)),
];

/// The most by which the embedded profile's bounds for these functions exceed the full profile's.
const EMBEDDED_ALLOWANCE: f64 = 2.0;
/// The error of the host's own functions, in ulps of a double.
const REFERENCE_ERROR: f64 = 2.0;
const ITEMS: usize = 1 << 13;

trait Float: Plain + Into<f64> {
    const NAME: &str;
    /// Its place in a function's bounds.
    const COLUMN: usize;
    const CONFIGURATION: &str;
    const FRACTION_BITS: i32;
    const MAX_EXPONENT: i32;
    fn nearest(value: f64) -> Self;
}

macro_rules! floats {
    ($($type:ty: $name:literal, $column:literal, $configuration:literal, $nearest:expr;)*) => {$(
        impl Float for $type {
            const NAME: &str = $name;
            const COLUMN: usize = $column;
            const CONFIGURATION: &str = $configuration;
            const FRACTION_BITS: i32 = <$type>::MANTISSA_DIGITS as i32 - 1;
            const MAX_EXPONENT: i32 = <$type>::MAX_EXP - 1;
            fn nearest(value: f64) -> Self {
                $nearest(value)
            }
        }
    )*};
}

floats! {
    f32: "float", 0, "CL_DEVICE_SINGLE_FP_CONFIG", |value| value as f32;
    f64: "double", 1, "CL_DEVICE_DOUBLE_FP_CONFIG", std::convert::identity;
    f16: "half", 2, "CL_DEVICE_HALF_FP_CONFIG", f16::from_f64;
}

/// Special values, any bits, and mostly numbers of the size that programs use. No NaN signals.
fn operand<T: Float>(rig: &mut Rig) -> T {
    let sign = if rig.random.bool() { 1.0 } else { -1.0 };
    let value = match rig.random.u32(..8) {
        0 => sign * [0.0, 0.5, 1.0, 2.0, 2.5, 3.0, f64::INFINITY, f64::NAN][rig.random.usize(..8)],
        1 | 2 => rig.random::<T>(1)[0].into(),
        _ => sign * (1.0 + rig.random.f64()) * 2f64.powi(rig.random.i32(-6..6)),
    };
    T::nearest(if value.is_nan() { f64::NAN } else { value })
}

/// How far `found` is from `exact`, in ulps of `T`.
fn error<T: Float>(found: f64, exact: f64) -> f64 {
    if !exact.is_finite() || found.is_nan() {
        let agrees = found == exact || found.is_nan() && exact.is_nan();
        return if agrees { 0.0 } else { f64::INFINITY };
    }
    // An infinity stands for the number after the largest.
    let limit = 2f64.powi(T::MAX_EXPONENT + 1).min(f64::MAX);
    let [found, exact] = [found, exact].map(|value| value.clamp(-limit, limit));
    let exponent = (exact.to_bits() >> 52 & 0x7ff) as i32 - 1023;
    let exponent = exponent.clamp(1 - T::MAX_EXPONENT, T::MAX_EXPONENT);
    (found - exact).abs() / 2f64.powi(exponent) * 2f64.powi(T::FRACTION_BITS)
}

fn bound<T: Float>(rig: &Rig, bounds: [f64; 3]) -> f64 {
    let bound = bounds[T::COLUMN];
    if bound <= 0.5 {
        let truncates = !rig.properties.lists(T::CONFIGURATION, "CL_FP_ROUND_TO_NEAREST");
        return if truncates { bound * 2.0 } else { bound };
    }
    let for_profile = if needs::is_embedded(&rig.properties) { EMBEDDED_ALLOWANCE } else { 0.0 };
    let for_reference = if T::NAME == "double" { REFERENCE_ERROR } else { 0.0 };
    bound + for_profile + for_reference
}

fn evaluate<T: Float>(rig: &mut Rig, functions: &[Function]) -> Result<()> {
    let name = T::NAME;
    let statements: String = functions.iter().map(|(text, ..)| format!("*out = {text}, out += {ITEMS};\n")).collect();
    let kernel = rig.kernel(&format!(
        "kernel void check(global {name} *out, global const {name} *in) {{
            out += get_global_id(0), in += get_global_id(0) * 3;
            {name} x = in[0], y = in[1], z = in[2];
            {statements}
        }}"
    ))?;
    let input: Vec<[T; 3]> = (0..ITEMS).map(|_| [(); 3].map(|()| operand(rig))).collect();
    let buffer = rig.upload(&input)?;
    let output: Vec<T> = rig.compute(&kernel, ITEMS, None, ITEMS * functions.len(), &[Argument::Buffer(&buffer)])?;

    let keeps_subnormals = rig.properties.lists(T::CONFIGURATION, "CL_FP_DENORM");
    let has_infinities = rig.properties.lists(T::CONFIGURATION, "CL_FP_INF_NAN");
    let is_promised = |value: f64| {
        // A result that is a few ulps above the subnormals may be flushed too.
        let is_tiny = value != 0.0 && value.abs() < 2f64.powi(2 - T::MAX_EXPONENT);
        (keeps_subnormals || !is_tiny) && (has_infinities || T::nearest(value).into().is_finite())
    };
    let mut faults = Vec::new();
    for (&(text, bounds, function), results) in functions.iter().zip(output.chunks(ITEMS)) {
        let cases = input.iter().zip(results).filter_map(|(operands, &found)| {
            let operands = operands.map(Into::into);
            let exact = function(operands);
            let counts = operands.into_iter().chain([exact]).all(is_promised);
            counts.then(|| (error::<T>(found.into(), exact), operands, found.into(), exact))
        });
        let bound = bound::<T>(rig, bounds);
        let worst = cases.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|worst| worst.0 > bound);
        faults.extend(worst.map(|(ulps, operands, found, exact)| {
            format!(
                "{text} at {operands:?} is {found:?}, and not {exact:?}: {ulps:.1e} ulps, where {bound} are allowed"
            )
        }));
    }
    ensure!(faults.is_empty(), faults.join("; "));
    Ok(())
}
