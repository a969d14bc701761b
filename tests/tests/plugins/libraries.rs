//! Builds plug-ins, and starts processes that have them.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
};

use weft_tests::{Child, build_folder, repository};

/// What a command wrote to its standard output. It must succeed.
#[track_caller]
pub fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let stdout = String::from_utf8_lossy(&output.stdout).into_owned();
    assert!(output.status.success(), "{command:?}:\n{stdout}{}", String::from_utf8_lossy(&output.stderr));
    stdout
}

/// Where the libraries are, and a lock on it. A test's child comes here too, and finds them built.
fn folder() -> (PathBuf, File) {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("plugins");
    fs::create_dir_all(&folder).unwrap();
    let lock = File::create(folder.join("lock")).unwrap();
    lock.lock().unwrap();
    (folder, lock)
}

/// One of examples/plugins.
pub fn example(name: &str) -> PathBuf {
    if cfg!(windows) {
        return compile(name, &format!("../../../examples/plugins/{name}.c"), &[]);
    }
    let (folder, _lock) = folder();
    output_of(Command::new("make").arg("-C").arg(repository().join("examples/plugins")).env("OUT", &folder));
    folder.join(name).with_extension("so")
}

/// A file of this folder as a library named `name`.
pub fn compile(name: &str, source: &str, flags: &[&str]) -> PathBuf {
    let (folder, _lock) = folder();
    let library = folder.join(name).with_extension("so");
    // Windows lets nobody replace a library that a test has loaded.
    if cfg!(windows) && library.exists() {
        return library;
    }
    let mut cc = Command::new("cc");
    cc.current_dir(repository()).args(["-shared", "-fPIC", "-Wall", "-Werror", "-Iinclude"]).args(flags);
    output_of(cc.arg(Path::new("tests/tests/plugins").join(source)).args(["-ldl", "-o"]).arg(&library));
    library
}

/// With the qemu that `make test` fetches where the system's is too old.
fn search_path() -> OsString {
    let inherited = env::var_os("PATH").unwrap();
    env::join_paths([repository().join("target/qemu/usr/bin")].into_iter().chain(env::split_paths(&inherited))).unwrap()
}

pub fn has_new_qemu() -> bool {
    let banner = output_of(Command::new("qemu-riscv64").arg("--version").env("PATH", search_path()));
    let major = banner.split_once("version ").and_then(|(_, rest)| rest.split('.').next()?.parse::<u32>().ok());
    major.unwrap() >= 8
}

/// A child whose devices are those of the plug-ins, and then the CPU.
pub fn with_plugins(plugins: impl AsRef<OsStr>) -> Child {
    Child::new().env("WEFT_PLUGINS", plugins).env("WEFT_DEVICES", "plugin,cpu").env("PATH", search_path())
}

pub fn weft(plugins: impl AsRef<OsStr>) -> Command {
    let mut weft = Command::new(build_folder().join("weft"));
    weft.env("WEFT_PLUGINS", plugins).env("WEFT_DEVICES", "plugin,cpu").env("PATH", search_path());
    weft
}

/// Runs some sections of `weft selftest` on the device with this text in its name, which must pass at least one check.
#[track_caller]
pub fn self_test(weft: &mut Command, device: &str, sections: &str) {
    let report = tempfile::NamedTempFile::new().unwrap();
    weft.args(["selftest", "--quick", "--json", "--device", device, "--only", sections, "--report"]).arg(report.path());
    let results: serde_json::Value = serde_json::from_str(&output_of(weft)).unwrap();
    let checks = results["devices"][0]["checks"].as_array().unwrap();
    assert!(!checks.is_empty() && checks.iter().all(|check| check["status"] == "passed"), "{results:#}");
}
