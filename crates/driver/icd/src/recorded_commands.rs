//! The calls that record a command in a command buffer.

use weft_runtime::cl::{self, cl_int, cl_uint};
use weft_runtime::{CommandBuffer, Direction, Kernel, Memory, MutableCommand, Result, ensure, limits};

use crate::buffer_commands::rectangle;
use crate::entry::call;
use crate::handle::{Borrowed, Handle, RawHandle};
use crate::image_commands::fill_color;
use crate::launch::nd_range;
use crate::pointer::{Address, InArray, Out, Properties, Triple};

/// Makes the checks that all these calls share.
///
/// # Safety
/// Unless `waits` is null, it must point to `wait_count` sync points.
unsafe fn admit(
    buffer: Handle<CommandBuffer>,
    queue: Address,
    wait_count: cl_uint,
    waits: InArray<cl_uint>,
) -> Result<Borrowed<CommandBuffer>> {
    let buffer = buffer.get()?;
    ensure!(queue.get() == 0, CL_INVALID_COMMAND_QUEUE, "the queue must be null, as a command buffer has only one");
    // SAFETY: the caller's promise is the same.
    let waits = unsafe { waits.list(wait_count, "the list of sync points") };
    buffer.admit(waits.map_err(|error| error.with_code(cl::CL_INVALID_SYNC_POINT_WAIT_LIST_KHR))?)?;
    Ok(buffer)
}

/// Defines a call that records any command but a launch. Its own parameters lie between those that all share. The body
/// takes what it needs of them, and gives a closure that describes the command.
macro_rules! recorded {
    ($name:literal, $command_type:ident, fn $function:ident($($parameter:ident: $type:ty),* $(,)?) {
        $(let $binding:ident = $value:expr;)*
        |$builder:ident| $description:expr
    }) => {
        pub unsafe extern "C" fn $function(
            buffer: Handle<CommandBuffer>,
            queue: Address,
            properties: Properties<u64>,
            $($parameter: $type,)*
            wait_count: cl_uint,
            waits: InArray<cl_uint>,
            sync_point: Out<cl_uint>,
            handle: Address,
        ) -> cl_int {
            call($name, buffer, || {
                // SAFETY: the application passes `wait_count` sync points.
                let buffer = unsafe { admit(buffer, queue, wait_count, waits) }?;
                let properties = properties.read(cl::CL_INVALID_VALUE)?;
                ensure!(properties.len() <= 1, CL_INVALID_VALUE, "{:#x} is no property of this command", properties[0]);
                ensure!(handle.get() == 0, CL_INVALID_VALUE, "only a launch has a mutable handle");
                $(let $binding = $value;)*
                sync_point.write(buffer.record($name, cl::$command_type, move |$builder| $description)?);
                Ok(())
            })
        }
    };
}

recorded! { "clCommandBarrierWithWaitListKHR", CL_COMMAND_BARRIER, fn barrier() { |_builder| Ok(()) } }

recorded! {
    "clCommandCopyBufferKHR", CL_COMMAND_COPY_BUFFER,
    fn copy_buffer(source: Handle<Memory>, target: Handle<Memory>, from: usize, to: usize, size: usize) {
        let source = source.to_arc()?;
        let target = target.to_arc()?;
        |builder| builder.copy_buffer(&source, from as u64, &target, to as u64, size as u64)
    }
}

recorded! {
    "clCommandCopyBufferRectKHR", CL_COMMAND_COPY_BUFFER_RECT,
    fn copy_rectangle(
        source: Handle<Memory>, target: Handle<Memory>, from: Triple, to: Triple, region: Triple,
        source_row_pitch: usize, source_slice_pitch: usize, target_row_pitch: usize, target_slice_pitch: usize,
    ) {
        let source = source.to_arc()?;
        let from = rectangle(from, source_row_pitch, source_slice_pitch)?;
        let target = target.to_arc()?;
        let to = rectangle(to, target_row_pitch, target_slice_pitch)?;
        let extent = region.sizes("the region")?;
        |builder| builder.copy_rectangle(&source, from, &target, to, extent)
    }
}

recorded! {
    "clCommandCopyBufferToImageKHR", CL_COMMAND_COPY_BUFFER_TO_IMAGE,
    fn copy_buffer_to_image(source: Handle<Memory>, image: Handle<Memory>, from: usize, to: Triple, region: Triple) {
        let source = source.to_arc()?;
        let image = image.to_arc()?;
        let to = to.sizes("the destination's origin")?;
        let extent = region.sizes("the region")?;
        |builder| builder.copy_pixels(Direction::Write, &image, to, extent, &source, from as u64)
    }
}

