//! What is particular to Windows. Some of these change the registry, so they run only under Wine.
#![allow(clippy::undocumented_unsafe_blocks, reason = "each is a call on handles and memory that its test owns")]

#[macro_use]
extern crate weft_test_runner;
use weft_test_runner::main;

mod commands;
mod doctor;
mod machine;
mod paths;
mod process;

#[track_caller]
fn assert_says(text: &str, expected: &str) {
    assert!(text.contains(expected), "{expected:?} is not in:\n{text}");
}
