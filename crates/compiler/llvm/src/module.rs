//! A module: reading, writing, linking, and what it holds.

use std::{
    ffi::{CStr, CString},
    fmt,
    iter::successors,
    ptr::null_mut,
};

use llvm_sys::{
    analysis::{LLVMVerifierFailureAction, LLVMVerifyModule},
    bit_reader::{LLVMGetBitcodeModuleInContext2, LLVMParseBitcodeInContext2},
    bit_writer::LLVMWriteBitcodeToMemoryBuffer,
    core::*,
    ir_reader::LLVMParseIRInContext,
    linker::LLVMLinkModules2,
    prelude::*,
    target::{LLVMABIAlignmentOfType, LLVMABISizeOfType, LLVMGetModuleDataLayout, LLVMOffsetOfElement},
};

use super::{Context, Type, Value, take_message};

pub struct Module<'c> {
    raw: LLVMModuleRef,
    context: &'c Context,
}

unsafe extern "C" {
    fn weft_lower_opaque_types(module: LLVMModuleRef);
}

fn borrow_buffer(bytes: &[u8]) -> LLVMMemoryBufferRef {
    ffi!(LLVMCreateMemoryBufferWithMemoryRange(bytes.as_ptr().cast(), bytes.len(), c"".as_ptr(), 0))
}

impl<'c> Module<'c> {
    pub const PORTABLE_TRIPLE: &'static CStr = c"spir64-unknown-unknown";
    pub const PORTABLE_LAYOUT: &'static CStr =
        c"e-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-G1";

    /// An empty module with the portable IR's triple and data layout.
    pub fn new(context: &'c Context) -> Self {
        let raw = ffi!(LLVMModuleCreateWithNameInContext(c"".as_ptr(), context.raw()));
        ffi!(LLVMSetTarget(raw, Self::PORTABLE_TRIPLE.as_ptr()));
        ffi!(LLVMSetDataLayout(raw, Self::PORTABLE_LAYOUT.as_ptr()));
        Self { raw, context }
    }

    /// # Safety
    /// `raw` is a module of `context` that nothing else owns.
    pub unsafe fn from_raw(context: &'c Context, raw: LLVMModuleRef) -> Self {
        Self { raw, context }
    }

    pub fn from_bitcode(context: &'c Context, bitcode: &[u8]) -> Result<Self, String> {
        let buffer = borrow_buffer(bitcode);
        let mut raw = null_mut();
        let failed = ffi!(LLVMParseBitcodeInContext2(context.raw(), buffer, &mut raw)) != 0;
        ffi!(LLVMDisposeMemoryBuffer(buffer));
        if failed { Err(context.take_errors().unwrap_or_default()) } else { Ok(Self { raw, context }) }
    }

    /// Reads a function's body only when the linker or a pass asks for it.
    pub fn from_bitcode_lazily(context: &'c Context, bitcode: &'c [u8]) -> Result<Self, String> {
        let mut raw = null_mut();
        let failed = ffi!(LLVMGetBitcodeModuleInContext2(context.raw(), borrow_buffer(bitcode), &mut raw)) != 0;
        if failed { Err(context.take_errors().unwrap_or_default()) } else { Ok(Self { raw, context }) }
    }

    /// Parses LLVM's assembly language.
    pub fn from_text(context: &'c Context, text: &str) -> Result<Self, String> {
        let buffer = ffi!(LLVMCreateMemoryBufferWithMemoryRangeCopy(text.as_ptr().cast(), text.len(), c"".as_ptr()));
        let mut raw = null_mut();
        let mut message = null_mut();
        // The parser needs the names of values, even in a context that keeps no others.
        let discards_names = ffi!(LLVMContextShouldDiscardValueNames(context.raw()));
        ffi!(LLVMContextSetDiscardValueNames(context.raw(), 0));
        let failed = ffi!(LLVMParseIRInContext(context.raw(), buffer, &mut raw, &mut message)) != 0;
        ffi!(LLVMContextSetDiscardValueNames(context.raw(), discards_names));
        // SAFETY: on failure LLVM leaves a message for the caller to free.
        if failed { Err(unsafe { take_message(message) }) } else { Ok(Self { raw, context }) }
    }

    pub fn to_bitcode(&self) -> Vec<u8> {
        let buffer = ffi!(LLVMWriteBitcodeToMemoryBuffer(self.raw));
        let start = ffi!(LLVMGetBufferStart(buffer));
        let size = ffi!(LLVMGetBufferSize(buffer));
        // SAFETY: the buffer is freed only after its bytes are copied.
        let bytes = unsafe { std::slice::from_raw_parts(start.cast(), size) }.to_vec();
        ffi!(LLVMDisposeMemoryBuffer(buffer));
        bytes
    }

