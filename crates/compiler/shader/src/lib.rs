//! Turns a kernel in the Weft IR into a Vulkan compute shader, in three steps.
//!
//! `lower` makes a new module that has only what a shader has: scalars of the GPU's types, integers for pointers, and
//! arrays of words for local and private memory. `structure` arranges each function's blocks as nested statements
//! without copying any, and `emit` writes those as SPIR-V.
#![forbid(unsafe_code)]

mod emit;
mod lower;
mod structure;
mod text;

pub use text::{disassemble, outline};

use weft_abi::Variant;
use weft_abi::vulkan::{Features, Shader};
use weft_ir::{FunctionId, Module};

/// Where a kernel's parameter comes from. Each offset is into the argument block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// The value stored there. A `local` pointer is stored as an offset.
    Value { offset: u32 },
    /// The private address of these bytes, which the kernel never writes.
    Copy { offset: u32, size: u32, align: u32 },
}

/// Only the kernel itself may hold a query or a local slot, and all loops must be reducible.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub module: &'a Module,
    pub kernel: FunctionId,
    pub parameters: &'a [Parameter],
    pub arguments_size: u32,
    /// The source asks some barrier to order global memory.
    pub fences_global_memory: bool,
    pub features: &'a Features,
    pub variant: &'a Variant,
}

/// An error names the construct that cannot be translated, and its line.
pub fn compile(request: &Request) -> Result<Shader, String> {
    let lowered = lower::lower(request)?;
    verify_after("lowering", || weft_ir::verify(&lowered.module))?;
    let words = emit::emit(&lowered, request)?;
    Ok(Shader { words, ..lowered.shader })
}

/// Runs a check under WEFT_VERIFY.
fn verify_after(pass: &str, check: impl FnOnce() -> Result<(), String>) -> Result<(), String> {
    if !weft_settings::get().verify {
        return Ok(());
    }
    check().map_err(|fault| format!("the IR is wrong after {pass}: {fault}"))
}

/// The module that [`compile`] writes as SPIR-V.
pub fn lowered(request: &Request) -> Result<Module, String> {
    Ok(lower::lower(request)?.module)
}
