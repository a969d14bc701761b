//! SPIR-V as input.

#[macro_use]
extern crate weft_test_runner;
use weft_test_runner::main;

mod back_end;
mod fuzz;
mod groups;
mod hints;
mod host_access;
mod instructions;
mod julia;
mod lines;
mod local_variables;
mod refusals;
mod tools;
