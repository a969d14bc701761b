//! Puts the driver, the compiler and the loader inside the executable where `cargo install` would lose them.

use std::{
    env, fs,
    hash::{DefaultHasher, Hasher},
    path::{Path, PathBuf},
    process::Command,
};

const FILES: [&str; 3] = ["libweft.so", "weft-compiler", "libweft_loader.so"];

fn variable(name: &str) -> PathBuf {
    env::var_os(name).unwrap_or_else(|| panic!("cargo sets {name}")).into()
}

/// Builds the other packages in a target folder of their own, as the outer cargo has locked its one.
fn bundle(workspace: &Path, out: &Path) -> String {
    let target = variable("TARGET");
    let status = Command::new(variable("CARGO"))
        .args(["build", "--release", "--locked", "-p", "weft-icd", "-p", "weft-compiler", "-p", "weft-loader"])
        .args([Path::new("--target"), &target, Path::new("--target-dir"), out])
        .env("CARGO_PROFILE_RELEASE_STRIP", "symbols")
        .current_dir(workspace)
        .status();
    assert!(status.expect("cargo runs").success(), "the driver did not build; docs/install.md lists what it needs");
    let paths = FILES.map(|name| out.join(&target).join("release").join(name));
    let mut hasher = DefaultHasher::new();
    paths.iter().for_each(|path| hasher.write(&fs::read(path).expect("cargo built it")));
    let files = FILES.iter().zip(paths).map(|(name, path)| format!("({name:?}, include_bytes!({path:?})),"));
    format!("Some((\"{}-{:016x}\", [{}]))", env!("CARGO_PKG_VERSION"), hasher.finish(), files.collect::<String>())
}

fn main() {
    let workspace = variable("CARGO_MANIFEST_DIR").join("../../..");
    let out = variable("OUT_DIR");
    // Cargo leaves this file in the checkout that it makes for `cargo install --git`.
    let is_wanted = workspace.join(".cargo-ok").exists() || env::var_os("CARGO_FEATURE_BUNDLE").is_some();
    let value = if is_wanted { bundle(&workspace, &out) } else { "None".into() };
    let source =
        format!("type File = (&'static str, &'static [u8]);\npub static BUNDLE: Option<(&str, [File; 3])> = {value};");
    fs::write(out.join("bundle.rs"), source).expect("OUT_DIR is writable");
    println!("cargo::rerun-if-changed={}", if is_wanted { "../.." } else { "build.rs" });
}
