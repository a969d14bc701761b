//! Remote devices beside local ones, servers that misbehave, and MPI. `make test-remote` also runs the other tests
//! on a remote device.
#![allow(
    clippy::undocumented_unsafe_blocks,
    reason = "each is an OpenCL call on handles and memory that its test owns"
)]
#![cfg_attr(windows, allow(unused, reason = "some of it serves only tests that need Linux"))]

#[macro_use]
extern crate weft_test_runner;
use weft_test_runner::main;

mod boxes;
#[path = "../api/calls.rs"]
#[allow(dead_code, reason = "these tests need only some of them")]
mod calls;
mod cluster;
mod command_buffers;
mod fairness;
mod faults;
mod migration;
mod mpi;
mod printing;
#[path = "../api/replay_model.rs"]
mod replay_model;
mod silence;
mod transfers;
mod usm;
