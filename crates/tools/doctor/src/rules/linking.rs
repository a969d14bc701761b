//! Drivers and programs that the dynamic linker refuses.

use std::path::{Path, PathBuf};

use weft_probe::Outcome;
use weft_vendors::OpenError;

use super::{Diagnosis, Rule};

use crate::{
    facts::{Facts, Trial, contains},
    finding::{Finding, Severity},
    remedy::{Package, quote, unset},
};

pub const RULES: &[Rule] = &[program, refused, hidden_from_cxx];

fn program(facts: &Facts, diagnosis: &mut Diagnosis) {
    let Some(program) = &facts.program else { return };
    let linker_errors: Vec<_> =
        program.linker_errors.iter().filter(|line| !line.starts_with("libOpenCL.so.1 =>")).collect();
    if !linker_errors.is_empty() {
        let finding =
            diagnosis.fault("program-cannot-start", format!("The dynamic linker cannot start {}.", program.name));
        for line in linker_errors {
            finding.evidence(line);
            if line.contains("`OPENCL_") {
                finding
                    .install(facts, Package::Loader)
                    .advice("Its loader is too old; `weft run --own-loader` brings a new one.");
            } else if let Some((name, _)) = line.split_once(" => ") {
                finding.commands.extend(facts.install_library(name));
            }
        }
    }
    if program.is_32_bit {
        let is_32_bit = |path: PathBuf| std::fs::read(path).is_ok_and(|bytes| bytes.get(4) == Some(&1));
        let names = facts.trials.iter().filter_map(|trial| trial.library.clone());
        // A bare name is looked for anew in the folders for 32-bit libraries.
        let folders = |name: PathBuf| {
            ["/usr/lib/i386-linux-gnu", "/usr/lib32", "/usr/lib"].map(|at| facts.sysroot.path(at).join(&name))
        };
        if !names.flat_map(folders).any(is_32_bit) {
            diagnosis
                .fault("wrong-architecture", format!("{} is a 32-bit program, and no driver is.", program.name))
                .evidence(format!("{} is of ELF class 32", program.path.display()))
                .advice("Use a 64-bit build of the program, or install the driver's 32-bit package.");
        }
    }
    if program.libraries.iter().any(|library| library.to_string_lossy().contains("/libasan")) {
        diagnosis
            .add("sanitizer", Severity::Note, "AddressSanitizer reserves addresses that some GPU drivers need.")
            .evidence(format!("{} is linked with libasan", program.name))
            .command("export ASAN_OPTIONS=protect_shadow_gap=0");
    }
}

fn load_error(outcome: &Outcome) -> Option<&str> {
    if let Some(OpenError::Load(message)) = &outcome.refusal { Some(message) } else { None }
}

/// The library and the version of "LIBRARY: version `VERSION' not found".
fn missing_version(message: &str) -> Option<(&Path, &str)> {
    let (library, rest) = message.split_once(": version `")?;
    Some((Path::new(library), rest.split_once('\'')?.0))
}

fn refused(facts: &Facts, diagnosis: &mut Diagnosis) {
    for trial in diagnosis.unexplained_drivers(facts) {
        let Some(library) = &trial.library else { continue };
        let Some(refusal) = &trial.outcome.refusal else { continue };
        let name = trial.name();
        let message = refusal.to_string();
        let absent = message.split_once(": cannot open shared object file: ");
        let finding = match (refusal, absent) {
            (OpenError::NoPlatform | OpenError::Listing(_), _) => continue,
            (OpenError::NotADriver(_), _) => {
                let finding = diagnosis.driver_fault(trial, "not-a-driver", format!("{name} names the wrong library."));
                advise_disabling(facts, trial, finding)
            }
            (_, Some((file, "Permission denied"))) => {
                let closed = Path::new(file).ancestors().find(|path| path.exists()).unwrap_or(Path::new(file));
                let rights = if closed.is_dir() { "a+rx" } else { "a+r" };
                let cause = format!("This user may not read the library of {name}, so it works only under sudo.");
                let command = facts.with_rights_for(closed, format!("chmod {rights} {}", quote(closed)));
                diagnosis.driver_fault(trial, "library-unreadable", cause).command(command)
            }
            (_, Some((file, _))) if Path::new(file) == library => missing_library(facts, diagnosis, trial, library),
            (_, Some((file, _))) => {
                let cause = format!("The driver of {name} needs {file}, which the dynamic linker cannot find.");
                let finding = diagnosis.driver_fault(trial, "dependency-missing", cause);
                match facts.libraries.anywhere(file).as_deref().and_then(Path::parent) {
                    Some(folder) => finding
                        .command(facts.write_line(&facts.sysroot.path("/etc/ld.so.conf.d/opencl-driver.conf"), folder))
                        .command(facts.sudo("ldconfig")),
                    None => {
                        finding.commands.extend(facts.install_library(file));
                        finding.advice(format!("Install the package that has {file}."))
                    }
                }
            }
            _ if missing_version(&message).is_some() => {
                let victim = facts.program.as_ref().map_or("Programs", |program| &program.name);
                let cause = format!("{victim} cannot load {name}: a library in the process is too old for it.");
                let finding = diagnosis.driver_fault(trial, "dependency-too-old", cause);
                suggest_newer(facts, trial, &message, finding.evidence(&message));
                continue;
            }
            _ => {
                let finding = diagnosis.driver_fault(trial, "driver-unloadable", format!("{name} cannot be loaded."));
                advise_disabling(facts, trial, finding)
            }
        };
        finding.evidence.insert(0, message);
    }
}

