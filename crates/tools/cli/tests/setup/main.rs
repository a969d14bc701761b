//! The commands that set OpenCL up, and the loader, on set-ups built in temporary folders.
//!
//! They need a C compiler, the OpenCL headers, ocl-icd and clinfo, and the rest of `cargo build`'s output.

#[macro_use]
extern crate weft_test_runner;
use weft_test_runner::main;

mod doctor;
mod hardware;
mod info;
mod install;
mod loader;
mod scene;
mod selftest;
mod sycl;
