//! The variables and build options under which a kernel runs.

use std::{convert::Infallible, fmt, str::FromStr};

use weft_optimizations::Optimization;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Configuration(String);

impl Configuration {
    /// The CPU device as users get it.
    pub fn plain() -> Self {
        Self("WEFT_DEVICES=cpu".into())
    }

    /// Turns for the CPU device. Every second one is as users get it. The others go through each width, and the
    /// compiler's choice, in each instruction set that this machine has, and then twice more through those that compile
    /// quickly: the compiler's choice, widths of at most one register, and rewrites wherever they are sound.
    pub fn turns() -> Vec<Self> {
        let (mut all, mut cheap) = (Vec::new(), Vec::new());
        for InstructionSet { name, lanes, is_present } in instruction_sets() {
            if !is_present {
                eprintln!("SKIPPED {name}: this processor lacks it");
                continue;
            }
            let isa = if name.is_empty() { Self::plain() } else { Self::plain().with("WEFT_CPU_ISA", name) };
            for width in [0, 1, 2, 4, 8, 16, 32, 64] {
                let turn = if width == 0 { isa.clone() } else { isa.with("WEFT_CPU_WIDTH", &width.to_string()) };
                if width != 1 && width <= lanes {
                    cheap.push(turn.clone());
                }
                all.push(turn);
            }
            cheap.push(isa.without(Optimization::WeighRewrites));
        }
        [all, cheap.clone(), cheap].concat().into_iter().flat_map(|turn| [Self::plain(), turn]).collect()
    }

    pub fn with(&self, variable: &str, value: &str) -> Self {
        Self(format!("{} {variable}={value}", self.0))
    }

    /// The same with one more optimisation turned off.
    pub fn without(&self, optimization: Optimization) -> Self {
        let variable = "WEFT_DISABLE";
        let off = self.variables().filter(|&(name, _)| name == variable).last().map(|(_, names)| names);
        self.with(variable, &off.into_iter().chain([optimization.name()]).collect::<Vec<_>>().join(","))
    }

    pub fn insists_on_rewrites(&self) -> bool {
        self.0.contains(Optimization::WeighRewrites.name())
    }

    /// The same with all checks, unless it has chosen some.
    pub fn checked(&self) -> Self {
        if self.is_checked() { self.clone() } else { self.with("WEFT_CHECK", "1") }
    }

    pub fn is_checked(&self) -> bool {
        self.variables().any(|(name, _)| name == "WEFT_CHECK")
    }

    /// The same with quick and with tuned code, unless it has chosen by this variable.
    pub fn tiers(&self, variable: &str) -> Vec<Self> {
        if self.variables().any(|(name, _)| name == variable) {
            return vec![self.clone()];
        }
        ["quick", "tuned"].map(|effort| self.with(variable, effort)).into()
    }

    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.split_whitespace().filter(|word| !word.starts_with('-')).filter_map(|word| word.split_once('='))
    }

    pub fn options(&self) -> String {
        self.0.split_whitespace().filter(|word| word.starts_with('-')).collect::<Vec<_>>().join(" ")
    }
}

pub struct InstructionSet {
    /// As `WEFT_CPU_ISA` takes it.
    pub name: &'static str,
    /// The 32-bit lanes of a register.
    lanes: u32,
    pub is_present: bool,
}

#[cfg(target_arch = "x86_64")]
pub fn instruction_sets() -> Vec<InstructionSet> {
    vec![
        InstructionSet { name: "avx512", lanes: 16, is_present: is_x86_feature_detected!("avx512vl") },
        InstructionSet { name: "avx2", lanes: 8, is_present: is_x86_feature_detected!("avx2") },
        InstructionSet { name: "sse4", lanes: 4, is_present: is_x86_feature_detected!("sse4.2") },
        InstructionSet { name: "sse2", lanes: 4, is_present: true },
    ]
}

#[cfg(not(target_arch = "x86_64"))]
pub fn instruction_sets() -> Vec<InstructionSet> {
    vec![InstructionSet { name: "", lanes: 4, is_present: true }]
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
