//! The functions whose results are exact or correctly rounded.

use weft_tests::{Cl, skip_unless, sys::CL_FP_DENORM};

use crate::real::{Real, Trial, for_each_type, ulps};
use crate::reference::{fmax, fmin, ldexp, logb, remainder};

for_each_type!(rounding);
fn rounding<T: Real>(trial: &Trial<T>) {
    trial.check("floor(x)", 0.0, |i| i.x.floor());
    trial.check("ceil(x)", 0.0, |i| i.x.ceil());
    trial.check("trunc(x)", 0.0, |i| i.x.trunc());
    trial.check("round(x)", 0.0, |i| i.x.round());
    trial.check("rint(x)", 0.0, |i| i.x.round_ties_even());
    trial.check("modf(x, &other)", 0.0, |i| if i.x.is_infinite() { 0.0 } else { i.x.fract() }.copysign(i.x));
    trial.check("fract(x, &other), other", 0.0, |i| i.x.floor());
    trial.check("fract(x, &other)", 0.0, |i| match i.x {
        x if x == 0.0 || x.is_infinite() => 0f64.copysign(x),
        x => (x - x.floor()).clamp(0.0, 1.0 - 2f64.powi(-T::DIGITS)),
    });
}

for_each_type!(exponents);
fn exponents<T: Real>(trial: &Trial<T>) {
    let exponent = |x: f64| if x == 0.0 || !x.is_finite() { 0 } else { logb(x) as i32 + 1 };
    trial.check("ldexp(x, n)", 0.0, |i| ldexp(i.x, i.n));
    trial.check("logb(x)", 0.0, |i| logb(i.x));
    trial.check("frexp(x, &count)", 0.0, |i| ldexp(i.x, -exponent(i.x)));
    trial.check("frexp(x, &count), count", 0.0, |i| exponent(i.x).into());
    trial.check("clamp(ilogb(x), -2000, 2000)", 0.0, |i| if i.x.is_nan() { 2e3 } else { logb(i.x).clamp(-2e3, 2e3) });
}

for_each_type!(remainders);
fn remainders<T: Real>(trial: &Trial<T>) {
    trial.check("fmod(x, y)", 0.0, |i| i.x % i.y);
    trial.check("remainder(x, y)", 0.0, |i| remainder(i.x, i.y));
    trial.check("remquo(x, y, &count)", 0.0, |i| remainder(i.x, i.y));
    trial.check("remquo(x, (T)3, &count), isfinite(x) ? count : 0", 0.0, |i| {
        f64::from(((i.x % 384.0) / 3.0).round_ties_even() as i32 % 128)
    });
}

#[test]
fn flushing_spoils_no_remainder_step_or_choice() {
    let cl = Cl::new();
    let mut random = fastrand::Rng::with_seed(4);
    let mut number = |exponents| f32::from_bits(random.u32(exponents) << 23 | random.u32(..) & 0x807f_ffff);
    let mut cases: Vec<_> = (0..4096).map(|_| [number(1..40), number(1..12), 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]).collect();
    cases.extend((0..256).map(|_| [number(0..1), number(0..1), 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]));
    let source = "kernel void apply(global float *all) {
        global float *v = all + 8 * get_global_id(0);
        float x = v[0], y = v[1];
        int count;
        v[2] = nextafter(x, y), v[3] = maxmag(x, y), v[4] = minmag(x, y);
        v[5] = fmod(x, y), v[6] = remquo(x, y, &count), v[7] = count;
    }";
    let buffer = cl.buffer(&cases);
    cl.kernel_with(source, "-cl-denorms-are-zero").run(cases.len(), &[&buffer]);
    for [x, y, next, larger, smaller, truncated, nearest, count] in buffer.read() {
        let check = |name: &str, got: f32, wanted: f32| {
            assert!(
                got == wanted || wanted.is_subnormal() && got == 0.0,
                "{name}({x:e}, {y:e}) is {got:e}, not {wanted:e}"
            );
        };
        check("nextafter", next, if x < y { x.next_up() } else { x.next_down() });
        check("maxmag", larger, if x.abs() > y.abs() { x } else { y });
        check("minmag", smaller, if x.abs() < y.abs() { x } else { y });
        if y.is_normal() {
            let (x, y) = (f64::from(x), f64::from(y));
            check("fmod", truncated, (x % y) as f32);
            check("remquo", nearest, remainder(x, y) as f32);
            check("remquo's quotient", count, (((x - remainder(x, y)) / y).round() % 128.0) as f32);
        }
    }
}

