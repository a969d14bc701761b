//! Products, lengths and directions, also where the squares leave the type's range.

use crate::real::{Input, Real, Trial, for_each_type};

fn vector<T: Real>(elements: &str) -> String {
    format!("({}{})({elements})", T::NAME, elements.split(',').count())
}

fn norm(i: Input) -> f64 {
    if (i.x * i.x + i.y * i.y + i.z * i.z).is_nan() { f64::NAN } else { i.x.hypot(i.y).hypot(i.z) }
}

for_each_type!(lengths_neither_overflow_nor_underflow);
fn lengths_neither_overflow_nor_underflow<T: Real>(trial: &Trial<T>) {
    trial.check("length(x)", 0.0, |i| i.x.abs());
    trial.check(&format!("length({})", vector::<T>("x, y")), 3.75, |i| norm(Input { z: 0.0, ..i }));
    trial.check(&format!("length({})", vector::<T>("x, y, z")), 4.25, norm);
    trial.check(&format!("distance({}, {})", vector::<T>("x, 0, z, 1"), vector::<T>("0, y, 0, 1")), 4.75, norm);
}

for_each_type!(normalize_follows_the_rules_for_zero_and_infinity);
fn normalize_follows_the_rules_for_zero_and_infinity<T: Real>(trial: &Trial<T>) {
    trial.check(&format!("normalize({}).x", vector::<T>("x, y, z")), 5.0, |i| {
        let largest = i.x.abs().max(i.y.abs()).max(i.z.abs());
        let scaled = |value: f64| if value.is_infinite() { value.signum() } else { value / largest };
        let [x, y, z] = [i.x, i.y, i.z].map(scaled);
        if norm(i) == 0.0 { i.x } else { x / norm(Input { x, y, z, ..i }) }
    });
}

for_each_type!(a_small_element_of_a_huge_vector_keeps_its_digits);
fn a_small_element_of_a_huge_vector_keeps_its_digits<T: Real>(trial: &Trial<T>) {
    let exponent = T::MAX_EXPONENT / 2 + 1;
    let expression = format!("normalize({}).x", vector::<T>(&format!("x, exp2((T){exponent})")));
    let finite = format!("isfinite(x) ? {expression} : 0");
    trial.check(&finite, 4.0, |i| {
        let (x, y) = (i.x / 2.0, 2f64.powi(exponent - 1));
        if i.x.is_finite() { x / x.hypot(y) } else { 0.0 }
    });
}

for_each_type!(products);
fn products<T: Real>(trial: &Trial<T>) {
    let (a, b) = (vector::<T>("1, 2, 3, 4"), vector::<T>("n & 7, 5, -6, 2"));
    trial.check(&format!("dot({a}, {b})"), 0.0, |i| f64::from(i.n & 7));
    trial.check(&format!("dot(cross({a}, {b}), {})", vector::<T>("1, 4, 16, 64")), 0.0, |i| {
        f64::from(-27 + 4 * (3 * (i.n & 7) + 6) + 16 * (5 - 2 * (i.n & 7)))
    });
}
