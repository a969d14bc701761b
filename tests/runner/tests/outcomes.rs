//! How the runner counts a test that skips itself.

#[macro_use]
extern crate weft_test_runner;

use std::{env, process::Command};

use weft_test_runner::main;

/// Runs the test `name` alone, with `SUBJECT` set. Returns whether the run succeeded, and its report.
fn run_as_subject(name: &str, may_skip: Option<&str>) -> (bool, String) {
    let mut runner = Command::new(env::current_exe().unwrap());
    runner.args([name, "--exact"]).env("SUBJECT", "1").env_remove("OPENCL_TEST_MAY_SKIP");
    runner.envs(may_skip.map(|reasons| ("OPENCL_TEST_MAY_SKIP", reasons)));
    let output = runner.output().unwrap();
    (output.status.success(), String::from_utf8(output.stdout).unwrap())
}

#[test]
fn a_skipped_test_is_ignored_and_not_passed() {
    skip_unless!(env::var_os("SUBJECT").is_none(), "there is no moon");
    for may_skip in [None, Some("no sun; no moon")] {
        let (succeeded, report) = run_as_subject("a_skipped_test_is_ignored_and_not_passed", may_skip);
        assert!(succeeded && report.contains("0 passed; 0 failed; 1 ignored"), "{report}");
        assert!(report.contains("there is no moon"), "{report}");
    }
}

#[test]
fn an_unexpected_skip_fails() {
    skip_unless!(env::var_os("SUBJECT").is_none(), "there is no moon");
    for may_skip in ["", "no sun;"] {
        let (succeeded, report) = run_as_subject("an_unexpected_skip_fails", Some(may_skip));
        assert!(!succeeded && report.contains("0 passed; 1 failed; 0 ignored"), "{report}");
    }
}

#[test]
fn a_panic_fails() {
    assert!(env::var_os("SUBJECT").is_none(), "the moon fell");
    let (succeeded, report) = run_as_subject("a_panic_fails", None);
    assert!(!succeeded && report.contains("1 failed") && report.contains("the moon fell"), "{report}");
}
