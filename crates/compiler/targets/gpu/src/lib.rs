//! The passes over LLVM's IR that PTX and Vulkan's shaders share. Each target lists those that it runs.
#![forbid(unsafe_code)]

pub mod alignment;
pub mod buffers;
pub mod coarsen;
pub mod idioms;
pub mod indices;
pub mod linear;
pub mod offsets;
pub mod private;
pub mod signs;
pub mod unknown;

use weft_abi::Variant;
use weft_llvm::{Module, Value};
use weft_program::Kernel;

/// A prepared kernel, as these passes see it.
#[derive(Clone, Copy)]
pub struct GpuKernel<'a, 'c> {
    pub module: &'a Module<'c>,
    pub function: Value<'c>,
    pub description: &'a Kernel,
    pub variant: &'a Variant,
}
