//! Powers, roots and logarithms are exact where the result is an integer, since kernels convert them with `(int)`.

use weft_tests::Cl;

use crate::real::{PRAGMAS, Real, Trial, for_each_type};

/// Two arguments and the result.
type Case = [f64; 3];

fn check<T: Real>(expression: &str, cases: impl IntoIterator<Item = Case>) {
    let fits = |case: &Case| case.iter().all(|&number| T::round(number).value() == number);
    let cases: Vec<Case> = cases.into_iter().filter(fits).collect();
    assert!(cases.len() > 3, "{} {expression} has too few cases", T::NAME);
    let source = format!(
        "{PRAGMAS} typedef {} T;
        kernel void apply(global T *out, global T *xs, global T *ys) {{
            size_t i = get_global_id(0);
            T x = xs[i], y = ys[i];
            out[i] = {expression};
        }}",
        T::NAME
    );
    let cl = Cl::new();
    let [xs, ys] = [0, 1].map(|at| cl.buffer(&Vec::from_iter(cases.iter().map(|case| T::round(case[at])))));
    let out = cl.zeroed::<T>(cases.len());
    cl.kernel_with(&source, "").run(cases.len(), &[&out, &xs, &ys]);
    for ([x, y, wanted], got) in cases.into_iter().zip(out.read()) {
        assert_eq!(got.value(), wanted, "{} {expression} of {x} and {y}", T::NAME);
    }
}

/// Every base up to 5,000, with each exponent that keeps the power among the type's consecutive integers.
fn powers<T: Real>() -> impl Iterator<Item = Case> {
    let of_base = |base: u64| {
        let all = (0..).map_while(move |exponent| Some((exponent, base.checked_pow(exponent)?)));
        let small = all.take_while(|&(_, power)| power <= 1 << T::DIGITS);
        small.map(move |(exponent, power)| [base as f64, exponent.into(), power as f64])
    };
    (2..=5000).flat_map(of_base)
}

/// A power, the degree of its root, and that root.
fn roots<T: Real>() -> impl Iterator<Item = Case> {
    powers::<T>().filter(|&[_, exponent, _]| exponent > 0.0).map(|[base, exponent, power]| [power, exponent, base])
}

for_each_type!(integer_powers);
fn integer_powers<T: Real>(_: &Trial<T>) {
    let negated = |[base, exponent, power]: Case| [-base, exponent, if exponent % 2.0 == 1.0 { -power } else { power }];
    for expression in ["pow(x, y)", "pown(x, (int)y)"] {
        check::<T>(expression, powers::<T>().chain(powers::<T>().map(negated)));
    }
    check::<T>("powr(x, y)", powers::<T>());
    check::<T>("pow(x, y)", (1..11).map(|exponent| [0.5, f64::from(-exponent), 2f64.powi(exponent)]));
}

for_each_type!(integer_roots);
fn integer_roots<T: Real>(_: &Trial<T>) {
    let of_degree = |wanted: f64| roots::<T>().filter(move |&[_, degree, _]| degree == wanted);
    check::<T>("rootn(x, (int)y)", roots::<T>());
    check::<T>("cbrt(x)", of_degree(3.0));
    check::<T>("-cbrt(-x)", of_degree(3.0));
    let inverted = |[power, degree, root]: Case| [power, 1.0 / degree, root];
    check::<T>("pow(x, y)", of_degree(2.0).chain(of_degree(4.0)).map(inverted));
    check::<T>("pow(x, y)", of_degree(3.0).map(|[cube, _, root]| [root * root, 1.5, cube]));
}

for_each_type!(exponentials_and_logarithms_of_whole_powers);
fn exponentials_and_logarithms_of_whole_powers<T: Real>(_: &Trial<T>) {
    for (base, most) in [(2.0, 64), (10.0, 22)] {
        let powers = || (0..=most).map(|exponent| (f64::from(exponent), (0..exponent).map(|_| base).product()));
        check::<T>(&format!("exp{base}(x)"), powers().map(|(exponent, power)| [exponent, 0.0, power]));
        check::<T>(&format!("log{base}(x)"), powers().map(|(exponent, power)| [power, 0.0, exponent]));
    }
}

for_each_type!(factorials);
fn factorials<T: Real>(_: &Trial<T>) {
    check::<T>("tgamma(x + 1)", (0..=18).map(|n| [n.into(), 0.0, (1..=n).map(f64::from).product()]));
}

for_each_type!(pythagorean_triples);
fn pythagorean_triples<T: Real>(_: &Trial<T>) {
    let pairs = (2..64).flat_map(|m| (1..m).map(move |n| (m, n)));
    let triples = pairs.flat_map(|(m, n)| {
        (1..=4096 / (m * m + n * n))
            .map(move |k| [m * m - n * n, 2 * m * n, m * m + n * n].map(|side| f64::from(k * side)))
    });
    check::<T>("hypot(x, y)", triples);
}
