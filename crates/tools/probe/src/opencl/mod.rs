//! A thin, safe client of the OpenCL API, for any vendor's driver. It runs only in child processes.

mod api;
mod catalogue;
mod decode;
mod memory;
mod properties;
mod session;

use std::{
    ffi::{CStr, c_char, c_void},
    fmt,
    ptr::null_mut,
};

pub use api::Api;
pub use memory::{ImageShape, Rectangle};
use opencl_sys::{CL_DEVICE_NOT_FOUND, CL_DEVICE_TYPE_ALL, CL_SUCCESS, cl_device_id, cl_int, cl_platform_id};
pub use properties::{Properties, version_text};
pub use session::{Argument, Buffer, Kernel, Plain, Range, Session};
use weft_abi::note::{self, Note};

#[derive(Debug)]
pub struct Error {
    call: &'static str,
    code: cl_int,
    /// A build's log.
    log: Option<String>,
}

pub type Result<T> = std::result::Result<T, Error>;

impl std::error::Error for Error {}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} returned {}", self.call, weft_abi::error_code::describe(self.code))?;
        self.log.iter().filter(|log| !log.is_empty()).try_for_each(|log| write!(out, ": {log}"))
    }
}

fn check(call: &'static str, code: cl_int) -> Result<()> {
    if code == CL_SUCCESS { Ok(()) } else { Err(Error { call, code, log: None }) }
}

/// Asks a clGet*Info function for the size, and then for the value.
fn query(call: &'static str, get: impl Fn(usize, *mut c_void, *mut usize) -> cl_int) -> Result<Vec<u8>> {
    let mut size = 0;
    check(call, get(0, null_mut(), &mut size))?;
    // Drivers store whole words through the pointer.
    let mut words = vec![0u64; size.div_ceil(8)];
    if size > 0 {
        check(call, get(size, words.as_mut_ptr().cast(), null_mut()))?;
    }
    Ok(words.iter().flat_map(|word| word.to_ne_bytes()).take(size).collect())
}

/// Asks a clGet*IDs function for the count, and then for the handles. The code `none` says that there are none.
fn list(
    call: &'static str,
    none: cl_int,
    get: impl Fn(u32, *mut *mut c_void, *mut u32) -> cl_int,
) -> Result<Vec<*mut c_void>> {
    let mut count = 0;
    match get(0, null_mut(), &mut count) {
        code if code == none => return Ok(Vec::new()),
        code => check(call, code)?,
    }
    let mut handles = vec![null_mut(); count as usize];
    if count > 0 {
        check(call, get(count, handles.as_mut_ptr(), null_mut()))?;
    }
    Ok(handles)
}

#[derive(Clone, Copy)]
pub struct Platform {
    api: Api,
    id: cl_platform_id,
}

#[derive(Clone, Copy)]
pub struct Device {
    api: Api,
    platform: cl_platform_id,
    id: cl_device_id,
}

impl Platform {
    pub fn of_driver(platform: &weft_vendors::Platform) -> anyhow::Result<Self> {
        Ok(Self { api: Api::of_driver(platform)?, id: platform.id })
    }

    fn query(&self, name: u32) -> Result<Vec<u8>> {
        // SAFETY: the handle is live, and `query` passes room for `size` bytes.
        query("clGetPlatformInfo", |size, to, used| unsafe {
            (self.api.clGetPlatformInfo)(self.id, name, size, to, used)
        })
    }

    pub fn properties(&self) -> Properties {
        properties::of_platform(|name| self.query(name).ok())
    }

    pub fn devices(&self) -> Result<Vec<Device>> {
        // SAFETY: `list` passes null or room for `room` handles.
        let get = |room, to, count| unsafe { (self.api.clGetDeviceIDs)(self.id, CL_DEVICE_TYPE_ALL, room, to, count) };
        let ids = list("clGetDeviceIDs", CL_DEVICE_NOT_FOUND, get)?;
        Ok(ids.into_iter().map(|id| Device { api: self.api, platform: self.id, id }).collect())
    }
}

/// What Weft's back ends said while they looked for devices. Other drivers have no such function.
pub fn notes(driver: &weft_vendors::Driver) -> Vec<Note> {
    // SAFETY: the address is null, or a function of this documented type.
    let get: Option<extern "C" fn() -> *const c_char> = unsafe { std::mem::transmute(driver.function(note::FUNCTION)) };
    let Some(text) = get.map(|get| get()).filter(|text| !text.is_null()) else { return Vec::new() };
    // SAFETY: the text is a C string that lives as long as the process.
    let text = unsafe { CStr::from_ptr(text) };
    text.to_string_lossy().lines().filter_map(Note::from_line).collect()
}

impl Device {
    /// Every property, or only those that name and size the device.
    pub fn properties(&self, all: bool) -> Properties {
        properties::of_device(all, |name| {
            // SAFETY: the handle is live, and `query` passes room for `size` bytes.
            let get = |size, to, used| unsafe { (self.api.clGetDeviceInfo)(self.id, name, size, to, used) };
            query("clGetDeviceInfo", get).ok()
        })
    }
}
