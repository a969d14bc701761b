//! The variables and build options under which a kernel runs.

use std::{convert::Infallible, fmt, str::FromStr};

pub const REFERENCE: &str = "WEFT_DEVICES=cpu WEFT_CPU_WIDTH=1 WEFT_CPU_EFFORT=quick -cl-opt-disable";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Configuration(String);

impl Configuration {
    /// Every width, with the compiler's own choice, at both efforts and in each instruction set that this machine has.
    /// The choice that users get, and widths of one register or less, come several times, as the rest compile slowly.
    pub fn all() -> Vec<Self> {
        let mut all = Vec::new();
        for (isa, lanes) in instruction_sets() {
            for effort in ["quick", "tuned"] {
                for width in [0, 1, 2, 4, 8, 16, 32, 64] {
                    let text = if width == 0 { String::new() } else { width.to_string() };
                    let settings = [("ISA", isa), ("EFFORT", effort), ("WIDTH", &text)];
                    let set = settings.iter().filter(|(_, value)| !value.is_empty());
                    let words: String = set.map(|(name, value)| format!(" WEFT_CPU_{name}={value}")).collect();
                    let turns = match width {
                        0 => 12,
                        2.. if width <= lanes => 6,
                        _ => 1,
                    };
                    all.extend(vec![Self(format!("WEFT_DEVICES=cpu{words}")); turns]);
                }
            }
        }
        all
    }

    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.split_whitespace().filter(|word| !word.starts_with('-')).filter_map(|word| word.split_once('='))
    }

    pub fn options(&self) -> String {
        self.0.split_whitespace().filter(|word| word.starts_with('-')).collect::<Vec<_>>().join(" ")
    }
}

/// Each with the 32-bit lanes of a register.
#[cfg(target_arch = "x86_64")]
fn instruction_sets() -> Vec<(&'static str, u32)> {
    let sets = [
        ("avx512", 16, is_x86_feature_detected!("avx512vl")),
        ("avx2", 8, is_x86_feature_detected!("avx2")),
        ("sse4", 4, is_x86_feature_detected!("sse4.2")),
        ("sse2", 4, true),
    ];
    for (name, ..) in sets.iter().filter(|(.., present)| !present) {
        eprintln!("SKIPPED {name}: this processor lacks it");
    }
    sets.into_iter().filter_map(|(name, lanes, present)| present.then_some((name, lanes))).collect()
}

#[cfg(not(target_arch = "x86_64"))]
fn instruction_sets() -> Vec<(&'static str, u32)> {
    vec![("", 4)]
}

impl FromStr for Configuration {
    type Err = Infallible;

    fn from_str(words: &str) -> Result<Self, Infallible> {
        Ok(Self(words.into()))
    }
}

impl fmt::Display for Configuration {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
