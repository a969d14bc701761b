//! The owner of types and constants, and of the errors that LLVM reports.

use std::{cell::RefCell, ffi::c_void};

use llvm_sys::{LLVMDiagnosticSeverity, core::*, prelude::*};

pub struct Context {
    raw: LLVMContextRef,
    /// Boxed, since LLVM keeps its address.
    errors: Box<RefCell<Vec<String>>>,
}

/// Without a handler, LLVM would print an error and exit.
extern "C" fn collect(diagnostic: LLVMDiagnosticInfoRef, errors: *mut c_void) {
    // SAFETY: `errors` is the box of the context that reports, and `diagnostic` lives through this call.
    unsafe {
        if LLVMGetDiagInfoSeverity(diagnostic) == LLVMDiagnosticSeverity::LLVMDSError {
            let text = super::take_message(LLVMGetDiagInfoDescription(diagnostic));
            (*errors.cast::<RefCell<Vec<String>>>()).borrow_mut().push(text);
        }
    }
}

impl Context {
    pub fn new() -> Self {
        let context = Self { raw: ffi!(LLVMContextCreate()), errors: Box::default() };
        let errors = std::ptr::from_ref(&*context.errors).cast_mut().cast();
        ffi!(LLVMContextSetDiagnosticHandler(context.raw, Some(collect), errors));
        context
    }

    pub fn raw(&self) -> LLVMContextRef {
        self.raw
    }

    /// Saves the time that naming instructions and blocks takes.
    pub fn discard_value_names(&self) {
        ffi!(LLVMContextSetDiscardValueNames(self.raw, 1));
    }

    /// Takes the errors that LLVM has reported since the last call, one to a line.
    pub fn take_errors(&self) -> Option<String> {
        let errors = self.errors.take();
        (!errors.is_empty()).then(|| errors.join("\n"))
    }
}

impl Default for Context {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        ffi!(LLVMContextDispose(self.raw));
    }
}
