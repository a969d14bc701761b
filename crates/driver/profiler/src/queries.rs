//! What the layer asks a driver about its objects.

use std::{
    ffi::{CStr, c_void},
    mem::MaybeUninit,
    ptr::null_mut,
};

use opencl_sys::{CL_SUCCESS, cl_int};

/// The last three parameters of a clGet*Info call.
pub trait Query: Fn(usize, *mut c_void, *mut usize) -> cl_int {}

impl<F: Fn(usize, *mut c_void, *mut usize) -> cl_int> Query for F {}

/// A [`Query`] of a live object.
macro_rules! query {
    ($function:ident($object:expr, $name:expr)) => {
        |room, value, size| $crate::below!($function($object, $name, room, value, size))
    };
}

pub(crate) use query;

/// # Safety
/// The answer is a `T`.
pub unsafe fn value<T>(query: impl Query) -> Option<T> {
    let mut value = MaybeUninit::<T>::zeroed();
    let code = query(size_of::<T>(), value.as_mut_ptr().cast(), null_mut());
    // SAFETY: the driver has written it.
    (code == CL_SUCCESS).then(|| unsafe { value.assume_init() })
}

/// Empty if the driver refuses.
pub fn text(query: impl Query) -> String {
    let mut size = 0;
    query(0, null_mut(), &mut size);
    let mut bytes = vec![0u8; size + 1];
    query(size, bytes.as_mut_ptr().cast(), null_mut());
    CStr::from_bytes_until_nul(&bytes).unwrap_or_default().to_string_lossy().trim().into()
}
