//! Command queues, markers and barriers.

use weft_runtime::cl::{self, cl_bool, cl_command_queue_properties, cl_int, cl_uint};
use weft_runtime::{Context, Device, Enqueue, Event, Queue, Result, ensure, fail};

use crate::answer::{Answer, unknown};
use crate::entry::{Command, call, create};
use crate::handle::{Handle, share_all};
use crate::pointer::{In, Out};

pub extern "C" fn create_with_flags(
    context: Handle<Context>,
    device: Handle<Device>,
    flags: cl_command_queue_properties,
    code: Out<cl_int>,
) -> Handle<Queue> {
    create("clCreateCommandQueue", context, code, || Queue::new(&*context.get()?, &*device.get()?, flags, Vec::new()))
}

pub extern "C" fn create_with_properties(
    context: Handle<Context>,
    device: Handle<Device>,
    properties: In<u64>,
    code: Out<cl_int>,
) -> Handle<Queue> {
    create("clCreateCommandQueueWithProperties", context, code, || {
        let (context, device) = (context.get()?, device.get()?);
        let properties = properties.properties(cl::CL_INVALID_VALUE)?;
        let (mut flags, mut has_size) = (0, false);
        for &[name, value] in properties.as_chunks().0 {
            match name.try_into() {
                Ok(cl::CL_QUEUE_PROPERTIES) => flags = value,
                Ok(cl::CL_QUEUE_SIZE) => has_size = true,
                _ => fail!(CL_INVALID_VALUE, "{name:#x} is not a queue property that Weft has"),
            }
        }
        let may_have_size = flags & cl::CL_QUEUE_ON_DEVICE != 0;
        ensure!(may_have_size || !has_size, CL_INVALID_VALUE, "only a queue on the device has CL_QUEUE_SIZE");
        Queue::new(&context, &device, flags, properties)
    })
}

pub extern "C" fn release(queue: Handle<Queue>) -> cl_int {
    call("clReleaseCommandQueue", queue, || {
        if let Ok(queue) = queue.get() {
            queue.flush();
        }
        queue.release()
    })
}

pub extern "C" fn info(handle: Handle<Queue>, name: cl_uint, room: usize, value: Out<u8>, size: Out<usize>) -> cl_int {
    call("clGetCommandQueueInfo", handle, || {
        let (queue, answer) = (handle.get()?, Answer::new(room, value, size));
        match name {
            cl::CL_QUEUE_CONTEXT => answer.value(Handle::of(&queue.context)),
            cl::CL_QUEUE_DEVICE => answer.value(Handle::of(&queue.device)),
            cl::CL_QUEUE_REFERENCE_COUNT => answer.uint(handle.references()?),
            cl::CL_QUEUE_PROPERTIES => answer.ulong(queue.flags()),
            cl::CL_QUEUE_PROPERTIES_ARRAY => answer.list(&queue.property_list),
            cl::CL_QUEUE_DEVICE_DEFAULT => answer.value(Handle::<Queue>::NULL),
            cl::CL_QUEUE_SIZE => fail!(CL_INVALID_COMMAND_QUEUE, "only a queue on the device has a size"),
            _ => Err(unknown(name)),
        }
    })
}

pub extern "C" fn set_property(
    queue: Handle<Queue>,
    flags: cl_command_queue_properties,
    enable: cl_bool,
    old: Out<cl_command_queue_properties>,
) -> cl_int {
    call("clSetCommandQueueProperty", queue, || {
        queue.get()?.set_flags(flags, enable != 0).map(|flags| old.write(flags))
    })
}

pub extern "C" fn flush(queue: Handle<Queue>) -> cl_int {
    call("clFlush", queue, || queue.get().map(|queue| queue.flush()))
}

pub extern "C" fn finish(queue: Handle<Queue>) -> cl_int {
    call("clFinish", queue, || queue.get()?.finish())
}

pub extern "C" fn marker(
    queue: Handle<Queue>,
    count: cl_uint,
    waits: In<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> cl_int {
    Command::new(queue, count, waits, event).enqueue("clEnqueueMarkerWithWaitList", cl::CL_COMMAND_MARKER, |work| {
        work.synchronize(count != 0, false);
        Ok(())
    })
}

pub extern "C" fn barrier(
    queue: Handle<Queue>,
    count: cl_uint,
    waits: In<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> cl_int {
    Command::new(queue, count, waits, event).enqueue("clEnqueueBarrierWithWaitList", cl::CL_COMMAND_BARRIER, |work| {
        work.synchronize(count != 0, true);
        Ok(())
    })
}

/// The marker and the barriers of OpenCL 1.0.
fn synchronize(queue: Handle<Queue>, waits: &[Handle<Event>], is_barrier: bool) -> Result<std::sync::Arc<Event>> {
    let (queue, waits): (_, Vec<_>) = (queue.get()?, share_all(waits)?);
    let (event, ()) = queue.enqueue(Enqueue { waits: &waits, wants_event: !is_barrier, blocking: false }, |work| {
        work.synchronize(!waits.is_empty(), is_barrier);
        Ok(())
    })?;
    Ok(event)
}

pub extern "C" fn plain_marker(queue: Handle<Queue>, event: Out<Handle<Event>>) -> cl_int {
    call("clEnqueueMarker", queue, || {
        queue.get()?;
        ensure!(!event.is_null(), CL_INVALID_VALUE, "the event's pointer is null");
        event.write(Handle::give(synchronize(queue, &[], false)?));
        Ok(())
    })
}

pub extern "C" fn plain_barrier(queue: Handle<Queue>) -> cl_int {
    call("clEnqueueBarrier", queue, || synchronize(queue, &[], true).map(drop))
}

pub extern "C" fn wait_for_events(queue: Handle<Queue>, count: cl_uint, events: In<Handle<Event>>) -> cl_int {
    call("clEnqueueWaitForEvents", queue, || {
        queue.get()?;
        synchronize(queue, events.filled_list(count, "the event list")?, true).map(drop)
    })
}
