//! Faults of .icd files.

use std::path::Path;

use weft_vendors::{Blemish, Entry, Flaw};

use super::{Diagnosis, Rule};
use crate::doctor::{
    facts::{Facts, LoaderKind},
    finding::Severity,
    remedy::quote,
};

pub const RULES: &[Rule] = &[closed_folder, flawed, blemished, misplaced, twice];

fn closed_folder(facts: &Facts, found: &mut Diagnosis) {
    let Some((folder, error)) = facts.search.entries().1 else { return };
    if error.kind() == std::io::ErrorKind::PermissionDenied && !facts.is_narrowed() {
        let closed = folder.ancestors().find(|path| path.exists()).unwrap_or(&folder);
        found
            .fault("icd-unreadable", "The folder of drivers cannot be read, so OpenCL works only under sudo.")
            .evidence(format!("{}: {error}", folder.display()))
            .command(facts.sudo(format!("chmod -R a+rX {}", quote(closed))));
    }
}

fn flawed(facts: &Facts, found: &mut Diagnosis) {
    for trial in &facts.trials {
        let (Err(flaw), Some(file)) = (&trial.entry.library, &trial.entry.file) else { continue };
        if !found.open(facts).iter().any(|open| std::ptr::eq(*open, trial)) {
            continue;
        }
        let id = if *flaw == Flaw::Forbidden { "icd-unreadable" } else { "icd-malformed" };
        let finding = found.driver_fault(trial, id, format!("Loaders skip {} without a word.", file.display()));
        finding.evidence(flaw);
        match flaw {
            Flaw::Forbidden => finding.command(facts.changing(file, format!("chmod a+r {}", quote(file)))),
            Flaw::Library => {
                let library = file.with_extension("so");
                let rename = facts.changing(file, format!("mv {} {}", quote(file), quote(&library)));
                finding.command(rename).command(facts.write_line(file, library))
            }
            _ => finding.command(facts.disable(file)).advice("Then install that driver again, if it is wanted."),
        };
    }
}

fn blemished(facts: &Facts, found: &mut Diagnosis) {
    let kind = facts.loader.as_ref().map(|loader| loader.kind);
    for trial in facts.trials.iter().filter(|trial| !trial.entry.blemishes.is_empty()) {
        let (Ok(library), Some(file)) = (&trial.entry.library, &trial.entry.file) else { continue };
        let matters = match kind {
            Some(LoaderKind::Weft) => false,
            Some(LoaderKind::OclIcd) => trial.entry.blemishes != [Blemish::LinesAfter],
            _ => true,
        };
        let finding = if matters {
            found.driver_fault(trial, "icd-stray-characters", format!("The loader misreads {}.", file.display()))
        } else {
            found.add("icd-stray-characters", Severity::Warning, format!("Other loaders misread {}.", file.display()))
        };
        for blemish in &trial.entry.blemishes {
            finding.evidence(match blemish {
                Blemish::ByteOrderMark => "it starts with a byte-order mark, which becomes part of the library's name",
                Blemish::CarriageReturn => "its line ends in CRLF, and the CR becomes part of the library's name",
                Blemish::Blanks => "it has blanks around the library's name, which become part of it",
                Blemish::LinesBefore => "the library's name is not on its first line",
                Blemish::LinesAfter => "it has more than one line, all of which the Khronos loader takes for the name",
            });
        }
        finding.command(facts.write_line(file, library));
    }
}

fn misplaced(facts: &Facts, found: &mut Diagnosis) {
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
    for file in places.into_iter().chain(misnamed.iter().map(String::as_str)).flat_map(|place| facts.tree.glob(place)) {
        let library = match Entry::read(&file).library {
            Ok(library) => library,
            Err(Flaw::Library) => file.clone(),
            Err(_) => continue,
        };
        if facts.trials.iter().all(|trial| trial.entry.library.as_ref() != Ok(&library)) {
            let name = file.file_prefix().unwrap_or_default().to_string_lossy();
            let severity = if facts.working().next().is_some() { Severity::Warning } else { Severity::Fault };
            found
                .add("icd-misplaced", severity, format!("No loader reads {}.", file.display()))
                .evidence(format!("only files named *.icd in {} count", facts.default_directory().display()))
                .command(facts.register(name.trim_start_matches("lib"), library));
        }
    }
}

fn twice(facts: &Facts, found: &mut Diagnosis) {
    let real = |library: &Path| facts.libraries.find(library).unwrap_or(library.into()).canonicalize().ok();
    let libraries: Vec<_> = facts.trials.iter().map(|trial| trial.library.as_deref().and_then(real)).collect();
    for (index, library) in libraries.iter().enumerate().filter(|(_, library)| library.is_some()) {
        let earlier = libraries[..index].iter().position(|other| other == library);
        if let (Some(earlier), Some(file)) = (earlier, &facts.trials[index].entry.file) {
            found
                .add(
                    "registered-twice",
                    Severity::Warning,
                    "A driver is registered twice, so its devices may appear twice.",
                )
                .evidence(format!("{} and {} name one library", facts.trials[earlier].name(), file.display()))
                .command(facts.disable(file));
        }
    }
}
