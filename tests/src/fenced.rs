//! Buffers that end at an inaccessible page, so that a CPU kernel which reads too far dies of it.

use std::{ffi::c_void, ops::Deref, ptr};

use opencl_sys::CL_MEM_USE_HOST_PTR;

use crate::{Buffer, Cl, Plain};

/// A multiple of every page size. A buffer of a multiple of this many bytes also starts after an inaccessible page.
const FENCE: usize = 64 << 10;

#[derive(Debug)]
pub struct Fenced<T> {
    buffer: Buffer<T>,
    _pages: Pages,
}

#[derive(Debug)]
struct Pages(*mut c_void, usize);

impl Cl {
    /// A buffer that starts as a copy of `values`. Its commands must end before it is dropped.
    #[track_caller]
    pub fn fenced<T: Plain>(&self, values: &[T]) -> Fenced<T> {
        let size = size_of_val(values);
        let room = size.next_multiple_of(FENCE);
        let (length, flags) = (room + 2 * FENCE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: the values go to the end of the accessible part of a new mapping, which outlives the buffer.
        unsafe {
            let pages = Pages(libc::mmap(ptr::null_mut(), length, libc::PROT_NONE, flags, -1, 0), length);
            assert_ne!(pages.0, libc::MAP_FAILED);
            assert_eq!(libc::mprotect(pages.0.add(FENCE), room, libc::PROT_READ | libc::PROT_WRITE), 0);
            let start = pages.0.add(FENCE + room - size).cast::<T>();
            start.copy_from(values.as_ptr(), values.len());
            let buffer = self.try_buffer(CL_MEM_USE_HOST_PTR, values.len(), start).expect("clCreateBuffer");
            Fenced { buffer, _pages: pages }
        }
    }
}

impl<T> Deref for Fenced<T> {
    type Target = Buffer<T>;

    fn deref(&self) -> &Buffer<T> {
        &self.buffer
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and the buffer has gone.
        unsafe { libc::munmap(self.0, self.1) };
    }
}
