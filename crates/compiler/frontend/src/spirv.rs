//! Reads SPIR-V into portable IR.

use weft_llvm::{Context, Module};
use weft_program::{Capabilities, Failure, SpecializationConstant};

/// Checks a module and lists its specialization constants.
pub fn inspect(module: &[u8]) -> Result<Vec<SpecializationConstant>, Failure> {
    let constants = weft_spirv_reader::inspect(module).map_err(Failure::new)?;
    Ok(constants.iter().map(|constant| SpecializationConstant { id: constant.id, size: constant.size }).collect())
}

/// Translates a module, given the id and the bits of each specialization constant that was set.
pub fn read<'c>(
    context: &'c Context,
    module: &[u8],
    specializations: &[(u32, u64)],
    capabilities: &Capabilities,
) -> Result<Module<'c>, Failure> {
    let text =
        weft_spirv_reader::translate(module, specializations, &|name| capabilities.has(name)).map_err(Failure::new)?;
    let invalid = |reason| Failure::new(format!("SPIR-V: the module is not valid: {reason}"));
    let module = Module::from_text(context, &text).map_err(invalid)?;
    module.verify().map_err(invalid)?;
    Ok(module)
}
