//! The kinds of value that variables take. A parser's error says what it expected.

use std::{ffi::OsStr, path::PathBuf, str::FromStr, time::Duration};

use tracing::Level;
use weft_abi::Effort;
use weft_abi::check::{Check, Checks};
use weft_optimizations::{Optimization, OptimizationSet};

type Parsed<T> = Result<T, &'static str>;

/// A cap on the x86 instruction set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub enum CpuIsa {
    Sse2,
    Sse4,
    Avx2,
    Avx512,
}

impl FromStr for CpuIsa {
    type Err = &'static str;

    fn from_str(word: &str) -> Parsed<Self> {
        match word {
            "sse2" => Ok(Self::Sse2),
            "sse4" => Ok(Self::Sse4),
            "avx2" => Ok(Self::Avx2),
            "avx512" => Ok(Self::Avx512),
            _ => Err("sse2, sse4, avx2 or avx512"),
        }
    }
}

fn lower_case(value: &OsStr) -> String {
    value.to_string_lossy().trim().to_ascii_lowercase()
}

pub fn effort(value: &OsStr) -> Parsed<Effort> {
    match lower_case(value).as_str() {
        "quick" => Ok(Effort::Quick),
        "tuned" => Ok(Effort::Tuned),
        _ => Err("quick or tuned"),
    }
}

pub fn word<T: FromStr<Err = &'static str>>(value: &OsStr) -> Parsed<T> {
    lower_case(value).parse()
}

pub fn switch(value: &OsStr) -> Parsed<bool> {
    match lower_case(value).as_str() {
        "1" | "on" | "true" | "yes" => Ok(true),
        "0" | "off" | "false" | "no" => Ok(false),
        _ => Err("1 or 0"),
    }
}

/// Never fails, since a warning would need the log: an unknown word turns it on.
pub fn level(value: &OsStr) -> Parsed<Option<Level>> {
    Ok(match switch(value) {
        Ok(on) => on.then_some(Level::INFO),
        Err(_) => Some(lower_case(value).parse().unwrap_or(Level::INFO)),
    })
}

pub fn path(value: &OsStr) -> Parsed<PathBuf> {
    Ok(value.into())
}

pub fn paths(value: &OsStr) -> Parsed<Vec<PathBuf>> {
    Ok(std::env::split_paths(value).filter(|path| !path.as_os_str().is_empty()).collect())
}

pub fn text(value: &OsStr) -> Parsed<String> {
    Ok(value.to_string_lossy().into_owned())
}

pub fn names(value: &OsStr) -> Parsed<Vec<String>> {
    Ok(value.to_string_lossy().split(',').map(str::trim).filter(|name| !name.is_empty()).map(String::from).collect())
}

pub fn list(value: &OsStr) -> Parsed<Vec<String>> {
    names(&value.to_ascii_lowercase())
}

pub fn checks(value: &OsStr) -> Parsed<Checks> {
    if let Ok(is_on) = switch(value) {
        return Ok(Check::ALL.into_iter().filter(|_| is_on).collect());
    }
    let named: Option<Checks> = list(value)?.iter().map(|name| Check::named(name)).collect();
    named.ok_or("1, or some of bounds, races, barriers, uninitialized, division and host, with commas between")
}

pub fn optimizations(value: &OsStr) -> Parsed<OptimizationSet> {
    let named: Option<OptimizationSet> = list(value)?.iter().map(|name| Optimization::named(name)).collect();
    named.ok_or("names of optimisations as WEFT_STATISTICS gives them, with commas between")
}

pub fn count(value: &OsStr) -> Parsed<usize> {
    lower_case(value).parse().ok().filter(|&count| count > 0).ok_or("a whole number above 0")
}

pub fn width(value: &OsStr) -> Parsed<u32> {
    let width = lower_case(value).parse::<u32>().ok();
    width.filter(|width| width.is_power_of_two() && *width <= 64).ok_or("1, 2, 4, 8, 16, 32 or 64")
}

pub fn seconds(value: &OsStr) -> Parsed<Duration> {
    let seconds = lower_case(value).parse::<f64>().ok().filter(|seconds| *seconds > 0.0 && *seconds <= 1e9);
    seconds.map(Duration::from_secs_f64).ok_or("a number of seconds above 0")
}

pub fn bytes(value: &OsStr) -> Parsed<u64> {
    const EXPECTED: &str = "a whole number of bytes, with K, M or G after it if wanted";
    let text = lower_case(value);
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let scale: u64 = match unit.trim_start() {
        "" | "b" => 1,
        "k" | "kb" | "kib" => 1 << 10,
        "m" | "mb" | "mib" => 1 << 20,
        "g" | "gb" | "gib" => 1 << 30,
        _ => return Err(EXPECTED),
    };
    digits.parse::<u64>().ok().and_then(|count| count.checked_mul(scale)).ok_or(EXPECTED)
}

/// A device must allow an allocation of 32 MiB, and one may take half.
pub fn device_memory(value: &OsStr) -> Parsed<u64> {
    bytes(value).ok().filter(|&bytes| bytes >= 64 << 20).ok_or("a size of at least 64M")
}
