//! Commands on buffers, and on memory objects of any kind.

use weft_runtime::cl::{self, cl_bool, cl_int, cl_map_flags, cl_mem_migration_flags, cl_uint};
use weft_runtime::{Direction, Event, Memory, Queue, Rectangle, Result};

use crate::enqueue::{EnqueueCall, command};
use crate::handle::{Handle, RawHandle};
use crate::pointer::{Address, InArray, Out, Triple};

pub fn rectangle(origin: Triple, row_pitch: usize, slice_pitch: usize) -> Result<Rectangle> {
    Ok(Rectangle { origin: origin.sizes("an origin")?, row_pitch: row_pitch as u64, slice_pitch: slice_pitch as u64 })
}

/// Defines a read or a write, which differ only in their direction.
macro_rules! transfer {
    ($name:literal, $command_type:ident, $function:ident, $direction:expr) => {
        command! {
            $name, $command_type, blocking = blocking,
            fn $function(buffer: Handle<Memory>, blocking: cl_bool, offset: usize, size: usize, host: Address)
            |builder| {
                let buffer = buffer.get()?;
                // SAFETY: the application lends `size` bytes at `host` until the command ends.
                unsafe { builder.transfer_buffer($direction, &buffer, offset as u64, size as u64, host.get()) }
            }
        }
    };
}

transfer!("clEnqueueReadBuffer", CL_COMMAND_READ_BUFFER, read, Direction::Read);
transfer!("clEnqueueWriteBuffer", CL_COMMAND_WRITE_BUFFER, write, Direction::Write);

command! {
    "clEnqueueCopyBuffer", CL_COMMAND_COPY_BUFFER,
    fn copy(source: Handle<Memory>, target: Handle<Memory>, source_offset: usize, target_offset: usize, size: usize)
    |builder| {
        let source = source.get()?;
        let target = target.get()?;
        builder.copy_buffer(&source, source_offset as u64, &target, target_offset as u64, size as u64)
    }
}

/// The same as `transfer!`, for a rectangle.
macro_rules! transfer_rectangle {
    ($name:literal, $command_type:ident, $function:ident, $direction:expr) => {
        command! {
            $name, $command_type, blocking = blocking,
            fn $function(
                buffer: Handle<Memory>, blocking: cl_bool, origin: Triple, host_origin: Triple, region: Triple,
                row_pitch: usize, slice_pitch: usize, host_row_pitch: usize, host_slice_pitch: usize, host: Address,
            )
            |builder| {
                let buffer = buffer.get()?;
                let in_buffer = rectangle(origin, row_pitch, slice_pitch)?;
                let on_host = rectangle(host_origin, host_row_pitch, host_slice_pitch)?;
                let extent = region.sizes("the region")?;
                // SAFETY: the application lends that rectangle at `host` until the command ends.
                unsafe { builder.transfer_rectangle($direction, &buffer, in_buffer, host.get(), on_host, extent) }
            }
        }
    };
}

transfer_rectangle!("clEnqueueReadBufferRect", CL_COMMAND_READ_BUFFER_RECT, read_rectangle, Direction::Read);
transfer_rectangle!("clEnqueueWriteBufferRect", CL_COMMAND_WRITE_BUFFER_RECT, write_rectangle, Direction::Write);

command! {
    "clEnqueueCopyBufferRect", CL_COMMAND_COPY_BUFFER_RECT,
    fn copy_rectangle(
        source: Handle<Memory>, target: Handle<Memory>, source_origin: Triple, target_origin: Triple, region: Triple,
        source_row_pitch: usize, source_slice_pitch: usize, target_row_pitch: usize, target_slice_pitch: usize,
    )
    |builder| {
        let source = source.get()?;
        let in_source = rectangle(source_origin, source_row_pitch, source_slice_pitch)?;
        let target = target.get()?;
        let in_target = rectangle(target_origin, target_row_pitch, target_slice_pitch)?;
        let extent = region.sizes("the region")?;
        builder.copy_rectangle(&source, in_source, &target, in_target, extent)
    }
}

command! {
    "clEnqueueFillBuffer", CL_COMMAND_FILL_BUFFER,
    fn fill(buffer: Handle<Memory>, pattern: InArray<u8>, pattern_size: usize, offset: usize, size: usize)
    |builder| {
        let buffer = buffer.get()?;
        // SAFETY: the application passes `pattern_size` bytes.
        let pattern = unsafe { pattern.slice(pattern_size) };
        builder.fill_buffer(&buffer, pattern, offset as u64, size as u64)
    }
}

command! {
    "clEnqueueMigrateMemObjects", CL_COMMAND_MIGRATE_MEM_OBJECTS,
    fn migrate(count: cl_uint, objects: InArray<Handle<Memory>>, flags: cl_mem_migration_flags)
    |builder| {
        // SAFETY: the application passes `count` objects.
        let objects = unsafe { objects.nonempty_objects(count, "the list of objects") }?;
        builder.migrate(&objects, flags)
    }
}

command! {
    "clEnqueueUnmapMemObject", CL_COMMAND_UNMAP_MEM_OBJECT,
    fn unmap(memory: Handle<Memory>, mapping: Address)
    |builder| {
        let memory = memory.get()?;
        builder.unmap(&memory, mapping.get())
    }
}

pub unsafe extern "C" fn map(
    queue: Handle<Queue>,
    buffer: Handle<Memory>,
    blocking: cl_bool,
    flags: cl_map_flags,
    offset: usize,
    size: usize,
    wait_count: cl_uint,
    waits: InArray<Handle<Event>>,
    event: Out<RawHandle<Event>>,
    code: Out<cl_int>,
) -> Address {
    // SAFETY: the application passes `wait_count` events.
    let call = unsafe { EnqueueCall::new(queue, wait_count, waits, event) };
    call.blocking(blocking).map("clEnqueueMapBuffer", cl::CL_COMMAND_MAP_BUFFER, code, |builder| {
        let buffer = buffer.get()?;
        builder.map_buffer(&buffer, flags, offset as u64, size as u64)
    })
}
