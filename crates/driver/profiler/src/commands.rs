//! The calls that enqueue a launch or a transfer.

use std::{array, ffi::c_void, ptr::null_mut, slice};

use opencl_sys::{cl_icd::cl_icd_dispatch, *};
use weft_journal::{Record, Span, Work};
use weft_os::clock::host_time;

use crate::{
    below,
    events::{self, Event},
    queries::{query, text, value},
};

type Sizes = *const usize;
type Source = *const c_void;
type Target = *mut c_void;

enum Command {
    Launch { kernel: String, program: u64, global: [u64; 3], group: [u64; 3] },
    Transfer { bytes: u64 },
}

/// # Safety
/// `sizes` is null or has `count` elements.
unsafe fn sizes(sizes: Sizes, count: cl_uint) -> [u64; 3] {
    // SAFETY: the caller's promise.
    let given = if sizes.is_null() { &[] } else { unsafe { slice::from_raw_parts(sizes, count as usize) } };
    array::from_fn(|axis| given.get(axis).map_or(0, |&size| size as u64))
}

/// # Safety
/// A driver has accepted the launch.
unsafe fn launch(kernel: cl_kernel, dimensions: cl_uint, global: Sizes, group: Sizes) -> Command {
    // SAFETY: the caller's promise.
    unsafe {
        Command::Launch {
            kernel: text(query!(clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME))),
            program: value::<usize>(query!(clGetKernelInfo(kernel, CL_KERNEL_PROGRAM))).unwrap_or(0) as u64,
            global: sizes(global, dimensions),
            group: sizes(group, dimensions),
        }
    }
}

fn bytes(size: usize) -> Command {
    Command::Transfer { bytes: size as u64 }
}

/// # Safety
/// `region` has three elements.
unsafe fn rectangle(region: Sizes, element_size: usize) -> Command {
    // SAFETY: the caller's promise.
    let extent = unsafe { sizes(region, 3) };
    Command::Transfer { bytes: extent.into_iter().fold(element_size as u64, u64::saturating_mul) }
}

/// # Safety
/// The image is live, and `region` has three elements.
unsafe fn pixels(image: cl_mem, region: Sizes) -> Command {
    // SAFETY: the caller's promise.
    unsafe { rectangle(region, value(query!(clGetImageInfo(image, CL_IMAGE_ELEMENT_SIZE))).unwrap_or(0)) }
}

/// Makes the call with a place for an event of the layer's own. Only a command that gives one is described.
///
/// # Safety
/// `wanted` is null or a place for an event.
unsafe fn enqueue<R>(
    function: &str,
    queue: cl_command_queue,
    blocking: cl_bool,
    wanted: *mut cl_event,
    call: impl FnOnce(*mut cl_event) -> R,
    describe: impl FnOnce() -> Command,
) -> R {
    let mut event = null_mut();
    let start = host_time();
    let result = call(&mut event);
    let call = Span::since(start);
    if event.is_null() {
        return result;
    }
    if !wanted.is_null() {
        // SAFETY: the caller's promise, and the event is live.
        unsafe {
            *wanted = event;
            below!(clRetainEvent(event));
        }
    }
    let command = describe();
    let work = match command {
        Command::Launch { ref kernel, program, global, group } => Work::Launch { kernel, program, global, group },
        Command::Transfer { bytes } => Work::Transfer { bytes },
    };
    let blocks = blocking != CL_FALSE;
    weft_journal::write(&Record::Enqueued { queue: queue as u64, event: event as u64, function, work, call, blocks });
    // SAFETY: the program has a reference of its own, if it asked for one.
    events::watch(queue, unsafe { Event::adopt(event) });
    if blocks {
        events::poll();
    }
    result
}

/// A row has the parameters between the queue and the wait list, then any after the event, the command that they
/// make, and which of them says whether the call blocks.
macro_rules! commands {
    ($(
        $name:ident($($parameter:ident: $type:ty),* $(; $code:ident)?) -> $result:ty = $command:expr, $blocking:expr;
    )*) => {
        pub fn intercept(table: &mut cl_icd_dispatch) {
            $(table.$name = Some($name);)*
        }

        $(unsafe extern "C" fn $name(
            queue: cl_command_queue,
            $($parameter: $type,)*
            waits: cl_uint,
            wait_list: *const cl_event,
            wanted: *mut cl_event,
            $($code: *mut cl_int,)?
        ) -> $result {
            // SAFETY: the program's arguments, which the driver has accepted by the time that they are read.
            unsafe {
                let call = |event| below!($name(queue, $($parameter,)* waits, wait_list, event, $($code)?));
                enqueue(stringify!($name), queue, $blocking, wanted, call, || $command)
            }
        })*
    };
}