/// Small integers are subnormal numbers, or NaNs if they are negative.
#[test]
fn an_integer_that_a_float_carries_keeps_its_bits() {
    type Case = (&'static str, fn(u32) -> u32);
    let cases: &[Case] = &[
        ("b & 0x7fffffff", |b| b & 0x7fff_ffff),
        ("b ^ 0x80000000", |b| b ^ 0x8000_0000),
        ("(b | 0x80000000) + 1", |b| (b | 0x8000_0000).wrapping_add(1)),
        ("as_uint(i % 2 ? as_float(b ^ 0x80000000) : w)", |b| b ^ b << 31),
        ("(b & 0x7fffffff) == 0", |b| (b << 1 == 0).into()),
        ("b == 0 || b == 0x80000000", |b| (b << 1 == 0).into()),
        ("(b & 0x7f800000) == 0", |b| (b & 0x7f80_0000 == 0).into()),
    ];
    let cl = Cl::new();
    let integers: Vec<_> = (-32..32).map(i32::cast_unsigned).collect();
    for (options, (expression, wanted)) in
        ["", "-cl-denorms-are-zero"].into_iter().flat_map(|options| cases.iter().map(move |case| (options, case)))
    {
        let source = format!(
            "kernel void unpack(global uint *out, global float *carriers) {{
                size_t i = get_global_id(0);
                float w = carriers[i];
                uint b = as_uint(w);
                carriers[i] = w * 3;
                out[i] = {expression};
            }}"
        );
        let out = cl.zeroed::<u32>(integers.len());
        cl.kernel_with(&source, options).run(integers.len(), &[&out, &cl.buffer(&integers)]);
        assert_eq!(out.read(), integers.iter().copied().map(wanted).collect::<Vec<_>>(), "{expression} {options}");
    }
}

for_each_type!(flushing_takes_a_subnormal_argument_for_itself_or_for_zero);
fn flushing_takes_a_subnormal_argument_for_itself_or_for_zero<T: Real>(trial: &Trial<T>) {
    let trial = trial.of_subnormals();
    for expression in [
        "cbrt(x)",
        "frexp(x, &count)",
        "frexp(x, &count), count",
        "logb(x)",
        "log2(x)",
        "rootn(x, 5)",
        "pow(x, (T)0.25f)",
    ] {
        let kept = trial.results(expression, "");
        let of_zero = trial.results(&format!("x = signbit(x) ? -(T)0 : 0, {expression}"), "");
        let flushed = trial.results(expression, "-cl-denorms-are-zero");
        for (((input, got), (_, kept)), (_, of_zero)) in flushed.into_iter().zip(kept).zip(of_zero) {
            let is_allowed = [kept, of_zero, input.x].into_iter().any(|wanted| ulps::<T>(got, wanted) == 0.0);
            assert!(is_allowed, "{} {expression} of {:e} is {got:e}, not {kept:e} or {of_zero:e}", T::NAME, input.x);
        }
    }
}

for_each_type!(flushing_spoils_no_extremum_or_hypotenuse);
fn flushing_spoils_no_extremum_or_hypotenuse<T: Real>(trial: &Trial<T>) {
    let trial = trial.of_subnormals();
    for (expression, sign) in [("fmax(x, -x)", 1.0), ("fmin(x, -x)", -1.0)] {
        for (input, got) in trial.results(expression, "-cl-denorms-are-zero") {
            assert!(
                got == 0.0 || got == input.x.copysign(sign),
                "{} {expression} of {:e} is {got:e}",
                T::NAME,
                input.x
            );
        }
    }
    // The lesser side's square is subnormal.
    let lesser = T::min_normal().sqrt() / 2.0;
    let expression = format!("hypot(ldexp((T){lesser:e}, (n & 255) % {digits}), (T){lesser:e})", digits = T::DIGITS);
    for (input, got) in trial.results(&expression, "-cl-denorms-are-zero") {
        let wanted = lesser * 2f64.powi((input.n & 255) % T::DIGITS).hypot(1.0);
        assert!(ulps::<T>(got, wanted) <= 4.0, "{} hypot is {got:e}, not {wanted:e}", T::NAME);
    }
}

