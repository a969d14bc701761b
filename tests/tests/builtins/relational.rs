//! The relational functions, select and the shuffles.

use weft_tests::Cl;

use crate::expression::{evaluate, evaluate_integers};

#[test]
fn a_test_gives_one_for_a_scalar_and_all_ones_for_a_vector() {
    let cl = Cl::new();
    let values = [0.0, -0.0, 1.0, -2.5, f32::MIN_POSITIVE, f32::MAX, f32::NEG_INFINITY, f32::NAN];
    let (xs, ys): (Vec<_>, Vec<_>) = values.into_iter().flat_map(|x| values.map(|y| (x, y))).unzip();
    let tests = |x: f32, y: f32| {
        [
            ("isequal(x, y)", x == y),
            ("isnotequal(x, y)", x != y),
            ("isgreater(x, y)", x > y),
            ("isgreaterequal(x, y)", x >= y),
            ("isless(x, y)", x < y),
            ("islessequal(x, y)", x <= y),
            ("islessgreater(x, y)", x.partial_cmp(&y).is_some_and(|order| order.is_ne())),
            ("isordered(x, y)", x.partial_cmp(&y).is_some()),
            ("isunordered(x, y)", x.is_nan() || y.is_nan()),
            ("isfinite(x)", x.is_finite()),
            ("isinf(x)", x.is_infinite()),
            ("isnan(x)", x.is_nan()),
            ("isnormal(x)", x.is_normal()),
            ("signbit(x)", x.is_sign_negative()),
        ]
    };
    let expressions = tests(0.0, 0.0).map(|test| test.0.to_owned());
    for (lanes, truth) in [(1, 1.0), (4, -1.0)] {
        let results = evaluate(&cl, "float", "float", lanes, &expressions, &[xs.clone(), ys.clone()]);
        for (at, (&x, &y)) in xs.iter().zip(&ys).enumerate() {
            for ((expression, holds), results) in tests(x, y).into_iter().zip(&results) {
                assert_eq!(results[at], if holds { truth } else { 0.0 }, "{expression} for {x} and {y}");
            }
        }
    }
}

fn of_ints(lanes: usize, expression: &str, inputs: &[[i128; 4]]) -> Vec<i32> {
    let inputs: Vec<_> = inputs.iter().map(|input| input.to_vec()).collect();
    let results = evaluate_integers(&Cl::new(), "int", lanes, &[expression.to_owned()], &inputs);
    results[0].iter().map(|&bits| bits as i32).collect()
}

#[test]
fn select_tests_a_scalar_for_zero_and_a_vector_for_its_sign() {
    let inputs = [[1, 2, 3, 4], [5, 6, 7, 8], [0, 1, -1, -2]];
    assert_eq!(of_ints(1, "select(x, y, z)", &inputs), [1, 6, 7, 8]);
    assert_eq!(of_ints(4, "select(x, y, z)", &inputs), [1, 2, 7, 8]);
    assert_eq!(of_ints(2, "(int2)(any(x), all(x))", &[[1, -1, -3, -4]]), [1, 0, 1, 1]);
}

#[test]
fn a_shuffle_uses_the_low_bits_of_its_mask() {
    let inputs = [[10, 11, 12, 13], [20, 21, 22, 23], [3, 4, 14, -7]];
    assert_eq!(of_ints(4, "shuffle(x, as_uint4(z))", &inputs), [13, 10, 12, 11]);
    assert_eq!(of_ints(4, "shuffle2(x, y, as_uint4(z))", &inputs), [13, 20, 22, 11]);
    assert_eq!(of_ints(4, "shuffle(x.lo, (uint4)(1, 0, 0, 1))", &inputs), [11, 10, 10, 11]);
}
