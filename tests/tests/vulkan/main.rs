//! The Vulkan back end, on Mesa's lavapipe and under the validation layers.

#[macro_use]
extern crate weft_test_runner;
use weft_test_runner::main;

mod differential;
mod discovery;
mod exiting;
mod features;
mod launches;
mod lavapipe;
mod refusals;
mod submissions;
mod transfers;
