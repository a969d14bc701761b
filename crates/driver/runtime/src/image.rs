//! Images: linear memory with a format, and a descriptor on each device that tells kernels of it.

use std::sync::{Arc, OnceLock};

use opencl_sys::{self as cl, cl_image_format, cl_mem_flags, cl_mem_object_type};
use weft_abi::image::{ChannelOrder, Descriptor, Format};
use weft_device::{Allocation, Place, Side};
use weft_program::ImageType;

use crate::domain::MemoryDomain;
use crate::memory::{Backing, check_flags, check_host_pointer, create_storage};
use crate::region::Region;
use crate::storage::get_or_try;
use crate::texture::TexturedDescriptor;
use crate::{Context, Memory, Result, ensure, error, fail, format, limits};

const TYPES: [(cl_mem_object_type, ImageType); 6] = [
    (cl::CL_MEM_OBJECT_IMAGE1D, ImageType::Image1d),
    (cl::CL_MEM_OBJECT_IMAGE1D_ARRAY, ImageType::Image1dArray),
    (cl::CL_MEM_OBJECT_IMAGE1D_BUFFER, ImageType::Image1dBuffer),
    (cl::CL_MEM_OBJECT_IMAGE2D, ImageType::Image2d),
    (cl::CL_MEM_OBJECT_IMAGE2D_ARRAY, ImageType::Image2dArray),
    (cl::CL_MEM_OBJECT_IMAGE3D, ImageType::Image3d),
];

pub(crate) fn image_type(object_type: cl_mem_object_type) -> Option<ImageType> {
    TYPES.iter().find(|(known, _)| *known == object_type).map(|&(_, kind)| kind)
}

/// What an image is beyond its bytes.
pub struct Image {
    pub object_type: cl_mem_object_type,
    pub kind: ImageType,
    pub(crate) format: Format,
    /// Pixels in a row, rows, and slices or layers. Those of a 1D array are `[width, 1, layers]`.
    pub extent: [u64; 3],
    pub row_pitch: u64,
    slice_pitch: u64,
    /// By domain.
    descriptors: Vec<Descriptors>,
}

#[derive(Default)]
struct Descriptors {
    plain: OnceLock<Box<dyn Allocation>>,
    textured: OnceLock<Option<TexturedDescriptor>>,
}

/// The arguments of clCreateImage.
pub struct ImageRequest {
    pub properties: Vec<u64>,
    pub flags: cl_mem_flags,
    pub format: cl_image_format,
    /// Its last field is not read: `parent` stands for it.
    pub description: cl::cl_image_desc,
    pub parent: Option<Arc<Memory>>,
    pub host_pointer: u64,
}

fn has_slices(kind: ImageType) -> bool {
    matches!(kind, ImageType::Image1dArray | ImageType::Image2dArray | ImageType::Image3d)
}

/// The extent that a description asks for, within the limits.
fn checked_extent(context: &Context, kind: ImageType, description: &cl::cl_image_desc) -> Result<[u64; 3]> {
    use limits::{IMAGE_2D, IMAGE_3D, IMAGE_ARRAY};
    let &cl::cl_image_desc { image_width, image_height, image_depth, image_array_size, .. } = description;
    let [width, height, depth, layers] =
        [image_width, image_height, image_depth, image_array_size].map(|size| size as u64);
    let longest_buffer = context.devices.iter().map(|device| device.max_image_buffer_size()).max().unwrap_or(0);
    let (extent, most) = match kind {
        ImageType::Image1d => ([width, 1, 1], [IMAGE_2D, 1, 1]),
        ImageType::Image1dBuffer => ([width, 1, 1], [longest_buffer, 1, 1]),
        ImageType::Image1dArray => ([width, 1, layers], [IMAGE_2D, 1, IMAGE_ARRAY]),
        ImageType::Image2d => ([width, height, 1], [IMAGE_2D, IMAGE_2D, 1]),
        ImageType::Image2dArray => ([width, height, layers], [IMAGE_2D, IMAGE_2D, IMAGE_ARRAY]),
        ImageType::Image3d => ([width, height, depth], [IMAGE_3D; 3]),
    };
    ensure!(!extent.contains(&0), CL_INVALID_IMAGE_SIZE, "the image's size {extent:?} is empty");
    let fits = extent.iter().zip(most).all(|(&size, most)| size <= most);
    ensure!(fits, CL_INVALID_IMAGE_SIZE, "the image's size {extent:?} passes the limits of {most:?}");
    Ok(extent)
}

