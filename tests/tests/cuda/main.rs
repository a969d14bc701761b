//! The CUDA back end: its host side over a mock of libcuda, and on a real GPU what is particular to one.
#![cfg_attr(windows, allow(unused, reason = "some of it serves only tests that need Linux"))]

#[macro_use]
extern crate weft_test_runner;
use weft_test_runner::main;

mod command_buffers;
mod comparing;
mod differential;
mod features;
mod few_warps;
mod following;
mod forking;
mod gpu;
mod graphs;
mod host_side;
mod jetson;
mod ptx;
#[path = "../api/replay_model.rs"]
mod replay_model;
mod stand_in;
mod textures;
mod tuned;
mod usm;
