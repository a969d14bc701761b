//! Integer arithmetic at every width, which small GPUs emulate, and conversions.

use anyhow::{Context, Result};
use half::f16;

use super::{
    Check,
    needs::Need::{Longs, Version},
    rig::{Rig, compare},
};
use crate::opencl::{Argument, Plain};

pub const CHECKS: &[Check] = &[
    Check { name: "8-bit integers", needs: &[Version(1, 1)], run: |rig| integers::<u8>(rig, "char") },
    Check { name: "16-bit integers", needs: &[Version(1, 1)], run: |rig| integers::<u16>(rig, "short") },
    Check { name: "32-bit integers", needs: &[], run: |rig| integers::<u32>(rig, "int") },
    Check { name: "64-bit integers", needs: &[Longs], run: |rig| integers::<u64>(rig, "long") },
    Check { name: "conversions", needs: &[], run: conversions },
];

const ITEMS: usize = 1 << 12;

/// Two operands, as the unsigned `a` and `b` and the signed `s` and `t`.
struct Operands {
    a: i128,
    b: i128,
    s: i128,
    t: i128,
    bits: u32,
}

type Operation = (&'static str, fn(&Operands) -> i128);

/// The results are cut to the type's width. `b` is never zero, nor `t` minus one.
const OPERATIONS: [Operation; 14] = [
    ("a + b", |x| x.a + x.b),
    ("a - b", |x| x.a - x.b),
    ("1u * a * b", |x| x.a.wrapping_mul(x.b)),
    ("a / b", |x| x.a / x.b),
    ("s / t", |x| x.s / x.t),
    ("s % t", |x| x.s % x.t),
    ("s >> b % BITS", |x| x.s >> (x.b % i128::from(x.bits))),
    ("s < t", |x| (x.s < x.t).into()),
    ("mul_hi(a, b)", |x| x.a.wrapping_mul(x.b) >> x.bits),
    ("mul_hi(s, t)", |x| (x.s * x.t) >> x.bits),
    ("add_sat(s, t)", |x| (x.s + x.t).clamp(-1 << (x.bits - 1), (1 << (x.bits - 1)) - 1)),
    ("hadd(a, b)", |x| (x.a + x.b) / 2),
    ("rotate(a, b)", |x| ((x.a << x.bits | x.a) << (x.b % i128::from(x.bits))) >> x.bits),
    ("clz(b)", |x| (x.b.leading_zeros() + x.bits - 128).into()),
];

fn integers<T: Plain + Into<i128>>(rig: &mut Rig, name: &str) -> Result<()> {
    let bits = size_of::<T>() as u32 * 8;
    let mask = (1 << bits) - 1;
    let statements: String = OPERATIONS.iter().map(|(text, _)| format!("*out = {text}, out += {ITEMS};\n")).collect();
    let kernel = rig.kernel(&format!(
        "#define BITS {bits}
        kernel void check(global u{name} *out, global const u{name} *in) {{
            out += get_global_id(0), in += get_global_id(0) * 3;
            u{name} a = in[0], b = in[1] >> in[2] % BITS;
            if (b == 0 || ({name})b == -1) b = 1;
            {name} s = a, t = b;
            {statements}
        }}"
    ))?;
    let input: Vec<T> = rig.random(ITEMS * 3);
    let buffer = rig.upload(&input)?;
    let output: Vec<T> = rig.compute(&kernel, ITEMS, None, ITEMS * OPERATIONS.len(), &[Argument::Buffer(&buffer)])?;
    let operands = |item: usize| {
        let [a, b, shift] = [0, 1, 2].map(|index| input[item * 3 + index].into());
        let b = Some(b >> (shift % i128::from(bits))).filter(|&b| b != 0 && b != mask).unwrap_or(1);
        let [s, t] = [a, b].map(|value| value << (128 - bits) >> (128 - bits));
        Operands { a, b, s, t, bits }
    };
    for ((text, operation), results) in OPERATIONS.iter().zip(output.chunks(ITEMS)) {
        let results: Vec<i128> = results.iter().map(|&result| result.into()).collect();
        compare("work-item", &results, |item| operation(&operands(item)) & mask).context(*text)?;
    }
    Ok(())
}

fn conversions(rig: &mut Rig) -> Result<()> {
    let source = "
        kernel void check(global uint8 *out, global const uint *in) {
            uint x = in[get_global_id(0)], stored = 0;
            // Of either sign: a number from 1 to 2^41, and one that is normal as a half.
            float f = as_float((x & 0x807fffff) | (127 + x % 41) << 23), small = as_float((x & 0x83ffffff) | 0x3c000000);
            vstore_half_rte(small, 0, (private half *)&stored);
            out[get_global_id(0)] = (uint8)(
                convert_int_sat_rte(f), convert_int_sat_rtn(f), convert_uint_sat_rtp(f), convert_uchar_sat(f),
                as_uint(convert_float_rte(x)), as_uint(convert_float_rtz(x)),
                as_uint(vload_half(0, (private half *)&stored)), convert_short_sat((int)x >> x % 24));
        }";
    let launched = rig.launch(source, 8)?;
    launched.expect(|item| {
        let x = launched.input[item];
        let f = f32::from_bits(x & 0x807f_ffff | (127 + x % 41) << 23);
        let small = f32::from_bits(x & 0x83ff_ffff | 0x3c00_0000);
        let dropped = 8u32.saturating_sub(x.leading_zeros());
        [
            f.round_ties_even() as i32 as u32,
            f.floor() as i32 as u32,
            f.ceil() as u32,
            (f as u8).into(),
            (x as f32).to_bits(),
            ((x >> dropped << dropped) as f32).to_bits(),
            f16::from_f32(small).to_f32().to_bits(),
            (x as i32 >> (x % 24)).clamp(i16::MIN.into(), i16::MAX.into()) as u32,
        ]
    })
}