/// The whole of an image, as the application's pitches lay it out. Pitches of 0 leave no gaps.
fn layout(kind: ImageType, pixel: u64, extent: [u64; 3], row_pitch: u64, slice_pitch: u64) -> Result<Region> {
    let extent = [extent[0] * pixel, extent[1], extent[2]];
    let row_pitch = if row_pitch == 0 { extent[0] } else { row_pitch };
    let slice = row_pitch.saturating_mul(extent[1]);
    let slice_pitch = if slice_pitch == 0 || !has_slices(kind) { slice } else { slice_pitch };
    let are_valid = row_pitch >= extent[0]
        && row_pitch.is_multiple_of(pixel)
        && slice_pitch >= slice
        && slice_pitch.is_multiple_of(row_pitch)
        && slice_pitch.checked_mul(extent[2]).is_some_and(|size| size < u64::MAX);
    ensure!(
        are_valid,
        CL_INVALID_IMAGE_DESCRIPTOR,
        "the pitches {row_pitch} and {slice_pitch} do not suit {extent:?} bytes in pixels of {pixel}"
    );
    Ok(Region { offset: 0, row_pitch, slice_pitch, extent })
}

/// The layout of an image over another memory object, if the two suit each other.
fn layout_over(parent: &Memory, kind: ImageType, format: Format, extent: [u64; 3], row_pitch: u64) -> Result<Region> {
    let pixel = format.pixel_size() as u64;
    match (kind, &parent.image) {
        (ImageType::Image1dBuffer | ImageType::Image2d, None) => {
            let whole = layout(kind, pixel, extent, if kind == ImageType::Image2d { row_pitch } else { 0 }, 0)?;
            let size = whole.slice_pitch;
            let room = parent.size;
            ensure!(size <= room, CL_INVALID_IMAGE_SIZE, "the image needs {size} bytes, and its buffer has {room}");
            Ok(whole)
        }
        (ImageType::Image2d, Some(other)) if other.kind == kind => {
            let same_shape = other.extent == extent && (row_pitch == 0 || row_pitch == other.row_pitch);
            ensure!(same_shape, CL_INVALID_IMAGE_DESCRIPTOR, "an image over another must have its size and pitch");
            let linear = |format: Format| match format.order {
                ChannelOrder::Srgba => Format { order: ChannelOrder::Rgba, ..format },
                ChannelOrder::Depth => Format { order: ChannelOrder::R, ..format },
                _ => format,
            };
            let ours = format;
            let theirs = other.format;
            ensure!(
                linear(ours) == linear(theirs),
                CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
                "an image of {ours} cannot view one of {theirs}"
            );
            layout(kind, pixel, extent, other.row_pitch, 0)
        }
        _ => fail!(CL_INVALID_IMAGE_DESCRIPTOR, "an {kind} cannot be made over that memory object"),
    }
}

impl Memory {
    /// # Safety
    /// Unless it is null, the request's host pointer must point to the pixels that its description lays out: under
    /// CL_MEM_USE_HOST_PTR, until the image's destructor callbacks have run.
    pub unsafe fn create_image(context: &Arc<Context>, request: ImageRequest) -> Result<Arc<Self>> {
        let ImageRequest { properties, flags, format, description, parent, host_pointer } = request;
        context.check_images()?;
        ensure!(properties.len() <= 1, CL_INVALID_PROPERTY, "{:#x} is no image property", properties[0]);
        let flags = flags & !cl::CL_MEM_KERNEL_READ_AND_WRITE;
        let flags = match &parent {
            Some(parent) => parent.flags_for_child(flags)?,
            None => check_flags(flags).map(|()| flags)?,
        };
        let format = format::find(format, request.flags, description.image_type)?;
        let object_type = description.image_type;
        let kind = image_type(object_type)
            .ok_or_else(|| error!(CL_INVALID_IMAGE_DESCRIPTOR, "{object_type:#x} is no image type"))?;
        let is_plain = description.num_mip_levels == 0 && description.num_samples == 0;
        ensure!(is_plain, CL_INVALID_IMAGE_DESCRIPTOR, "Weft has no images with mip levels or samples");
        let extent = checked_extent(context, kind, &description)?;
        let row_pitch = description.image_row_pitch as u64;
        let slice_pitch = description.image_slice_pitch as u64;
        let size_of = |whole: &Region| whole.slice_pitch * extent[2];

        let (whole, backing) = if let Some(parent) = &parent {
            context.check_owns(&**parent).map_err(|error| error.with_code(cl::CL_INVALID_IMAGE_DESCRIPTOR))?;
            check_host_pointer(0, host_pointer)?;
            (layout_over(parent, kind, format, extent, row_pitch)?, Backing::Parent(parent, 0))
        } else {
            ensure!(kind != ImageType::Image1dBuffer, CL_INVALID_IMAGE_DESCRIPTOR, "a 1D buffer image needs a buffer");
            check_host_pointer(flags, host_pointer)?;
            let has_pitch = row_pitch != 0 || (slice_pitch != 0 && has_slices(kind));
            ensure!(host_pointer != 0 || !has_pitch, CL_INVALID_IMAGE_DESCRIPTOR, "pitches need a host pointer");
            let pixel = format.pixel_size() as u64;
            let host = layout(kind, pixel, extent, row_pitch, slice_pitch)?;
            let whole = if flags & cl::CL_MEM_USE_HOST_PTR != 0 { host } else { layout(kind, pixel, extent, 0, 0)? };
            let size = size_of(&whole);
            let limit = context.max_allocation_size();
            ensure!(
                size <= limit,
                CL_MEM_OBJECT_ALLOCATION_FAILURE,
                "the image needs {size} bytes, and the limit is {limit}"
            );
            let host = host.side(Place::Host(host_pointer));
            // SAFETY: the caller vouches for the pixels, and under CL_MEM_USE_HOST_PTR `size` is that of their layout.
            let storage = unsafe { create_storage(context, flags, size, host, &whole) }?;
            (whole, Backing::Own(storage))
        };

        let mut memory = Self::new(context, flags, size_of(&whole), backing);
        let Region { row_pitch, slice_pitch, .. } = whole;
        let descriptors = context.domains.iter().map(|_| Descriptors::default()).collect();
        memory.image = Some(Image { object_type, kind, format, extent, row_pitch, slice_pitch, descriptors });
        memory.properties = properties;
        Ok(Arc::new(memory))
    }
}

