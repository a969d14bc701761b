//! The calls that make queues, build programs and wait.

use std::ffi::{c_char, c_void};

use opencl_sys::{cl_icd::cl_icd_dispatch, *};
use weft_journal::{Record, Span};
use weft_os::clock::host_time;

use crate::{
    below, events,
    queries::{query, text, value},
};

type Notify = Option<unsafe extern "C" fn(cl_program, *mut c_void)>;

pub fn intercept(table: &mut cl_icd_dispatch) {
    table.clCreateCommandQueue = Some(clCreateCommandQueue);
    table.clCreateCommandQueueWithProperties = Some(clCreateCommandQueueWithProperties);
    table.clReleaseCommandQueue = Some(clReleaseCommandQueue);
    table.clBuildProgram = Some(clBuildProgram);
    table.clCompileProgram = Some(clCompileProgram);
    table.clLinkProgram = Some(clLinkProgram);
    table.clFinish = Some(clFinish);
    table.clWaitForEvents = Some(clWaitForEvents);
}

/// # Safety
/// Unless the queue is null, the device is live.
unsafe fn record_queue(queue: cl_command_queue, device: cl_device_id) -> cl_command_queue {
    if !queue.is_null() {
        // SAFETY: the caller's promise. A live device has a platform.
        let (device, platform) = unsafe {
            let platform = value::<cl_platform_id>(query!(clGetDeviceInfo(device, CL_DEVICE_PLATFORM)));
            let platform = platform.map(|platform| text(query!(clGetPlatformInfo(platform, CL_PLATFORM_NAME))));
            (text(query!(clGetDeviceInfo(device, CL_DEVICE_NAME))), platform.unwrap_or_default())
        };
        weft_journal::write(&Record::Queue { queue: queue as u64, device: &device, platform: &platform });
    }
    queue
}

unsafe extern "C" fn clCreateCommandQueue(
    context: cl_context,
    device: cl_device_id,
    properties: cl_command_queue_properties,
    code: *mut cl_int,
) -> cl_command_queue {
    let properties = properties | CL_QUEUE_PROFILING_ENABLE;
    // SAFETY: the program's arguments, with a property that every device has.
    unsafe { record_queue(below!(clCreateCommandQueue(context, device, properties, code)), device) }
}

unsafe extern "C" fn clCreateCommandQueueWithProperties(
    context: cl_context,
    device: cl_device_id,
    mut given: *const cl_queue_properties,
    code: *mut cl_int,
) -> cl_command_queue {
    const FLAGS: cl_queue_properties = CL_QUEUE_PROPERTIES as _;
    let mut pairs = Vec::new();
    // SAFETY: the list is null, or pairs up to a zero.
    unsafe {
        while !given.is_null() && *given != 0 {
            pairs.push([*given, *given.add(1)]);
            given = given.add(2);
        }
    }
    match pairs.iter_mut().find(|[name, _]| *name == FLAGS) {
        Some([_, flags]) => *flags |= CL_QUEUE_PROFILING_ENABLE,
        None => pairs.push([FLAGS, CL_QUEUE_PROFILING_ENABLE]),
    }
    pairs.push([0, 0]);
    let properties = pairs.as_flattened().as_ptr();
    // SAFETY: the program's arguments, with a property that every device has.
    unsafe { record_queue(below!(clCreateCommandQueueWithProperties(context, device, properties, code)), device) }
}

/// The layer's events would keep the queue and its context alive.
unsafe extern "C" fn clReleaseCommandQueue(queue: cl_command_queue) -> cl_int {
    events::poll();
    // SAFETY: the program's argument.
    unsafe { below!(clReleaseCommandQueue(queue)) }
}

fn record_build(function: &str, program: cl_program, start: u64) {
    weft_journal::write(&Record::Built { program: program as u64, function, call: Span::since(start) });
}

unsafe extern "C" fn clBuildProgram(
    program: cl_program,
    count: cl_uint,
    devices: *const cl_device_id,
    options: *const c_char,
    notify: Notify,
    data: *mut c_void,
) -> cl_int {
    let start = host_time();
    // SAFETY: the program's arguments.
    let code = unsafe { below!(clBuildProgram(program, count, devices, options, notify, data)) };
    record_build("clBuildProgram", program, start);
    code
}

unsafe extern "C" fn clCompileProgram(
    program: cl_program,
    count: cl_uint,
    devices: *const cl_device_id,
    options: *const c_char,
    header_count: cl_uint,
    headers: *const cl_program,
    names: *mut *const c_char,
    notify: Notify,
    data: *mut c_void,
) -> cl_int {
    let start = host_time();
    // SAFETY: the program's arguments.
    let code = unsafe {
        below!(clCompileProgram(program, count, devices, options, header_count, headers, names, notify, data))
    };
    record_build("clCompileProgram", program, start);
    code
}

unsafe extern "C" fn clLinkProgram(
    context: cl_context,
    count: cl_uint,
    devices: *const cl_device_id,
    options: *const c_char,
    input_count: cl_uint,
    inputs: *const cl_program,
    notify: Notify,
    data: *mut c_void,
    code: *mut cl_int,
) -> cl_program {
    let start = host_time();
    // SAFETY: the program's arguments.
    let program =
        unsafe { below!(clLinkProgram(context, count, devices, options, input_count, inputs, notify, data, code)) };
    record_build("clLinkProgram", program, start);
    program
}

fn record_wait(function: &str, wait: impl FnOnce() -> cl_int) -> cl_int {
    let start = host_time();
    let code = wait();
    weft_journal::write(&Record::Waited { function, call: Span::since(start) });
    events::poll();
    code
}

unsafe extern "C" fn clFinish(queue: cl_command_queue) -> cl_int {
    // SAFETY: the program's argument.
    record_wait("clFinish", || unsafe { below!(clFinish(queue)) })
}

unsafe extern "C" fn clWaitForEvents(count: cl_uint, events: *const cl_event) -> cl_int {
    // SAFETY: the program's arguments.
    record_wait("clWaitForEvents", || unsafe { below!(clWaitForEvents(count, events)) })
}
