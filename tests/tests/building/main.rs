//! Building programs: sources, options, linking, binaries, the compiler process, the cache and the `weft` command.
#![cfg_attr(windows, allow(unused, reason = "some of it serves only tests that need Linux"))]

#[macro_use]
extern crate weft_test_runner;
use weft_test_runner::main;

mod application;
mod binaries;
mod cache;
mod command;
mod compiler_process;
mod cxx;
mod language;
mod linking;
mod locations;
mod options;
mod refusals;
mod resource_limits;
mod sources;

use std::path::{Path, PathBuf};

use weft_tests::{Child, Cl, Program, sys::CL_BUILD_PROGRAM_FAILURE, system::compilers};

/// A program whose one kernel stores the expression.
fn storing(expression: impl std::fmt::Display) -> String {
    format!("kernel void store(global int *out) {{ *out = {expression}; }}\n")
}

/// What the kernel of [`storing`] stores.
#[track_caller]
fn stored(cl: &Cl, program: &Program) -> i32 {
    let out = cl.buffer(&[-1]);
    program.kernel("store").run(1, &[&out]);
    out.read()[0]
}

#[track_caller]
fn evaluate(cl: &Cl, expression: &str, options: &str) -> i32 {
    stored(cl, &cl.build_with(&storing(expression), options))
}

/// The log of a build that must fail.
#[track_caller]
fn failure_log(cl: &Cl, source: impl AsRef<[u8]>, options: &str) -> String {
    let failure = cl.try_build(source, options).expect_err("the build must fail");
    assert_eq!(failure.code, CL_BUILD_PROGRAM_FAILURE, "{}", failure.log);
    failure.log
}

#[track_caller]
fn assert_says(text: &str, expected: &str) {
    assert!(text.contains(expected), "{expected:?} is not in:\n{text}");
}

/// A temporary folder that a test shares with its child processes, and that holds their cache.
struct Scratch {
    path: PathBuf,
    _removed_on_drop: Option<tempfile::TempDir>,
}

impl Scratch {
    const VARIABLE: &str = "OPENCL_TEST_SCRATCH";

    fn new() -> Self {
        if let Some(path) = std::env::var_os(Self::VARIABLE) {
            return Self { path: path.into(), _removed_on_drop: None };
        }
        let folder = tempfile::Builder::new().prefix("with space é ").tempdir().unwrap();
        Self { path: folder.path().into(), _removed_on_drop: Some(folder) }
    }

    fn child(&self) -> Child {
        Child::new().env(Self::VARIABLE, &self.path).env("XDG_CACHE_HOME", &self.path)
    }

    fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path.join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        path
    }
}
