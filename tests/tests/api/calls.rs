//! Short forms of the calls that these tests make often.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use weft_tests::sys::*;
use weft_tests::{Buffer, Cl, Code, Owned, Plain, check, create, query, status};

pub const INCREMENT: &str = "kernel void increment(global int *a) { a[get_global_id(0)] += 1; }";

/// Runs long enough that the calls after it are made while it runs.
pub const SLOW: &str = "
    kernel void slow(global uint *a) {
        uint x = get_global_id(0);
        for (int i = 0; i < 20000; i++) x = x * 1664525 + 1013904223;
        a[get_global_id(0)] = x;
    }";

pub fn slow_result(id: u32) -> u32 {
    (0..20000).fold(id, |x, _| x.wrapping_mul(1664525).wrapping_add(1013904223))
}

type Getter = unsafe extern "system" fn(*mut c_void, u32, usize, *mut c_void, *mut usize) -> Code;

#[track_caller]
pub fn info<T: Plain>(getter: Getter, object: *mut c_void, name: u32) -> T {
    query(|size, value, written| unsafe { getter(object, name, size, value, written) }).unwrap()
}

pub fn state(event: &Owned) -> Code {
    info(clGetEventInfo, event.raw(), CL_EVENT_COMMAND_EXECUTION_STATUS)
}

pub fn wait(event: &Owned) -> Code {
    unsafe { clWaitForEvents(1, &event.raw()) }
}

/// Polls a condition that another thread makes true. It gives up, far later than any test needs, so as not to hang.
pub fn eventually(condition: impl Fn() -> bool) -> bool {
    (0..100_000).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(1));
        condition()
    })
}

pub fn user_event(cl: &Cl) -> Owned {
    unsafe { Owned::new(create(|code| clCreateUserEvent(cl.context(), code)).unwrap(), clReleaseEvent) }
}

pub fn set_state(event: &Owned, state: Code) {
    check(unsafe { clSetUserEventStatus(event.raw(), state) });
}

pub fn new_queue(cl: &Cl, flags: cl_command_queue_properties) -> Owned {
    let list = [CL_QUEUE_PROPERTIES.into(), flags, 0];
    let queue =
        create(|code| unsafe { clCreateCommandQueueWithProperties(cl.context(), cl.device(), list.as_ptr(), code) });
    unsafe { Owned::new(queue.unwrap(), clReleaseCommandQueue) }
}

pub fn memory(call: impl FnOnce(*mut Code) -> cl_mem) -> Result<Owned, Code> {
    create(call).map(|raw| unsafe { Owned::new(raw, clReleaseMemObject) })
}

pub fn sub_buffer(parent: cl_mem, flags: cl_mem_flags, origin: usize, size: usize) -> Result<Owned, Code> {
    let region = [origin, size];
    memory(|code| unsafe {
        clCreateSubBuffer(parent, flags, CL_BUFFER_CREATE_TYPE_REGION, region.as_ptr().cast(), code)
    })
}

/// Makes a clEnqueue call, given its last three parameters.
pub fn enqueue(
    waits: &[&Owned],
    call: impl FnOnce(u32, *const cl_event, *mut cl_event) -> Code,
) -> Result<Owned, Code> {
    let (list, mut event): (Vec<_>, _) = (waits.iter().map(|wait| wait.raw()).collect(), null_mut());
    status(call(list.len() as u32, if list.is_empty() { null() } else { list.as_ptr() }, &mut event))?;
    Ok(unsafe { Owned::new(event, clReleaseEvent) })
}

pub fn fill(queue: cl_command_queue, buffer: cl_mem, value: i32, waits: &[&Owned]) -> Owned {
    let (size, pattern) = (info(clGetMemObjectInfo, buffer, CL_MEM_SIZE), (&raw const value).cast());
    enqueue(waits, |count, list, event| unsafe {
        clEnqueueFillBuffer(queue, buffer, pattern, 4, 0, size, count, list, event)
    })
    .unwrap()
}

pub fn marker(queue: cl_command_queue, waits: &[&Owned]) -> Owned {
    enqueue(waits, |count, list, event| unsafe { clEnqueueMarkerWithWaitList(queue, count, list, event) }).unwrap()
}

pub fn barrier(queue: cl_command_queue, waits: &[&Owned]) -> Owned {
    enqueue(waits, |count, list, event| unsafe { clEnqueueBarrierWithWaitList(queue, count, list, event) }).unwrap()
}

/// Starts a read. The caller keeps `values` until it has ended.
pub fn start_read<T: Plain>(queue: cl_command_queue, buffer: &Buffer<T>, values: &mut [T], waits: &[&Owned]) -> Owned {
    let (size, place) = (size_of_val(values), values.as_mut_ptr().cast());
    enqueue(waits, |count, list, event| unsafe {
        clEnqueueReadBuffer(queue, buffer.raw(), CL_FALSE, 0, size, place, count, list, event)
    })
    .unwrap()
}

/// Maps the first `count` ints, and waits.
pub fn map(cl: &Cl, buffer: cl_mem, flags: cl_map_flags, count: usize) -> Result<*mut i32, Code> {
    create(|code| unsafe {
        clEnqueueMapBuffer(cl.queue(), buffer, CL_TRUE, flags, 0, count * 4, 0, null(), null_mut(), code)
    })
    .map(|pointer| pointer.cast())
}

pub fn unmap(cl: &Cl, memory: cl_mem, pointer: *mut i32) -> Result<Owned, Code> {
    enqueue(&[], |count, list, event| unsafe {
        clEnqueueUnmapMemObject(cl.queue(), memory, pointer.cast(), count, list, event)
    })
}

/// Has `callback` called with the status that the event's callback receives.
pub fn on_state(event: &Owned, state: Code, callback: impl FnOnce(Code) + Send + 'static) {
    type Callback = Box<dyn FnOnce(Code) + Send>;
    extern "C" fn trampoline(_: cl_event, state: Code, data: *mut c_void) {
        unsafe { Box::from_raw(data.cast::<Callback>())(state) }
    }
    let data = Box::into_raw(Box::new(Box::new(callback) as Callback));
    check(unsafe { clSetEventCallback(event.raw(), state, Some(trampoline), data.cast()) });
}
