//! Faults of .icd files.

use std::path::Path;

use weft_vendors::{Entry, EntryError, StrayText};

use super::{Diagnosis, Rule};
use crate::{
    facts::{Facts, LoaderKind},
    finding::Severity,
    remedy::quote,
};

pub const RULES: &[Rule] = &[closed_folder, malformed, stray_characters, misplaced, twice];

fn closed_folder(facts: &Facts, diagnosis: &mut Diagnosis) {
    let Some((folder, error)) = facts.search.entries().1 else { return };
    if error.kind() == std::io::ErrorKind::PermissionDenied && !facts.is_narrowed() {
        let closed = folder.ancestors().find(|path| path.exists()).unwrap_or(&folder);
        diagnosis
            .fault("icd-unreadable", "The folder of drivers cannot be read, so OpenCL works only under sudo.")
            .evidence(format!("{}: {error}", folder.display()))
            .command(facts.sudo(format!("chmod -R a+rX {}", quote(closed))));
    }
}

fn malformed(facts: &Facts, diagnosis: &mut Diagnosis) {
    for trial in &facts.trials {
        let Err(error) = &trial.entry.library else { continue };
        let Some(file) = &trial.entry.file else { continue };
        if !diagnosis.unexplained_drivers(facts).iter().any(|other| std::ptr::eq(*other, trial)) {
            continue;
        }
        let id = if *error == EntryError::Forbidden { "icd-unreadable" } else { "icd-malformed" };
        let finding = diagnosis.driver_fault(trial, id, format!("Loaders skip {} without a word.", file.display()));
        finding.evidence(error);
        match error {
            EntryError::Forbidden => finding.command(facts.with_rights_for(file, format!("chmod a+r {}", quote(file)))),
            EntryError::Library => {
                let library = file.with_extension("so");
                let rename = facts.with_rights_for(file, format!("mv {} {}", quote(file), quote(&library)));
                finding.command(rename).command(facts.write_line(file, library))
            }
            _ => finding.command(facts.disable(file)).advice("Then install that driver again, if it is wanted."),
        };
    }
}

fn stray_characters(facts: &Facts, diagnosis: &mut Diagnosis) {
    let kind = facts.loader.as_ref().map(|loader| loader.kind);
    for trial in facts.trials.iter().filter(|trial| !trial.entry.stray_text.is_empty()) {
        let Ok(library) = &trial.entry.library else { continue };
        let Some(file) = &trial.entry.file else { continue };
        let matters = match kind {
            Some(LoaderKind::Weft) => false,
            Some(LoaderKind::OclIcd) => trial.entry.stray_text != [StrayText::LinesAfter],
            _ => true,
        };
        let finding = if matters {
            diagnosis.driver_fault(trial, "icd-stray-characters", format!("The loader misreads {}.", file.display()))
        } else {
            diagnosis.add(
                "icd-stray-characters",
                Severity::Warning,
                format!("Other loaders misread {}.", file.display()),
            )
        };
        for stray in &trial.entry.stray_text {
            finding.evidence(match stray {
                StrayText::ByteOrderMark => {
                    "it starts with a byte-order mark, which becomes part of the library's name"
                }
                StrayText::CarriageReturn => "its line ends in CRLF, and the CR becomes part of the library's name",
                StrayText::Blanks => "it has blanks around the library's name, which become part of it",
                StrayText::LinesBefore => "the library's name is not on its first line",
                StrayText::LinesAfter => {
                    "it has more than one line, all of which the Khronos loader takes for the name"
                }
            });
        }
        finding.command(facts.write_line(file, library));
    }
}

fn misplaced(facts: &Facts, diagnosis: &mut Diagnosis) {
    if facts.is_narrowed() {
        return;
    }
    let places = [
        "/usr/local/etc/OpenCL/vendors/*.icd",
        "/etc/OpenCL/vendor/*.icd",
        "/etc/opencl/vendors/*.icd",
        "/etc/OpenCL/*.icd",
    ];
    let misnamed = ["*.icd.txt", "*.ICD", "*.conf", "*.so"].map(|name| format!("/etc/OpenCL/vendors/{name}"));
    for file in
        places.into_iter().chain(misnamed.iter().map(String::as_str)).flat_map(|place| facts.sysroot.glob(place))
    {
        let library = match Entry::read(&file).library {
            Ok(library) => library,
            Err(EntryError::Library) => file.clone(),
            Err(_) => continue,
        };
        if facts.trials.iter().all(|trial| trial.entry.library.as_ref() != Ok(&library)) {
            let name = file.file_prefix().unwrap_or_default().to_string_lossy();
            let severity = if facts.working_devices().next().is_some() { Severity::Warning } else { Severity::Fault };
            diagnosis
                .add("icd-misplaced", severity, format!("No loader reads {}.", file.display()))
                .evidence(format!("only files named *.icd in {} count", facts.default_directory().display()))
                .command(facts.register(name.trim_start_matches("lib"), library));
        }
    }
}

fn twice(facts: &Facts, diagnosis: &mut Diagnosis) {
    let real = |library: &Path| facts.libraries.find(library).unwrap_or(library.into()).canonicalize().ok();
    let libraries: Vec<_> = facts.trials.iter().map(|trial| trial.library.as_deref().and_then(real)).collect();
    for (index, library) in libraries.iter().enumerate().filter(|(_, library)| library.is_some()) {
        let earlier = libraries[..index].iter().position(|other| other == library);
        if let (Some(earlier), Some(file)) = (earlier, &facts.trials[index].entry.file) {
            let cause = "A driver is registered twice, so its devices may appear twice.";
            diagnosis
                .add("registered-twice", Severity::Warning, cause)
                .evidence(format!("{} and {} name one library", facts.trials[earlier].name(), file.display()))
                .command(facts.disable(file));
        }
    }
}
