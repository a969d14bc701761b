//! What machine code is made for.

use serde::{Deserialize, Serialize};
pub use weft_settings::CpuIsa;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Target {
    Cpu(CpuTarget),
    Vulkan(weft_abi::vulkan::Features),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct CpuTarget {
    pub architecture: Architecture,
    pub model: CpuModel,
    /// Takes away the x86 features that are newer than this.
    pub isa_cap: Option<CpuIsa>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Architecture {
    X86_64,
    Aarch64,
    Riscv64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum CpuModel {
    /// The processor that the compiler runs on.
    Host,
    /// In LLVM's words, such as `x86-64-v3` and `+avx512f`.
    Named { cpu: String, features: Vec<String> },
}

impl Architecture {
    #[cfg(target_arch = "x86_64")]
    pub const HOST: Self = Self::X86_64;
    #[cfg(target_arch = "aarch64")]
    pub const HOST: Self = Self::Aarch64;
    #[cfg(target_arch = "riscv64")]
    pub const HOST: Self = Self::Riscv64;
}

impl CpuTarget {
    /// This machine, under WEFT_CPU_ISA.
    pub fn host() -> Self {
        Self { architecture: Architecture::HOST, model: CpuModel::Host, isa_cap: weft_settings::get().cpu_isa }
    }
}
