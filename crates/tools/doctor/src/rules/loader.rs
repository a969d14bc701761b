//! Faults of the loader, and of the variables that steer it.

use std::path::Path;

use weft_vendors::SYSTEM_DIRECTORY;

use super::{Diagnosis, Rule};
use crate::{
    facts::{Facts, Loader, LoaderKind, entries_in, variable},
    finding::Severity,
    remedy::{Package, quote, unset},
};

pub const RULES: &[Rule] = &[missing, unversioned_name, too_old, misdirected, filenames_ignored, private, layers];
pub const LAST_RULES: &[Rule] = &[skips_a_driver, hides_a_driver];

fn missing(facts: &Facts, diagnosis: &mut Diagnosis) {
    if facts.loader.is_none() {
        diagnosis
            .fault("no-loader", "There is no OpenCL loader, so OpenCL programs do not start or find nothing.")
            .evidence("libOpenCL.so.1 is nowhere on the dynamic linker's path")
            .install(facts, Package::Loader)
            .advice("`weft run -- PROGRAM` brings a loader of its own.");
    }
}

fn unversioned_name(facts: &Facts, diagnosis: &mut Diagnosis) {
    let Some(program) = facts.program.as_ref().filter(|program| program.wants_unversioned) else { return };
    if facts.libraries.find("libOpenCL.so").is_none() {
        diagnosis
            .fault("no-unversioned-loader", format!("{} opens libOpenCL.so, which is not installed.", program.name))
            .evidence("the name libOpenCL.so.1 is nowhere in the program")
            .install(facts, Package::LoaderLink);
    }
}

fn too_old(facts: &Facts, diagnosis: &mut Diagnosis) {
    let Some(loader) = &facts.loader else { return };
    let platforms = facts.trials.iter().flat_map(|trial| &trial.outcome.platforms).map(|platform| &platform.properties);
    let Some(newest) = platforms.max_by_key(|platform| platform.version()) else { return };
    // OpenCL 3.1 added one function, which its extension also offers.
    if loader.version >= newest.version().min((3, 0)) {
        return;
    }
    let (major, minor) = loader.version;
    let path = loader.path.display();
    let cause = "The loader is older than a platform: programs that call newer functions fail or crash.";
    let finding = diagnosis
        .fault("loader-too-old", cause)
        .evidence(format!("{path} has the functions of OpenCL {major}.{minor}"))
        .evidence(format!("{} is {}", newest.name(), newest.text("CL_PLATFORM_VERSION")));
    let mut others = facts.libraries.all("libOpenCL.so.1").filter_map(|path| Loader::read(&path));
    match others.find(|other| other.version > loader.version) {
        Some(newer) => finding
            .evidence(format!("it shadows the newer {}", newer.path.display()))
            .command(format!("export LD_PRELOAD={}", quote(&newer.path)))
            .advice(
                "For good, take the old one's folder out of LD_LIBRARY_PATH and /etc/ld.so.conf.d, and run ldconfig.",
            ),
        None => finding
            .install(facts, Package::Loader)
            .advice("If that is no newer, `weft run --own-loader` brings a new one."),
    };
}

fn misdirected(facts: &Facts, diagnosis: &mut Diagnosis) {
    let name = if facts.search.vendors.is_some() { "OCL_ICD_VENDORS" } else { "OPENCL_VENDOR_PATH" };
    let Some(value) = variable(name).filter(|_| facts.is_narrowed()) else { return };
    let hidden = entries_in(facts.default_directory());
    let path = Path::new(&value);
    let named = facts.trials.iter().find(|trial| trial.entry.name() == path);
    let is_absent = named.is_some_and(|trial| !path.exists() && trial.outcome.mapped.is_empty());
    let finding = if facts.trials.is_empty() || is_absent {
        diagnosis.explained_drivers.push(path.into());
        let is_khronos = facts.loader.as_ref().is_some_and(|loader| loader.kind == LoaderKind::Khronos);
        let problem = match (path.exists(), path.is_dir()) {
            (false, _) => "there is no such file or folder",
            (true, false) if is_khronos => "the Khronos loader takes only a folder there",
            (true, _) => "it holds no .icd file that can be seen",
        };
        diagnosis
            .fault("wrong-variable", format!("{name} sends the loader to no driver."))
            .evidence(format!("{name}={value}: {problem}"))
    } else if hidden.iter().any(|entry| facts.trials.iter().all(|trial| trial.entry.library != entry.library)) {
        diagnosis
            .add("narrowed", Severity::Note, format!("{name} hides registered drivers."))
            .evidence(format!("{name}={value}"))
    } else {
        return;
    };
    for entry in &hidden {
        finding.evidence(format!("without it the loader would read {}", entry.name().display()));
    }
    finding.command(format!("unset {name}"));
}

