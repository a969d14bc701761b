//! The OpenCL C library, written once for all devices.
#![forbid(unsafe_code)]

mod compiled;

pub use compiled::find as bitcode;

/// Whether the library defines a function with this mangled name.
pub fn is_builtin(symbol: &str) -> bool {
    compiled::find(symbol).is_some()
}
