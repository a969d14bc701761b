//! The integer functions, bit operations and dot products, against 128-bit arithmetic.

use weft_tests::{Cl, skip_unless};

use crate::expression::{evaluate_integers, integer_types, integers, wrap};

/// Each expression with its value, which is then cut to the type.
fn cases([x, y, z]: [i128; 3], min: i128, max: i128) -> Vec<(&'static str, i128)> {
    let bits = (max - min).count_ones();
    let (pattern, by) = (x & (max - min), y as u32 % bits);
    let high = if min == 0 { ((x as u128 * y as u128) >> bits) as i128 } else { (x * y) >> bits };
    let field = pattern >> 2 & 31;
    vec![
        ("abs(x)", x.abs()),
        ("abs_diff(x, y)", (x - y).abs()),
        ("add_sat(x, y)", (x + y).clamp(min, max)),
        ("sub_sat(x, y)", (x - y).clamp(min, max)),
        ("hadd(x, y)", (x + y) >> 1),
        ("rhadd(x, y)", (x + y + 1) >> 1),
        ("clamp(x, min(y, z), max(y, z))", x.clamp(y.min(z), y.max(z))),
        ("clz(x)", (pattern.leading_zeros() + bits - 128).into()),
        ("ctz(x)", pattern.trailing_zeros().min(bits).into()),
        ("popcount(x)", pattern.count_ones().into()),
        ("rotate(x, y)", pattern << by | pattern >> (bits - by)),
        ("mul_hi(x, y)", high),
        ("mad_hi(x, y, z)", high + z),
        ("mad_sat(x, y, z)", x.saturating_mul(y).saturating_add(z).clamp(min, max)),
        ("bit_reverse(x)", ((pattern as u128).reverse_bits() >> (128 - bits)) as i128),
        ("bitfield_insert(x, y, 2, 5)", x & !(31 << 2) | (y & 31) << 2),
        ("bitfield_insert(x, y, 0, 8 * sizeof(x) / vec_step(x))", y),
        ("bitfield_extract_unsigned(x, 2, 5)", field),
        ("bitfield_extract_signed(x, 2, 5)", (field ^ 16) - 16),
        ("bitfield_extract_signed(x, 3, 0)", 0),
        ("bitselect(x, y, z)", x & !z | y & z),
    ]
}

#[test]
fn integer_functions_are_exact_for_every_type() {
    let (cl, mut random) = (Cl::new(), fastrand::Rng::with_seed(1));
    for (name, min, max) in integer_types() {
        let inputs = [(); 3].map(|()| integers(&mut random, min, max));
        let expressions: Vec<_> = cases([0; 3], min, max).iter().map(|case| case.0.to_owned()).collect();
        for lanes in [1, 3, 8] {
            let results = evaluate_integers(&cl, &name, lanes, &expressions, &inputs);
            for at in 0..inputs[0].len() {
                let operands = inputs.each_ref().map(|input| input[at]);
                for ((expression, expected), results) in cases(operands, min, max).into_iter().zip(&results) {
                    let [found, expected] = [results[at].into(), expected].map(|value| wrap(value, min, max));
                    assert_eq!(found, expected, "{expression} of {name} x {lanes} for {operands:?}");
                }
            }
        }
    }
}

#[test]
fn upsample_and_24_bit_products() {
    let expressions =
        ["upsample(x, convert_ushort#(y))", "mul24(convert_int#(x), convert_int#(y))", "mad24(convert_int#(x), 3, 4)"];
    let inputs = [vec![-2, 7], vec![-1, 300]];
    let results = evaluate_integers(&Cl::new(), "short", 2, &expressions.map(String::from), &inputs);
    assert_eq!(results, [[-65537i64, 459052], [2, 2100], [-2, 25]].map(|row| row.map(|value| value as u64)));
}

#[test]
fn dot_products_respect_each_operand_s_sign_and_saturate() {
    let cl = Cl::new();
    skip_unless!(cl.has_extension("cl_khr_integer_dot_product"), "no integer dot product");
    let expressions = [
        "dot(as_uchar4(x), as_uchar4(y))",
        "dot(as_char4(x), as_uchar4(y))",
        "dot_4x8packed_us_int(x, y)",
        "dot_4x8packed_ss_int(x, y)",
        "dot_acc_sat(as_uchar4(x), as_uchar4(y), UINT_MAX - 9)",
        "dot_acc_sat_4x8packed_su_int(x, y, INT_MIN + 9)",
    ];
    let results =
        evaluate_integers(&cl, "uint", 1, &expressions.map(String::from), &[vec![0xff00_0302], vec![0x8001_0504]]);
    let expected = [23 + 255 * 128, 23 - 128, 23 - 255 * 128, 23 + 128, u32::MAX.into(), i32::MIN.into()];
    assert_eq!(results.concat(), expected.map(|value: i64| value as u64));
}
