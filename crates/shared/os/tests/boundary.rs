//! No other crate of the product calls the system.

use std::{
    fs,
    path::{Path, PathBuf},
};

/// Crates that are a way to the system.
const SYSTEM_CRATES: [&str; 8] =
    ["libc", "rustix", "nix", "memmap2", "libloading", "linux-raw-sys", "windows-sys", "windows-registry"];

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}

/// The files under crates/ whose names end so, apart from this crate's and those of tests.
fn other_files(ending: &str) -> Vec<(PathBuf, String)> {
    let own = Path::new(env!("CARGO_MANIFEST_DIR"));
    let crates = own.ancestors().nth(2).unwrap();
    let mut files = files_under(crates);
    files.retain(|path| path.to_string_lossy().ends_with(ending) && !path.starts_with(own));
    files.retain(|path| !path.strip_prefix(crates).unwrap().iter().any(|part| part == "tests"));
    assert!(files.len() > 10);
    files.into_iter().map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn no_other_crate_depends_on_a_crate_that_calls_the_system() {
    for (path, manifest) in other_files("Cargo.toml") {
        let product = manifest.split("\n[").filter(|table| !table.starts_with("dev-dependencies"));
        for line in product.flat_map(str::lines) {
            let name = line.split(['.', ' ']).next().unwrap();
            assert!(!SYSTEM_CRATES.contains(&name), "{} depends on {name}: go through weft-os", path.display());
        }
    }
}

#[test]
fn no_other_crate_uses_one_systems_part_of_the_standard_library() {
    for (path, source) in other_files(".rs") {
        for words in ["std::os::", " os::unix", " os::fd", " os::{", "cfg(unix", "cfg(windows", "cfg(target_os"] {
            assert!(!source.contains(words), "{} has `{words}`: go through weft-os", path.display());
        }
    }
}

/// The doctor's job is to describe those files, under a root that its tests choose.
#[test]
fn only_the_doctor_also_reads_the_kernels_files() {
    for (path, source) in other_files(".rs") {
        for folder in ["\"/proc/", "\"/sys/", "\"/dev/"] {
            let is_doctor = path.iter().any(|part| part == "doctor");
            assert!(is_doctor || !source.contains(folder), "{} reads {folder}: go through weft-os", path.display());
        }
    }
}
