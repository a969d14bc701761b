//! What stands in for 8-, 16- and 64-bit integers and for scalar layout gives the host's results.

use weft_tests::{Cl, Local, Range, skip_unless};

use crate::lavapipe::{LESSER, Pose, has_swiftshader, on_each};

/// Of every length, often with long runs of equal bits, where carries and corrections happen.
fn operands(seed: u64) -> Vec<u64> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut draw = || {
        let word = |rng: &mut fastrand::Rng| match rng.u32(..8) {
            0 => 0,
            1 => u32::MAX,
            2 => 1 << rng.u32(..32),
            3 => 0x8000_ffff,
            _ => rng.u32(..),
        };
        let bits = (u64::from(word(&mut rng)) << 32 | u64::from(word(&mut rng))) >> (rng.u32(..64) * rng.u32(..2));
        if rng.u32(..4) == 0 { !bits } else { bits }
    };
    (0..1 << 16).map(|_| draw()).collect()
}

/// OpenCL C on the `ulong`s `a` and `b`, of which the second is not 0, and the same in Rust.
type Case = (&'static str, fn(u64, u64) -> u64);

fn check(cl: &Cl, cases: &[Case]) {
    let statements: String = cases.iter().map(|(text, _)| format!("*out++ = {text};\n")).collect();
    let source = format!(
        "kernel void compute(global ulong *out, global const ulong *first, global const ulong *second) {{
            ulong a = first[get_global_id(0)], b = second[get_global_id(0)];
            out += get_global_id(0) * {};
            {statements}
        }}",
        cases.len()
    );
    let first = operands(1);
    let second: Vec<_> = operands(2).into_iter().map(|b| b.max(1)).collect();
    let out = cl.zeroed::<u64>(first.len() * cases.len());
    cl.kernel(&source).run(first.len(), &[&out, &cl.buffer(&first), &cl.buffer(&second)]);
    for ((&a, &b), results) in first.iter().zip(&second).zip(out.read().chunks(cases.len())) {
        for ((text, expected), &got) in cases.iter().zip(results) {
            assert_eq!(got, expected(a, b), "{text} of {a:#x} and {b:#x}");
        }
    }
}

const LONG: &[Case] = &[
    ("a + b", u64::wrapping_add),
    ("a - b", u64::wrapping_sub),
    ("a * b", u64::wrapping_mul),
    ("mul_hi(a, b)", |a, b| ((u128::from(a) * u128::from(b)) >> 64) as u64),
    ("a / b", |a, b| a / b),
    ("a % b", |a, b| a % b),
    ("a / 1000000007", |a, _| a / 1_000_000_007),
    ("(long)a / (long)b", |a, b| (a as i64).wrapping_div(b as i64) as u64),
    ("(long)a % (long)b", |a, b| (a as i64).wrapping_rem(b as i64) as u64),
    ("a << b", |a, b| a << (b % 64)),
    ("a >> b", |a, b| a >> (b % 64)),
    ("(long)a >> b", |a, b| (a as i64 >> (b % 64)) as u64),
    ("(long)a >> 7 ^ (long)b >> 40", |a, b| (a as i64 >> 7 ^ b as i64 >> 40) as u64),
    ("min((long)a, (long)b)", |a, b| (a as i64).min(b as i64) as u64),
    ("max(a, b)", u64::max),
    ("abs((long)a)", |a, _| (a as i64).unsigned_abs()),
    ("clz(a) + 100 * popcount(b)", |a, b| (a.leading_zeros() + 100 * b.count_ones()).into()),
    ("as_uint((float)a)", |a, _| (a as f32).to_bits().into()),
    ("as_uint((float)(long)a)", |a, _| (a as i64 as f32).to_bits().into()),
    ("convert_long_sat(as_float((uint)a))", |a, _| f32::from_bits(a as u32) as i64 as u64),
    ("convert_ulong_sat(as_float((uint)a))", |a, _| f32::from_bits(a as u32) as u64),
];

#[test]
fn long_arithmetic_is_exact() {
    on_each(&[Pose::Least], |cl| check(cl, LONG));
}

#[test]
fn long_arithmetic_is_exact_on_swiftshader() {
    skip_unless!(has_swiftshader(), "SwiftShader is not installed");
    on_each(&[Pose::SwiftShader], |cl| check(cl, LONG));
}

