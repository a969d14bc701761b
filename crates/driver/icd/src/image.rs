//! Images.

use std::sync::Arc;

use weft_program::ImageType;
use weft_runtime::cl::{self, cl_image_desc, cl_image_format, cl_int, cl_mem_flags, cl_uint};
use weft_runtime::{Context, Error, ImageRequest, Memory, Result, fail, supported_formats};

use crate::answer::{Answer, query, unknown};
use crate::entry::{call, create};
use crate::handle::{Handle, RawHandle};
use crate::pointer::{Address, In, Listing, Out, OutArray, Properties};

/// What the calls of OpenCL 1.0 leave unsaid.
const PLAIN_2D: cl_image_desc = cl_image_desc {
    image_type: cl::CL_MEM_OBJECT_IMAGE2D,
    image_width: 0,
    image_height: 0,
    image_depth: 0,
    image_array_size: 0,
    image_row_pitch: 0,
    image_slice_pitch: 0,
    num_mip_levels: 0,
    num_samples: 0,
    buffer: std::ptr::null_mut(),
};

/// # Safety
/// The description's `buffer` must be null or the application's, and `host` as for [`Memory::create_image`].
unsafe fn new_image(
    context: Handle<Context>,
    properties: Vec<u64>,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    description: Option<cl_image_desc>,
    host: Address,
) -> Result<Arc<Memory>> {
    let context = context.get()?;
    let Some(format) = format.read() else { fail!(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "the format is null") };
    let Some(description) = description else { fail!(CL_INVALID_IMAGE_DESCRIPTOR, "the description is null") };
    // SAFETY: the caller vouches for the field.
    let parent = unsafe { Handle::<Memory>::from_field(description.buffer) };
    let parent = parent.get_optional().map_err(|error| error.with_code(cl::CL_INVALID_IMAGE_DESCRIPTOR))?;
    let parent = parent.as_deref().cloned();
    let request = ImageRequest { properties, flags, format, description, parent, host_pointer: host.get() };
    // SAFETY: and for the pointer.
    unsafe { Memory::create_image(&context, request) }
}

pub unsafe extern "C" fn create_image(
    context: Handle<Context>,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    description: In<cl_image_desc>,
    host: Address,
    code: Out<cl_int>,
) -> RawHandle<Memory> {
    create("clCreateImage", context, code, || {
        // SAFETY: the description is the application's, which lends those pixels at `host`.
        unsafe { new_image(context, Vec::new(), flags, format, description.read(), host) }
    })
}

pub unsafe extern "C" fn create_with_properties(
    context: Handle<Context>,
    properties: Properties<u64>,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    description: In<cl_image_desc>,
    host: Address,
    code: Out<cl_int>,
) -> RawHandle<Memory> {
    create("clCreateImageWithProperties", context, code, || {
        let properties = properties.read(cl::CL_INVALID_PROPERTY)?;
        // SAFETY: the description is the application's, which lends those pixels at `host`.
        unsafe { new_image(context, properties, flags, format, description.read(), host) }
    })
}

/// The calls of OpenCL 1.0 take sizes in place of a description, and so have another code for bad ones.
fn as_size_error(error: Error) -> Error {
    match error.code() {
        cl::CL_INVALID_IMAGE_DESCRIPTOR => error.with_code(cl::CL_INVALID_IMAGE_SIZE),
        _ => error,
    }
}

pub unsafe extern "C" fn create_2d(
    context: Handle<Context>,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    image_width: usize,
    image_height: usize,
    image_row_pitch: usize,
    host: Address,
    code: Out<cl_int>,
) -> RawHandle<Memory> {
    let description = cl_image_desc { image_width, image_height, image_row_pitch, ..PLAIN_2D };
    create("clCreateImage2D", context, code, || {
        // SAFETY: the description has no buffer, and the application lends those pixels at `host`.
        unsafe { new_image(context, Vec::new(), flags, format, Some(description), host) }.map_err(as_size_error)
    })
}

pub unsafe extern "C" fn create_3d(
    context: Handle<Context>,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    image_width: usize,
    image_height: usize,
    image_depth: usize,
    image_row_pitch: usize,
    image_slice_pitch: usize,
    host: Address,
    code: Out<cl_int>,
) -> RawHandle<Memory> {
    let slice = cl_image_desc { image_width, image_height, image_row_pitch, ..PLAIN_2D };
    let description = cl_image_desc { image_type: cl::CL_MEM_OBJECT_IMAGE3D, image_depth, image_slice_pitch, ..slice };
    create("clCreateImage3D", context, code, || {
        // SAFETY: the description has no buffer, and the application lends those pixels at `host`.
        unsafe { new_image(context, Vec::new(), flags, format, Some(description), host) }.map_err(as_size_error)
    })
}

pub unsafe extern "C" fn list_formats(
    context: Handle<Context>,
    flags: cl_mem_flags,
    image_type: cl::cl_mem_object_type,
    capacity: cl_uint,
    formats: OutArray<cl_image_format>,
    count: Out<cl_uint>,
) -> cl_int {
    call("clGetSupportedImageFormats", context, || {
        let context = context.get()?;
        let supported = supported_formats(&context, flags, image_type)?;
        // SAFETY: the application has room for `capacity` formats.
        let listing = unsafe { Listing::new(capacity, formats, count) };
        listing.check_capacity()?;
        listing.write_some(&supported);
        Ok(())
    })
}

query!("clGetImageInfo", info = answer_info(memory: Handle<Memory>, name: cl_uint));

fn answer_info(memory: Handle<Memory>, name: cl_uint, answer: Answer) -> Result<()> {
    let memory = memory.get()?;
    let image = memory.as_image()?;
    let [width, height, slices] = image.extent;
    let size_if = |kinds: &[ImageType], size| answer.size(if kinds.contains(&image.kind) { size } else { 0u64 });
    match name {
        cl::CL_IMAGE_FORMAT => answer.value(image.cl_format()),
        cl::CL_IMAGE_ELEMENT_SIZE => answer.size(image.pixel_size()),
        cl::CL_IMAGE_ROW_PITCH => answer.size(image.row_pitch),
        cl::CL_IMAGE_SLICE_PITCH => answer.size(image.reported_slice_pitch()),
        cl::CL_IMAGE_WIDTH => answer.size(width),
        cl::CL_IMAGE_HEIGHT => size_if(&[ImageType::Image2d, ImageType::Image2dArray, ImageType::Image3d], height),
        cl::CL_IMAGE_DEPTH => size_if(&[ImageType::Image3d], slices),
        cl::CL_IMAGE_ARRAY_SIZE => size_if(&[ImageType::Image1dArray, ImageType::Image2dArray], slices),
        cl::CL_IMAGE_BUFFER => answer.value(RawHandle::of_optional(memory.parent.as_ref())),
        cl::CL_IMAGE_NUM_MIP_LEVELS | cl::CL_IMAGE_NUM_SAMPLES => answer.uint(0),
        _ => Err(unknown(name)),
    }
}
