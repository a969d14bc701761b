//! The rules. Each looks at the facts for one cause, and the particular ones come before the general.

mod access;
mod amd;
mod boards;
mod drivers;
mod intel;
mod linking;
mod loader;
mod nvidia;
mod registration;
mod sycl;
mod vulkan;
mod windows;

use std::{fmt::Display, path::PathBuf};

use crate::{
    facts::{Facts, Family, Gpu, Trial, Vendor},
    finding::{Finding, Severity},
    remedy::Package,
};

type Rule = fn(&Facts, &mut Diagnosis);

const ON_LINUX: &[&[Rule]] = &[
    loader::RULES,
    registration::RULES,
    linking::RULES,
    access::RULES,
    nvidia::RULES,
    vulkan::RULES,
    amd::RULES,
    intel::RULES,
    boards::RULES,
    drivers::RULES,
    loader::LAST_RULES,
    sycl::RULES,
    &[gpu_unused, nothing_registered],
];

const ON_WINDOWS: &[&[Rule]] =
    &[windows::RULES, &[access::masked], drivers::RULES, windows::LAST_RULES, &[loader::layers, nothing_registered]];

/// The findings, with the gravest first.
pub fn diagnose(facts: &Facts) -> Vec<Finding> {
    let mut diagnosis = Diagnosis::default();
    let rules = if weft_os::IS_WINDOWS { ON_WINDOWS } else { ON_LINUX };
    rules.iter().copied().flatten().for_each(|rule| rule(facts, &mut diagnosis));
    diagnosis.findings.sort_by_key(|finding| finding.severity);
    diagnosis.findings
}

/// The findings so far, and what they explain, so that one fault is told once.
#[derive(Default)]
pub struct Diagnosis {
    findings: Vec<Finding>,
    explained_vendors: Vec<Vendor>,
    explained_drivers: Vec<PathBuf>,
}

impl Family {
    /// The one vendor whose GPUs it drives.
    fn vendor(self) -> Option<Vendor> {
        match self {
            Self::Nvidia => Some(Vendor::Nvidia),
            Self::Rocm => Some(Vendor::Amd),
            Self::IntelGpu => Some(Vendor::Intel),
            Self::Mali => Some(Vendor::Mali),
            Self::Adreno => Some(Vendor::Adreno),
            Self::Rusticl | Self::Clover | Self::Pocl | Self::Weft | Self::On12 | Self::Other => None,
        }
    }
}

impl Diagnosis {
    fn add(&mut self, id: &'static str, severity: Severity, cause: impl Display) -> &mut Finding {
        let index = self.findings.len();
        self.findings.push(Finding::new(id, severity, cause));
        &mut self.findings[index]
    }

    fn fault(&mut self, id: &'static str, cause: impl Display) -> &mut Finding {
        self.add(id, Severity::Fault, cause)
    }

    /// A fault that explains this driver, and so its vendor's GPUs.
    fn driver_fault(&mut self, trial: &Trial, id: &'static str, cause: impl Display) -> &mut Finding {
        self.explained_drivers.push(trial.entry.name().into());
        self.explained_vendors.extend(trial.family.vendor());
        self.fault(id, cause)
    }

    /// Explains why a GPU is of no use. Where another GPU works, that is only a warning.
    fn gpu_fault(&mut self, facts: &Facts, gpu: &Gpu, id: &'static str, cause: impl Display) -> &mut Finding {
        self.explained_vendors.push(gpu.vendor);
        let has_another = facts.working_devices().any(|device| device.properties.device_type() == "GPU");
        self.add(id, if has_another { Severity::Warning } else { Severity::Fault }, cause).evidence(gpu)
    }

    /// A GPU of this vendor that ran no kernel, for no reason known so far.
    fn unexplained_gpu<'a>(&self, facts: &'a Facts, vendor: Vendor) -> Option<&'a Gpu> {
        let is_unexplained = !self.explained_vendors.contains(&vendor) && !facts.is_narrowed() && !facts.serves(vendor);
        facts.hardware.gpus.iter().find(|gpu| is_unexplained && gpu.vendor == vendor)
    }

    fn unexplained_gpus<'a>(&self, facts: &'a Facts) -> Vec<&'a Gpu> {
        let vendors = [Vendor::Nvidia, Vendor::Amd, Vendor::Intel, Vendor::Adreno, Vendor::Mali, Vendor::VideoCore];
        vendors.into_iter().filter_map(|vendor| self.unexplained_gpu(facts, vendor)).collect()
    }

    /// The drivers that no finding explains yet.
    fn unexplained_drivers<'a>(&self, facts: &'a Facts) -> Vec<&'a Trial> {
        facts
            .trials
            .iter()
            .filter(|trial| !self.explained_drivers.iter().any(|name| name == trial.entry.name()))
            .collect()
    }
}

fn gpu_unused(facts: &Facts, diagnosis: &mut Diagnosis) {
    for gpu in diagnosis.unexplained_gpus(facts) {
        let finding =
            diagnosis.gpu_fault(facts, gpu, "gpu-unused", format!("No driver offers the {} GPU.", gpu.vendor));
        for trial in facts.trials.iter().filter(|trial| trial.family.vendor() == Some(gpu.vendor)) {
            finding.evidence(format!("{} loads, and lists no device", trial.name())).evidence(&trial.outcome.output);
        }
        finding.command(facts.sudo("dmesg --level=err,warn")).advice("The kernel's log may say why.");
    }
}

fn nothing_registered(facts: &Facts, diagnosis: &mut Diagnosis) {
    let is_explained =
        diagnosis.findings.iter().any(|finding| finding.severity == Severity::Fault && finding.id != "no-loader");
    if is_explained || facts.working_devices().next().is_some() {
        return;
    }
    let finding = if facts.trials.is_empty() {
        let folder = facts.default_directory();
        diagnosis.fault("no-driver", "No OpenCL driver is registered.").evidence(format!(
            "{} has no {}",
            folder.display(),
            if weft_os::IS_WINDOWS { "value" } else { ".icd file" }
        ))
    } else {
        diagnosis.fault("no-device", "No registered driver has a device on this machine.")
    };
    for trial in &facts.trials {
        finding.evidence(format!("{} lists no device", trial.name())).evidence(&trial.outcome.output);
    }
    if facts.has_weft {
        finding.command(facts.install_weft()).advice("That registers Weft, which runs on any CPU.");
        finding.advice("Without it, `weft run -- PROGRAM` works for one program.");
    } else {
        finding.install(facts, Package::Pocl).advice("That is a driver for the CPU.");
    }
}