/// Advises taking a driver out of use.
pub fn advise_disabling<'a>(facts: &Facts, trial: &Trial, finding: &'a mut Finding) -> &'a mut Finding {
    if super::windows::advise_unregistering(facts, trial.entry.name(), finding) {
        return finding;
    }
    match &trial.entry.file {
        Some(file) => finding.command(facts.disable(file)).advice("Or install a newer or a whole copy of that driver."),
        None if facts.search.vendors.as_deref() == Some(trial.entry.name()) => {
            finding.command(unset("OCL_ICD_VENDORS"))
        }
        None => finding.command(unset("OCL_ICD_FILENAMES")),
    }
}

fn missing_library<'a>(facts: &Facts, diagnosis: &'a mut Diagnosis, trial: &Trial, library: &Path) -> &'a mut Finding {
    let cause = format!("{} names a library that is not there.", trial.name());
    let finding = diagnosis.driver_fault(trial, "library-missing", cause);
    let elsewhere = library.file_name().and_then(|name| facts.libraries.anywhere(&name.to_string_lossy()));
    match (elsewhere, &trial.entry.file) {
        (Some(path), Some(file)) => {
            finding.evidence(format!("it is at {}", path.display())).command(facts.write_line(file, path))
        }
        _ => advise_disabling(facts, trial, finding),
    }
}

/// Looks for a copy of the old library that has the version, and tries the driver with it.
fn suggest_newer(facts: &Facts, trial: &Trial, message: &str, finding: &mut Finding) {
    let Some((old, version)) = missing_version(message) else { return };
    let name = old.file_name().unwrap_or_default();
    let alone = facts.prober.retry(trial, |probe| probe.without("LD_LIBRARY_PATH").without("LD_PRELOAD"));
    let own = alone.mapped.iter().map(|path| path.with_file_name(name));
    let has_version =
        |path: &PathBuf| std::fs::read(path).is_ok_and(|bytes| contains(&bytes, &format!("\0{version}\0")));
    let Some(newer) = own.chain(facts.libraries.all(name)).find(has_version) else {
        finding.advice(format!(
            "No copy of {} here has {version}: use a build of the driver for this system.",
            name.display()
        ));
        return;
    };
    if alone.devices().next().is_some() {
        finding.evidence(format!(
            "a program that has not loaded that {}, such as clinfo, sees the driver",
            name.display()
        ));
    }
    let cured = facts.prober.retry(trial, |probe| facts.prober.like_the_program(probe.preload([&newer])));
    let proof =
        if cured.devices().next().is_some() { ", and with it loaded first the driver lists its devices" } else { "" };
    let program = facts.program.as_ref().map_or("PROGRAM".into(), |program| quote(&program.name));
    finding.evidence(format!("{} has {version}{proof}", newer.display()));
    finding.command(format!("LD_PRELOAD={} {program}", quote(&newer)));
}

/// A driver that brings its own C++ library loads into a C program, and not beside the system's older one.
fn hidden_from_cxx(facts: &Facts, diagnosis: &mut Diagnosis) {
    let system = facts.libraries.find("libstdc++.so.6").and_then(|path| Some((path.canonicalize().ok()?, path)));
    let Some((real, system)) = system.filter(|_| facts.program.is_none()) else { return };
    for trial in diagnosis.unexplained_drivers(facts).into_iter().filter(|trial| trial.lists_devices()) {
        if !trial.outcome.mapped.iter().any(|path| path.to_string_lossy().contains("/libstdc++") && *path != real) {
            continue;
        }
        let beside = facts.prober.retry(trial, |probe| probe.preload([&system]));
        if let Some(message) = load_error(&beside) {
            let cause = format!(
                "C++ programs and Python cannot load {}: the system's libstdc++ is too old for it.",
                trial.name()
            );
            let finding = diagnosis.add("dependency-too-old", Severity::Warning, cause).evidence(message);
            suggest_newer(facts, trial, message, finding);
        }
    }
}
