//! Windows 10 and later, through windows-sys.

mod c_runtime;
pub mod child;
pub mod clock;
pub mod code;
mod command_line;
pub mod file;
pub mod gpu;
mod handle;
pub mod helper;
mod job;
pub mod library;
pub mod memory;
pub mod numa;
pub mod path;
mod pipe;
pub mod process;
pub mod processor;
pub mod registry;
pub mod sampling;
pub mod signal;
pub mod socket;
pub mod stdio;
pub mod thread;
pub mod user;
