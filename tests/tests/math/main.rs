//! The math, common and geometric built-ins, against the host's arithmetic.

#[macro_use]
extern crate weft_test_runner;
use weft_test_runner::main;

mod accuracy;
mod exact;
mod geometric;
mod integers;
mod loose;
mod real;
mod reference;
