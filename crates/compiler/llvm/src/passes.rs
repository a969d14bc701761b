//! Runs LLVM's passes over a module.

use std::{
    ffi::{CStr, CString},
    ptr::{null, null_mut},
    sync::Once,
};

use llvm_sys::{error::*, prelude::*, support::LLVMParseCommandLineOptions, transforms::pass_builder::*};

use super::{Module, TargetMachine, Value, space};

unsafe extern "C" {
    fn weft_materialize_function(function: LLVMValueRef) -> bool;
    fn weft_materialize_module(module: LLVMModuleRef) -> bool;
    fn weft_split_block(first: LLVMValueRef);
    fn weft_delete_body(function: LLVMValueRef);
    fn weft_infer_address_spaces(module: LLVMModuleRef, generic: u32);
    fn weft_drop_fast_math(module: LLVMModuleRef);
}

/// What LLVM takes only as options of the whole process.
const OPTIONS: &[&CStr] = &[
    // Reading bitcode would otherwise verify it whenever it has line tables.
    c"-disable-auto-upgrade-debug-info",
    // A loop that asks to be unrolled, or that indexes a private array, may grow this far.
    c"-pragma-unroll-threshold=8192",
    c"-unroll-full-max-count=256",
    // Splitting live ranges otherwise takes time in the square of a function's blocks.
    c"-grow-region-complexity-budget=500",
    // There is no run-time library to call for these.
    c"-expand-div-rem-bits=64",
    c"-expand-fp-convert-bits=64",
];

/// Sets the options, once.
pub fn configure() {
    static DONE: Once = Once::new();
    DONE.call_once(|| {
        let words: Vec<_> = [c"weft-compiler"].iter().chain(OPTIONS).map(|word| word.as_ptr()).collect();
        ffi!(LLVMParseCommandLineOptions(words.len() as i32, words.as_ptr(), null()));
    });
}

impl Module<'_> {
    /// Runs a pipeline, written as for `opt -passes`.
    pub fn run_passes(&self, pipeline: &str, machine: Option<&TargetMachine>) -> Result<(), String> {
        configure();
        let passes = CString::new(pipeline).map_err(|error| error.to_string())?;
        let options = ffi!(LLVMCreatePassBuilderOptions());
        let error =
            ffi!(LLVMRunPasses(self.raw(), passes.as_ptr(), machine.map_or(null_mut(), TargetMachine::raw), options));
        ffi!(LLVMDisposePassBuilderOptions(options));
        if error.is_null() {
            return Ok(());
        }
        let message = ffi!(LLVMGetErrorMessage(error));
        // SAFETY: the message is a string that lives until it is disposed of, below.
        let text = unsafe { CStr::from_ptr(message) }.to_string_lossy().into_owned();
        ffi!(LLVMDisposeErrorMessage(message));
        Err(text)
    }

    /// Verifies the module, under WEFT_VERIFY.
    pub fn verify_after(&self, pass: &str) -> Result<(), String> {
        if !weft_settings::get().verify {
            return Ok(());
        }
        self.verify().map_err(|fault| format!("LLVM's IR is wrong after {pass}: {fault}"))
    }

    /// Replaces generic pointers by specific ones where their origin is known.
    pub fn infer_address_spaces(&self) {
        ffi!(weft_infer_address_spaces(self.raw(), space::GENERIC));
    }

    /// Drops every promise about floats, and every permission to change their values but that to approximate a quotient.
    pub fn drop_fast_math(&self) {
        ffi!(weft_drop_fast_math(self.raw()));
    }

    /// Reads all that is left of a module that is read lazily. Returns whether the bitcode was sound.
    #[must_use]
    pub fn materialize(&self) -> bool {
        configure();
        ffi!(weft_materialize_module(self.raw()))
    }
}

impl Value<'_> {
    /// Makes this instruction the first of a new block.
    pub fn split_block(self) {
        ffi!(weft_split_block(self.raw()));
    }

    /// Reads the body of a function in a module that is read lazily. Returns whether the bitcode was sound.
    #[must_use]
    pub fn materialize(self) -> bool {
        ffi!(weft_materialize_function(self.raw()))
    }

    /// Makes a function into a declaration.
    pub fn delete_body(self) {
        ffi!(weft_delete_body(self.raw()));
    }
}
