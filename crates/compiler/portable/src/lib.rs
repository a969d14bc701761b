//! The portable IR that a program binary holds: LLVM IR for `spir64`, which calls the built-ins by name.
//!
//! The front end writes it and the targets read it, and this is what both must agree on.

pub mod builtins;
pub mod describe;
