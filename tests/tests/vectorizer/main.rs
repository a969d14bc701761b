//! The vectorizer's transformations, against results computed on the host.
//!
//! The differential generator covers control flow and barriers. These tests aim at the patterns that it
//! seldom writes.
#![allow(
    clippy::undocumented_unsafe_blocks,
    reason = "each is an OpenCL call on handles and memory that its test owns"
)]

#[macro_use]
extern crate weft_test_runner;
use weft_test_runner::main;

mod borders;
mod descriptors;
mod division;
mod exchange;
mod exits;
mod lone;
mod narrow;
mod overlaps;
mod pointers;
mod report;
mod rows;
mod shuffles;
mod widths;

use weft_tests::{Child, Cl};

/// Runs `body` with tuned code for this processor, and for the narrower instruction sets that it has.
fn with_tuned_code(body: impl Fn(&Cl)) {
    let limits: &[&str] = if cfg!(target_arch = "x86_64") { &["", "avx2", "sse4"] } else { &[""] };
    for limit in limits {
        let child = Child::new().env("WEFT_CPU_EFFORT", "tuned").env("WEFT_CPU_ISA", limit);
        child.env("WEFT_DEVICES", "cpu").run(|| body(&Cl::new()));
    }
}
