//! The layer (cl_loader_layers) that `weft profile` puts between a program and whichever driver it uses.
//!
//! It turns profiling on in each queue, takes an event from each command, and writes what it sees to the journal. It
//! is linked into `libweft.so` so that there is no further file to install, and starts no part of the driver.
//!
//! Each function here has the contract of the one that it stands in for.
#![allow(non_snake_case, reason = "functions have the specification's names")]
#![allow(clippy::too_many_arguments, reason = "and its arguments")]

mod calls;
mod commands;
mod events;
mod queries;

use std::{ffi::c_void, mem, sync::OnceLock};

use opencl_sys::{
    CL_INVALID_VALUE, CL_SUCCESS,
    cl_icd::cl_icd_dispatch,
    cl_int,
    cl_layer::{CL_LAYER_API_VERSION, CL_LAYER_API_VERSION_100, CL_LAYER_NAME},
};

const SLOTS: usize = size_of::<cl_icd_dispatch>() / size_of::<usize>();

/// A loader's functions go by their objects' drivers, so where a process has two loaders, the first serves both.
static BELOW: OnceLock<Table> = OnceLock::new();

struct Table(cl_icd_dispatch);

// SAFETY: it holds only the addresses of functions.
unsafe impl Send for Table {}
// SAFETY: as above.
unsafe impl Sync for Table {}

impl Table {
    fn empty() -> Self {
        // SAFETY: each slot is an optional function or a raw pointer.
        Self(unsafe { mem::zeroed() })
    }
}

/// Calls a function beneath this layer. The loader has each one that it lets a program call.
macro_rules! below {
    ($name:ident($($argument:expr),* $(,)?)) => {
        $crate::BELOW.get().and_then(|table| table.0.$name).expect("the loader has the function")($($argument),*)
    };
}

pub(crate) use below;

/// clGetLayerInfo.
///
/// # Safety
/// `value` is null or has `room` bytes, and `size` is null or a place for a size.
pub unsafe fn layer_info(name: u32, room: usize, value: *mut c_void, size: *mut usize) -> cl_int {
    let answer: &[u8] = match name {
        CL_LAYER_API_VERSION => &CL_LAYER_API_VERSION_100.to_ne_bytes(),
        CL_LAYER_NAME => b"weft profile\0",
        _ => return CL_INVALID_VALUE,
    };
    if !value.is_null() && room < answer.len() {
        return CL_INVALID_VALUE;
    }
    // SAFETY: the caller's promise.
    unsafe {
        if !value.is_null() {
            value.cast::<u8>().copy_from_nonoverlapping(answer.as_ptr(), answer.len());
        }
        if let Some(size) = size.as_mut() {
            *size = answer.len();
        }
    }
    CL_SUCCESS
}

/// clInitLayer. The loader fills the slots that are left empty with those from below.
///
/// # Safety
/// `below` has `slots` slots, and the other two are places for the answer.
pub unsafe fn init_layer(slots: u32, below: *const usize, own_slots: *mut u32, own: *mut *const usize) -> cl_int {
    static OWN: OnceLock<Table> = OnceLock::new();
    if below.is_null() || own_slots.is_null() || own.is_null() {
        return CL_INVALID_VALUE;
    }
    let slots = SLOTS.min(slots as usize);
    BELOW.get_or_init(|| {
        let mut table = Table::empty();
        // SAFETY: both tables have that many slots.
        unsafe { (&raw mut table.0).cast::<usize>().copy_from_nonoverlapping(below, slots) };
        // A program may close its loader and open it again.
        table.0.clFinish.inspect(|&function| weft_os::library::pin(function as usize));
        table
    });
    let table = OWN.get_or_init(|| {
        let mut table = Table::empty();
        if weft_journal::is_on() {
            calls::intercept(&mut table.0);
            commands::intercept(&mut table.0);
        }
        table
    });
    // SAFETY: the caller's promise.
    unsafe {
        *own_slots = slots as u32;
        *own = (&raw const table.0).cast();
    }
    CL_SUCCESS
}
