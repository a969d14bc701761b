//! The Vulkan back end, on Mesa's lavapipe and on SwiftShader, under the validation layers.
#![cfg_attr(windows, allow(unused, reason = "some of it serves only tests that need Linux"))]

#[macro_use]
extern crate weft_test_runner;
use weft_test_runner::main;

mod bindings;
mod command_buffers;
mod differential;
mod discovery;
mod emulation;
mod exiting;
mod features;
mod launches;
mod lavapipe;
mod refusals;
#[path = "../api/replay_model.rs"]
mod replay_model;
mod sub_groups;
mod submissions;
mod tiers;
mod transfers;
mod usm;