for_each_type!(fma_rounds_once);
fn fma_rounds_once<T: Real>(trial: &Trial<T>) {
    trial.check("fma(x, y, z)", 0.0, |i| match T::NAME {
        "float" => (i.x as f32).mul_add(i.y as f32, i.z as f32).into(),
        _ => i.x.mul_add(i.y, i.z),
    });
}

/// Products that lie on or beside a tie, with addends that decide it, at both ends of the range and between.
#[test]
fn fma_breaks_ties_by_its_last_digit() {
    let cl = Cl::new();
    let keeps_subnormals = <f32 as Real>::config(&cl) & CL_FP_DENORM != 0;
    let mut random = fastrand::Rng::with_seed(9);
    let mut number = |exponent: i32| {
        let digits = (1 << 24 | random.u32(..) >> 8 & !0 << random.u32(1..25)) + 2 * random.u32(..2);
        (ldexp(digits.into(), exponent - 24) * if random.bool() { 1.0 } else { -1.0 }) as f32
    };
    let mut cases = Vec::new();
    for product in (-156..-120).chain([-100, -70, 0, 126, 127, 128]) {
        for gap in (-27..60).chain([130, 250]) {
            cases.extend((-20..20).map(|step| {
                let first = product / 2 + 4 * step;
                [number(first), number(product - first), number(product - gap), 0.0]
            }));
        }
    }
    let source = "kernel void apply(global float4 *all) {
        global float4 *v = all + get_global_id(0);
        v->w = fma(v->x, v->y, v->z);
    }";
    let buffer = cl.buffer(&cases);
    cl.kernel(source).run(cases.len(), &[&buffer]);
    for [x, y, z, got] in buffer.read() {
        let wanted = x.mul_add(y, z);
        let may_flush = !keeps_subnormals && [x, y, z, wanted].iter().any(|value| value.is_subnormal());
        let is_right = got.to_bits() == wanted.to_bits() || got.is_nan() && wanted.is_nan();
        let is_on_the_edge = !keeps_subnormals && wanted.abs() == f32::MIN_POSITIVE && got == 0.0;
        assert!(is_right || may_flush || is_on_the_edge, "fma({x:e}, {y:e}, {z:e}) is {got:e}, not {wanted:e}");
    }
}

for_each_type!(choices);
fn choices<T: Real>(trial: &Trial<T>) {
    // Which of two zeros is chosen is left open.
    trial.check("fabs(fmax(x, y))", 0.0, |i| fmax(i.x, i.y).abs());
    trial.check("fabs(fmin(x, y))", 0.0, |i| fmin(i.x, i.y).abs());
    trial.check("fmax(x, (T)2)", 0.0, |i| fmax(i.x, 2.0));
    trial.check("fmin((T)2, x)", 0.0, |i| fmin(i.x, 2.0));
    trial.check("fabs(fmax(x, (T)0))", 0.0, |i| fmax(i.x, 0.0).abs());
    trial.check("fmin(fmax(x, (T)-1), (T)2)", 0.0, |i| fmin(fmax(i.x, -1.0), 2.0));
    trial.check("x < (T)2 ? x : (T)2", 0.0, |i| fmin(i.x, 2.0));
    // Rust's LLVM too would make an extremum of these choices, if it saw the zero.
    let zero = std::hint::black_box(0.0);
    trial.check("x < (T)0 ? x : (T)0", 0.0, |i| if i.x < 0.0 { i.x } else { zero });
    trial.check("x > (T)0 ? x : (T)0", 0.0, |i| if i.x > 0.0 { i.x } else { zero });
    trial.check("!(x >= (T)0) ? (T)0 : x", 0.0, |i| if i.x >= 0.0 { i.x } else { zero });
    trial.check("fabs(maxmag(x, y))", 0.0, |i| fmax(i.x.abs(), i.y.abs()));
    trial.check("fabs(minmag(x, y))", 0.0, |i| fmin(i.x.abs(), i.y.abs()));
    trial.check("fdim(x, y)", 0.0, |i| if i.x <= i.y { 0.0 } else { i.x - i.y });
    trial.check("isnan(y) ? y : copysign(x, y)", 0.0, |i| if i.y.is_nan() { i.y } else { i.x.copysign(i.y) });
    trial.check("nextafter(nextafter(x, y), x)", 0.0, |i| match i {
        _ if i.y.is_nan() => i.y,
        _ if i.x == 0.0 && i.y != 0.0 => 0f64.copysign(i.y),
        _ => i.x,
    });
    trial.check("nextafter((T)1, x)", 0.0, |i| match i.x {
        x if x > 1.0 => 1.0 + 2f64.powi(1 - T::DIGITS),
        x if x < 1.0 => 1.0 - 2f64.powi(-T::DIGITS),
        x => x,
    });
}

