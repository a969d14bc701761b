//! Finds and opens the OpenCL drivers that are registered on a machine. Weft's loader and the `weft` command share it.

mod driver;
mod entry;
pub mod registry;
mod search;

pub use driver::{Driver, OpenError, Platform, dispatch_of, parse_version};
pub use entry::{Entry, EntryError, StrayText};
pub use search::{SYSTEM_DIRECTORY, Search};
