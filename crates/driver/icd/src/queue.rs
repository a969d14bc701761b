//! Command queues, markers and barriers.

use std::sync::Arc;

use weft_runtime::cl::{self, cl_bool, cl_command_queue_properties, cl_int, cl_uint};
use weft_runtime::{Context, Device, Enqueue, Event, Queue, Result, ensure, fail};

use crate::answer::{Answer, query, unknown};
use crate::enqueue::command;
use crate::entry::{call, create};
use crate::handle::{Handle, RawHandle, reference_count};
use crate::pointer::{InArray, Out, Properties};

pub extern "C" fn create_with_flags(
    context: Handle<Context>,
    device: Handle<Device>,
    flags: cl_command_queue_properties,
    code: Out<cl_int>,
) -> RawHandle<Queue> {
    create("clCreateCommandQueue", context, code, || {
        let context = context.get()?;
        let device = device.get()?;
        Queue::new(&context, &device, flags, Vec::new())
    })
}

pub extern "C" fn create_with_properties(
    context: Handle<Context>,
    device: Handle<Device>,
    properties: Properties<u64>,
    code: Out<cl_int>,
) -> RawHandle<Queue> {
    create("clCreateCommandQueueWithProperties", context, code, || {
        let context = context.get()?;
        let device = device.get()?;
        let properties = properties.read(cl::CL_INVALID_VALUE)?;
        let mut flags = 0;
        let mut has_size = false;
        for &[name, value] in properties.as_chunks().0 {
            match name.try_into() {
                Ok(cl::CL_QUEUE_PROPERTIES) => flags = value,
                Ok(cl::CL_QUEUE_SIZE) => has_size = true,
                _ if matches!(name, cl::CL_QUEUE_PRIORITY_KHR | cl::CL_QUEUE_THROTTLE_KHR) => {}
                _ => fail!(CL_INVALID_VALUE, "{name:#x} is not a queue property that Weft has"),
            }
        }
        let may_have_size = flags & cl::CL_QUEUE_ON_DEVICE != 0;
        ensure!(may_have_size || !has_size, CL_INVALID_VALUE, "only a queue on the device has CL_QUEUE_SIZE");
        Queue::new(&context, &device, flags, properties)
    })
}

pub unsafe extern "C" fn release(queue: Handle<Queue>) -> cl_int {
    call("clReleaseCommandQueue", queue, || {
        if let Ok(queue) = queue.get() {
            queue.flush();
        }
        // SAFETY: nothing is borrowed any more, and `call` uses the handle again only after an error.
        unsafe { queue.release() }
    })
}

query!("clGetCommandQueueInfo", info = answer_info(queue: Handle<Queue>, name: cl_uint));

fn answer_info(queue: Handle<Queue>, name: cl_uint, answer: Answer) -> Result<()> {
    let queue = queue.get()?;
    match name {
        cl::CL_QUEUE_CONTEXT => answer.value(RawHandle::of(&queue.context)),
        cl::CL_QUEUE_DEVICE => answer.value(RawHandle::of(&queue.device)),
        cl::CL_QUEUE_REFERENCE_COUNT => answer.uint(reference_count(&queue)),
        cl::CL_QUEUE_PROPERTIES => answer.ulong(queue.flags()),
        cl::CL_QUEUE_PROPERTIES_ARRAY => answer.list(&queue.property_list),
        cl::CL_QUEUE_DEVICE_DEFAULT => answer.value(RawHandle::<Queue>::NULL),
        cl::CL_QUEUE_SIZE => fail!(CL_INVALID_COMMAND_QUEUE, "only a queue on the device has a size"),
        _ => Err(unknown(name)),
    }
}

pub extern "C" fn set_property(
    queue: Handle<Queue>,
    flags: cl_command_queue_properties,
    enable: cl_bool,
    old_flags: Out<cl_command_queue_properties>,
) -> cl_int {
    call("clSetCommandQueueProperty", queue, || {
        let before = queue.get()?.set_flags(flags, enable != cl::CL_FALSE)?;
        old_flags.write(before);
        Ok(())
    })
}

pub extern "C" fn flush(queue: Handle<Queue>) -> cl_int {
    call("clFlush", queue, || queue.get().map(|queue| queue.flush()))
}

pub extern "C" fn finish(queue: Handle<Queue>) -> cl_int {
    call("clFinish", queue, || queue.get()?.finish())
}

// The type of a marker or a barrier says all there is to it.
command! { "clEnqueueMarkerWithWaitList", CL_COMMAND_MARKER, fn marker() |_builder| Ok(()) }
command! { "clEnqueueBarrierWithWaitList", CL_COMMAND_BARRIER, fn barrier() |_builder| Ok(()) }

/// OpenCL 1.0's marker.
pub extern "C" fn plain_marker(queue: Handle<Queue>, event: Out<RawHandle<Event>>) -> cl_int {
    call("clEnqueueMarker", queue, || {
        let queue = queue.get()?;
        ensure!(!event.is_null(), CL_INVALID_VALUE, "the event's pointer is null");
        let request = Enqueue { command_type: cl::CL_COMMAND_MARKER, waits: &[], wants_event: true, blocking: false };
        let (marker, ()) = queue.enqueue(request, |_| Ok(()))?;
        event.write(RawHandle::retained(marker));
        Ok(())
    })
}

/// OpenCL 1.0's barriers, which have no event.
fn enqueue_barrier(queue: &Arc<Queue>, waits: &[Arc<Event>]) -> Result<()> {
    let request = Enqueue { command_type: cl::CL_COMMAND_BARRIER, waits, wants_event: false, blocking: false };
    queue.enqueue(request, |_| Ok(())).map(drop)
}

pub extern "C" fn plain_barrier(queue: Handle<Queue>) -> cl_int {
    call("clEnqueueBarrier", queue, || {
        let queue = queue.get()?;
        enqueue_barrier(&queue, &[])
    })
}

pub unsafe extern "C" fn wait_for_events(
    queue: Handle<Queue>,
    count: cl_uint,
    events: InArray<Handle<Event>>,
) -> cl_int {
    call("clEnqueueWaitForEvents", queue, || {
        let queue = queue.get()?;
        // SAFETY: the application passes `count` events.
        let events = unsafe { events.nonempty_objects(count, "the event list") }?;
        enqueue_barrier(&queue, &events)
    })
}
