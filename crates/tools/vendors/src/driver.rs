//! Opens a driver's library and asks for its platforms, as cl_khr_icd lays down.

use std::{
    ffi::{CStr, c_char, c_void},
    mem::transmute,
    path::Path,
    ptr::null_mut,
};

use opencl_sys::{
    CL_PLATFORM_EXTENSIONS, CL_PLATFORM_ICD_SUFFIX_KHR, CL_PLATFORM_NOT_FOUND_KHR, CL_PLATFORM_VERSION, CL_SUCCESS,
    cl_icd::cl_icd_dispatch, cl_int, cl_platform_id, cl_platform_info, cl_uint,
};
use serde::{Deserialize, Serialize};
use weft_os::library::Library;

type GetFunction = unsafe extern "C" fn(*const c_char) -> *mut c_void;
type GetPlatforms = unsafe extern "C" fn(cl_uint, *mut cl_platform_id, *mut cl_uint) -> cl_int;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "kebab-case", tag = "kind", content = "detail")]
pub enum OpenError {
    /// The dynamic linker's own words.
    #[error("{0}")]
    Load(String),
    #[error("it is not an OpenCL driver: it has no {0}")]
    NotADriver(String),
    #[error("it offers no platform")]
    NoPlatform,
    #[error("it failed to list its platforms, with error {0}")]
    Listing(cl_int),
}

/// A driver's library. It stays loaded for good, since drivers start threads that outlive their objects.
pub struct Driver {
    get_function: GetFunction,
    get_platforms: GetPlatforms,
}

#[derive(Clone, Debug)]
pub struct Platform {
    pub id: cl_platform_id,
    /// How the names of its vendor's extension functions end.
    pub suffix: String,
    pub version: (u32, u32),
}

// SAFETY: a platform's handle may be used from any thread.
unsafe impl Send for Platform {}
// SAFETY: as above.
unsafe impl Sync for Platform {}

impl Driver {
    /// # Safety
    /// The library's initialisers run, and it is trusted to keep to cl_khr_icd.
    pub unsafe fn open(library: &Path) -> Result<Self, OpenError> {
        let missing = |name: &str| OpenError::NotADriver(name.into());
        // SAFETY: the caller trusts the library.
        let library = unsafe { Library::open(library) }.map_err(|error| OpenError::Load(error.to_string()))?;
        // SAFETY: the type is the specification's.
        let get_function = unsafe { library.function::<GetFunction>("clGetExtensionFunctionAddress") };
        let get_function = get_function.map_err(|_| missing("clGetExtensionFunctionAddress"))?;
        // SAFETY: the name is a C string, and the answer is null or has the specification's type.
        let get_platforms: Option<GetPlatforms> =
            unsafe { transmute(get_function(c"clIcdGetPlatformIDsKHR".as_ptr())) };
        let get_platforms = get_platforms.ok_or_else(|| missing("clIcdGetPlatformIDsKHR"))?;
        Ok(Self { get_function, get_platforms })
    }

    /// The address of an extension function, or null.
    pub fn function(&self, name: &CStr) -> *mut c_void {
        // SAFETY: the name is a C string.
        unsafe { (self.get_function)(name.as_ptr()) }
    }

    /// The platforms that can be dispatched to, of which there is at least one.
    pub fn platforms(&self) -> Result<Vec<Platform>, OpenError> {
        let check = |status| match status {
            CL_SUCCESS => Ok(()),
            CL_PLATFORM_NOT_FOUND_KHR => Err(OpenError::NoPlatform),
            status => Err(OpenError::Listing(status)),
        };
        let mut count = 0;
        // SAFETY: only the count is asked for.
        check(unsafe { (self.get_platforms)(0, null_mut(), &mut count) })?;
        if count == 0 {
            return Err(OpenError::NoPlatform);
        }
        let mut ids = vec![null_mut(); count as usize];
        // SAFETY: there is room for `count` handles.
        check(unsafe { (self.get_platforms)(count, ids.as_mut_ptr(), null_mut()) })?;
        let platforms: Vec<_> = ids.into_iter().filter_map(describe).collect();
        if platforms.is_empty() {
            return Err(OpenError::NotADriver("platform with cl_khr_icd".into()));
        }
        Ok(platforms)
    }
}

/// The table that every object of a driver begins with. An older driver's table ends early, so it stays a pointer.
///
/// # Safety
/// `handle` is a live object of a driver.
pub unsafe fn dispatch_of(handle: *mut c_void) -> *const cl_icd_dispatch {
    // SAFETY: cl_khr_icd puts the pointer first.
    unsafe { *handle.cast() }
}

fn describe(id: cl_platform_id) -> Option<Platform> {
    // SAFETY: the driver has just returned the handle, and every table has this slot.
    let get_info = unsafe {
        if id.is_null() || dispatch_of(id).is_null() {
            return None;
        }
        (*dispatch_of(id)).clGetPlatformInfo?
    };
    let text = |name: cl_platform_info| {
        let mut size = 0;
        // SAFETY: only the size is asked for.
        unsafe { get_info(id, name, 0, null_mut(), &mut size) };
        let mut bytes = vec![0u8; size + 1];
        // SAFETY: there is room for `size` bytes.
        unsafe { get_info(id, name, size, bytes.as_mut_ptr().cast(), null_mut()) };
        CStr::from_bytes_until_nul(&bytes).unwrap_or_default().to_string_lossy().into_owned()
    };
    text(CL_PLATFORM_EXTENSIONS).split_whitespace().any(|name| name == "cl_khr_icd").then(|| Platform {
        id,
        suffix: text(CL_PLATFORM_ICD_SUFFIX_KHR),
        version: parse_version(&text(CL_PLATFORM_VERSION)).unwrap_or((1, 0)),
    })
}

/// The numbers of "OpenCL 3.0 and more".
pub fn parse_version(text: &str) -> Option<(u32, u32)> {
    let (major, minor) = text.split_whitespace().nth(1)?.split_once('.')?;
    Some((major.parse().ok()?, minor.parse().ok()?))
}