fn filenames_ignored(facts: &Facts, diagnosis: &mut Diagnosis) {
    let Some(loader) = &facts.loader else { return };
    let Some(value) = variable("OCL_ICD_FILENAMES") else { return };
    let is_used = |library: &Path| facts.trials.iter().any(|trial| trial.entry.library.as_deref() == Ok(library));
    for library in value.split(':').filter(|name| !name.is_empty()).map(Path::new).filter(|path| !is_used(path)) {
        let name = library.file_stem().unwrap_or_default().to_string_lossy();
        diagnosis
            .fault("variable-ignored", "This loader ignores OCL_ICD_FILENAMES.")
            .evidence(format!("{} ({}) will not load {}", loader.path.display(), loader.kind, library.display()))
            .command(facts.register(name.trim_start_matches("lib"), library))
            .advice("OCL_ICD_VENDORS can name a single library instead.");
    }
}

fn private(facts: &Facts, diagnosis: &mut Diagnosis) {
    let Some(loader) = &facts.loader else { return };
    let Some(own) = &loader.directory else { return };
    let system = entries_in(facts.sysroot.path(SYSTEM_DIRECTORY));
    let is_unseen =
        |entry: &&weft_vendors::Entry| facts.trials.iter().all(|trial| trial.entry.library != entry.library);
    let unseen: Vec<_> = system.iter().filter(is_unseen).collect();
    if unseen.is_empty() || facts.is_narrowed() {
        return;
    }
    diagnosis.explained_vendors.extend(facts.hardware.gpus.iter().map(|gpu| gpu.vendor));
    let severity = if facts.trials.is_empty() { Severity::Fault } else { Severity::Warning };
    let finding = diagnosis.add("private-loader", severity, "This loader does not look at the system's drivers.");
    finding.evidence(format!("{} reads only {}", loader.path.display(), own.display()));
    for entry in unseen {
        finding.evidence(format!("it misses {}", entry.name().display()));
    }
    match own.ancestors().find(|prefix| prefix.join("conda-meta").is_dir()) {
        Some(prefix) => finding.command(format!("conda install -p {} -c conda-forge ocl-icd-system", quote(prefix))),
        None => finding.command(format!("export OCL_ICD_VENDORS={SYSTEM_DIRECTORY}")),
    };
}

pub fn layers(_: &Facts, diagnosis: &mut Diagnosis) {
    if let Some(value) = variable("OPENCL_LAYERS").filter(|value| !value.is_empty()) {
        diagnosis
            .add("layers", Severity::Note, "Every OpenCL call passes through a layer.")
            .evidence(format!("OPENCL_LAYERS={value}"))
            .command(unset("OPENCL_LAYERS"));
    }
}

/// The real loader is the last word, whatever the other rules have made of the files.
fn skips_a_driver(facts: &Facts, diagnosis: &mut Diagnosis) {
    let Some(loader) = &facts.loader else { return };
    let Some(seen) = &facts.joint_trial.through_loader else { return };
    for trial in diagnosis.unexplained_drivers(facts).into_iter().filter(|trial| trial.lists_devices()) {
        let name = trial.outcome.platforms[0].properties.name();
        if seen.platforms.iter().all(|platform| platform.properties.name() != name) {
            let cause = format!("{name} works alone, but the loader does not list it.");
            diagnosis
                .driver_fault(trial, "loader-skips-driver", cause)
                .evidence(format!("{} ({}) passes over {}", loader.path.display(), loader.kind, trial.name()))
                .evidence(seen.error().unwrap_or_default())
                .evidence(&seen.output)
                .command("OCL_ICD_DEBUG=7 OCL_ICD_ENABLE_TRACE=1 WEFT_LOG=1 clinfo --list")
                .advice("That makes most loaders say why.");
        }
    }
}

fn hides_a_driver(facts: &Facts, diagnosis: &mut Diagnosis) {
    let Some(loader) = &facts.loader else { return };
    let Some(seen) = &facts.joint_trial.through_loader else { return };
    let registered: Vec<_> = facts.trials.iter().flat_map(|trial| &trial.outcome.platforms).collect();
    for name in seen.platforms.iter().map(|platform| platform.properties.name()) {
        if !loader.has_symbol_versions && registered.iter().all(|platform| platform.properties.name() != name) {
            diagnosis
                .add("vendor-loader", Severity::Warning, format!("Only the vendor's own libOpenCL finds {name}."))
                .evidence(format!("{} lists it, and no .icd file does", loader.path.display()))
                .advice("Programs that bring a loader, as PyOpenCL's wheel does, see no platform.")
                .advice("Build them from source against the system's libOpenCL.")
                .command("pip install --force-reinstall --no-binary pyopencl pyopencl");
        }
    }
}
