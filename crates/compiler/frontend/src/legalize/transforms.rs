//! The transforms of LLVM's that its C API lacks, through shim/transforms.cpp.

use llvm_sys::prelude::{LLVMModuleRef, LLVMValueRef};
use weft_llvm::{Module, Value};

unsafe extern "C" {
    fn weft_resolve_aliases(module: LLVMModuleRef);
    fn weft_demangle(symbol: *const u8, length: usize, name: *mut u8, capacity: usize) -> usize;
    fn weft_inline_call(call: LLVMValueRef) -> bool;
    fn weft_run_function_passes(function: LLVMValueRef, pipeline: *const u8, length: usize) -> bool;
}

/// Replaces each alias by what it stands for.
pub fn resolve_aliases(module: &Module<'_>) {
    // SAFETY: the module is live, and `weft_llvm` has no handle to an alias that could outlive it.
    unsafe { weft_resolve_aliases(module.raw()) }
}

/// A mangled symbol's name in the source, such as `Matrix<4>::trace`.
pub fn demangle(symbol: &str) -> Option<String> {
    // LLVM cannot read a member's address space, which is one digit.
    let after_space = symbol.strip_prefix("_ZNU3AS").and_then(|rest| rest.get(1..));
    let symbol = after_space.map_or(symbol.to_owned(), |rest| format!("_ZN{rest}"));
    let mut name = [0; 500];
    // SAFETY: each buffer has the size that is given with it.
    let length = unsafe { weft_demangle(symbol.as_ptr(), symbol.len(), name.as_mut_ptr(), name.len()) };
    (length > 0).then(|| String::from_utf8_lossy(&name[..length]).into_owned())
}

/// Returns whether the call could be inlined, after which its handle is dead.
pub fn inline(call: Value<'_>) -> bool {
    assert!(call.callee().is_some(), "only a call can be inlined");
    // SAFETY: it is a live call.
    unsafe { weft_inline_call(call.raw()) }
}

/// Runs a pipeline, written as for `opt -passes`, on one function.
pub fn run_passes(function: Value<'_>, pipeline: &str) {
    assert!(function.is_function() && !function.is_declaration(), "only a definition has passes run on it");
    // SAFETY: it is a live function, and the text outlives the call.
    let is_known = unsafe { weft_run_function_passes(function.raw(), pipeline.as_ptr(), pipeline.len()) };
    assert!(is_known, "LLVM has no pipeline {pipeline}");
}
