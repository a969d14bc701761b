//! Commands on buffers, and on memory objects of any kind.

use weft_runtime::cl::{self, cl_bool, cl_int, cl_map_flags, cl_mem_migration_flags, cl_uint};
use weft_runtime::{Event, Memory, Queue, Rectangle, Result};

use crate::entry::{Command, command};
use crate::handle::{Handle, share_all};
use crate::pointer::{Address, In, Out};

/// An origin or a region.
pub type Triple = In<[usize; 3]>;

pub fn rectangle(origin: Triple, row_pitch: usize, slice_pitch: usize) -> Result<Rectangle> {
    Ok(Rectangle { origin: origin.triple("an origin")?, row_pitch: row_pitch as u64, slice_pitch: slice_pitch as u64 })
}

command! {
    "clEnqueueReadBuffer", CL_COMMAND_READ_BUFFER, blocking = blocking,
    fn read(buffer: Handle<Memory>, blocking: cl_bool, offset: usize, size: usize, host: Address)
    |work| work.read_buffer(&*buffer.get()?, offset as u64, size as u64, host.get())
}

command! {
    "clEnqueueWriteBuffer", CL_COMMAND_WRITE_BUFFER, blocking = blocking,
    fn write(buffer: Handle<Memory>, blocking: cl_bool, offset: usize, size: usize, host: Address)
    |work| work.write_buffer(&*buffer.get()?, offset as u64, size as u64, host.get())
}

command! {
    "clEnqueueCopyBuffer", CL_COMMAND_COPY_BUFFER,
    fn copy(source: Handle<Memory>, target: Handle<Memory>, from: usize, to: usize, size: usize)
    |work| work.copy_buffer((&*source.get()?, from as u64), (&*target.get()?, to as u64), size as u64)
}

/// A read and a write differ only in their direction.
macro_rules! rectangle_transfer {
    ($name:literal, $kind:ident, $function:ident, writes = $writes:literal) => {
        command! {
            $name, $kind, blocking = blocking,
            fn $function(
                buffer: Handle<Memory>, blocking: cl_bool, origin: Triple, host_origin: Triple, region: Triple,
                row_pitch: usize, slice_pitch: usize, host_row_pitch: usize, host_slice_pitch: usize, host: Address,
            )
            |work| work.transfer_rectangle(
                (&*buffer.get()?, rectangle(origin, row_pitch, slice_pitch)?),
                (host.get(), rectangle(host_origin, host_row_pitch, host_slice_pitch)?),
                region.triple("the region")?,
                $writes,
            )
        }
    };
}

rectangle_transfer!("clEnqueueReadBufferRect", CL_COMMAND_READ_BUFFER_RECT, read_rectangle, writes = false);
rectangle_transfer!("clEnqueueWriteBufferRect", CL_COMMAND_WRITE_BUFFER_RECT, write_rectangle, writes = true);

command! {
    "clEnqueueCopyBufferRect", CL_COMMAND_COPY_BUFFER_RECT,
    fn copy_rectangle(
        source: Handle<Memory>, target: Handle<Memory>, from: Triple, to: Triple, region: Triple,
        source_row_pitch: usize, source_slice_pitch: usize, target_row_pitch: usize, target_slice_pitch: usize,
    )
    |work| work.copy_rectangle(
        (&*source.get()?, rectangle(from, source_row_pitch, source_slice_pitch)?),
        (&*target.get()?, rectangle(to, target_row_pitch, target_slice_pitch)?),
        region.triple("the region")?,
    )
}

command! {
    "clEnqueueFillBuffer", CL_COMMAND_FILL_BUFFER,
    fn fill(buffer: Handle<Memory>, pattern: In<u8>, pattern_size: usize, offset: usize, size: usize)
    |work| work.fill_buffer(&*buffer.get()?, pattern.slice(pattern_size), offset as u64, size as u64)
}

command! {
    "clEnqueueMigrateMemObjects", CL_COMMAND_MIGRATE_MEM_OBJECTS,
    fn migrate(count: cl_uint, objects: In<Handle<Memory>>, flags: cl_mem_migration_flags)
    |work| work.migrate(&share_all::<_, Vec<_>>(objects.filled_list(count, "the list of objects")?)?, flags)
}

command! {
    "clEnqueueUnmapMemObject", CL_COMMAND_UNMAP_MEM_OBJECT,
    fn unmap(memory: Handle<Memory>, mapping: Address)
    |work| work.unmap(&*memory.get()?, mapping.get())
}

/// What a map call returns, and its code.
pub fn mapped(outcome: std::result::Result<u64, cl_int>, code: Out<cl_int>) -> Address {
    code.write(outcome.err().unwrap_or(cl::CL_SUCCESS));
    Address::new(outcome.unwrap_or(0))
}

pub extern "C" fn map(
    queue: Handle<Queue>,
    buffer: Handle<Memory>,
    blocking: cl_bool,
    flags: cl_map_flags,
    offset: usize,
    size: usize,
    wait_count: cl_uint,
    waits: In<Handle<Event>>,
    event: Out<Handle<Event>>,
    code: Out<cl_int>,
) -> Address {
    let command = Command::new(queue, wait_count, waits, event).blocking(blocking);
    let outcome = command.attempt("clEnqueueMapBuffer", cl::CL_COMMAND_MAP_BUFFER, |work| {
        work.map_buffer(&*buffer.get()?, flags, offset as u64, size as u64)
    });
    mapped(outcome, code)
}
