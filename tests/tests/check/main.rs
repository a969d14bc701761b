//! `weft check`, on programs with planted faults and on their correct twins.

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
