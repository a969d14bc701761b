//! GPUs that Weft would serve through Vulkan, and the packages that they lack for it.

use super::{Diagnosis, Rule};
use crate::{
    facts::{Facts, Family, Gpu, Vendor, variable},
    finding::{Finding, Severity},
    remedy::Package,
};

pub const RULES: &[Rule] = &[unserved_gpus, wsl];

/// Mesa's Vulkan driver for a GPU: the start of its manifest's name, and its package.
fn mesa_driver(gpu: &Gpu) -> Option<(&'static str, Package)> {
    Some(match (gpu.vendor, gpu.driver.as_deref()?) {
        (Vendor::Amd, "amdgpu" | "radeon") => ("radeon_icd", Package::VulkanAmd),
        (Vendor::Intel, "i915" | "xe") => ("intel_", Package::VulkanIntel),
        (Vendor::Adreno, driver) if driver != "kgsl" => ("freedreno_icd", Package::VulkanAdreno),
        (Vendor::Mali, "panfrost" | "panthor") => ("panfrost_icd", Package::VulkanMali),
        (Vendor::VideoCore, _) => ("broadcom_icd", Package::VulkanVideoCore),
        _ => return None,
    })
}

fn has_manifest(facts: &Facts, start: &str) -> bool {
    let folders = ["/etc", "/usr/share", "/usr/local/share"];
    folders.iter().any(|folder| !facts.sysroot.glob(&format!("{folder}/vulkan/icd.d/{start}*")).is_empty())
}

fn has_loader(facts: &Facts) -> bool {
    facts.libraries.find("libvulkan.so.1").is_some()
}

fn may_use_vulkan(facts: &Facts) -> bool {
    let is_wanted = variable("WEFT_DEVICES").is_none_or(|names| names.contains("vulkan"));
    is_wanted && (facts.has_weft || facts.driver(Family::Weft).is_some())
}

/// Those have no Vulkan driver.
fn is_before_ivy_bridge(gpu: &Gpu) -> bool {
    gpu.vendor == Vendor::Intel && (gpu.id() < 0x0150 || matches!(gpu.id() >> 8, 0x25..=0x2e | 0xa0))
}

fn unserved_gpus(facts: &Facts, diagnosis: &mut Diagnosis) {
    for gpu in diagnosis.unexplained_gpus(facts) {
        let driver = mesa_driver(gpu).filter(|_| may_use_vulkan(facts) && !is_before_ivy_bridge(gpu));
        let Some((manifest, package)) = driver else { continue };
        let is_installed = has_manifest(facts, manifest);
        let has_tried = facts.driver(Family::Weft).is_some();
        let (id, lack) = match (is_installed && has_loader(facts), has_tried) {
            (false, _) => ("vulkan-missing", "which is not installed for it"),
            (true, true) => ("vulkan-lists-no-gpu", "but Mesa's driver does not offer it"),
            (true, false) => ("vulkan-unused", "but is not registered"),
        };
        let cause = format!("Weft can use the {} GPU through Vulkan, {lack}.", gpu.vendor);
        // Where another driver is meant for it, that one's rule tells the fault.
        let is_meant = |family: Family| family == Family::Rusticl || family.vendor() == Some(gpu.vendor);
        let finding = if has_tried && !facts.trials.iter().any(|trial| is_meant(trial.family)) {
            diagnosis.gpu_fault(facts, gpu, id, cause)
        } else {
            diagnosis.add(id, Severity::Note, cause).evidence(gpu)
        };
        if !has_loader(facts) {
            finding.evidence("libvulkan.so.1 is nowhere").install(facts, Package::VulkanLoader);
        }
        if !is_installed {
            finding.evidence(format!("vulkan/icd.d has no {manifest}*.json")).install(facts, package);
        } else if id == "vulkan-lists-no-gpu" {
            finding
                .install(facts, package)
                .advice("That updates Mesa. A newer GPU may need the distribution's backports.");
        }
        if !has_tried {
            finding.command(facts.install_weft());
        }
        advise_on_kernel_driver(gpu, finding);
    }
}

fn advise_on_kernel_driver(gpu: &Gpu, finding: &mut Finding) {
    if gpu.driven_by(&["radeon"]) {
        finding.advice("Vulkan needs the kernel driver amdgpu. For a Radeon HD 7700 or later, boot with");
        finding.advice("radeon.si_support=0 radeon.cik_support=0 amdgpu.si_support=1 amdgpu.cik_support=1.");
        finding.advice("An older one has only Mesa's Rusticl.");
    } else if gpu.driven_by(&["panfrost"]) {
        finding.advice("Mesa hides a Mali before the G610 from Vulkan unless PAN_I_WANT_A_BROKEN_VULKAN_DRIVER=1.");
    }
}

/// WSL shows no GPU's maker, and reaches them all through Direct3D.
fn wsl(facts: &Facts, diagnosis: &mut Diagnosis) {
    let has_gpu = facts.working_devices().any(|device| device.properties.device_type() == "GPU");
    let is_unserved = facts.sysroot.exists("/dev/dxg") && facts.hardware.gpus.is_empty() && !has_gpu;
    if is_unserved && may_use_vulkan(facts) && !has_manifest(facts, "dzn_icd") {
        let cause = "Weft can use WSL's GPU through Mesa's Vulkan driver dzn, which is not installed.";
        let finding = diagnosis.add("vulkan-missing", Severity::Note, cause);
        finding.evidence("/dev/dxg exists, and vulkan/icd.d has no dzn_icd*.json").install(facts, Package::VulkanWsl);
        finding.advice("Not every release's Mesa has dzn. For Ubuntu, ppa:kisak/kisak-mesa does.");
    }
}
