//! The driver's C interface: handles, pointers, the dispatch table, and panics caught. One file per kind of object.
//!
//! The entry points are private, and only C can call them. So a [`handle::Handle`] or a type from [`pointer`] exists
//! only as an argument whose caller vouches for it as the specification demands, and their methods rest on that.
#![allow(clippy::too_many_arguments, reason = "the specification fixes the signatures")]

mod absent;
mod answer;
mod buffer_commands;
mod context;
mod device;
mod device_info;
mod dispatch;
mod entry;
mod event;
mod extensions;
mod handle;
mod image;
mod image_commands;
mod kernel;
mod kernel_info;
mod launch;
mod memory;
mod platform;
mod pointer;
mod program;
mod queue;
mod sampler;
mod svm;

use std::ffi::{c_char, c_void};

use weft_runtime::Platform;
use weft_runtime::cl::{cl_int, cl_uint};

use crate::handle::Handle;
use crate::pointer::{In, Out};

#[unsafe(export_name = "clGetExtensionFunctionAddress")]
extern "C" fn exported_function_address(name: In<c_char>) -> *const c_void {
    dispatch::function_address(name)
}

#[unsafe(export_name = "clIcdGetPlatformIDsKHR")]
extern "C" fn exported_platforms(room: cl_uint, platforms: Out<Handle<Platform>>, count: Out<cl_uint>) -> cl_int {
    platform::list(room, platforms, count)
}

#[unsafe(export_name = "clGetPlatformInfo")]
extern "C" fn exported_platform_info(
    platform: Handle<Platform>,
    name: cl_uint,
    room: usize,
    value: Out<u8>,
    size: Out<usize>,
) -> cl_int {
    platform::info(platform, name, room, value, size)
}
