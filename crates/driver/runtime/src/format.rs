//! Which image formats exist, and which of them Weft supports.

use opencl_sys::{self as cl, cl_image_format, cl_mem_flags, cl_mem_object_type};
use weft_abi::image::{ChannelOrder, Format};

use crate::image::image_type;
use crate::memory::check_flags;
use crate::{Context, Result, ensure, error};

/// Whether the specification knows the combination.
fn exists(order: cl::cl_channel_order, data: cl::cl_channel_type) -> bool {
    let is_packed = matches!(data, cl::CL_UNORM_SHORT_565 | cl::CL_UNORM_SHORT_555 | cl::CL_UNORM_INT_101010);
    let is_byte = matches!(data, cl::CL_UNORM_INT8 | cl::CL_SNORM_INT8 | cl::CL_SIGNED_INT8 | cl::CL_UNSIGNED_INT8);
    let is_integer = (cl::CL_SIGNED_INT8..=cl::CL_UNSIGNED_INT32).contains(&data);
    let is_plain = (cl::CL_SNORM_INT8..=cl::CL_FLOAT).contains(&data) && !is_packed;
    match order {
        cl::CL_R | cl::CL_Rx | cl::CL_A | cl::CL_RG | cl::CL_RGx | cl::CL_RA => is_plain,
        cl::CL_RGBA => is_plain || data == cl::CL_UNORM_INT_101010_2,
        cl::CL_RGB | cl::CL_RGBx => is_packed,
        cl::CL_ARGB | cl::CL_BGRA | cl::CL_ABGR => is_byte,
        cl::CL_INTENSITY | cl::CL_LUMINANCE => is_plain && !is_integer,
        cl::CL_DEPTH => matches!(data, cl::CL_UNORM_INT16 | cl::CL_FLOAT),
        cl::CL_sRGB | cl::CL_sRGBx | cl::CL_sRGBA | cl::CL_sBGRA => data == cl::CL_UNORM_INT8,
        _ => false,
    }
}

/// Flags of 0 allow writes too, but the specification's lists treat them as a request for all formats.
fn suits(format: Format, flags: cl_mem_flags, kind: cl_mem_object_type) -> bool {
    let is_written = flags & (cl::CL_MEM_WRITE_ONLY | cl::CL_MEM_READ_WRITE | cl::CL_MEM_KERNEL_READ_AND_WRITE) != 0;
    let has_depth_form = matches!(kind, cl::CL_MEM_OBJECT_IMAGE2D | cl::CL_MEM_OBJECT_IMAGE2D_ARRAY);
    (format.is_writable() || !is_written) && (format.order != ChannelOrder::Depth || has_depth_form)
}

pub(crate) fn find(format: cl_image_format, flags: cl_mem_flags, kind: cl_mem_object_type) -> Result<Format> {
    let order = format.image_channel_order;
    let data = format.image_channel_data_type;
    ensure!(
        exists(order, data),
        CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
        "the order {order:#x} and type {data:#x} are no format"
    );
    let found = Format::from_cl(order, data).filter(|&format| suits(format, flags, kind));
    found.ok_or_else(|| {
        error!(
            CL_IMAGE_FORMAT_NOT_SUPPORTED,
            "the order {order:#x} and type {data:#x} are not supported with flags {flags:#x} in an image of type {kind:#x}"
        )
    })
}

pub(crate) fn to_cl(format: Format) -> cl_image_format {
    cl_image_format { image_channel_order: format.order as u32, image_channel_data_type: format.channel_type as u32 }
}

/// clGetSupportedImageFormats.
pub fn supported_formats(
    context: &Context,
    flags: cl_mem_flags,
    kind: cl_mem_object_type,
) -> Result<Vec<cl_image_format>> {
    check_flags(flags & !cl::CL_MEM_KERNEL_READ_AND_WRITE)?;
    ensure!(image_type(kind).is_some(), CL_INVALID_VALUE, "{kind:#x} is no image type");
    let has_images = context.check_images().is_ok();
    Ok(Format::all().filter(|&format| has_images && suits(format, flags, kind)).map(to_cl).collect())
}
