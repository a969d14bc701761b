//! The calling conventions of the OpenCL API, as results and owned handles.

use std::{ffi::c_void, ptr};

use opencl_sys::{CL_SUCCESS, cl_int};

use crate::Plain;

/// An OpenCL error code.
pub type Code = cl_int;

/// A returned code as a result.
pub fn status(code: Code) -> Result<(), Code> {
    if code == CL_SUCCESS { Ok(()) } else { Err(code) }
}

/// Panics unless a call succeeded.
#[track_caller]
pub fn check(code: Code) {
    assert_eq!(code, CL_SUCCESS, "an OpenCL call failed; WEFT_LOG shows the reason");
}

/// Makes a call that reports its code through its last parameter.
#[track_caller]
pub fn create(call: impl FnOnce(*mut Code) -> *mut c_void) -> Result<*mut c_void, Code> {
    let mut code = Code::MIN;
    let handle = call(&mut code);
    assert!(code != CL_SUCCESS || !handle.is_null(), "a call succeeded but returned nothing");
    status(code).map(|()| handle)
}

/// Asks a `clGet*Info` function, given its last three parameters, for an array.
#[track_caller]
pub fn query_list<T: Plain>(call: impl Fn(usize, *mut c_void, *mut usize) -> Code) -> Result<Vec<T>, Code> {
    let mut size = 0;
    status(call(0, ptr::null_mut(), &mut size))?;
    assert_eq!(size % size_of::<T>(), 0, "the answer has {size} bytes");
    let mut values = vec![T::zeroed(); size / size_of::<T>()];
    if size > 0 {
        status(call(size, values.as_mut_ptr().cast(), ptr::null_mut()))?;
    }
    Ok(values)
}

/// Asks for one value, which must have exactly the size of `T`.
#[track_caller]
pub fn query<T: Plain>(call: impl Fn(usize, *mut c_void, *mut usize) -> Code) -> Result<T, Code> {
    let values = query_list::<T>(call)?;
    assert_eq!(values.len(), 1, "the answer is not one value of that type");
    Ok(values[0])
}

/// Asks for a string.
#[track_caller]
pub fn query_text(call: impl Fn(usize, *mut c_void, *mut usize) -> Code) -> Result<String, Code> {
    let mut bytes = query_list::<u8>(call)?;
    assert_eq!(bytes.pop(), Some(0), "the string has no terminator");
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// One reference to an OpenCL object, released on drop.
#[derive(Debug)]
pub struct Owned {
    raw: *mut c_void,
    release: unsafe extern "system" fn(*mut c_void) -> Code,
}

// SAFETY: OpenCL objects may be used from any thread.
unsafe impl Send for Owned {}
// SAFETY: as above. A test that shares a kernel must not set its arguments from two threads at once.
unsafe impl Sync for Owned {}

impl Owned {
    /// # Safety
    /// The caller gives up one reference to `raw`, and `release` is the function for its kind of object.
    pub unsafe fn new(raw: *mut c_void, release: unsafe extern "system" fn(*mut c_void) -> Code) -> Self {
        Self { raw, release }
    }

    pub fn raw(&self) -> *mut c_void {
        self.raw
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: `new` took over this reference.
        let code = unsafe { (self.release)(self.raw) };
        if !std::thread::panicking() {
            check(code);
        }
    }
}
