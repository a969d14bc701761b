//! Drivers that load, and then fail.

use weft_abi::note::NoteState;
use weft_probe::{Exit, Stage};

use super::{Diagnosis, Rule, linking::advise_disabling};

use crate::{
    facts::{Facts, Family, Vendor},
    finding::Severity,
    remedy::{Package, quote},
};

pub const RULES: &[Rule] = &[pocl, crashed, kernel_failed, back_ends, clash];

fn pocl(facts: &Facts, diagnosis: &mut Diagnosis) {
    let Some(trial) = diagnosis.unexplained_drivers(facts).into_iter().find(|trial| trial.family == Family::Pocl)
    else {
        return;
    };
    let said = format!("{}\n{}", trial.failure().unwrap_or_default(), trial.outcome.output);
    if trial.outcome.devices().any(|device| device.works()) {
        return;
    }
    if let Some(folder) = &facts.prober.unwritable_cache {
        diagnosis
            .driver_fault(trial, "pocl-no-cache", "PoCL does not work without a cache folder that it can write.")
            .evidence(format!("{} cannot be written", folder.display()))
            .command("export POCL_CACHE_DIR=\"$(mktemp -d)\"");
    } else if said.contains("unknown target CPU") {
        let finding = diagnosis.driver_fault(trial, "pocl-unknown-cpu", "PoCL's LLVM is older than this CPU.");
        finding
            .evidence(said)
            .command(facts.install_weft())
            .advice("Weft needs no name for a CPU. Or use a newer PoCL.");
    } else if said.to_lowercase().contains("final link") {
        let finding = diagnosis.driver_fault(trial, "pocl-no-linker", "PoCL needs a linker and the C library's files.");
        finding.evidence(said).install(facts, Package::CLibraryFiles);
    }
}

fn crashed(facts: &Facts, diagnosis: &mut Diagnosis) {
    for trial in diagnosis.unexplained_drivers(facts) {
        let (id, verb) = match trial.outcome.exit {
            Exit::Finished => continue,
            Exit::Died(_) => ("driver-crashed", "crashes"),
            Exit::TimedOut(_) => ("driver-hung", "hangs"),
        };
        let victims = match trial.outcome.stage {
            Stage::Loading | Stage::Listing => "every OpenCL program, whichever driver it wants",
            _ => "the programs that use it",
        };
        let finding = diagnosis.driver_fault(trial, id, format!("{} {verb}, and with it {victims}.", trial.name()));
        finding.evidence(trial.outcome.error().unwrap_or_default()).evidence(&trial.outcome.output);
        advise_disabling(facts, trial, finding);
        if matches!(trial.outcome.exit, Exit::TimedOut(_)) {
            finding.advice("If the machine is only slow, give the doctor a longer --timeout.");
        }
    }
}

fn kernel_failed(facts: &Facts, diagnosis: &mut Diagnosis) {
    for trial in diagnosis.unexplained_drivers(facts) {
        for device in trial.outcome.devices() {
            let Some(Err(failure)) = &device.kernel else { continue };
            let vendors = facts.hardware.gpus.iter().map(|gpu| gpu.vendor);
            diagnosis.explained_vendors.extend(vendors.filter(|vendor| vendor.made(&device.properties)));
            let cause = format!("{} is listed, but fails at {}.", device.properties.name(), failure.stage);
            let finding = diagnosis.driver_fault(trial, "kernel-failed", cause);
            advise_disabling(facts, trial, finding.evidence(&failure.reason).evidence(&trial.outcome.output));
        }
    }
}

/// What Weft's own back ends say about the devices that they left out.
fn back_ends(facts: &Facts, diagnosis: &mut Diagnosis) {
    for note in facts.trials.iter().flat_map(|trial| &trial.outcome.notes) {
        let (id, severity, verb) = match note.state {
            NoteState::Present => continue,
            NoteState::Skipped => ("weft-device-skipped", Severity::Note, "leaves out"),
            NoteState::Failed => ("weft-device-failed", Severity::Fault, "cannot use"),
        };
        // libcuda's error tells less of the cause than a node that will not open.
        let is_explained = note.back_end == "cuda" && diagnosis.explained_vendors.contains(&Vendor::Nvidia);
        if note.back_end == "cuda" {
            diagnosis.explained_vendors.push(Vendor::Nvidia);
        }
        let finding =
            diagnosis.add(id, severity, format!("Weft's {} back end {verb} {}.", note.back_end, note.subject));
        finding.evidence(&note.text).commands.extend(note.remedy.clone().filter(|_| !is_explained));
    }
}

fn clash(facts: &Facts, diagnosis: &mut Diagnosis) {
    let Some((members, outcome)) = &facts.joint_trial.clash else { return };
    let trials: Vec<_> = members.iter().map(|&index| &facts.trials[index]).collect();
    let names: Vec<_> = trials.iter().map(|trial| trial.name().to_string()).collect();
    let finding = match trials.len() {
        0 | 1 => diagnosis.fault("loader-fails", "The loader itself, or a layer in it, fails."),
        _ => diagnosis.fault("drivers-clash", format!("{} work alone, but not in one process.", names.join(" and "))),
    };
    finding.evidence(outcome.error().unwrap_or_default()).evidence(&outcome.output);
    for trial in &trials {
        let llvm = trial.outcome.mapped.iter().filter(|path| path.to_string_lossy().contains("/libLLVM"));
        llvm.for_each(|path| _ = finding.evidence(format!("{} brings {}", trial.name(), path.display())));
    }
    match trials.as_slice() {
        [_, .., last] if weft_os::IS_WINDOWS => advise_disabling(facts, last, finding),
        [first, .., last] => {
            finding.command(format!("export OCL_ICD_VENDORS={}", quote(first.entry.name())));
            finding.advice("That chooses one driver for this shell.");
            finding.advice(format!("For good, rename {} so that it does not end in .icd.", last.name()))
        }
        _ => finding.install(facts, Package::Loader),
    };
}
