//! An ICD loader that can stand in for libOpenCL.so.1: it passes each call to the driver that owns the call's object.
#![allow(non_snake_case, reason = "functions have the specification's names")]
#![allow(clippy::too_many_arguments, reason = "and its arguments")]

mod dispatch;
mod layers;
mod registry;
mod routing;

use std::ffi::{OsString, c_void};

type Ptr = *mut c_void;

/// A variable's value. A set-user-ID program sees none, or its caller could choose the code that it loads.
fn variable(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !weft_os::process::is_privileged() && !value.is_empty())
}
