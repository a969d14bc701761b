//! An ICD loader that can stand in for libOpenCL.so.1 or OpenCL.dll: it passes each call to the driver that owns the call's object.
#![allow(non_snake_case, reason = "functions have the specification's names")]
#![allow(clippy::too_many_arguments, reason = "and its arguments")]

mod dispatch;
mod layers;
mod registry;
mod routing;

use std::ffi::c_void;

use weft_os::process::variable;

type Ptr = *mut c_void;
