//! Events.

use std::sync::Arc;

use smallvec::SmallVec;
use weft_runtime::cl::{self, cl_int, cl_uint};
use weft_runtime::{Context, Event, Result};

use crate::answer::{Answer, query, unknown};
use crate::entry::{call, create, require_callback};
use crate::handle::{Handle, RawHandle, reference_count, to_arcs};
use crate::pointer::{Address, InArray, Out};

pub extern "C" fn create_user(context: Handle<Context>, code: Out<cl_int>) -> RawHandle<Event> {
    create("clCreateUserEvent", context, code, || context.get().map(|context| Event::user(&context)))
}

pub extern "C" fn set_user_status(event: Handle<Event>, status: cl_int) -> cl_int {
    // Not borrowed, because a callback or a thread that this wakes may release the application's last reference.
    call("clSetUserEventStatus", event, || event.to_arc()?.set_user_status(status))
}

pub unsafe extern "C" fn wait(count: cl_uint, events: InArray<Handle<Event>>) -> cl_int {
    // SAFETY: the application passes `count` events.
    let handles = unsafe { events.nonempty_list(count, "the event list") };
    let first = handles.as_ref().map_or(Handle::NULL, |handles| handles[0]);
    call("clWaitForEvents", first, || {
        let events: SmallVec<[Arc<Event>; 4]> = to_arcs(handles?)?;
        Event::wait_for_all(&events)
    })
}

pub extern "C" fn set_callback(
    event: Handle<Event>,
    status: cl_int,
    callback: Option<extern "C" fn(RawHandle<Event>, cl_int, Address)>,
    data: Address,
) -> cl_int {
    call("clSetEventCallback", event, || {
        let event = event.to_arc()?;
        let callback = require_callback(callback)?;
        // The handle must be valid in the callback, even if the application has released it by then.
        let kept = event.clone();
        event.add_callback(status, move |status| callback(RawHandle::of(&kept), status, data))
    })
}

query!("clGetEventInfo", info = answer_info(event: Handle<Event>, name: cl_uint));

fn answer_info(event: Handle<Event>, name: cl_uint, answer: Answer) -> Result<()> {
    let event = event.get()?;
    match name {
        cl::CL_EVENT_COMMAND_QUEUE => answer.value(RawHandle::of_optional(event.queue())),
        cl::CL_EVENT_CONTEXT => answer.value(RawHandle::of_optional(event.owner())),
        cl::CL_EVENT_COMMAND_TYPE => answer.uint(event.command_type),
        cl::CL_EVENT_COMMAND_EXECUTION_STATUS => answer.value(event.status()),
        cl::CL_EVENT_REFERENCE_COUNT => answer.uint(reference_count(&event)),
        _ => Err(unknown(name)),
    }
}

query!("clGetEventProfilingInfo", profiling_info = answer_profiling_info(event: Handle<Event>, name: cl_uint));

fn answer_profiling_info(event: Handle<Event>, name: cl_uint, answer: Answer) -> Result<()> {
    let profile = event.get()?.profile()?;
    match name {
        cl::CL_PROFILING_COMMAND_QUEUED => answer.ulong(profile.queued),
        cl::CL_PROFILING_COMMAND_SUBMIT => answer.ulong(profile.submitted),
        cl::CL_PROFILING_COMMAND_START => answer.ulong(profile.start),
        cl::CL_PROFILING_COMMAND_END | cl::CL_PROFILING_COMMAND_COMPLETE => answer.ulong(profile.end),
        _ => Err(unknown(name)),
    }
}
