//! Turns a kernel in the Weft IR into a Vulkan compute shader. [`Translation::PIPELINE`] lists the passes.
//!
//! `lower` makes a new module that has only what a shader has: scalars of the GPU's types, integers for pointers, and
//! arrays of words for local and private memory. `structure` arranges each function's blocks as nested statements
//! without copying any, and `emit` writes those as SPIR-V. The other passes run only for a GPU that lacks something.
#![forbid(unsafe_code)]

mod dead_code;
mod emit;
mod emulate;
mod loop_bounds;
mod lower;
mod nesting;
mod pair;
mod provenance;
mod structure;
mod text;

pub use text::disassemble;

use std::borrow::Cow;

use cranelift_entity::SecondaryMap;
use weft_abi::Variant;
use weft_abi::vulkan::{Features, Shader};
use weft_ir::pipeline::{self, Pass, Subject};
use weft_ir::{FunctionId, Module};

use crate::{lower::Facts, provenance::Provenance, structure::Statement};

/// Where a kernel's parameter comes from. Each offset is into the argument block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// The value stored there. A `local` pointer is stored as an offset.
    Value { offset: u32 },
    /// The address of an image's descriptor, stored there.
    Image { offset: u32 },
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
    /// The kernel's: a power of two that is no more than the GPU's, or 1.
    pub sub_group_size: u32,
    pub features: &'a Features,
    pub variant: &'a Variant,
}

/// A kernel on its way to a shader.
pub struct Translation<'a> {
    request: Request<'a>,
    /// The request's, until `lower` replaces it.
    pub module: Cow<'a, Module>,
    kernel: FunctionId,
    /// Of the request's module, once `trace-pointers` has run.
    provenance: Provenance,
    /// `lower` fills in all but the words, which `emit` writes.
    pub shader: Shader,
    facts: Facts,
    /// The body of each function, once `structure` has run.
    statements: SecondaryMap<FunctionId, Vec<Statement>>,
}

impl<'a> Translation<'a> {
    pub const PIPELINE: [Pass<Self>; 8] = [
        Pass::new("trace-pointers", provenance::trace).when(|this| this.request.features.storage_buffers.is_some()),
        Pass::fallible("lower", lower::lower),
        Pass::new("split-vectors", emulate::alignment::split_vectors).when(|this| !this.request.features.scalar_layout),
        Pass::new("widen-integers", emulate::narrow::widen)
            .when(|this| !this.request.features.int8 || !this.request.features.int16),
        Pass::new("split-integers", emulate::int64::split).when(|this| !this.request.features.int64),
        Pass::new("dead-code", |this| this.module.to_mut().functions.values_mut().for_each(dead_code::eliminate)),
        Pass::fallible("structure", structure::structure),
        Pass::new("emit", |this| this.shader.words = emit::emit(this)),
    ];

    pub fn new(request: &Request<'a>) -> Self {
        Self {
            request: *request,
            module: Cow::Borrowed(request.module),
            kernel: request.kernel,
            provenance: Provenance::default(),
            shader: Shader::default(),
            facts: Facts::default(),
            statements: SecondaryMap::new(),
        }
    }

    /// The statements that the kernel's blocks are arranged as, one on each line.
    pub fn outline(&self) -> String {
        text::outline(&self.statements[self.kernel], "")
    }

    fn after(passes: &[Pass<Self>], request: &Request<'a>) -> Result<Self, String> {
        let mut this = Self::new(request);
        pipeline::run(passes, &mut this, weft_settings::get().verify)?;
        Ok(this)
    }
}

impl Subject for Translation<'_> {
    fn verify(&self) -> Result<(), String> {
        weft_ir::verify(&self.module)?;
        self.statements.iter().try_for_each(|(id, body)| structure::verify(&self.module.functions[id], body))
    }
}

/// An error names the construct that cannot be translated, and its line.
pub fn compile(request: &Request) -> Result<Shader, String> {
    let translation = Translation::after(&Translation::PIPELINE, request)?;
    let nesting = nesting::if_limited(&translation);
    Ok(Shader { loop_bounds: loop_bounds::find(request), nesting, ..translation.shader })
}

/// The module that [`compile`] writes as SPIR-V.
pub fn lowered(request: &Request) -> Result<Module, String> {
    let [passes @ .., _structure, _emit] = Translation::PIPELINE;
    Ok(Translation::after(&passes, request)?.module.into_owned())
}
