//! The names that `--target` takes.

use weft_abi::vulkan::Features;
use weft_program::{AnyTarget, Architecture, CpuModel, CpuTarget, CudaTarget};

pub const HELP: &str = "What to make code for: host, sse2, sse4, avx2, avx512, aarch64, sve256, sve512, riscv64, \
     rvv256, rvv512, rv64gc, vulkan, vulkan-1.0, or an NVIDIA GPU from sm_53 on";

const RVV: &[&str] = &["+c", "+v"];

fn scalable(architecture: Architecture, features: &[&str], vector_bits: u32) -> AnyTarget {
    AnyTarget::new(&CpuTarget { vector_bits, ..CpuTarget::with_features(architecture, features.iter().copied()) })
}

pub fn parse(name: &str) -> Result<AnyTarget, String> {
    let (architecture, cpu, features): (_, _, &[&str]) = match name.to_ascii_lowercase().as_str() {
        "host" | "cpu" | "native" => return Ok(AnyTarget::new(&CpuTarget::host())),
        "vulkan" => return Ok(AnyTarget::new(&Features::TYPICAL)),
        "vulkan-1.0" => return Ok(AnyTarget::new(&Features::LEAST)),
        "sse2" | "x86-64" | "x86_64" => (Architecture::X86_64, "x86-64", &[]),
        "sse" | "sse4" | "x86-64-v2" => (Architecture::X86_64, "x86-64-v2", &[]),
        "avx2" | "x86-64-v3" => (Architecture::X86_64, "x86-64-v3", &[]),
        "avx512" | "x86-64-v4" => (Architecture::X86_64, "x86-64-v4", &[]),
        "aarch64" | "arm64" => (Architecture::Aarch64, "generic", &["+neon"]),
        "sve256" => return Ok(scalable(Architecture::Aarch64, &["+sve"], 256)),
        "sve512" => return Ok(scalable(Architecture::Aarch64, &["+sve"], 512)),
        "rv64gc" => (Architecture::Riscv64, "generic-rv64", &["+c"]),
        "riscv64" | "rvv128" => return Ok(scalable(Architecture::Riscv64, RVV, 128)),
        "rvv256" => return Ok(scalable(Architecture::Riscv64, RVV, 256)),
        "rvv512" => return Ok(scalable(Architecture::Riscv64, RVV, 512)),
        gpu if gpu.starts_with("sm_") => {
            let fitting = gpu["sm_".len()..].parse().ok().and_then(|sm| CudaTarget::fitting(sm, u32::MAX));
            return fitting.as_ref().map(AnyTarget::new).ok_or_else(|| "expected sm_53 or later, such as sm_90".into());
        }
        _ => return Err(format!("it is unknown. {HELP}")),
    };
    let model = CpuModel::Named { cpu: cpu.into(), features: features.iter().map(|&name| name.into()).collect() };
    Ok(AnyTarget::new(&CpuTarget::new(architecture, model)))
}
