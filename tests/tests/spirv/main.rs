//! SPIR-V as input.

mod back_end;
mod fuzz;
mod instructions;
mod julia;
mod refusals;
mod tools;
