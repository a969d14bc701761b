//! Images.

use std::sync::Arc;

use weft_program::ImageType;
use weft_runtime::cl::{self, cl_image_desc, cl_image_format, cl_int, cl_mem_flags, cl_uint};
use weft_runtime::{Context, ImageRequest, Memory, Result, ensure, error, fail, supported_formats};

use crate::answer::{Answer, unknown};
use crate::entry::{call, create};
use crate::handle::Handle;
use crate::pointer::{Address, In, Out};

fn new_image(
    context: Handle<Context>,
    properties: Vec<u64>,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    description: Option<cl_image_desc>,
    host: Address,
) -> Result<Arc<Memory>> {
    let context = context.get()?;
    let format = format.read().ok_or_else(|| error!(CL_INVALID_IMAGE_FORMAT_DESCRIPTOR, "the format is null"))?;
    let Some(description) = description else { fail!(CL_INVALID_IMAGE_DESCRIPTOR, "the description is null") };
    let parent = Handle::<Memory>::from_field(description.buffer).get_optional();
    let parent = parent.map_err(|error| error.with_code(cl::CL_INVALID_IMAGE_DESCRIPTOR))?.map(|parent| parent.clone());
    Memory::create_image(
        &context,
        ImageRequest { properties, flags, format, description, parent, host_pointer: host.get() },
    )
}

pub extern "C" fn create_image(
    context: Handle<Context>,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    description: In<cl_image_desc>,
    host: Address,
    code: Out<cl_int>,
) -> Handle<Memory> {
    create("clCreateImage", context, code, || new_image(context, Vec::new(), flags, format, description.read(), host))
}

pub extern "C" fn create_with_properties(
    context: Handle<Context>,
    properties: In<u64>,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    description: In<cl_image_desc>,
    host: Address,
    code: Out<cl_int>,
) -> Handle<Memory> {
    create("clCreateImageWithProperties", context, code, || {
        new_image(context, properties.properties(cl::CL_INVALID_PROPERTY)?, flags, format, description.read(), host)
    })
}

/// The calls of OpenCL 1.0 take sizes in place of a description, and so have another code for bad ones.
fn new_old_image(
    context: Handle<Context>,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    image_type: cl::cl_mem_object_type,
    [image_width, image_height, image_depth, image_row_pitch, image_slice_pitch]: [usize; 5],
    host: Address,
) -> Result<Arc<Memory>> {
    let description = cl_image_desc {
        image_type,
        image_width,
        image_height,
        image_depth,
        image_array_size: 0,
        image_row_pitch,
        image_slice_pitch,
        num_mip_levels: 0,
        num_samples: 0,
        buffer: std::ptr::null_mut(),
    };
    new_image(context, Vec::new(), flags, format, Some(description), host).map_err(|error| match error.code() {
        cl::CL_INVALID_IMAGE_DESCRIPTOR => error.with_code(cl::CL_INVALID_IMAGE_SIZE),
        _ => error,
    })
}

pub extern "C" fn create_2d(
    context: Handle<Context>,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    width: usize,
    height: usize,
    row_pitch: usize,
    host: Address,
    code: Out<cl_int>,
) -> Handle<Memory> {
    create("clCreateImage2D", context, code, || {
        new_old_image(context, flags, format, cl::CL_MEM_OBJECT_IMAGE2D, [width, height, 0, row_pitch, 0], host)
    })
}

pub extern "C" fn create_3d(
    context: Handle<Context>,
    flags: cl_mem_flags,
    format: In<cl_image_format>,
    width: usize,
    height: usize,
    depth: usize,
    row_pitch: usize,
    slice_pitch: usize,
    host: Address,
    code: Out<cl_int>,
) -> Handle<Memory> {
    create("clCreateImage3D", context, code, || {
        new_old_image(
            context,
            flags,
            format,
            cl::CL_MEM_OBJECT_IMAGE3D,
            [width, height, depth, row_pitch, slice_pitch],
            host,
        )
    })
}

pub extern "C" fn list_formats(
    context: Handle<Context>,
    flags: cl_mem_flags,
    kind: cl::cl_mem_object_type,
    room: cl_uint,
    formats: Out<cl_image_format>,
    count: Out<cl_uint>,
) -> cl_int {
    call("clGetSupportedImageFormats", context, || {
        let supported = supported_formats(&*context.get()?, flags, kind)?;
        ensure!(formats.is_null() || room != 0, CL_INVALID_VALUE, "there is a list, but no room in it");
        formats.write_some(room, &supported, count);
        Ok(())
    })
}

pub extern "C" fn info(memory: Handle<Memory>, name: cl_uint, room: usize, value: Out<u8>, size: Out<usize>) -> cl_int {
    call("clGetImageInfo", memory, || {
        let (memory, answer) = (memory.get()?, Answer::new(room, value, size));
        let image = memory.as_image()?;
        let [width, height, slices] = image.extent;
        let size_in = |kinds: &[ImageType], size| answer.size(if kinds.contains(&image.kind) { size } else { 0u64 });
        match name {
            cl::CL_IMAGE_FORMAT => answer.value(image.cl_format()),
            cl::CL_IMAGE_ELEMENT_SIZE => answer.size(image.pixel_size()),
            cl::CL_IMAGE_ROW_PITCH => answer.size(image.row_pitch),
            cl::CL_IMAGE_SLICE_PITCH => answer.size(image.reported_slice_pitch()),
            cl::CL_IMAGE_WIDTH => answer.size(width),
            cl::CL_IMAGE_HEIGHT => size_in(&[ImageType::Image2d, ImageType::Image2dArray, ImageType::Image3d], height),
            cl::CL_IMAGE_DEPTH => size_in(&[ImageType::Image3d], slices),
            cl::CL_IMAGE_ARRAY_SIZE => size_in(&[ImageType::Image1dArray, ImageType::Image2dArray], slices),
            cl::CL_IMAGE_BUFFER => answer.value(Handle::of_optional(memory.parent.as_ref())),
            cl::CL_IMAGE_NUM_MIP_LEVELS | cl::CL_IMAGE_NUM_SAMPLES => answer.uint(0),
            _ => Err(unknown(name)),
        }
    })
}