commands! {
    clEnqueueNDRangeKernel(kernel: cl_kernel, dimensions: cl_uint, offset: Sizes, global: Sizes, group: Sizes)
        -> cl_int = launch(kernel, dimensions, global, group), CL_FALSE;
    clEnqueueTask(kernel: cl_kernel) -> cl_int = launch(kernel, 1, &1, &1), CL_FALSE;

    clEnqueueReadBuffer(buffer: cl_mem, blocking: cl_bool, offset: usize, size: usize, host: Target)
        -> cl_int = bytes(size), blocking;
    clEnqueueWriteBuffer(buffer: cl_mem, blocking: cl_bool, offset: usize, size: usize, host: Source)
        -> cl_int = bytes(size), blocking;
    clEnqueueCopyBuffer(from: cl_mem, to: cl_mem, from_offset: usize, to_offset: usize, size: usize)
        -> cl_int = bytes(size), CL_FALSE;
    clEnqueueFillBuffer(buffer: cl_mem, pattern: Source, pattern_size: usize, offset: usize, size: usize)
        -> cl_int = bytes(size), CL_FALSE;
    clEnqueueMapBuffer(buffer: cl_mem, blocking: cl_bool, flags: cl_map_flags, offset: usize, size: usize; code)
        -> Target = bytes(size), blocking;
    clEnqueueUnmapMemObject(memory: cl_mem, host: Target) -> cl_int = bytes(0), CL_FALSE;
    clEnqueueMigrateMemObjects(count: cl_uint, objects: *const cl_mem, flags: cl_mem_migration_flags)
        -> cl_int = bytes(0), CL_FALSE;

    clEnqueueReadBufferRect(buffer: cl_mem, blocking: cl_bool, origin: Sizes, host_origin: Sizes, region: Sizes,
        row: usize, slice: usize, host_row: usize, host_slice: usize, host: Target)
        -> cl_int = rectangle(region, 1), blocking;
    clEnqueueWriteBufferRect(buffer: cl_mem, blocking: cl_bool, origin: Sizes, host_origin: Sizes, region: Sizes,
        row: usize, slice: usize, host_row: usize, host_slice: usize, host: Source)
        -> cl_int = rectangle(region, 1), blocking;
    clEnqueueCopyBufferRect(from: cl_mem, to: cl_mem, from_origin: Sizes, to_origin: Sizes, region: Sizes,
        from_row: usize, from_slice: usize, to_row: usize, to_slice: usize)
        -> cl_int = rectangle(region, 1), CL_FALSE;

    clEnqueueReadImage(image: cl_mem, blocking: cl_bool, origin: Sizes, region: Sizes, row: usize, slice: usize,
        host: Target) -> cl_int = pixels(image, region), blocking;
    clEnqueueWriteImage(image: cl_mem, blocking: cl_bool, origin: Sizes, region: Sizes, row: usize, slice: usize,
        host: Source) -> cl_int = pixels(image, region), blocking;
    clEnqueueCopyImage(from: cl_mem, to: cl_mem, from_origin: Sizes, to_origin: Sizes, region: Sizes)
        -> cl_int = pixels(from, region), CL_FALSE;
    clEnqueueCopyImageToBuffer(image: cl_mem, buffer: cl_mem, origin: Sizes, region: Sizes, offset: usize)
        -> cl_int = pixels(image, region), CL_FALSE;
    clEnqueueCopyBufferToImage(buffer: cl_mem, image: cl_mem, offset: usize, origin: Sizes, region: Sizes)
        -> cl_int = pixels(image, region), CL_FALSE;
    clEnqueueFillImage(image: cl_mem, colour: Source, origin: Sizes, region: Sizes)
        -> cl_int = pixels(image, region), CL_FALSE;
    clEnqueueMapImage(image: cl_mem, blocking: cl_bool, flags: cl_map_flags, origin: Sizes, region: Sizes,
        row: *mut usize, slice: *mut usize; code) -> Target = pixels(image, region), blocking;

    clEnqueueSVMMemcpy(blocking: cl_bool, to: Target, from: Source, size: usize) -> cl_int = bytes(size), blocking;
    clEnqueueSVMMemFill(to: Target, pattern: Source, pattern_size: usize, size: usize)
        -> cl_int = bytes(size), CL_FALSE;
    clEnqueueSVMMap(blocking: cl_bool, flags: cl_map_flags, memory: Target, size: usize)
        -> cl_int = bytes(size), blocking;
    clEnqueueSVMUnmap(memory: Target) -> cl_int = bytes(0), CL_FALSE;
    clEnqueueSVMMigrateMem(count: cl_uint, pointers: *mut Source, lengths: Sizes, flags: cl_mem_migration_flags)
        -> cl_int = bytes(0), CL_FALSE;
}
