//! Intel's GPUs.

use weft_probe::Exit;

use super::{Diagnosis, Rule};

use crate::{
    facts::{Facts, Family, Gpu, Trial, Vendor},
    finding::Severity,
    remedy::Package,
};

pub const RULES: &[Rule] = &[no_compiler, too_old, no_runtime, small_bar, kernel_mismatch, other_generation];

/// The first byte of the PCI ids of Haswell and earlier, and of generations 8, 9 and 11.
const BEFORE_8: [u32; 7] = [0x00, 0x01, 0x04, 0x0a, 0x0c, 0x0d, 0x0f];
const LEGACY: [u32; 11] = [0x16, 0x19, 0x22, 0x31, 0x3e, 0x4e, 0x59, 0x5a, 0x87, 0x8a, 0x9b];

/// A GPU that is idle although Intel's runtime loads.
fn passed_over<'a>(facts: &'a Facts, diagnosis: &Diagnosis) -> Option<(&'a Gpu, &'a Trial)> {
    diagnosis.unexplained_gpu(facts, Vendor::Intel).zip(facts.driver(Family::IntelGpu).filter(|trial| trial.is_empty()))
}

fn no_compiler(facts: &Facts, diagnosis: &mut Diagnosis) {
    let Some(trial) = facts.driver(Family::IntelGpu) else { return };
    let has_failed = trial.outcome.exit != Exit::Finished || trial.failure().is_some();
    let has = |name: &str| (1..=2).any(|version| facts.libraries.find(format!("{name}.so.{version}")).is_some());
    if let Some(missing) = ["libigc", "libigdfcl"].into_iter().find(|name| has_failed && !has(name)) {
        let finding =
            diagnosis.driver_fault(trial, "intel-no-compiler", "Intel's runtime cannot find its graphics compiler.");
        finding.evidence(format!("{missing} is not on the dynamic linker's path")).evidence(&trial.outcome.output);
        finding.install(facts, Package::IntelCompiler).command(facts.sudo("ldconfig"));
    }
}

fn too_old(facts: &Facts, diagnosis: &mut Diagnosis) {
    if let Some(gpu) = diagnosis.unexplained_gpu(facts, Vendor::Intel).filter(|gpu| BEFORE_8.contains(&(gpu.id() >> 8)))
    {
        diagnosis.explained_vendors.push(gpu.vendor);
        diagnosis
            .add("intel-too-old", Severity::Note, "Intel's runtime supports no GPU before Broadwell.")
            .evidence(gpu);
    }
}

fn no_runtime(facts: &Facts, diagnosis: &mut Diagnosis) {
    if let Some(gpu) =
        diagnosis.unexplained_gpu(facts, Vendor::Intel).filter(|_| facts.driver(Family::IntelGpu).is_none())
    {
        let cause = "The Intel GPU has no OpenCL runtime, which comes apart from graphics.";
        diagnosis
            .gpu_fault(facts, gpu, "intel-no-runtime", cause)
            .evidence("no .icd file names libigdrcl")
            .install(facts, Package::IntelGpu);
    }
}

fn small_bar(facts: &Facts, diagnosis: &mut Diagnosis) {
    if let Some((gpu, trial)) =
        passed_over(facts, diagnosis).filter(|(_, trial)| trial.outcome.output.contains("Small BAR"))
    {
        diagnosis
            .gpu_fault(facts, gpu, "intel-small-bar", "Intel's runtime refuses a card without Resizable BAR.")
            .evidence(&trial.outcome.output)
            .advice("Turn on Resizable BAR and above-4G decoding in the firmware, or in the virtual machine.");
    }
}

fn kernel_mismatch(facts: &Facts, diagnosis: &mut Diagnosis) {
    let Some((gpu, trial)) = passed_over(facts, diagnosis) else { return };
    let stopgap = facts
        .prober
        .retry(trial, |probe| probe.variable("NEOReadDebugKeys", "1").variable("OverrideGpuAddressSpace", "48"));
    if stopgap.devices().next().is_some() {
        let cause = format!("Intel's runtime is too old for Linux {}.", facts.machine.kernel);
        diagnosis
            .gpu_fault(facts, gpu, "intel-kernel-mismatch", cause)
            .evidence("with the variables below, it lists the GPU")
            .command("export NEOReadDebugKeys=1 OverrideGpuAddressSpace=48")
            .advice("That is a stopgap until the runtime is updated.");
    }
}

fn other_generation(facts: &Facts, diagnosis: &mut Diagnosis) {
    let Some((gpu, trial)) = passed_over(facts, diagnosis) else { return };
    let finding =
        diagnosis.gpu_fault(facts, gpu, "intel-other-generation", "Intel's runtime is for other generations of GPU.");
    finding.evidence(format!("{} loads, and offers no platform", trial.name()));
    if LEGACY.contains(&(gpu.id() >> 8)) {
        finding.evidence("releases after 24.35 dropped generations 8, 9 and 11");
        finding.install(facts, Package::Rusticl).command("export RUSTICL_ENABLE=iris");
        finding.advice("Or install Intel's own package intel-opencl-icd-legacy1.");
    } else {
        finding
            .install(facts, Package::IntelGpu)
            .advice("A new GPU may need a newer release than the distribution has.");
    }
}
