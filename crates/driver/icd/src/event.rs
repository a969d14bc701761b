//! Events.

use std::sync::Arc;

use smallvec::SmallVec;
use weft_runtime::cl::{self, cl_int, cl_uint};
use weft_runtime::{Context, Event};

use crate::answer::{Answer, unknown};
use crate::entry::{call, create, require_callback};
use crate::handle::{Handle, share_all};
use crate::pointer::{Address, In, Out};

pub extern "C" fn create_user(context: Handle<Context>, code: Out<cl_int>) -> Handle<Event> {
    create("clCreateUserEvent", context, code, || Ok(Event::user(&*context.get()?)))
}

pub extern "C" fn set_user_status(event: Handle<Event>, status: cl_int) -> cl_int {
    // Shared, because a callback or a thread that this wakes may release the application's last reference.
    call("clSetUserEventStatus", event, || event.share()?.set_user_status(status))
}

pub extern "C" fn wait(count: cl_uint, events: In<Handle<Event>>) -> cl_int {
    let first = events.slice(count as usize).first().copied().unwrap_or(Handle::NULL);
    call("clWaitForEvents", first, || {
        let events: SmallVec<[Arc<Event>; 4]> = share_all(events.filled_list(count, "the event list")?)?;
        Event::wait_for_all(&events)
    })
}

pub extern "C" fn set_callback(
    event: Handle<Event>,
    status: cl_int,
    callback: Option<extern "C" fn(Handle<Event>, cl_int, Address)>,
    data: Address,
) -> cl_int {
    call("clSetEventCallback", event, || {
        let (kept, callback) = (event.share()?, require_callback(callback)?);
        event.share()?.add_callback(status, move |status| callback(Handle::of(&kept), status, data))
    })
}

pub extern "C" fn info(handle: Handle<Event>, name: cl_uint, room: usize, value: Out<u8>, size: Out<usize>) -> cl_int {
    call("clGetEventInfo", handle, || {
        let (event, answer) = (handle.get()?, Answer::new(room, value, size));
        match name {
            cl::CL_EVENT_COMMAND_QUEUE => answer.value(Handle::of_optional(event.queue())),
            cl::CL_EVENT_CONTEXT => answer.value(Handle::of_optional(event.owner())),
            cl::CL_EVENT_COMMAND_TYPE => answer.uint(event.command_type),
            cl::CL_EVENT_COMMAND_EXECUTION_STATUS => answer.value(event.status()),
            cl::CL_EVENT_REFERENCE_COUNT => answer.uint(handle.references()?),
            _ => Err(unknown(name)),
        }
    })
}

pub extern "C" fn profiling_info(
    event: Handle<Event>,
    name: cl_uint,
    room: usize,
    value: Out<u8>,
    size: Out<usize>,
) -> cl_int {
    call("clGetEventProfilingInfo", event, || {
        let profile = event.get()?.profile()?;
        Answer::new(room, value, size).ulong(match name {
            cl::CL_PROFILING_COMMAND_QUEUED => profile.queued,
            cl::CL_PROFILING_COMMAND_SUBMIT => profile.submitted,
            cl::CL_PROFILING_COMMAND_START => profile.start,
            cl::CL_PROFILING_COMMAND_END | cl::CL_PROFILING_COMMAND_COMPLETE => profile.end,
            _ => return Err(unknown(name)),
        })
    })
}
