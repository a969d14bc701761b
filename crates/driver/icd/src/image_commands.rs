//! Commands on images.

use weft_runtime::cl::{self, cl_bool, cl_int, cl_map_flags, cl_uint};
use weft_runtime::{Event, Memory, Queue, ensure};

use crate::buffer_commands::{Triple, mapped, rectangle};
use crate::entry::{Command, command};
use crate::handle::Handle;
use crate::pointer::{Address, In, Out};

/// A read and a write differ only in their direction.
macro_rules! transfer {
    ($name:literal, $kind:ident, $function:ident, writes = $writes:literal) => {
        command! {
            $name, $kind, blocking = blocking,
            fn $function(
                image: Handle<Memory>, blocking: cl_bool, origin: Triple, region: Triple,
                row_pitch: usize, slice_pitch: usize, host: Address,
            )
            |work| {
                let (image, rectangle) = (image.get()?, rectangle(origin, row_pitch, slice_pitch)?);
                work.transfer_image(&image, rectangle, region.triple("the region")?, host.get(), $writes)
            }
        }
    };
}

transfer!("clEnqueueReadImage", CL_COMMAND_READ_IMAGE, read, writes = false);
transfer!("clEnqueueWriteImage", CL_COMMAND_WRITE_IMAGE, write, writes = true);

command! {
    "clEnqueueCopyImage", CL_COMMAND_COPY_IMAGE,
    fn copy(source: Handle<Memory>, target: Handle<Memory>, from: Triple, to: Triple, region: Triple)
    |work| work.copy_image(
        (&*source.get()?, from.triple("the source's origin")?),
        (&*target.get()?, to.triple("the destination's origin")?),
        region.triple("the region")?,
    )
}

command! {
    "clEnqueueCopyImageToBuffer", CL_COMMAND_COPY_IMAGE_TO_BUFFER,
    fn copy_to_buffer(image: Handle<Memory>, buffer: Handle<Memory>, origin: Triple, region: Triple, offset: usize)
    |work| {
        let (image, buffer, origin) = (image.get()?, buffer.get()?, origin.triple("the source's origin")?);
        work.copy_pixels((&image, origin), (&buffer, offset as u64), region.triple("the region")?, false)
    }
}

command! {
    "clEnqueueCopyBufferToImage", CL_COMMAND_COPY_BUFFER_TO_IMAGE,
    fn copy_from_buffer(buffer: Handle<Memory>, image: Handle<Memory>, offset: usize, origin: Triple, region: Triple)
    |work| {
        let (buffer, image, origin) = (buffer.get()?, image.get()?, origin.triple("the destination's origin")?);
        work.copy_pixels((&image, origin), (&buffer, offset as u64), region.triple("the region")?, true)
    }
}

command! {
    "clEnqueueFillImage", CL_COMMAND_FILL_IMAGE,
    fn fill(image: Handle<Memory>, color: In<[u32; 4]>, origin: Triple, region: Triple)
    |work| {
        let (image, color) = (image.get()?, color.require("the colour")?);
        work.fill_image(&image, color, origin.triple("the origin")?, region.triple("the region")?)
    }
}

pub extern "C" fn map(
    queue: Handle<Queue>,
    image: Handle<Memory>,
    blocking: cl_bool,
    flags: cl_map_flags,
    origin: Triple,
    region: Triple,
    row_pitch: Out<usize>,
    slice_pitch: Out<usize>,
    wait_count: cl_uint,
    waits: In<Handle<Event>>,
    event: Out<Handle<Event>>,
    code: Out<cl_int>,
) -> Address {
    let command = Command::new(queue, wait_count, waits, event).blocking(blocking);
    let outcome = command.attempt("clEnqueueMapImage", cl::CL_COMMAND_MAP_IMAGE, |work| {
        let memory = image.get()?;
        let image = memory.as_image()?;
        let has_pitches = !row_pitch.is_null() && (!slice_pitch.is_null() || image.reported_slice_pitch() == 0);
        ensure!(has_pitches, CL_INVALID_VALUE, "the pointer for a pitch is null");
        let address = work.map_image(&memory, flags, origin.triple("the origin")?, region.triple("the region")?)?;
        row_pitch.write(image.row_pitch as usize);
        slice_pitch.write(image.reported_slice_pitch() as usize);
        Ok(address)
    });
    mapped(outcome, code)
}
