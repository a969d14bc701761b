//! Inlines calls, and outlines regions.

use llvm_sys::prelude::*;

use super::{Block, Module, Value};

unsafe extern "C" {
    fn weft_inline_marked(module: LLVMModuleRef, kernel: LLVMValueRef);
    fn weft_outline(blocks: *const LLVMBasicBlockRef, count: usize) -> LLVMValueRef;
}

impl<'c> Module<'c> {
    /// Inlines every call of an `alwaysinline` function, and erases those that are internal. None may be recursive.
    ///
    /// It works from the callers down, so each instruction is copied once. LLVM's own pass copies a chain of calls again
    /// at each level.
    pub fn inline_marked(&self, kernel: Value<'c>) {
        ffi!(weft_inline_marked(self.raw(), kernel.raw()));
    }

    /// Moves a region into a new function, and calls that in its place. Only the first block may be entered from outside.
    pub fn outline(&self, region: &[Block<'c>]) -> Option<Value<'c>> {
        assert!(!region.is_empty(), "a region has an entry");
        ffi!(Value::from_nullable(weft_outline(region.as_ptr().cast(), region.len())))
    }
}
