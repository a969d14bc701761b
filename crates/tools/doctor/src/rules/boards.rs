//! The GPUs of Arm boards: Adreno and Mali.

use super::{Diagnosis, Rule, amd::mesa_driver};
use crate::{
    facts::{Distribution, Facts, Family, Vendor},
    remedy::Package,
};

pub const RULES: &[Rule] = &[adreno_without_kernel_driver, adreno_without_runtime, mali];

fn adreno_without_kernel_driver(facts: &Facts, diagnosis: &mut Diagnosis) {
    if let Some(gpu) = diagnosis.unexplained_gpu(facts, Vendor::Adreno).filter(|gpu| gpu.driver.is_none()) {
        diagnosis
            .gpu_fault(facts, gpu, "adreno-not-started", "No kernel driver has started the Adreno GPU.")
            .evidence("there is neither /dev/kgsl-3d0 nor a render node for it")
            .command(format!("{} | grep -iE 'kgsl|adreno|zap'", facts.sudo("dmesg")))
            .advice("Look there for firmware that failed to load.");
    }
}

fn adreno_without_runtime(facts: &Facts, diagnosis: &mut Diagnosis) {
    let Some(gpu) = diagnosis.unexplained_gpu(facts, Vendor::Adreno).filter(|_| facts.driver(Family::Adreno).is_none())
    else {
        return;
    };
    if let Some(library) = facts.libraries.anywhere("libOpenCL_adreno.so") {
        let cause = "Qualcomm's OpenCL library is here, but no .icd file names it.";
        diagnosis
            .gpu_fault(facts, gpu, "adreno-unregistered", cause)
            .evidence(format!("{} exists", library.display()))
            .command(facts.register("adreno", library));
        return;
    }
    let finding =
        diagnosis.gpu_fault(facts, gpu, "adreno-no-runtime", "The Adreno GPU lacks Qualcomm's OpenCL package.");
    finding.evidence(facts.machine.board.as_deref().unwrap_or_default()).evidence("libOpenCL_adreno is nowhere");
    if facts.machine.distribution == Some(Distribution::Ubuntu) {
        finding.command(facts.sudo("add-apt-repository ppa:ubuntu-qcom-iot/qcom-ppa"));
        finding.command(facts.sudo("apt install qcom-adreno-cl1"));
    } else {
        finding.install(facts, Package::Rusticl).command("export RUSTICL_ENABLE=freedreno");
        finding.advice("That is Mesa's driver. Qualcomm's is packaged for Ubuntu, as qcom-adreno-cl1.");
    }
}

fn mali(facts: &Facts, diagnosis: &mut Diagnosis) {
    let Some(gpu) = diagnosis.unexplained_gpu(facts, Vendor::Mali) else { return };
    let library = facts.libraries.anywhere("libmali");
    if let Some(driver) = mesa_driver(gpu) {
        let (id, cause) = match library {
            Some(_) => ("mali-wrong-kernel-driver", "Arm's libmali cannot work with the open kernel driver."),
            None => ("mali-no-runtime", "The Mali GPU has no OpenCL runtime."),
        };
        diagnosis
            .gpu_fault(facts, gpu, id, cause)
            .install(facts, Package::Rusticl)
            .command(format!("export RUSTICL_ENABLE={driver}"));
    } else if facts.driver(Family::Mali).is_none() {
        match library {
            Some(library) => diagnosis
                .gpu_fault(facts, gpu, "mali-unregistered", "Arm's libmali is here, but no .icd file names it.")
                .command(facts.register("mali", library)),
            None => diagnosis
                .gpu_fault(facts, gpu, "mali-no-runtime", "The Mali GPU has no OpenCL runtime.")
                .advice("Install the board maker's libmali for this model of GPU."),
        };
    }
}
