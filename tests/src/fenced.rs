//! Buffers that end at an inaccessible page, so that a CPU kernel which reads too far dies of it.

use std::ops::Deref;

use memmap2::{MmapMut, MmapRaw};
use opencl_sys::CL_MEM_USE_HOST_PTR;

use crate::{Buffer, Cl, Plain, system::fence};

/// A multiple of every page size. A buffer of a multiple of this many bytes also starts after an inaccessible page.
const FENCE: usize = 64 << 10;

#[derive(Debug)]
pub struct Fenced<T> {
    buffer: Buffer<T>,
    _pages: MmapRaw,
}

impl Cl {
    /// A buffer that starts as a copy of `values`. Its commands must end before it is dropped.
    #[track_caller]
    pub fn fenced<T: Plain>(&self, values: &[T]) -> Fenced<T> {
        let size = size_of_val(values);
        let room = size.next_multiple_of(FENCE);
        let pages = MmapRaw::from(MmapMut::map_anon(room + 2 * FENCE).expect("room for the buffer"));
        // SAFETY: the values go to the end of the accessible part of a new mapping, which outlives the buffer.
        unsafe {
            [0, FENCE + room].into_iter().for_each(|offset| fence(pages.as_mut_ptr().add(offset).cast(), FENCE, true));
            let start = pages.as_mut_ptr().add(FENCE + room - size).cast::<T>();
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
