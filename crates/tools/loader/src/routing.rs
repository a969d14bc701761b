//! The functions whose first argument is not a driver's object.
//!
//! Each one trusts the application's pointers as the specification describes them.

use std::{ffi::CStr, ptr::null_mut};

use opencl_sys::{
    CL_CONTEXT_PLATFORM, CL_INVALID_PLATFORM, CL_INVALID_VALUE, CL_PLATFORM_NOT_FOUND_KHR, CL_SUCCESS,
    cl_context_properties,
};

use crate::{
    Ptr,
    dispatch::{self, Argument, Device, Event, Handle, Platform, Status, forward},
    registry,
};

const SINCE_1_0: (u32, u32) = (1, 0);

pub unsafe extern "C" fn clGetPlatformIDs(room: u32, platforms: Ptr, count: Ptr) -> i32 {
    let asks_nothing = if platforms.is_null() { count.is_null() } else { room == 0 };
    if asks_nothing {
        return CL_INVALID_VALUE;
    }
    let known = &registry::get().platforms;
    // SAFETY: `count` is null or a place for the count.
    if let Some(count) = unsafe { count.cast::<u32>().as_mut() } {
        *count = known.len() as u32;
    }
    let room = if platforms.is_null() { 0 } else { room as usize };
    for (index, (platform, _)) in known.iter().enumerate().take(room) {
        // SAFETY: `platforms` has `room` places.
        unsafe { platforms.cast::<Ptr>().add(index).write(platform.id) };
    }
    if known.is_empty() { CL_PLATFORM_NOT_FOUND_KHR } else { CL_SUCCESS }
}

/// The platform that context properties name, if any. It is null where the loader does not know it.
unsafe fn named_platform(properties: Ptr) -> Option<Platform> {
    let mut at = properties.cast::<cl_context_properties>();
    // SAFETY: the list is null, or pairs up to a zero.
    unsafe {
        while !at.is_null() && *at != 0 {
            if *at == CL_CONTEXT_PLATFORM as cl_context_properties {
                let id = *at.add(1) as Ptr;
                let known = registry::get().platforms.iter().any(|(platform, _)| platform.id == id);
                return Some(Handle(if known { id } else { null_mut() }));
            }
            at = at.add(2);
        }
    }
    None
}

unsafe fn platform_for(properties: Ptr) -> Platform {
    // SAFETY: the caller passes a list of properties.
    unsafe { named_platform(properties) }.unwrap_or_else(|| Platform::or_default(Handle(null_mut())))
}

pub unsafe extern "C" fn clCreateContext(
    properties: Ptr,
    count: u32,
    devices: Ptr,
    notify: Ptr,
    data: Ptr,
    status: Status,
) -> Ptr {
    // SAFETY: `devices` has `count` handles.
    unsafe {
        let unknown = named_platform(properties).is_some_and(|platform| platform.0.is_null());
        if unknown || count == 0 || devices.is_null() {
            status.report(if unknown { CL_INVALID_PLATFORM } else { CL_INVALID_VALUE });
            return null_mut();
        }
        forward!(*devices.cast::<Device>(), SINCE_1_0,
            clCreateContext(properties: Ptr, count: u32, devices: Ptr, notify: Ptr, data: Ptr, status: Status) -> Ptr)
    }
}

pub unsafe extern "C" fn clCreateContextFromType(
    properties: Ptr,
    kind: u64,
    notify: Ptr,
    data: Ptr,
    status: Status,
) -> Ptr {
    // SAFETY: the platform is null or registered.
    unsafe {
        forward!(platform_for(properties), SINCE_1_0,
            clCreateContextFromType(properties: Ptr, kind: u64, notify: Ptr, data: Ptr, status: Status) -> Ptr)
    }
}

pub unsafe extern "C" fn clGetGLContextInfoKHR(properties: Ptr, name: u32, size: usize, value: Ptr, used: Ptr) -> i32 {
    // SAFETY: the platform is null or registered.
    unsafe {
        forward!(platform_for(properties), SINCE_1_0,
            clGetGLContextInfoKHR(properties: Ptr, name: u32, size: usize, value: Ptr, used: Ptr) -> i32)
    }
}

pub unsafe extern "C" fn clWaitForEvents(count: u32, events: Ptr) -> i32 {
    if count == 0 || events.is_null() {
        return CL_INVALID_VALUE;
    }
    // SAFETY: `events` has `count` handles.
    unsafe { forward!(*events.cast::<Event>(), SINCE_1_0, clWaitForEvents(count: u32, events: Ptr) -> i32) }
}

/// A hint with no platform to pass it to.
pub unsafe extern "C" fn clUnloadCompiler() -> i32 {
    CL_SUCCESS
}

unsafe fn text<'a>(name: Ptr) -> &'a CStr {
    // SAFETY: the caller passes null or a C string.
    if name.is_null() { c"" } else { unsafe { CStr::from_ptr(name.cast()) } }
}

/// The extension functions that the loader can route by itself, whichever driver the objects belong to.
fn own_extension(name: &CStr) -> Option<Ptr> {
    match name.to_str().ok()? {
        "clGetICDLoaderInfoOCLICD" => Some(loader_info as Ptr),
        name if name.ends_with("KHR") || name.ends_with("EXT") || name.contains("GL") => {
            dispatch::exported(name).map(|address| address as Ptr)
        }
        _ => None,
    }
}

pub unsafe extern "C" fn clGetExtensionFunctionAddress(name: Ptr) -> Ptr {
    // SAFETY: the name is null or a C string.
    let name = unsafe { text(name) };
    own_extension(name).unwrap_or_else(|| {
        let owns = |suffix: &str| !suffix.is_empty() && name.to_bytes().ends_with(suffix.as_bytes());
        let owner = registry::get().platforms.iter().find(|(platform, _)| owns(&platform.suffix));
        owner.map_or(null_mut(), |(_, driver)| driver.function(name))
    })
}

pub unsafe extern "C" fn clGetExtensionFunctionAddressForPlatform(platform: Ptr, name: Ptr) -> Ptr {
    let platform: Platform = Platform::or_default(Handle(platform));
    // SAFETY: the name is null or a C string, and the platform is null or live.
    unsafe {
        if text(name) == c"clGetICDLoaderInfoOCLICD" {
            return loader_info as Ptr;
        }
        forward!(platform, (1, 2), clGetExtensionFunctionAddressForPlatform(platform: Platform, name: Ptr) -> Ptr)
    }
}

/// cl_loader_info.
unsafe extern "C" fn loader_info(name: u32, room: usize, value: *mut u8, size: *mut usize) -> i32 {
    let answer = match name {
        1 => "OpenCL 3.1\0",
        2 => concat!(env!("CARGO_PKG_VERSION"), "\0"),
        3 => "Weft ICD Loader\0",
        4 => "The Weft project\0",
        _ => return CL_INVALID_VALUE,
    };
    if !value.is_null() && room < answer.len() {
        return CL_INVALID_VALUE;
    }
    // SAFETY: `value` is null or has room, and `size` is null or a place for the size.
    unsafe {
        if !value.is_null() {
            value.copy_from_nonoverlapping(answer.as_ptr(), answer.len());
        }
        if let Some(size) = size.as_mut() {
            *size = answer.len();
        }
    }
    CL_SUCCESS
}
