//! Faults of Windows's loader, its registry and its DLLs.

use std::path::{Path, PathBuf};

use weft_vendors::{
    OpenError,
    registry::{self, VENDORS_KEY, VENDORS_KEY_32},
};

use super::{Diagnosis, Rule, linking::advise_disabling};
use crate::{
    facts::{Dependencies, Facts, Family, LoaderKind, bits, variable},
    finding::{Finding, Severity},
    remedy::{quote, unset},
};

pub const RULES: &[Rule] = &[no_loader, old_loader, ignored_variables, program, turned_off, wrong_key, refused];
pub const LAST_RULES: &[Rule] = &[mapping_layer, adapters];

const FROM_THE_VENDOR: &str = "Install the GPU's driver from its maker, and not from Windows Update.";

fn no_loader(facts: &Facts, diagnosis: &mut Diagnosis) {
    if facts.loader.is_none() {
        let finding =
            diagnosis.fault("no-loader", "There is no OpenCL.dll, so OpenCL programs do not start or find nothing.");
        finding.evidence("it is neither in the system's folder nor on the PATH").advice("A GPU's driver brings it.");
        if facts.has_weft {
            finding
                .command(facts.install_weft())
                .advice("So does that command, and `weft run -- PROGRAM` has its own.");
        }
    }
}

/// The one beside a program comes before the system's.
fn old_loader(facts: &Facts, diagnosis: &mut Diagnosis) {
    let Some(loader) = &facts.loader else { return };
    let platforms = facts.trials.iter().flat_map(|trial| &trial.outcome.platforms);
    let Some(newest) = platforms.map(|platform| platform.properties.version()).max() else { return };
    if loader.version < newest.min((3, 0)) {
        let (major, minor) = loader.version;
        let cause = "The loader is older than a platform: programs that call newer functions do not start.";
        let finding = diagnosis.fault("loader-too-old", cause);
        finding.evidence(format!("{} has the functions of OpenCL {major}.{minor}", loader.path.display()));
        if loader.path.starts_with(weft_os::library::system_folder()) {
            finding.advice("A newer driver for the GPU replaces it, and `weft run -- PROGRAM` has its own.");
        } else {
            finding.command(format!("Rename-Item -LiteralPath {} OpenCL.dll.off", quote(&loader.path)));
        }
    }
}

fn ignored_variables(facts: &Facts, diagnosis: &mut Diagnosis) {
    if facts.loader.as_ref().is_none_or(|loader| loader.kind != LoaderKind::Khronos) {
        return;
    }
    let set = |name| Some((name, variable(name).filter(|value| !value.is_empty())?));
    let when_elevated = ["OCL_ICD_FILENAMES", "OPENCL_LAYERS"].into_iter().filter(|_| facts.machine.user.id == 0);
    for (name, value) in when_elevated.filter_map(set) {
        diagnosis
            .fault("variable-ignored", format!("The loader ignores {name} in an elevated process, such as this."))
            .evidence(format!("{name}={value}"))
            .advice("Use a terminal that does not run as administrator, or register the library.");
    }
    for (name, value) in ["OCL_ICD_VENDORS", "OPENCL_VENDOR_PATH"].into_iter().filter_map(set) {
        diagnosis
            .add("variable-ignored", Severity::Warning, format!("On Windows the loader ignores {name}."))
            .evidence(format!("{name}={value}"))
            .command(unset(name))
            .advice("OCL_ICD_FILENAMES adds a driver by its DLL.");
    }
}

fn program(facts: &Facts, diagnosis: &mut Diagnosis) {
    let Some(program) = &facts.program else { return };
    if program.is_32_bit {
        let listed = registry::listed(VENDORS_KEY_32).into_iter().filter_map(|(path, is_on)| is_on.then_some(path));
        let mut libraries = listed.chain(registry::adapters().into_iter().flat_map(|adapter| adapter.libraries_32));
        // A bare name is looked for in the system's folder for 32 bits.
        if !libraries.any(|library| library.is_relative() || bits(&library) == Some(32)) {
            diagnosis
                .fault("wrong-architecture", format!("{} is a 32-bit program, and no driver is.", program.name))
                .evidence(format!(
                    r"no adapter has an OpenCLDriverNameWow, and HKLM\{VENDORS_KEY_32} has no 32-bit DLL"
                ))
                .advice("Use a 64-bit build of the program, or install the driver's 32-bit part.");
        }
    }
    let mut missing = Dependencies::of(&program.path, &facts.libraries).missing;
    missing.retain(|(name, _)| !name.eq_ignore_ascii_case("OpenCL.dll"));
    if !missing.is_empty() {
        tell_missing(
            &missing,
            diagnosis.fault("program-cannot-start", format!("Windows cannot start {}.", program.name)),
        );
    }
}

fn tell_missing(missing: &[(String, PathBuf)], finding: &mut Finding) {
    for (name, importer) in missing {
        finding.evidence(format!(
            "{} needs {name}, which is not beside it, in the system's folder or on the PATH",
            importer.display()
        ));
    }
    let is_of_visual_cxx =
        |name: &str| ["vcruntime", "msvcp", "vcomp", "concrt"].iter().any(|start| name.starts_with(start));
    if missing.iter().any(|(name, _)| is_of_visual_cxx(&name.to_lowercase())) {
        finding.command("winget install Microsoft.VCRedist.2015+.x64");
    } else {
        finding.advice("Add the folder that has it to the PATH, or install the whole package again.");
    }
}