recorded! {
    "clCommandCopyImageKHR", CL_COMMAND_COPY_IMAGE,
    fn copy_image(source: Handle<Memory>, target: Handle<Memory>, from: Triple, to: Triple, region: Triple) {
        let source = source.to_arc()?;
        let from = from.sizes("the source's origin")?;
        let target = target.to_arc()?;
        let to = to.sizes("the destination's origin")?;
        let extent = region.sizes("the region")?;
        |builder| builder.copy_image(&source, from, &target, to, extent)
    }
}

recorded! {
    "clCommandCopyImageToBufferKHR", CL_COMMAND_COPY_IMAGE_TO_BUFFER,
    fn copy_image_to_buffer(image: Handle<Memory>, target: Handle<Memory>, from: Triple, region: Triple, to: usize) {
        let image = image.to_arc()?;
        let target = target.to_arc()?;
        let from = from.sizes("the source's origin")?;
        let extent = region.sizes("the region")?;
        |builder| builder.copy_pixels(Direction::Read, &image, from, extent, &target, to as u64)
    }
}

/// # Safety
/// Unless `pattern` is null, it must point to `size` bytes.
unsafe fn own_pattern(pattern: InArray<u8>, size: usize) -> Result<Vec<u8>> {
    ensure!(size <= limits::PATTERN_SIZE as usize, CL_INVALID_VALUE, "a pattern cannot have {size} bytes");
    // SAFETY: the caller's promise is the same.
    Ok(unsafe { pattern.slice(size) }.to_vec())
}

recorded! {
    "clCommandFillBufferKHR", CL_COMMAND_FILL_BUFFER,
    fn fill_buffer(target: Handle<Memory>, pattern: InArray<u8>, pattern_size: usize, offset: usize, size: usize) {
        let target = target.to_arc()?;
        // SAFETY: the application passes `pattern_size` bytes.
        let pattern = unsafe { own_pattern(pattern, pattern_size) }?;
        |builder| builder.fill_buffer(&target, &pattern, offset as u64, size as u64)
    }
}

recorded! {
    "clCommandFillImageKHR", CL_COMMAND_FILL_IMAGE,
    fn fill_image(image: Handle<Memory>, color: InArray<u32>, origin: Triple, region: Triple) {
        let image = image.to_arc()?;
        // SAFETY: the application passes a colour for this image.
        let color = unsafe { fill_color(&image, color) }?;
        let origin = origin.sizes("the origin")?;
        let extent = region.sizes("the region")?;
        |builder| builder.fill_image(&image, color, origin, extent)
    }
}

recorded! {
    "clCommandSVMMemcpyKHR", CL_COMMAND_SVM_MEMCPY,
    fn copy_svm(target: Address, source: Address, size: usize) {
        // SAFETY: the application lends `size` bytes at each address whenever the command runs.
        |builder| unsafe { builder.with_svm()?.copy_svm(source.get(), target.get(), size as u64) }
    }
}

recorded! {
    "clCommandSVMMemFillKHR", CL_COMMAND_SVM_MEMFILL,
    fn fill_svm(target: Address, pattern: InArray<u8>, pattern_size: usize, size: usize) {
        // SAFETY: the application passes `pattern_size` bytes.
        let pattern = unsafe { own_pattern(pattern, pattern_size) }?;
        // SAFETY: the application lends `size` bytes at `target` whenever the command runs.
        |builder| unsafe { builder.with_svm()?.fill_svm(target.get(), &pattern, size as u64) }
    }
}

pub unsafe extern "C" fn launch(
    buffer: Handle<CommandBuffer>,
    queue: Address,
    properties: Properties<u64>,
    kernel: Handle<Kernel>,
    dimensions: cl_uint,
    offset: InArray<usize>,
    global: InArray<usize>,
    local: InArray<usize>,
    wait_count: cl_uint,
    waits: InArray<cl_uint>,
    sync_point: Out<cl_uint>,
    handle: Out<RawHandle<MutableCommand>>,
) -> cl_int {
    call("clCommandNDRangeKernelKHR", buffer, || {
        // SAFETY: the application passes `wait_count` sync points.
        let buffer = unsafe { admit(buffer, queue, wait_count, waits) }?;
        let properties = properties.read(cl::CL_INVALID_VALUE)?;
        let kernel = kernel.get()?;
        // SAFETY: the application passes a size for each dimension.
        let range = unsafe { nd_range(dimensions, offset, global, Some(local)) }?;
        // SAFETY: the application answers for what its kernel does.
        let (point, command) = unsafe { buffer.record_launch(properties, &kernel, range) }?;
        sync_point.write(point);
        handle.write(RawHandle::of(&command));
        Ok(())
    })
}
