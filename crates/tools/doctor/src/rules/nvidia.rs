//! NVIDIA's cards, Jetson boards and WSL.

use weft_os::file::Ownership;

use super::{Diagnosis, Rule};
use crate::{
    facts::{Facts, Family, Sandbox, Vendor, variable},
    remedy::Package,
};

pub const RULES: &[Rule] = &[only_cuda, no_module, mismatch, no_uvm, unregistered, stuck_after_suspend, no_compiler];

const LIBRARY: &str = "libnvidia-opencl.so.1";

fn only_cuda(facts: &Facts, diagnosis: &mut Diagnosis) {
    let Some(gpu) =
        diagnosis.unexplained_gpu(facts, Vendor::Nvidia).filter(|_| facts.hardware.is_jetson || facts.machine.is_wsl)
    else {
        return;
    };
    if facts.driver(Family::Weft).is_some() {
        return;
    }
    let (id, place) = if facts.machine.is_wsl { ("wsl-no-opencl", "WSL") } else { ("jetson-no-opencl", "A Jetson") };
    diagnosis
        .gpu_fault(facts, gpu, id, format!("{place} has CUDA, but NVIDIA offers no OpenCL driver for it."))
        .evidence(facts.machine.board.as_ref().unwrap_or(&facts.machine.kernel))
        .command(facts.install_weft())
        .advice("Weft runs OpenCL on the GPU through libcuda. Adding an nvidia.icd does not help.");
}

fn no_module(facts: &Facts, diagnosis: &mut Diagnosis) {
    let Some(gpu) =
        diagnosis.unexplained_gpu(facts, Vendor::Nvidia).filter(|gpu| gpu.pci.is_some() && !gpu.driven_by(&["nvidia"]))
    else {
        return;
    };
    let finding =
        diagnosis.gpu_fault(facts, gpu, "nvidia-no-module", "NVIDIA's kernel module does not drive the card.");
    finding.install(facts, Package::NvidiaDriver).advice("Then reboot.");
    let secure_boot = facts.sysroot.glob("/sys/firmware/efi/efivars/SecureBoot-*");
    if secure_boot.iter().any(|file| std::fs::read(file).is_ok_and(|bytes| bytes.last() == Some(&1))) {
        finding.evidence("Secure Boot is on").advice("The module must be signed with a key that mokutil has enrolled.");
    }
}

fn mismatch(facts: &Facts, diagnosis: &mut Diagnosis) {
    let Some(gpu) = diagnosis.unexplained_gpu(facts, Vendor::Nvidia) else { return };
    let Some(module) = &facts.hardware.nvidia_version else { return };
    let file = [LIBRARY, "libcuda.so.1"].iter().find_map(|name| facts.libraries.find(name)?.canonicalize().ok());
    let Some(file) = file.map(|file| file.display().to_string()) else { return };
    if file.rsplit_once(".so.").is_some_and(|(_, version)| version.len() > 3 && version != module) {
        let cause = "NVIDIA's kernel module and libraries are of different versions.";
        let finding = diagnosis
            .gpu_fault(facts, gpu, "nvidia-version-mismatch", cause)
            .evidence(format!("the module is {module}, and the library {file}"));
        match facts.machine.sandbox {
            Some(_) => finding.advice("Take NVIDIA's libraries out of the image, so that the host's are used."),
            None => {
                finding.command(facts.sudo("reboot")).advice("If it stays so, bring NVIDIA's packages to one version.")
            }
        };
    }
}

fn no_uvm(facts: &Facts, diagnosis: &mut Diagnosis) {
    let Some(gpu) = diagnosis.unexplained_gpu(facts, Vendor::Nvidia).filter(|gpu| gpu.driven_by(&["nvidia"])) else {
        return;
    };
    let helper = facts.sysroot.path("/usr/bin/nvidia-modprobe").metadata().ok();
    let may_not_gain = facts.sysroot.text("/proc/self/status").lines().any(|line| line == "NoNewPrivs:\t1");
    let obstacle = match &helper {
        _ if facts.hardware.node("nvidia-uvm").is_some() => return,
        None => "is not installed",
        Some(file) if Ownership::of(file).mode & 0o4000 == 0 => "is not set-user-ID",
        Some(_) if may_not_gain => "cannot gain its rights in this process (NoNewPrivs)",
        Some(_) => return,
    };
    let cause = "The module nvidia_uvm is not set up, so OpenCL works only after root has used the GPU.";
    let finding = diagnosis.gpu_fault(facts, gpu, "nvidia-no-uvm", cause);
    finding.evidence(format!("/dev/nvidia-uvm is absent, and nvidia-modprobe, which would create it, {obstacle}"));
    if helper.is_none() {
        finding.install(facts, Package::NvidiaModprobe);
    } else {
        finding.command(facts.sudo("nvidia-modprobe -u -c 0")).advice("That lasts until the next boot.");
    }
}

