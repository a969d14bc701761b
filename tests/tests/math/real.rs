//! The three floating-point types, their inputs, and errors in units of the last place.

use half::f16;
use weft_tests::{Cl, Plain, sys::*};

pub const COUNT: usize = 4096;

pub const PRAGMAS: &str = "#ifdef cl_khr_fp16\n#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n#endif\n";

/// A floating-point type, named by the host type that carries its bits.
pub trait Real: Plain {
    const NAME: &str;
    const DIGITS: i32;
    const MAX_EXPONENT: i32;
    const CONFIG: cl_device_info;

    fn round(value: f64) -> Self;
    fn from_bits(bits: u64) -> Self;
    fn value(self) -> f64;

    fn config(cl: &Cl) -> cl_device_fp_config {
        cl.device_info(Self::CONFIG)
    }

    fn min_normal() -> f64 {
        2f64.powi(2 - Self::MAX_EXPONENT)
    }
}

macro_rules! real {
    ($host:ty, $name:literal, $limits:ty, $config:ident, $round:expr, $from_bits:expr, $value:expr) => {
        impl Real for $host {
            const NAME: &str = $name;
            const DIGITS: i32 = <$limits>::MANTISSA_DIGITS as i32;
            const MAX_EXPONENT: i32 = <$limits>::MAX_EXP;
            const CONFIG: cl_device_info = $config;

            fn round(value: f64) -> Self {
                $round(value)
            }

            fn from_bits(bits: u64) -> Self {
                $from_bits(bits as _)
            }

            fn value(self) -> f64 {
                $value(self)
            }
        }
    };
}
real!(f32, "float", f32, CL_DEVICE_SINGLE_FP_CONFIG, |x| x as f32, f32::from_bits, f64::from);
real!(f64, "double", f64, CL_DEVICE_DOUBLE_FP_CONFIG, f64::from, f64::from_bits, f64::from);
real!(u16, "half", f16, CL_DEVICE_HALF_FP_CONFIG, round_to_half, u16::from_le, |x| f16::from_bits(x).to_f64());

/// Rounds once: `f16::from_f64` may go through `f32`.
fn round_to_half(value: f64) -> u16 {
    let unit = unit::<u16>(value);
    f16::from_f64((value / unit).round_ties_even() * unit).to_bits()
}

fn unit<T: Real>(value: f64) -> f64 {
    let binade = f64::from_bits(value.to_bits() & f64::INFINITY.to_bits());
    binade.clamp(T::min_normal(), 2f64.powi(T::MAX_EXPONENT - 1)) * 2f64.powi(1 - T::DIGITS)
}

/// Infinite for a wrong NaN, infinity or sign of zero. The rounded value itself counts as no error.
pub fn ulps<T: Real>(got: f64, wanted: f64) -> f64 {
    let rounded = T::round(wanted).value();
    if got.to_bits() == rounded.to_bits() || got.is_nan() && wanted.is_nan() {
        0.0
    } else if got.is_nan() || !wanted.is_finite() || wanted == 0.0 && got == 0.0 {
        f64::INFINITY
    } else {
        let past_largest = 2f64.powi(T::MAX_EXPONENT).min(f64::MAX);
        (got.clamp(-past_largest, past_largest) - wanted).abs() / unit::<T>(wanted)
    }
}

/// Neighbours differ in kind and by many orders of magnitude, so one vector takes every path of a function at once.
pub fn mixed<T: Real>(seed: u64) -> Vec<T> {
    const SPECIAL: [f64; 9] = [0.0, 0.5, 1.0, 2.0, 3.0, 14.0, 1e-310, f64::INFINITY, f64::NAN];
    let mut random = fastrand::Rng::with_seed(seed);
    let mut next = || {
        let magnitude = match random.u32(..9) {
            0 => SPECIAL[random.usize(..SPECIAL.len())],
            1 | 2 => return T::from_bits(random.u64(..)),
            3 => random.f64(),
            4 => 1.0 + (random.f64() - 0.5) * 2f64.powi(-random.i32(0..T::DIGITS)),
            5 => f64::from(random.u32(..) >> random.u32(..32)) * std::f64::consts::FRAC_PI_2,
            6 => f64::from(random.u32(..64)) / 2.0,
            7 => random.f64() * 0.75 * f64::from(T::MAX_EXPONENT),
            _ => random.f64() * 2f64.powi(random.i32(-6..6)),
        };
        T::round(if random.bool() { magnitude } else { -magnitude })
    };
    (0..COUNT).map(|_| next()).collect()
}