impl Image {
    pub fn cl_format(&self) -> cl_image_format {
        format::to_cl(self.format)
    }

    pub fn pixel_size(&self) -> u64 {
        self.format.pixel_size() as u64
    }

    /// 0 for an image of one slice by its type.
    pub fn reported_slice_pitch(&self) -> u64 {
        if has_slices(self.kind) { self.slice_pitch } else { 0 }
    }

    /// The bytes of some pixels, given as the API gives them: a 1D array's layers come second.
    pub(crate) fn region(&self, origin: [u64; 3], extent: [u64; 3]) -> Result<Region> {
        let arrange = |[x, y, z]: [u64; 3]| if self.kind == ImageType::Image1dArray { [x, z, y] } else { [x, y, z] };
        let first = arrange(origin);
        let count = arrange(extent);
        let fits = (0..3).all(|axis| count[axis] != 0 && first[axis].saturating_add(count[axis]) <= self.extent[axis]);
        let whole = arrange(self.extent);
        ensure!(
            fits,
            CL_INVALID_VALUE,
            "the region {extent:?} at {origin:?} is empty, or outside the image's {whole:?}"
        );
        Ok(Region {
            offset: first[0] * self.pixel_size() + first[1] * self.row_pitch + first[2] * self.slice_pitch,
            row_pitch: self.row_pitch,
            slice_pitch: self.slice_pitch,
            extent: [count[0] * self.pixel_size(), count[1], count[2]],
        })
    }

    /// Where the host keeps a region's pixels, by the pitches of clEnqueueReadImage.
    pub(crate) fn host_side(&self, region: &Region, start: Place, row_pitch: u64, slice_pitch: u64) -> Result<Side> {
        let [width, rows, _] = region.extent;
        let row_pitch = if row_pitch == 0 { width } else { row_pitch };
        let slice = row_pitch.saturating_mul(rows);
        let slice_pitch = if slice_pitch == 0 || !has_slices(self.kind) { slice } else { slice_pitch };
        let are_valid = row_pitch >= width
            && slice_pitch >= slice
            && Region::at([0; 3], region.extent, row_pitch, slice_pitch).is_some();
        ensure!(
            are_valid,
            CL_INVALID_VALUE,
            "the pitches {row_pitch} and {slice_pitch} do not suit {rows} rows of {width} bytes"
        );
        Ok(Side { start, row_pitch, slice_pitch })
    }

    /// The descriptor of the image on a device that has its pixels at `data`.
    pub(crate) fn describe(&self, data: u64) -> Descriptor {
        Descriptor::new(data, self.format, self.extent.map(|size| size as u32), self.row_pitch, self.slice_pitch)
    }

    /// The address of the descriptor on a device. The first call puts it there.
    pub(crate) fn descriptor_address(
        &self,
        domains: &[MemoryDomain],
        domain: usize,
        descriptor: &Descriptor,
    ) -> Result<u64> {
        let place = || domains[domain].place(&descriptor.to_bytes());
        Ok(get_or_try(&self.descriptors[domain].plain, place)?.address())
    }

    /// The other descriptor, if that device's texture units can filter the image. The first call puts it there.
    pub(crate) fn textured_descriptor(
        &self,
        domains: &[MemoryDomain],
        domain: usize,
        descriptor: &Descriptor,
    ) -> Result<Option<&TexturedDescriptor>> {
        let place = || TexturedDescriptor::new(&domains[domain], descriptor);
        Ok(get_or_try(&self.descriptors[domain].textured, place)?.as_ref())
    }
}
