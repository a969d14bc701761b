//! Reads SPIR-V into portable IR.

use weft_program::{Failure, SpecializationConstant};

use crate::llvm::{Context, Module};

/// Checks a module and lists its specialization constants.
pub fn inspect(_module: &[u8]) -> Result<Vec<SpecializationConstant>, Failure> {
    Err(Failure::new("this compiler has no SPIR-V reader"))
}

/// Translates a module, given the id and the bits of each specialization constant that was set.
pub fn read<'c>(_context: &'c Context, _module: &[u8], _specializations: &[(u32, u64)]) -> Result<Module<'c>, Failure> {
    Err(Failure::new("this compiler has no SPIR-V reader"))
}
