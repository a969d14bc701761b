//! A thin wrapper over LLVM's C API.
//!
//! [`Context`] and [`Module`] own their objects. [`Value`], [`Type`] and [`Block`] are plain handles that live as
//! long as the context, unless their object is erased or its module dropped: whoever does that must not use them
//! again. A method named for one kind of value is for that kind alone. `raw` and `from_raw` lead to and from
//! `llvm_sys` for the rest.

/// Declares a handle that borrows its context.
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident($raw:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        #[repr(transparent)]
        pub struct $name<'c>($raw, std::marker::PhantomData<&'c super::Context>);

        impl $name<'_> {
            /// # Safety
            /// `raw` is a live object of the borrowed context.
            pub unsafe fn from_raw(raw: $raw) -> Self {
                debug_assert!(!raw.is_null());
                Self(raw, std::marker::PhantomData)
            }

            /// # Safety
            /// `raw` is null, or a live object of the borrowed context.
            pub unsafe fn from_nullable(raw: $raw) -> Option<Self> {
                (!raw.is_null()).then_some(Self(raw, std::marker::PhantomData))
            }

            pub fn raw(self) -> $raw {
                self.0
            }
        }
    };
}

/// Evaluates calls of LLVM's C API whose arguments are all handles or borrowed Rust data.
macro_rules! ffi {
    ($call:expr) => {
        // SAFETY: handles are live, by this crate's contract, and borrowed data outlives the call.
        unsafe { $call }
    };
}

mod assembly;
mod builder;
mod constant;
mod context;
mod control_flow;
mod debug;
mod emitter;
mod function;
mod inlining;
mod instruction;
mod machine;
mod metadata;
mod module;
mod nvptx;
mod passes;
mod types;
mod value;
mod variables;

use std::ffi::{CStr, c_char};

pub use assembly::Assembly;
pub use builder::Builder;
pub use context::Context;
pub use control_flow::ControlFlow;
pub use debug::{DebugBuilder, DebugFile, DebugLocation, DebugScope};
pub use function::Block;
pub use llvm_sys::{LLVMAtomicOrdering as AtomicOrdering, LLVMAtomicRMWBinOp as AtomicOperation};
pub use llvm_sys::{LLVMIntPredicate as IntPredicate, LLVMRealPredicate as RealPredicate};
pub use llvm_sys::{LLVMLinkage as Linkage, LLVMOpcode as Opcode, LLVMTypeKind as TypeKind};
pub use machine::{OptLevel, Output, TargetMachine};
pub use metadata::Location;
pub use module::Module;
pub use types::Type;
pub use value::Value;
pub use variables::{DebugType, DebugVariable, Declaration};

/// SPIR's address spaces, which the portable IR uses.
pub mod space {
    pub const PRIVATE: u32 = 0;
    pub const GLOBAL: u32 = 1;
    pub const CONSTANT: u32 = 2;
    pub const LOCAL: u32 = 3;
    pub const GENERIC: u32 = 4;
}

/// Copies and frees a message of LLVM's.
///
/// # Safety
/// `message` is null, or a string that the caller must free with `LLVMDisposeMessage`.
pub unsafe fn take_message(message: *mut c_char) -> String {
    if message.is_null() {
        return String::new();
    }
    // SAFETY: the caller passes a string of LLVM's.
    let text = unsafe { CStr::from_ptr(message) }.to_string_lossy().into_owned();
    // SAFETY: the caller has given it up, and `text` is a copy.
    unsafe { llvm_sys::core::LLVMDisposeMessage(message) };
    text
}

/// Copies text that LLVM lends.
///
/// # Safety
/// `start` points to `length` bytes, or `length` is 0.
pub unsafe fn borrowed_text(start: *const c_char, length: usize) -> String {
    if length == 0 {
        return String::new();
    }
    // SAFETY: the caller promises these bytes.
    let bytes = unsafe { std::slice::from_raw_parts(start.cast(), length) };
    String::from_utf8_lossy(bytes).into_owned()
}
