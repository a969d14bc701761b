//! Commands on images.

use weft_runtime::cl::{self, cl_bool, cl_int, cl_map_flags, cl_uint};
use weft_runtime::{Direction, Event, Memory, Queue, Result, ensure};

use crate::buffer_commands::rectangle;
use crate::enqueue::{EnqueueCall, command};
use crate::handle::{Handle, RawHandle};
use crate::pointer::{Address, InArray, Out, Triple};

/// Defines a read or a write, which differ only in their direction.
macro_rules! transfer {
    ($name:literal, $command_type:ident, $function:ident, $direction:expr) => {
        command! {
            $name, $command_type, blocking = blocking,
            fn $function(
                image: Handle<Memory>, blocking: cl_bool, origin: Triple, region: Triple,
                row_pitch: usize, slice_pitch: usize, host: Address,
            )
            |builder| {
                let image = image.get()?;
                let rectangle = rectangle(origin, row_pitch, slice_pitch)?;
                let extent = region.sizes("the region")?;
                // SAFETY: the application lends the region's pixels at `host`, by those pitches, until the command ends.
                unsafe { builder.transfer_image($direction, &image, rectangle, extent, host.get()) }
            }
        }
    };
}

transfer!("clEnqueueReadImage", CL_COMMAND_READ_IMAGE, read, Direction::Read);
transfer!("clEnqueueWriteImage", CL_COMMAND_WRITE_IMAGE, write, Direction::Write);

command! {
    "clEnqueueCopyImage", CL_COMMAND_COPY_IMAGE,
    fn copy(
        source: Handle<Memory>, target: Handle<Memory>, source_origin: Triple, target_origin: Triple, region: Triple,
    )
    |builder| {
        let source = source.get()?;
        let source_origin = source_origin.sizes("the source's origin")?;
        let target = target.get()?;
        let target_origin = target_origin.sizes("the destination's origin")?;
        let extent = region.sizes("the region")?;
        builder.copy_image(&source, source_origin, &target, target_origin, extent)
    }
}

command! {
    "clEnqueueCopyImageToBuffer", CL_COMMAND_COPY_IMAGE_TO_BUFFER,
    fn copy_to_buffer(image: Handle<Memory>, buffer: Handle<Memory>, origin: Triple, region: Triple, offset: usize)
    |builder| {
        let image = image.get()?;
        let buffer = buffer.get()?;
        let origin = origin.sizes("the source's origin")?;
        let extent = region.sizes("the region")?;
        builder.copy_pixels(Direction::Read, &image, origin, extent, &buffer, offset as u64)
    }
}

command! {
    "clEnqueueCopyBufferToImage", CL_COMMAND_COPY_BUFFER_TO_IMAGE,
    fn copy_from_buffer(buffer: Handle<Memory>, image: Handle<Memory>, offset: usize, origin: Triple, region: Triple)
    |builder| {
        let buffer = buffer.get()?;
        let image = image.get()?;
        let origin = origin.sizes("the destination's origin")?;
        let extent = region.sizes("the region")?;
        builder.copy_pixels(Direction::Write, &image, origin, extent, &buffer, offset as u64)
    }
}

/// The bits of four floats or integers.
///
/// # Safety
/// Unless `color` is null, it must point to four values, or to one if the image is a depth image.
pub unsafe fn fill_color(image: &Memory, color: InArray<u32>) -> Result<[u32; 4]> {
    let is_depth = image.as_image()?.cl_format().image_channel_order == cl::CL_DEPTH;
    ensure!(!color.is_null(), CL_INVALID_VALUE, "the colour is null");
    // SAFETY: the caller vouches for that value.
    Ok(std::array::from_fn(|index| unsafe { color.get(if is_depth { 0 } else { index }) }.unwrap_or(0)))
}

command! {
    "clEnqueueFillImage", CL_COMMAND_FILL_IMAGE,
    fn fill(image: Handle<Memory>, color: InArray<u32>, origin: Triple, region: Triple)
    |builder| {
        let image = image.get()?;
        // SAFETY: the application passes a colour for this image.
        let color = unsafe { fill_color(&image, color) }?;
        let origin = origin.sizes("the origin")?;
        let extent = region.sizes("the region")?;
        builder.fill_image(&image, color, origin, extent)
    }
}

pub unsafe extern "C" fn map(
    queue: Handle<Queue>,
    image: Handle<Memory>,
    blocking: cl_bool,
    flags: cl_map_flags,
    origin: Triple,
    region: Triple,
    row_pitch: Out<usize>,
    slice_pitch: Out<usize>,
    wait_count: cl_uint,
    waits: InArray<Handle<Event>>,
    event: Out<RawHandle<Event>>,
    code: Out<cl_int>,
) -> Address {
    // SAFETY: the application passes `wait_count` events.
    let call = unsafe { EnqueueCall::new(queue, wait_count, waits, event) };
    call.blocking(blocking).map("clEnqueueMapImage", cl::CL_COMMAND_MAP_IMAGE, code, |builder| {
        let memory = image.get()?;
        let image = memory.as_image()?;
        let has_pitches = !row_pitch.is_null() && (!slice_pitch.is_null() || image.reported_slice_pitch() == 0);
        ensure!(has_pitches, CL_INVALID_VALUE, "the pointer for a pitch is null");
        let origin = origin.sizes("the origin")?;
        let extent = region.sizes("the region")?;
        let address = builder.map_image(&memory, flags, origin, extent)?;
        row_pitch.write(image.row_pitch as usize);
        slice_pitch.write(image.reported_slice_pitch() as usize);
        Ok(address)
    })
}
