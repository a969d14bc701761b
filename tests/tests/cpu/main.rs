//! The CPU device: how launches are shared among threads, the tiers of code, and what it takes from its process.
#![cfg_attr(windows, allow(unused, reason = "some of it serves only tests that need Linux"))]

#[macro_use]
extern crate weft_test_runner;
use weft_test_runner::main;

mod differential;
mod features;
mod later_runs;
mod private_memory;
mod process;
mod ranges;
mod repeatability;
mod threads;
mod tiers;

use std::{
    thread,
    time::{Duration, Instant},
};

use weft_tests::Child;

/// A child process with the CPU as its only device, and none of the caller's choices for it.
fn child() -> Child {
    let child = Child::new().env("WEFT_DEVICES", "cpu");
    ["WEFT_CPU_THREADS", "WEFT_CPU_EFFORT", "OPENCL_TEST_DEVICE"].into_iter().fold(child, Child::env_remove)
}

/// Waits for something that must happen. The limit only turns a hang into a failure.
#[track_caller]
fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(300), "it never happened");
        thread::sleep(Duration::from_millis(2));
    }
}
