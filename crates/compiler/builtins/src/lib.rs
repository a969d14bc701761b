//! The OpenCL C library, written once for all devices.
//!
//! A function with real logic is scalar OpenCL C under `library/`, compiled to bitcode at build time. The thousands of
//! overloads that differ only in a type, a vector size or an address space are written as LLVM assembly when a program
//! asks for them, from their mangled names.
#![forbid(unsafe_code)]

mod builder;
mod compiled;
mod families;
mod signature;
mod types;

use std::collections::BTreeSet;

pub use compiled::find as bitcode;
pub use families::printf::{Printed, printf_symbol};
pub use types::Scalar;

/// Whether the library defines a function with this mangled name.
pub fn is_builtin(symbol: &str) -> bool {
    compiled::find(symbol).is_some() || families::generate(symbol).is_some()
}

/// The modules that define some functions. They may call further built-ins.
#[derive(Default)]
pub struct Definitions {
    /// Each holds other functions too.
    pub bitcode: Vec<&'static [u8]>,
    /// LLVM assembly, which may be empty.
    pub assembly: String,
}

/// Defines those of some distinct symbols that are built-ins.
pub fn define<'a>(symbols: impl IntoIterator<Item = &'a str>) -> Definitions {
    let mut definitions = Definitions::default();
    let mut declarations = BTreeSet::new();
    for symbol in symbols {
        if let Some(module) = compiled::find(symbol) {
            if !definitions.bitcode.iter().any(|&known| std::ptr::eq(known, module)) {
                definitions.bitcode.push(module);
            }
        } else if let Some(function) = families::generate(symbol) {
            definitions.assembly += &function.definition;
            declarations.extend(function.declarations);
        }
    }
    definitions.assembly.extend(declarations);
    definitions
}
