//! Fills, rectangles, maps, sub-buffers and images. A driver that lacks one of these functions can still be listed.

use std::ptr::{null, null_mut};

use opencl_sys::*;

use super::{Buffer, Error, Plain, Result, Session, check, session::Owned};

/// A function from the platform's table. The caller knows that the table is of a version that has its slot.
macro_rules! function {
    ($session:expr, $name:ident) => {
        (*weft_vendors::dispatch_of($session.platform)).$name.ok_or(Error {
            call: stringify!($name),
            code: CL_INVALID_OPERATION,
            log: Some("the driver has no such function".into()),
        })?
    };
}

macro_rules! enqueue {
    ($session:expr, $name:ident($($argument:expr),*)) => {
        check(stringify!($name), function!($session, $name)($session.queue.raw, $($argument,)* 0, null(), null_mut()))
    };
}

macro_rules! create {
    ($session:expr, $name:ident($($argument:expr),*)) => {{
        let mut code = CL_SUCCESS;
        let raw = function!($session, $name)($($argument,)* &mut code);
        check(stringify!($name), code).map(|()| Buffer(Owned { raw, release: $session.api.clReleaseMemObject }))
    }};
}

/// Rows of bytes in a buffer.
pub struct Rectangle {
    pub column: usize,
    pub row: usize,
    pub width: usize,
    pub height: usize,
    pub pitch: usize,
}

#[derive(Clone, Copy)]
pub struct ImageShape {
    pub kind: cl_mem_object_type,
    pub channel_type: cl_channel_type,
    /// The last is the depth, the number of layers, or 1.
    pub size: [usize; 3],
}

impl Session {
    /// Needs OpenCL 1.2.
    pub fn fill(&self, buffer: &Buffer, pattern: &[u8], offset: usize, bytes: usize) -> Result<()> {
        // SAFETY: the handles are live, and the driver copies the pattern.
        unsafe {
            enqueue!(self, clEnqueueFillBuffer(buffer.0.raw, pattern.as_ptr().cast(), pattern.len(), offset, bytes))
        }
    }

    /// Needs OpenCL 1.1.
    pub fn write_rectangle(&self, buffer: &Buffer, rectangle: &Rectangle, rows: &[u8]) -> Result<()> {
        assert_eq!(rows.len(), rectangle.width * rectangle.height);
        let arrays = [[rectangle.column, rectangle.row, 0], [0; 3], [rectangle.width, rectangle.height, 1]];
        let [origin, host_origin, region] = arrays.each_ref().map(|array| array.as_ptr());
        let pitch = rectangle.pitch;
        let from = rows.as_ptr().cast();
        // SAFETY: the call blocks, and `rows` has the region's bytes.
        unsafe {
            enqueue!(
                self,
                clEnqueueWriteBufferRect(buffer.0.raw, CL_TRUE, origin, host_origin, region, pitch, 0, 0, 0, from)
            )
        }
    }

    /// Maps `size` bytes for reading and writing while `visit` runs.
    pub fn with_mapped<T>(
        &self,
        buffer: &Buffer,
        offset: usize,
        size: usize,
        visit: impl FnOnce(&mut [u8]) -> T,
    ) -> Result<T> {
        let queue = self.queue.raw;
        let flags = CL_MAP_READ | CL_MAP_WRITE;
        let mut code = CL_SUCCESS;
        // SAFETY: the handles are live, and the map blocks and lasts until the slice has gone.
        unsafe {
            let map = function!(self, clEnqueueMapBuffer);
            let start = map(queue, buffer.0.raw, CL_TRUE, flags, offset, size, 0, null(), null_mut(), &mut code);
            check("clEnqueueMapBuffer", code)?;
            let result = visit(std::slice::from_raw_parts_mut(start.cast(), size));
            enqueue!(self, clEnqueueUnmapMemObject(buffer.0.raw, start))?;
            Ok(result)
        }
    }

    /// Needs OpenCL 1.1.
    pub fn sub_buffer(&self, buffer: &Buffer, origin: usize, size: usize) -> Result<Buffer> {
        let region = cl_buffer_region { origin, size };
        let region = (&raw const region).cast();
        // SAFETY: the buffer is live, and the last argument is a region.
        unsafe { create!(self, clCreateSubBuffer(buffer.0.raw, 0, CL_BUFFER_CREATE_TYPE_REGION, region)) }
    }

    /// An image of four channels, with these values. Needs OpenCL 1.2.
    ///
    /// # Safety
    /// `T` has the size of one channel.
    pub unsafe fn image<T: Plain>(&self, shape: ImageShape, access: cl_mem_flags, channels: &[T]) -> Result<Buffer> {
        assert_eq!(channels.len(), shape.size.iter().product::<usize>() * 4);
        let format = cl_image_format { image_channel_order: CL_RGBA, image_channel_data_type: shape.channel_type };
        let description = cl_image_desc {
            image_type: shape.kind,
            image_width: shape.size[0],
            image_height: shape.size[1],
            image_depth: shape.size[2],
            image_array_size: shape.size[2],
            image_row_pitch: 0,
            image_slice_pitch: 0,
            num_mip_levels: 0,
            num_samples: 0,
            buffer: null_mut(),
        };
        let flags = access | CL_MEM_COPY_HOST_PTR;
        let from = channels.as_ptr().cast_mut().cast();
        // SAFETY: the driver only copies the pixels, and the slice has them all.
        unsafe { create!(self, clCreateImage(self.context.raw, flags, &format, &description, from)) }
    }

    /// # Safety
    /// The image has this shape, and `T` has the size of one channel.
    pub unsafe fn read_image<T: Plain>(&self, image: &Buffer, shape: ImageShape) -> Result<Vec<T>> {
        let mut channels = vec![T::new_zeroed(); shape.size.iter().product::<usize>() * 4];
        let origin = [0; 3];
        let to = channels.as_mut_ptr().cast();
        // SAFETY: the call blocks, and there is room for every pixel.
        unsafe {
            enqueue!(self, clEnqueueReadImage(image.0.raw, CL_TRUE, origin.as_ptr(), shape.size.as_ptr(), 0, 0, to))
        }?;
        Ok(channels)
    }
}
