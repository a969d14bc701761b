//! The layouts that compiled kernels and the driver agree on.
//!
//! Nothing here is saved in a program binary's portable part, so it may change between releases.
#![forbid(unsafe_code)]

pub mod check;
pub mod cpu;
pub mod cuda;
pub mod error_code;
pub mod image;
pub mod note;
pub mod printf;
mod variant;
pub mod vulkan;

pub use variant::{Effort, Multiple, Occupancy, SMALL_LIMIT, Variant};
