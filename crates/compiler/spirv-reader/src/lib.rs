//! Turns an OpenCL SPIR-V module into the portable IR: LLVM text for spir64, in the shape that clang gives to
//! OpenCL C, with the built-in functions as calls under clang's mangling.
//!
//! ```text
//! %sum = OpIAdd %uint %a %b              %v1 = add i32 %p3, %p4
//! %root = OpExtInst %float %std sqrt %x  %v2 = call spir_func float @"_Z4sqrtf"(float %p5)
//! ```
//!
//! `binary` splits the module into instructions, `environment` checks what it declares, and `annotations` gathers its
//! decorations. `module` then translates the types, constants and variables (`globals`), and each function
//! (`signature`, `body`).
//!
//! The reader checks operands and their types. Dominance is left to LLVM's verifier, which the caller must run.

#![forbid(unsafe_code)]

mod annotations;
mod binary;
mod body;
pub mod environment;
mod error;
mod fold;
mod globals;
mod lines;
mod mangle;
mod module;
mod signature;
mod types;
mod value;

use spirv::Op;

pub use crate::error::Error;
use crate::{annotations::Annotations, module::Module};

/// The most bytes of LLVM text that a module may become. Nested constants could otherwise grow without bound.
pub const TEXT_LIMIT: usize = 1 << 28;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SpecializationConstant {
    pub id: u32,
    /// In bytes; 1 for a Boolean.
    pub size: u32,
}

/// Checks that the bytes are a SPIR-V module for OpenCL, and lists its specialization constants.
pub fn inspect(bytes: &[u8]) -> Result<Vec<SpecializationConstant>, Error> {
    let words = binary::words(bytes)?;
    if environment::check_extensions(&words).is_err() {
        // The rest may be unreadable, and the build's log is the place to name the extension.
        return Ok(list_constants(&words).unwrap_or_default());
    }
    list_constants(&words)
}

fn list_constants(words: &[u32]) -> Result<Vec<SpecializationConstant>, Error> {
    let instructions = binary::instructions(words)?;
    let annotations = Annotations::read(&instructions)?;
    let mut sizes = rustc_hash::FxHashMap::default();
    let mut constants = Vec::new();
    for instruction in &instructions {
        instruction.read(|operands| {
            match instruction.op {
                Op::TypeBool => {
                    sizes.insert(operands.word()?, 1);
                }
                Op::TypeInt | Op::TypeFloat => {
                    let id = operands.word()?;
                    let bits = operands.word()?;
                    sizes.insert(id, bits / u8::BITS);
                }
                Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse => {
                    let size = *sizes.get(&operands.word()?).ok_or("its type is not a scalar")?;
                    let id = annotations.of(operands.word()?).specialization;
                    constants.extend(id.map(|id| SpecializationConstant { id, size }));
                }
                _ => {}
            }
            Ok(())
        })?;
    }
    Ok(constants)
}

/// Translates a module, given the id and the bits of each specialization constant that was set. `offers` says whether
/// the device has an OpenCL extension or an OpenCL C feature.
pub fn translate(bytes: &[u8], specializations: &[(u32, u64)], offers: &dyn Fn(&str) -> bool) -> Result<String, Error> {
    let words = binary::words(bytes)?;
    environment::check_extensions(&words)?;
    let instructions = binary::instructions(&words)?;
    environment::check(&instructions, offers)?;
    let annotations = Annotations::read(&instructions)?;
    Module::translate(&instructions, &annotations, specializations)
}
