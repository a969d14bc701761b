//! Linux. rustix makes the system calls; `libc` serves only where the C library keeps the state.

pub mod child;
pub mod clock;
pub mod code;
pub mod file;
pub mod gpu;
pub mod helper;
pub mod library;
pub mod memory;
pub mod numa;
pub mod path;
pub mod process;
pub mod processor;
pub mod registry;
#[cfg(target_arch = "riscv64")]
pub mod riscv;
pub mod sampling;
pub mod signal;
pub mod socket;
pub mod stdio;
pub mod thread;
pub mod user;
