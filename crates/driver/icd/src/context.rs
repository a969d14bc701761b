//! Contexts.

use std::ffi::{CString, c_char};
use std::sync::Arc;

use weft_runtime::cl::{self, cl_context_properties, cl_device_type, cl_int, cl_uint};
use weft_runtime::{Context, Device, ErrorCallback, Result, ensure, fail};

use crate::answer::{Answer, query, unknown};
use crate::entry::{call, check_callback, create, require_callback};
use crate::handle::{Handle, RawHandle, reference_count};
use crate::platform::the_platform;
use crate::pointer::{Address, InArray, Out, Properties};

type Notify = Option<extern "C" fn(*const c_char, Address, usize, Address)>;

fn check_property(name: cl_context_properties, value: cl_context_properties) -> Result<()> {
    match name {
        cl::CL_CONTEXT_PLATFORM => {
            let is_ours = value as usize == Arc::as_ptr(the_platform()).addr();
            ensure!(is_ours, CL_INVALID_PLATFORM, "{value:#x} is not Weft's platform");
        }
        cl::CL_CONTEXT_INTEROP_USER_SYNC => {
            ensure!(matches!(value, 0 | 1), CL_INVALID_PROPERTY, "{value} is neither CL_TRUE nor CL_FALSE");
        }
        _ => fail!(CL_INVALID_PROPERTY, "{name:#x} is not a context property that Weft has"),
    }
    Ok(())
}

fn new_context(
    properties: Properties<cl_context_properties>,
    notify: Notify,
    data: Address,
    find_devices: impl FnOnce() -> Result<Vec<Arc<Device>>>,
) -> Result<Arc<Context>> {
    let properties = properties.read(cl::CL_INVALID_PROPERTY)?;
    for &[name, value] in properties.as_chunks().0 {
        check_property(name, value)?;
    }
    check_callback(&notify, data)?;
    let error_callback = notify.map(|notify| -> ErrorCallback {
        Box::new(move |sentence| {
            let sentence = CString::new(sentence.replace('\0', " ")).unwrap_or_default();
            notify(sentence.as_ptr(), Address::NULL, 0, data);
        })
    });
    let devices = find_devices()?;
    Context::new(&devices, properties, error_callback)
}

pub unsafe extern "C" fn create_from_devices(
    properties: Properties<cl_context_properties>,
    count: cl_uint,
    devices: InArray<Handle<Device>>,
    notify: Notify,
    data: Address,
    code: Out<cl_int>,
) -> RawHandle<Context> {
    // SAFETY: the application passes `count` devices.
    let find_devices = || unsafe { devices.nonempty_objects(count, "the device list") };
    create("clCreateContext", Handle::<Context>::NULL, code, || new_context(properties, notify, data, find_devices))
}

pub extern "C" fn create_from_type(
    properties: Properties<cl_context_properties>,
    types: cl_device_type,
    notify: Notify,
    data: Address,
    code: Out<cl_int>,
) -> RawHandle<Context> {
    create("clCreateContextFromType", Handle::<Context>::NULL, code, || {
        new_context(properties, notify, data, || the_platform().devices_of_type(types))
    })
}

query!("clGetContextInfo", info = answer_info(context: Handle<Context>, name: cl_uint));

fn answer_info(context: Handle<Context>, name: cl_uint, answer: Answer) -> Result<()> {
    let context = context.get()?;
    match name {
        cl::CL_CONTEXT_REFERENCE_COUNT => answer.uint(reference_count(&context)),
        cl::CL_CONTEXT_NUM_DEVICES => answer.uint(context.devices.len() as cl_uint),
        cl::CL_CONTEXT_DEVICES => answer.list(&RawHandle::of_all(&context.devices)),
        cl::CL_CONTEXT_PROPERTIES => answer.list(&context.properties),
        _ => Err(unknown(name)),
    }
}

pub extern "C" fn set_destructor(
    context: Handle<Context>,
    callback: Option<extern "C" fn(RawHandle<Context>, Address)>,
    data: Address,
) -> cl_int {
    call("clSetContextDestructorCallback", context, || {
        let handle = context.raw();
        let context = context.get()?;
        let callback = require_callback(callback)?;
        context.destructors.push(move || callback(handle, data));
        Ok(())
    })
}
