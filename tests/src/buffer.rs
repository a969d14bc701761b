//! Typed buffers.

use std::{ffi::c_void, marker::PhantomData, ptr};

use opencl_sys::*;

use crate::{Cl, Code, Owned, check, create};

/// A type that is nothing but its bytes. An array stands for an OpenCL vector.
///
/// # Safety
/// Every bit pattern is a value of the type.
pub unsafe trait Plain: Copy + 'static {
    fn zeroed() -> Self {
        // SAFETY: the trait's contract.
        unsafe { std::mem::zeroed() }
    }
}

macro_rules! plain {
    ($($type:ty),*) => {$(
        // SAFETY: numbers and raw pointers have no invalid bit pattern.
        unsafe impl Plain for $type {}
    )*};
}
plain!(i8, u8, i16, u16, i32, u32, i64, u64, isize, usize, f32, f64, *mut c_void);

// SAFETY: an array is its elements.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {}

#[derive(Debug)]
pub struct Buffer<T> {
    memory: Owned,
    cl: Cl,
    count: usize,
    element: PhantomData<T>,
}

impl Cl {
    /// A buffer that starts as a copy of `values`.
    #[track_caller]
    pub fn buffer<T: Plain>(&self, values: &[T]) -> Buffer<T> {
        // SAFETY: the driver only reads `values`, during the call.
        unsafe { self.try_buffer(CL_MEM_COPY_HOST_PTR, values.len(), values.as_ptr().cast_mut()) }
            .expect("clCreateBuffer")
    }

    /// A buffer of `count` zeros.
    #[track_caller]
    pub fn zeroed<T: Plain>(&self, count: usize) -> Buffer<T> {
        self.buffer(&vec![T::zeroed(); count])
    }

    /// A buffer of `count` elements with any flags.
    ///
    /// # Safety
    /// `host` is null, or stays valid for as long as the flags ask.
    pub unsafe fn try_buffer<T: Plain>(
        &self,
        flags: cl_mem_flags,
        count: usize,
        host: *mut T,
    ) -> Result<Buffer<T>, Code> {
        // SAFETY: the caller's promise; the new handle gets one owner.
        unsafe {
            create(|code| clCreateBuffer(self.context(), flags, count * size_of::<T>(), host.cast(), code))
                .map(|raw| self.adopt_buffer(raw, count))
        }
    }

    /// # Safety
    /// The caller gives up one reference to a buffer of this context that holds `count` elements.
    pub unsafe fn adopt_buffer<T: Plain>(&self, raw: cl_mem, count: usize) -> Buffer<T> {
        // SAFETY: the caller's promise.
        Buffer { memory: unsafe { Owned::new(raw, clReleaseMemObject) }, cl: self.clone(), count, element: PhantomData }
    }
}

impl<T: Plain> Buffer<T> {
    pub fn raw(&self) -> cl_mem {
        self.memory.raw()
    }

    /// The whole contents, after the commands already in the queue.
    #[track_caller]
    pub fn read(&self) -> Vec<T> {
        let mut values = vec![T::zeroed(); self.count];
        let (size, place) = (size_of_val(&*values), values.as_mut_ptr().cast());
        // SAFETY: the call blocks, and `values` has that size.
        check(unsafe {
            clEnqueueReadBuffer(self.cl.queue(), self.raw(), CL_TRUE, 0, size, place, 0, ptr::null(), ptr::null_mut())
        });
        values
    }

    /// Overwrites the first elements.
    #[track_caller]
    pub fn write(&self, values: &[T]) {
        let (size, place) = (size_of_val(values), values.as_ptr().cast());
        // SAFETY: the call blocks, and `values` has that size.
        check(unsafe {
            clEnqueueWriteBuffer(self.cl.queue(), self.raw(), CL_TRUE, 0, size, place, 0, ptr::null(), ptr::null_mut())
        });
    }
}
