//! AMD's GPUs, and Mesa's drivers for any GPU.

use super::{Diagnosis, Rule};
use crate::{
    facts::{Facts, Family, Gpu, Vendor, variable},
    remedy::Package,
};

pub const RULES: &[Rule] = &[clover, rusticl_disabled, no_runtime, unsupported];

/// Mesa's name for the driver on top of a kernel driver.
pub fn mesa_driver(gpu: &Gpu) -> Option<&'static str> {
    Some(match gpu.driver.as_deref()? {
        "amdgpu" => "radeonsi",
        "radeon" => "r600,radeonsi",
        "i915" | "xe" => "iris",
        "nouveau" => "nouveau",
        "msm" | "msm_dpu" | "msm_mdp" | "adreno" => "freedreno",
        "panfrost" | "panthor" => "panfrost",
        _ => return None,
    })
}

fn clover(facts: &Facts, diagnosis: &mut Diagnosis) {
    let Some(trial) = facts.driver(Family::Clover) else { return };
    if let (Some(failure), Some(file)) = (trial.failure(), &trial.entry.file) {
        let cause = "Mesa's old Clover driver lists a GPU that it cannot compile for.";
        diagnosis
            .driver_fault(trial, "clover-cannot-build", cause)
            .evidence(failure)
            .command(facts.disable(file))
            .advice("Programs may pick it before a driver that works. Rusticl has replaced it.");
    }
}

fn rusticl_disabled(facts: &Facts, diagnosis: &mut Diagnosis) {
    let Some(trial) = facts.driver(Family::Rusticl).filter(|trial| trial.outcome.refusal.is_none()) else { return };
    let setting = variable("RUSTICL_ENABLE");
    let current = setting.as_ref().map_or("RUSTICL_ENABLE is unset".into(), |names| format!("RUSTICL_ENABLE={names}"));
    for gpu in diagnosis.unexplained_gpus(facts) {
        let is_named = |driver: &&str| setting.as_ref().is_some_and(|names| names.contains(driver));
        let Some(driver) = mesa_driver(gpu).filter(|driver| !is_named(driver)) else { continue };
        let enabled = facts.prober.retry(trial, |probe| probe.variable("RUSTICL_ENABLE", driver));
        if let Some(device) = enabled.devices().find(|device| gpu.vendor.made(&device.properties)) {
            let cause = "Mesa's Rusticl is installed, but not enabled for this GPU.";
            diagnosis
                .gpu_fault(facts, gpu, "rusticl-not-enabled", cause)
                .evidence(&current)
                .evidence(format!("with RUSTICL_ENABLE={driver}, it lists {}", device.properties.name()))
                .command(format!("export RUSTICL_ENABLE={driver}"))
                .advice("Put the setting in /etc/environment to keep it, and in the unit of a service.");
        }
    }
}

/// Whether the kernel's compute interface, on which ROCm rests, has taken a GPU.
fn kernel_accepts(facts: &Facts) -> bool {
    let has_units = |line: &str| line.strip_prefix("simd_count ").is_some_and(|count| count != "0");
    let nodes = facts.sysroot.glob("/sys/class/kfd/kfd/topology/nodes/*/properties");
    nodes.iter().any(|file| facts.sysroot.text(file).lines().any(has_units))
}

fn no_runtime(facts: &Facts, diagnosis: &mut Diagnosis) {
    let Some(gpu) = diagnosis.unexplained_gpu(facts, Vendor::Amd).filter(|_| facts.driver(Family::Rocm).is_none())
    else {
        return;
    };
    let cause = "The AMD GPU has no OpenCL runtime, which comes apart from graphics.";
    let finding = diagnosis.gpu_fault(facts, gpu, "amd-no-runtime", cause);
    if let Some(library) = facts.libraries.anywhere("libamdocl64.so") {
        finding
            .evidence(format!("no .icd file names {}", library.display()))
            .command(facts.register("amdocl64", library));
    } else if kernel_accepts(facts) {
        finding.evidence("ROCm is not registered, and the kernel would accept it").install(facts, Package::Rocm);
    } else {
        finding.evidence("the kernel offers ROCm no GPU").install(facts, Package::Rusticl);
        finding.command(format!("export RUSTICL_ENABLE={}", mesa_driver(gpu).unwrap_or("radeonsi")));
    }
}

fn unsupported(facts: &Facts, diagnosis: &mut Diagnosis) {
    let is_silent = facts.driver(Family::Rocm).is_some_and(|trial| trial.is_empty());
    if let Some(gpu) = diagnosis.unexplained_gpu(facts, Vendor::Amd).filter(|_| is_silent) {
        let reason = if kernel_accepts(facts) {
            "the kernel offers the GPU for computing, and ROCm lists no device"
        } else {
            "the kernel offers ROCm no GPU: it is too old, or its slot lacks PCIe atomics"
        };
        diagnosis
            .gpu_fault(facts, gpu, "rocm-unsupported", "This ROCm does not support the GPU.")
            .evidence(reason)
            .install(facts, Package::Rusticl)
            .command(format!("export RUSTICL_ENABLE={}", mesa_driver(gpu).unwrap_or("radeonsi")))
            .advice("An older ROCm may also serve it.");
    }
}