    pub fn raw(&self) -> LLVMModuleRef {
        self.raw
    }

    /// Gives up ownership.
    pub fn into_raw(self) -> LLVMModuleRef {
        std::mem::ManuallyDrop::new(self).raw
    }

    pub fn context(&self) -> &'c Context {
        self.context
    }

    /// Takes away the triple. The data layout stays.
    pub fn forget_target(&self) {
        ffi!(LLVMSetTarget(self.raw(), c"".as_ptr()));
    }

    pub fn verify(&self) -> Result<(), String> {
        let mut message = null_mut();
        let action = LLVMVerifierFailureAction::LLVMReturnStatusAction;
        let failed = ffi!(LLVMVerifyModule(self.raw, action, &mut message)) != 0;
        // SAFETY: the verifier always leaves a message for the caller to free.
        let message = unsafe { take_message(message) };
        if failed { Err(message) } else { Ok(()) }
    }

    /// Moves `other` into this module. Handles to the declarations that it defines are dead afterwards.
    pub fn link(&self, other: Self) -> Result<(), String> {
        let failed = ffi!(LLVMLinkModules2(self.raw, other.into_raw())) != 0;
        if failed { Err(self.context.take_errors().unwrap_or_default()) } else { Ok(()) }
    }

    /// Turns clang's image, sampler and event types into pointers to global, constant and private memory. Handles to
    /// functions are dead afterwards.
    pub fn lower_opaque_types(&self) {
        ffi!(weft_lower_opaque_types(self.raw));
    }

    /// Definitions and declarations. Collect them before erasing any.
    pub fn functions(&self) -> impl Iterator<Item = Value<'c>> + use<'c> {
        let first = ffi!(Value::from_nullable(LLVMGetFirstFunction(self.raw)));
        successors(first, |function| ffi!(Value::from_nullable(LLVMGetNextFunction(function.raw()))))
    }

    /// The functions that have a body.
    pub fn definitions(&self) -> impl Iterator<Item = Value<'c>> + use<'c> {
        self.functions().filter(|function| !function.is_declaration())
    }

    pub fn declarations(&self) -> impl Iterator<Item = Value<'c>> + use<'c> {
        self.functions().filter(|function| function.is_declaration())
    }

    /// Of all functions. Collect them before erasing any.
    pub fn instructions(&self) -> impl Iterator<Item = Value<'c>> + use<'c> {
        self.functions().flat_map(Value::instructions)
    }

    pub fn variables(&self) -> impl Iterator<Item = Value<'c>> + use<'c> {
        let first = ffi!(Value::from_nullable(LLVMGetFirstGlobal(self.raw)));
        successors(first, |variable| ffi!(Value::from_nullable(LLVMGetNextGlobal(variable.raw()))))
    }

    pub fn function(&self, name: &str) -> Option<Value<'c>> {
        let name = CString::new(name).ok()?;
        ffi!(Value::from_nullable(LLVMGetNamedFunction(self.raw, name.as_ptr())))
    }

    /// The function of that name, declared with this type if there is none.
    pub fn declare_function(&self, name: &str, signature: Type<'c>) -> Value<'c> {
        self.function(name).unwrap_or_else(|| {
            let function = ffi!(Value::from_raw(LLVMAddFunction(self.raw, c"".as_ptr(), signature.raw())));
            function.set_name(name);
            function
        })
    }

    /// The bytes from one element of an array to the next.
    pub fn size_of(&self, of: Type<'c>) -> u64 {
        ffi!(LLVMABISizeOfType(LLVMGetModuleDataLayout(self.raw), of.raw()))
    }

    pub fn alignment_of(&self, of: Type<'c>) -> u32 {
        ffi!(LLVMABIAlignmentOfType(LLVMGetModuleDataLayout(self.raw), of.raw()))
    }

    pub fn offset_of(&self, structure: Type<'c>, field: u32) -> u64 {
        ffi!(LLVMOffsetOfElement(LLVMGetModuleDataLayout(self.raw), structure.raw(), field))
    }
}

impl fmt::Display for Module<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: the module is live, and its text is for the caller to free.
        formatter.write_str(&unsafe { take_message(LLVMPrintModuleToString(self.raw)) })
    }
}

impl Drop for Module<'_> {
    fn drop(&mut self) {
        ffi!(LLVMDisposeModule(self.raw));
    }
}