#[test]
fn doubles_need_no_long_integers() {
    let cases: &[Case] = &[
        ("as_ulong((double)a)", |a, _| (a as f64).to_bits()),
        ("as_ulong((double)(long)a / (double)b)", |a, b| (a as i64 as f64 / b as f64).to_bits()),
        ("(long)((double)(long)a * 0.75)", |a, _| (a as i64 as f64 * 0.75) as i64 as u64),
        ("convert_ulong_sat(as_double(a))", |a, _| f64::from_bits(a) as u64),
    ];
    on_each(&[Pose::Haswell], |cl| check(cl, cases));
}

#[test]
fn narrow_arithmetic_wraps_and_keeps_its_sign() {
    let cases: &[Case] = &[
        ("((char2)a * (char2)b).x", |a, b| (a as i8).wrapping_mul(b as i8) as u64),
        ("((short2)a / (short2)(b | 1)).x", |a, b| (a as i16).wrapping_div(b as i16 | 1) as u64),
        ("((char2)a >> (char2)b).x", |a, b| (a as i8 >> (b % 8)) as u64),
        ("((ushort2)a - (ushort2)b).x", |a, b| (a as u16).wrapping_sub(b as u16).into()),
        ("(char)a < (char)b", |a, b| ((a as i8) < b as i8).into()),
        ("add_sat((short)a, (short)(char)b)", |a, b| (a as i16).saturating_add((b as i8).into()) as u64),
        ("as_uint((float)(char)a)", |a, _| f32::from(a as i8).to_bits().into()),
    ];
    on_each(&[Pose::Least, Pose::Dzn], |cl| check(cl, cases));
}

#[test]
fn bytes_shorts_and_unaligned_vectors_reach_memory() {
    let source = "kernel void move(global char *bytes, global short *shorts, global int *words, local short *shared) {
        int i = get_global_id(0), l = get_local_id(0);
        shared[l] = bytes[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        bytes[i] = -7;
        shorts[i + 1] += shared[l ^ 1];
        vstore4(vload4(i, words + 1).wzyx, i, words + 1);
    }";
    on_each(LESSER, |cl| {
        let bytes = cl.buffer(&(-15..15).collect::<Vec<i8>>());
        let shorts = cl.buffer(&[-300i16; 31]);
        let words = cl.buffer(&(-1..120).collect::<Vec<i32>>());
        cl.kernel(source).run(Range::new([30]).group([10]), &[&bytes, &shorts, &words, &Local(20)]);
        assert_eq!(bytes.read(), [-7; 30]);
        assert_eq!(shorts.read()[1..], (0..30).map(|i| (i ^ 1) - 315).collect::<Vec<_>>());
        assert_eq!(words.read()[1..], (0..120).map(|i| i ^ 3).collect::<Vec<_>>());
    });
}

#[test]
fn a_gpu_that_flushes_takes_tiny_floats_apart_and_rounds_them_rightly() {
    skip_unless!(cfg!(target_arch = "x86_64"), "this is no x86 processor");
    let source = "kernel void tiny(global float *x, global half *halves) {
        vstore_half_rtp(x[0], 0, halves);
        vstore_half_rtn(-x[0], 1, halves);
        x[1] = cbrt(x[0]);
        x[0] *= x[2];
    }";
    on_each(&[Pose::Flushing], |cl| {
        let (x, halves) = (cl.buffer(&[f32::from_bits(1 << 8), 0.0, 3.0]), cl.zeroed::<u16>(2));
        cl.kernel(source).run(1, &[&x, &halves]);
        assert_eq!(halves.read(), [1, 0x8001]);
        assert_eq!(x.read()[0], 0.0, "the pose does not flush");
        assert!(x.read()[1] == 2f32.powi(-47) || x.read()[1] < f32::MIN_POSITIVE, "{:e}", x.read()[1]);
    });
}

#[test]
fn a_driver_without_float_controls_does_not_regroup_multiply_adds() {
    let source = "kernel void regroup(global float *x) {
        float n = x[0];
        x[0] = n * 0x1p-30f + (n * 3 + x[1]);
        x[1] = exp(n);
        x[2] = powr(1, x[2]);
    }";
    on_each(&[Pose::Least], |cl| {
        let x = cl.buffer(&[21.0, -63.0, f32::INFINITY]);
        cl.kernel(source).run(1, &[&x]);
        let x = x.read();
        assert_eq!(x[0], 21.0 * 2f32.powi(-30));
        assert!(x[1].to_bits().abs_diff((21f64.exp() as f32).to_bits()) <= 3, "exp(21) is {:e}", x[1]);
        assert!(x[2].is_nan(), "powr(1, inf) is {}", x[2]);
    });
}
