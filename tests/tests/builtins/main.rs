//! The built-in functions other than math, a family to a module.

#[macro_use]
extern crate weft_test_runner;
use weft_test_runner::main;

mod async_copy;
mod atomic;
mod block;
mod clang;
mod clock;
mod collective;
mod convergence;
mod convert;
mod expression;
mod image;
mod integer;
mod largest_group;
mod memory_order;
mod printf;
mod relational;
mod sub_group;
mod vector_data;
