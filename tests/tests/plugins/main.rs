//! Plug-in devices: the two examples, the guide's, one with a compiler of its own, and faulty ones.
#![allow(
    clippy::undocumented_unsafe_blocks,
    reason = "each is an OpenCL call on handles and memory that its test owns"
)]
#![cfg_attr(windows, allow(unused, reason = "some of it serves only tests that need Linux"))]

#[macro_use]
extern crate weft_test_runner;
use weft_test_runner::main;

mod accelerator;
mod built_in;
mod faults;
mod guide;
mod libraries;
