//! The host API: objects, commands, events and errors.
#![allow(
    clippy::undocumented_unsafe_blocks,
    reason = "each is an OpenCL call on handles and memory that its test owns"
)]
#![cfg_attr(windows, allow(unused, reason = "some of it serves only tests that need Linux"))]

#[macro_use]
extern crate weft_test_runner;
use weft_test_runner::main;

mod arguments;
mod buffers;
mod calls;
mod clearing;
mod codes;
mod command_buffers;
mod comparing;
mod devices;
mod early;
mod events;
mod float_environment;
mod forking;
mod hints;
mod images;
mod launches;
mod limits;
mod out_of_order;
mod pointers;
mod process;
mod programs;
mod replay_model;
mod soak;
mod unflushed;
mod usm;