/// Applies expressions of `x`, `y`, `z` and the integer `n` to mixed inputs. They may use the variables `other` and
/// `count` for second results.
pub struct Trial<T> {
    cl: Cl,
    inputs: [Vec<T>; 3],
    integers: Vec<i32>,
    pub keeps_subnormals: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Input {
    pub x: f64,
    pub y: f64,
    pub z: f64,
    pub n: i32,
}

impl<T: Real> Trial<T> {
    /// `None` where the device lacks the type.
    pub fn new() -> Option<Self> {
        let cl = Cl::new();
        let config = T::config(&cl);
        let mut random = fastrand::Rng::with_seed(4);
        let integers = (0..COUNT).map(|_| random.i32(..) >> random.u32(..40).min(29)).collect();
        let mut inputs = [1, 2, 3].map(mixed::<T>);
        // Some sums nearly cancel.
        for i in (0..COUNT).step_by(5) {
            inputs[2][i] = T::round(-inputs[0][i].value() * inputs[1][i].value());
        }
        (config != 0).then(|| Self { cl, inputs, integers, keeps_subnormals: config & CL_FP_DENORM != 0 })
    }

    /// The same, but that each `x` is subnormal.
    pub fn of_subnormals(&self) -> Self {
        let mut random = fastrand::Rng::with_seed(5);
        let next = || T::round((random.f64() - 0.5) * T::min_normal() * 2f64.powi(1 - random.i32(0..T::DIGITS)));
        self.with_x(std::iter::repeat_with(next))
    }

    /// The same, with the first values of an iterator for `x`.
    pub fn with_x(&self, values: impl Iterator<Item = T>) -> Self {
        let [_, y, z] = self.inputs.clone();
        let inputs = [values.take(COUNT).collect(), y, z];
        Self { cl: Cl::new(), inputs, integers: self.integers.clone(), ..*self }
    }

    pub fn results(&self, expression: &str, options: &str) -> Vec<(Input, f64)> {
        let source = format!(
            "{PRAGMAS} typedef {} T;
            kernel void apply(global T *out, global T *xs, global T *ys, global T *zs, global int *ns) {{
                size_t i = get_global_id(0);
                T x = xs[i], y = ys[i], z = zs[i], other;
                int n = ns[i], count;
                out[i] = ({expression});
            }}",
            T::NAME
        );
        let [x, y, z] = self.inputs.each_ref().map(|values| self.cl.buffer(values));
        let out = self.cl.zeroed::<T>(COUNT);
        self.cl.kernel_with(&source, options).run(COUNT, &[&out, &x, &y, &z, &self.cl.buffer(&self.integers)]);
        let input = |i: usize| {
            let [x, y, z] = self.inputs.each_ref().map(|values| values[i].value());
            Input { x, y, z, n: self.integers[i] }
        };
        out.read().into_iter().enumerate().map(|(i, result)| (input(i), result.value())).collect()
    }

    /// A limit of 0 asks for the correctly rounded result.
    pub fn check(&self, expression: &str, limit: f64, reference: impl Fn(Input) -> f64) {
        for (input, got) in self.results(expression, "") {
            let wanted = reference(input);
            let subnormal = |value: &f64| *value != 0.0 && value.abs() < T::min_normal();
            if self.keeps_subnormals || ![input.x, input.y, input.z, wanted].iter().any(subnormal) {
                let error = ulps::<T>(got, wanted);
                assert!(
                    error <= limit,
                    "{} {expression} of {input:?} is {got:e}, {error} ulp from {wanted:e}",
                    T::NAME
                );
            }
        }
    }
}

/// Makes a test for each type from a function that takes a [`Trial`].
macro_rules! for_each_type {
    ($function:ident) => {
        mod $function {
            crate::real::for_each_type!($function, half, u16);
            crate::real::for_each_type!($function, float, f32);
            crate::real::for_each_type!($function, double, f64);
        }
    };
    ($function:ident, $name:ident, $host:ty) => {
        #[test]
        fn $name() {
            let trial = crate::real::Trial::<$host>::new();
            weft_tests::skip_unless!(trial.is_some(), "the device has no {}", stringify!($name));
            super::$function(&trial.unwrap());
        }
    };
}
pub(crate) use for_each_type;
