//! The driver's C interface: handles, pointers, the dispatch table, and panics caught. One file per kind of object.
//!
//! Only C calls the entry points, and the contract of each is the specification's. The types of [`handle`] and
//! [`mod@pointer`] carry what it promises of a single argument. Where it ties two together, such as a list and its
//! count, the entry point is `unsafe`, and the block that joins them names the promise.
#![allow(clippy::too_many_arguments, reason = "the specification fixes the signatures")]

mod absent;
mod answer;
mod buffer_commands;
mod command_buffer;
mod context;
mod device;
mod device_info;
mod dispatch;
mod enqueue;
mod entry;
mod event;
mod extensions;
mod global_variable;
mod handle;
mod image;
mod image_commands;
mod kernel;
mod kernel_info;
mod launch;
mod memory;
mod mutable_dispatch;
mod platform;
mod pointer;
mod program;
mod program_info;
mod queue;
mod recorded_commands;
mod sampler;
mod svm;
mod unified_svm;
mod usm;

use std::ffi::c_void;

use weft_runtime::Platform;
use weft_runtime::cl::{cl_int, cl_uint};

use crate::handle::{Handle, RawHandle};
use crate::pointer::{Out, OutArray, Text};

#[global_allocator]
static ALLOCATOR: weft_os::allocator::ReserveAllocator = weft_os::allocator::ReserveAllocator;

#[unsafe(export_name = "clGetExtensionFunctionAddress")]
extern "C" fn exported_function_address(name: Text) -> *const c_void {
    dispatch::function_address(name)
}

#[unsafe(export_name = "clIcdGetPlatformIDsKHR")]
unsafe extern "C" fn exported_platforms(
    capacity: cl_uint,
    platforms: OutArray<RawHandle<Platform>>,
    count: Out<cl_uint>,
) -> cl_int {
    // SAFETY: the two calls have one contract.
    unsafe { platform::list(capacity, platforms, count) }
}

#[unsafe(export_name = "clGetPlatformInfo")]
unsafe extern "C" fn exported_platform_info(
    platform: Handle<Platform>,
    name: cl_uint,
    capacity: usize,
    value: OutArray<u8>,
    size: Out<usize>,
) -> cl_int {
    // SAFETY: the two calls have one contract.
    unsafe { platform::info(platform, name, capacity, value, size) }
}

#[unsafe(export_name = "clGetLayerInfo")]
unsafe extern "C" fn exported_layer_info(name: cl_uint, room: usize, value: *mut c_void, size: *mut usize) -> cl_int {
    // SAFETY: the two calls have one contract.
    unsafe { weft_profiler::layer_info(name, room, value, size) }
}

#[unsafe(export_name = "clInitLayer")]
unsafe extern "C" fn exported_init_layer(
    slots: cl_uint,
    below: *const usize,
    own_slots: *mut cl_uint,
    own: *mut *const usize,
) -> cl_int {
    // SAFETY: the two calls have one contract.
    unsafe { weft_profiler::init_layer(slots, below, own_slots, own) }
}

/// Newer loaders look only for this one. No property is defined.
#[unsafe(export_name = "clInitLayerWithProperties")]
unsafe extern "C" fn exported_init_layer_with_properties(
    slots: cl_uint,
    below: *const usize,
    own_slots: *mut cl_uint,
    own: *mut *const usize,
    _properties: *const u64,
) -> cl_int {
    // SAFETY: the two calls have one contract.
    unsafe { weft_profiler::init_layer(slots, below, own_slots, own) }
}