for_each_type!(common_functions);
fn common_functions<T: Real>(trial: &Trial<T>) {
    trial.check("isnan(x) ? x : clamp(x, (T)1, (T)3)", 0.0, |i| i.x.clamp(1.0, 3.0));
    trial.check("step(y, x)", 0.0, |i| if i.x < i.y { 0.0 } else { 1.0 });
    trial.check("sign(x)", 0.0, |i| match i.x {
        x if x.is_nan() => 0.0,
        0.0 => i.x,
        x => x.signum(),
    });
    trial.check("degrees(x)", 2.0, |i| i.x.to_degrees());
    trial.check("radians(x)", 2.0, |i| i.x.to_radians());
    trial.check("mix((T)8, (T)12, (T)(n & 3) / 4)", 0.0, |i| f64::from(8 + (i.n & 3)));
    trial.check("smoothstep((T)1, (T)5, (T)(n & 7))", 0.0, |i| {
        [0.0, 0.0, 0.15625, 0.5, 0.84375, 1.0, 1.0, 1.0][i.n as usize & 7]
    });
}

/// Any bits at all; quotients that are exact, lie beside a tie or tie as subnormal numbers; and squares beside a tie.
#[test]
fn doubles_are_divided_and_rooted_with_one_rounding() {
    let cl = Cl::new();
    skip_unless!(cl.has_extension("cl_khr_fp64"), "the device has no double");
    let mut random = fastrand::Rng::with_seed(9);
    let special = [0.0, 1.0, 2.0, 5e-324, f64::MIN_POSITIVE, f64::MAX, 2f64.next_down(), f64::INFINITY, f64::NAN];
    let mut pair = |at: usize| {
        let [a, b] = [(); 2].map(|()| f64::from_bits(random.u64(..)));
        let [near_one, other] = [(); 2].map(|()| 1.0 + random.f64());
        let [tiny, whole] = [f64::from_bits(random.u64(..1 << 54) >> random.u32(..54)), random.u32(..1 << 26).into()];
        match at % 8 {
            0 => [special[at / 8 % 9].copysign(a), special[at / 72 % 9].copysign(b)],
            1 => [tiny, f64::from(1 << random.u32(..4))],
            2 => [tiny, near_one],
            3 => [near_one, tiny],
            4 => [near_one.mul_add(other, other * f64::EPSILON / 2.0), other],
            5 => [near_one * near_one.next_up(), near_one],
            6 => [whole * whole, whole],
            _ => [a, b],
        }
    };
    let pairs: Vec<_> = (0..1 << 17).map(&mut pair).collect();
    let values = cl.buffer(&pairs);
    let source = "kernel void apply(global double2 *values) {
        double2 pair = values[get_global_id(0)];
        values[get_global_id(0)] = (double2)(pair.x / pair.y, sqrt(pair.x));
    }";
    cl.kernel(source).run(pairs.len(), &[&values]);
    let bits = |value: f64| (!value.is_nan()).then(|| value.to_bits());
    for ([x, y], got) in pairs.into_iter().zip(values.read()) {
        assert_eq!(got.map(bits), [x / y, x.sqrt()].map(bits), "{x:e} and {y:e} give {got:?}");
    }
}
