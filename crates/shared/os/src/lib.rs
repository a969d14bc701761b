//! Every call of the operating system, beyond the portable part of the standard library.
//!
//! No signature here names a type of one system, so a port is a second folder beside `linux` with the same modules.
//! tests/boundary.rs checks that no other crate goes round this one.

pub mod float;
#[cfg(target_os = "linux")]
mod linux;
pub mod sync;

#[cfg(target_os = "linux")]
pub use linux::*;