fn unregistered(facts: &Facts, diagnosis: &mut Diagnosis) {
    if facts.driver(Family::Nvidia).is_some() || facts.is_narrowed() || facts.hardware.is_jetson || facts.machine.is_wsl
    {
        return;
    }
    // It is worth telling beside a fault of the kernel's side, which would only uncover it.
    let Some(gpu) = facts.hardware.gpus.iter().find(|gpu| gpu.driven_by(&["nvidia"]) && !facts.serves(gpu.vendor))
    else {
        return;
    };
    if let Some(library) = facts.libraries.anywhere(LIBRARY) {
        let name = if facts.libraries.find(LIBRARY).is_some() { LIBRARY.into() } else { library.clone() };
        diagnosis
            .gpu_fault(facts, gpu, "nvidia-unregistered", "NVIDIA's OpenCL library is here, but no .icd file names it.")
            .evidence(format!("{} exists", library.display()))
            .command(facts.register("nvidia", name));
    } else if diagnosis.unexplained_gpu(facts, Vendor::Nvidia).is_some() {
        let finding = diagnosis.gpu_fault(
            facts,
            gpu,
            "nvidia-no-runtime",
            "NVIDIA's driver is installed without its OpenCL part.",
        );
        finding.evidence(format!("{LIBRARY} is nowhere"));
        if facts.machine.sandbox == Some(Sandbox::Container) {
            finding.evidence(format!(
                "NVIDIA_DRIVER_CAPABILITIES={}",
                variable("NVIDIA_DRIVER_CAPABILITIES").unwrap_or_default()
            ));
            finding.command("docker run --gpus all -e NVIDIA_DRIVER_CAPABILITIES=compute,utility ...");
        } else {
            finding.install(facts, Package::NvidiaOpenCl);
        }
    }
}

fn stuck_after_suspend(facts: &Facts, diagnosis: &mut Diagnosis) {
    let suspensions: u32 = facts.sysroot.text("/sys/power/suspend_stats/success").parse().unwrap_or(0);
    let is_silent = facts.driver(Family::Nvidia).is_some_and(|trial| trial.is_empty());
    if let Some(gpu) = diagnosis.unexplained_gpu(facts, Vendor::Nvidia).filter(|_| is_silent && suspensions > 0) {
        let cause = "The module nvidia_uvm is probably stuck since the machine slept.";
        diagnosis
            .gpu_fault(facts, gpu, "nvidia-after-suspend", cause)
            .evidence(format!(
                "the driver loads and lists nothing; the machine has slept {suspensions} times since it started"
            ))
            .command(format!("{} && {}", facts.sudo("rmmod nvidia_uvm"), facts.sudo("modprobe nvidia_uvm")))
            .advice("Close the programs that use the GPU first, or reboot.");
    }
}

fn no_compiler(facts: &Facts, diagnosis: &mut Diagnosis) {
    let Some(trial) = facts.driver(Family::Nvidia) else { return };
    let Some(failure) = trial.failure() else { return };
    let parts = ["libnvidia-nvvm.so.4", "libnvidia-ptxjitcompiler.so.1"];
    if let Some(missing) =
        parts.iter().find(|name| failure.contains("clBuildProgram") && facts.libraries.find(name).is_none())
    {
        let cause = "NVIDIA's driver cannot build kernels without its compiler.";
        let finding = diagnosis.driver_fault(trial, "nvidia-no-compiler", cause);
        finding.evidence(failure).evidence(format!("{missing} is not on the dynamic linker's path"));
        match facts.machine.sandbox {
            Some(_) => finding.advice(format!("Bind the host's {missing} into the container, or update its runtime.")),
            None => finding.install(facts, Package::NvidiaCompiler),
        };
    }
}