fn turned_off(facts: &Facts, diagnosis: &mut Diagnosis) {
    for (library, _) in registry::listed(VENDORS_KEY).into_iter().filter(|(library, is_on)| !is_on && library.exists())
    {
        let severity = if facts.working_devices().next().is_some() { Severity::Note } else { Severity::Fault };
        diagnosis
            .add("driver-turned-off", severity, format!("The registry turns {} off.", library.display()))
            .evidence("a loader takes only a value that is a DWORD of 0")
            .command(facts.set_in_registry(VENDORS_KEY, &library, 0));
    }
}

/// An installer that is itself of 32 bits writes to the other key without knowing.
fn wrong_key(facts: &Facts, diagnosis: &mut Diagnosis) {
    for (key, other, wanted) in [(VENDORS_KEY, VENDORS_KEY_32, 64), (VENDORS_KEY_32, VENDORS_KEY, 32)] {
        for (library, _) in registry::listed(key) {
            let Some(found) = bits(&library).filter(|&found| found != wanted) else { continue };
            diagnosis.explained_drivers.push(library.clone());
            let cause = format!("{} has {found} bits, and is registered for programs of {wanted}.", library.display());
            let is_listed = registry::listed(other).iter().any(|(listed, _)| *listed == library);
            let finding =
                diagnosis.add("wrong-architecture", if is_listed { Severity::Note } else { Severity::Fault }, cause);
            finding.evidence(format!(r"it is in HKLM\{key}")).command(facts.remove_from_registry(key, &library));
            finding.commands.extend((!is_listed).then(|| facts.set_in_registry(other, &library, 0)));
        }
    }
}

fn adapter_with(library: &Path) -> Option<registry::Adapter> {
    registry::adapters().into_iter().find(|adapter| adapter.libraries.iter().any(|own| own == library))
}

fn refused(facts: &Facts, diagnosis: &mut Diagnosis) {
    for trial in diagnosis.unexplained_drivers(facts) {
        let Some((library, refusal)) = trial.library.as_ref().zip(trial.outcome.refusal.as_ref()) else { continue };
        let name = trial.name();
        let file = Some(library.clone()).filter(|file| file.exists()).or_else(|| facts.libraries.find(library));
        let missing = file.as_ref().map(|file| Dependencies::of(file, &facts.libraries).missing).unwrap_or_default();
        let (id, cause) = match refusal {
            OpenError::NoPlatform | OpenError::Listing(_) => continue,
            OpenError::NotADriver(_) => ("not-a-driver", format!("{name} is no OpenCL driver.")),
            OpenError::Load(_) if file.is_none() => {
                ("library-missing", format!("{name} is registered, but is not there."))
            }
            OpenError::Load(_) if missing.is_empty() => ("driver-unloadable", format!("{name} cannot be loaded.")),
            OpenError::Load(_) => ("dependency-missing", format!("{name} needs a DLL that Windows cannot find.")),
        };
        let finding = diagnosis.driver_fault(trial, id, cause).evidence(refusal);
        let is_listed = registry::listed(VENDORS_KEY).iter().any(|(listed, _)| listed == library);
        if !missing.is_empty() {
            tell_missing(&missing, finding);
        } else if file.is_none() && is_listed {
            finding
                .command(facts.remove_from_registry(VENDORS_KEY, library))
                .advice("A driver that was removed has left it.");
        } else {
            advise_disabling(facts, trial, finding);
        }
    }
}

/// Advises taking a driver out of use, by where it is registered. Returns whether that is known.
pub fn advise_unregistering(facts: &Facts, library: &Path, finding: &mut Finding) -> bool {
    if let Some(adapter) = adapter_with(library) {
        finding.evidence(format!(r"it is the OpenCLDriverName of {}, in HKLM\{}", adapter.name, adapter.key));
        finding.advice(FROM_THE_VENDOR);
    } else if registry::listed(VENDORS_KEY).iter().any(|(listed, _)| listed == library) {
        finding.command(facts.set_in_registry(VENDORS_KEY, library, 1));
        finding.advice("That turns it off. Or install a newer or a whole copy of that driver.");
    } else if registry::mapping_layer().is_some_and(|layer| layer == library) {
        finding.command("Get-AppxPackage Microsoft.D3DMappingLayers | Remove-AppxPackage");
    } else {
        return false;
    }
    true
}

fn mapping_layer(facts: &Facts, diagnosis: &mut Diagnosis) {
    let Some(trial) = facts.driver(Family::On12).filter(|trial| trial.lists_devices()) else { return };
    let cause = "Microsoft's OpenCLOn12 offers the GPUs through Direct3D, and a device in software.";
    let finding = diagnosis.add("opencl-on-12", Severity::Note, cause);
    trial.outcome.devices().for_each(|device| _ = finding.evidence(format!("it lists {}", device.properties.name())));
    finding.advice("A program that takes every device, or the first, may get one of these in place of the GPU's own.");
}

fn adapters(facts: &Facts, diagnosis: &mut Diagnosis) {
    for gpu in diagnosis.unexplained_gpus(facts) {
        let adapter = registry::adapters().into_iter().find(|adapter| gpu.driver.as_ref() == Some(&adapter.name));
        let Some(adapter) = adapter else { continue };
        let (id, cause, evidence) = match adapter.libraries.first() {
            None => {
                ("adapter-no-opencl", "comes without OpenCL", format!(r"HKLM\{} has no OpenCLDriverName", adapter.key))
            }
            Some(library) => {
                ("gpu-unused", "does not offer it to OpenCL", format!("{} lists no GPU", library.display()))
            }
        };
        let finding = diagnosis.gpu_fault(facts, gpu, id, format!("The driver of the {} GPU {cause}.", gpu.vendor));
        finding.evidence(evidence).advice(FROM_THE_VENDOR);
        if facts.has_weft && facts.driver(Family::Weft).is_none() {
            finding.command(facts.install_weft()).advice("That command offers the GPU through CUDA or Vulkan.");
        }
    }
}
