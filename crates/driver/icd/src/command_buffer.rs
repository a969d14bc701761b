//! Command buffers, from their making to their enqueue.

use weft_runtime::cl::{self, cl_int, cl_uint};
use weft_runtime::{CommandBuffer, Event, Queue, Result, ensure};

use crate::answer::{Answer, query, unknown};
use crate::enqueue::wait_list;
use crate::entry::{call, create};
use crate::handle::{Handle, RawHandle, reference_count};
use crate::pointer::{InArray, Out, Properties};

/// The queue in a list that may have none, or one.
///
/// # Safety
/// Unless `queues` is null, it must point to `count` handles.
unsafe fn listed_queue(count: cl_uint, queues: InArray<Handle<Queue>>) -> Result<Option<Handle<Queue>>> {
    ensure!(count <= 1, CL_INVALID_VALUE, "a command buffer has one queue, and {count} were given");
    // SAFETY: the caller's promise is the same.
    Ok(unsafe { queues.list(count, "the list of queues") }?.first().copied())
}

pub unsafe extern "C" fn create_one(
    count: cl_uint,
    queues: InArray<Handle<Queue>>,
    properties: Properties<u64>,
    code: Out<cl_int>,
) -> RawHandle<CommandBuffer> {
    // SAFETY: the application passes `count` queues. The first one's context hears of an error.
    let first = (count > 0).then(|| unsafe { queues.get(0) }).flatten().unwrap_or(Handle::NULL);
    create("clCreateCommandBufferKHR", first, code, || {
        // SAFETY: as above.
        let queue = unsafe { listed_queue(count, queues) }?;
        ensure!(queue.is_some(), CL_INVALID_VALUE, "a command buffer needs a queue");
        CommandBuffer::new(&*first.get()?, properties.read(cl::CL_INVALID_VALUE)?)
    })
}

pub extern "C" fn finalize(buffer: Handle<CommandBuffer>) -> cl_int {
    call("clFinalizeCommandBufferKHR", buffer, || buffer.get()?.finalize())
}

pub unsafe extern "C" fn enqueue(
    count: cl_uint,
    queues: InArray<Handle<Queue>>,
    buffer: Handle<CommandBuffer>,
    wait_count: cl_uint,
    waits: InArray<Handle<Event>>,
    event: Out<RawHandle<Event>>,
) -> cl_int {
    call("clEnqueueCommandBufferKHR", buffer, || {
        let buffer = buffer.get()?;
        // SAFETY: the application passes `count` queues.
        let substitute = unsafe { listed_queue(count, queues) }?.map(Handle::get).transpose()?;
        // SAFETY: and `wait_count` events.
        let waits = unsafe { wait_list(wait_count, waits) }?;
        let enqueued = buffer.enqueue(substitute.as_deref().unwrap_or(&buffer.queue), &waits, !event.is_null())?;
        if !event.is_null() {
            event.write(RawHandle::retained(enqueued));
        }
        Ok(())
    })
}

query!("clGetCommandBufferInfoKHR", info = answer_info(buffer: Handle<CommandBuffer>, name: cl_uint));

fn answer_info(buffer: Handle<CommandBuffer>, name: cl_uint, answer: Answer) -> Result<()> {
    let buffer = buffer.get()?;
    match name {
        cl::CL_COMMAND_BUFFER_NUM_QUEUES_KHR => answer.uint(1),
        cl::CL_COMMAND_BUFFER_QUEUES_KHR => answer.value(RawHandle::of(&buffer.queue)),
        cl::CL_COMMAND_BUFFER_REFERENCE_COUNT_KHR => answer.uint(reference_count(&buffer)),
        cl::CL_COMMAND_BUFFER_STATE_KHR => answer.uint(buffer.state()),
        cl::CL_COMMAND_BUFFER_PROPERTIES_ARRAY_KHR => answer.list(&buffer.property_list),
        cl::CL_COMMAND_BUFFER_CONTEXT_KHR => answer.value(RawHandle::of(&buffer.queue.context)),
        _ => Err(unknown(name)),
    }
}
