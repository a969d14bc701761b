//! `weft check`, on programs with planted faults and on their correct twins.
#![cfg_attr(windows, allow(unused, reason = "some of it serves only tests that need Linux"))]

#[macro_use]
extern crate weft_test_runner;
use weft_test_runner::main;

mod checker;
mod command;
mod generated;
mod host;
mod planted;
mod runs;
mod spirv;
mod usm;
