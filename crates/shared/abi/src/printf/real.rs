//! The digits of C's `f`, `e`, `g` and `a` conversions, whatever the application's locale.

/// Writes a value that is not negative, in lower case. `point` keeps the point and trailing zeros, as `#` does.
pub fn digits(value: f64, style: u8, precision: Option<usize>, point: bool) -> String {
    if !value.is_finite() {
        return if value.is_nan() { "nan" } else { "inf" }.to_owned();
    }
    let decimals = precision.unwrap_or(6);
    let (mut mantissa, exponent) = match style {
        b'f' => (format!("{value:.decimals$}"), String::new()),
        b'e' => scientific(value, decimals),
        b'g' => general(value, decimals.max(1)),
        _ => hexadecimal(value, precision),
    };
    let trims = if style == b'g' { !point } else { style == b'a' && precision.is_none() };
    if trims && mantissa.contains('.') {
        mantissa.truncate(mantissa.trim_end_matches('0').trim_end_matches('.').len());
    }
    if point && !mantissa.contains('.') {
        mantissa.push('.');
    }
    mantissa + &exponent
}

fn split(value: f64, decimals: usize) -> (String, i32) {
    let text = format!("{value:.decimals$e}");
    let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
    (mantissa.to_owned(), exponent.parse().unwrap_or_default())
}

fn scientific(value: f64, decimals: usize) -> (String, String) {
    let (mantissa, exponent) = split(value, decimals);
    (mantissa, format!("e{exponent:+03}"))
}

fn general(value: f64, significant: usize) -> (String, String) {
    let exponent = split(value, significant - 1).1;
    match usize::try_from(significant as i32 - 1 - exponent) {
        Ok(decimals) if exponent >= -4 => (format!("{value:.decimals$}"), String::new()),
        _ => scientific(value, significant - 1),
    }
}

fn hexadecimal(value: f64, precision: Option<usize>) -> (String, String) {
    const DIGITS: usize = 13;
    let biased = (value.to_bits() >> 52) as i32;
    let exponent = if value == 0.0 { 0 } else { biased.max(1) - 1023 };
    let mut bits = value.to_bits() & ((1 << 52) - 1) | u64::from(biased != 0) << 52;
    let wanted = precision.unwrap_or(DIGITS);
    if wanted < DIGITS {
        let dropped = 4 * (DIGITS - wanted);
        bits += (1 << (dropped - 1)) - 1 + (bits >> dropped & 1);
    }
    let all = format!("{bits:014x}");
    let point = if wanted == 0 { "" } else { "." };
    (format!("{}{point}{:0<wanted$.wanted$}", &all[..1], &all[1..]), format!("p{exponent:+}"))
}
