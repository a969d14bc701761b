//! Contexts.

use std::ffi::{CString, c_char};
use std::sync::Arc;

use weft_runtime::cl::{self, cl_context_properties, cl_device_type, cl_int, cl_uint};
use weft_runtime::{Context, Device, Result, ensure, fail};

use crate::answer::{Answer, unknown};
use crate::entry::{call, check_callback, create, require_callback};
use crate::handle::{Handle, handles_of, share_all};
use crate::platform::the_platform;
use crate::pointer::{Address, In, Out};

type Notify = Option<extern "C" fn(*const c_char, Address, usize, Address)>;

fn new_context(
    properties: In<cl_context_properties>,
    notify: Notify,
    data: Address,
    devices: impl FnOnce() -> Result<Vec<Arc<Device>>>,
) -> Result<Arc<Context>> {
    let properties = properties.properties(cl::CL_INVALID_PROPERTY)?;
    for &[name, value] in properties.as_chunks().0 {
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
    }
    check_callback(&notify, data)?;
    let listener = notify.map(|notify| {
        Box::new(move |sentence: &str| {
            let sentence = CString::new(sentence.replace('\0', " ")).unwrap_or_default();
            notify(sentence.as_ptr(), Address::NULL, 0, data);
        }) as _
    });
    Context::new(&devices()?, properties, listener)
}

pub extern "C" fn create_from_devices(
    properties: In<cl_context_properties>,
    count: cl_uint,
    devices: In<Handle<Device>>,
    notify: Notify,
    data: Address,
    code: Out<cl_int>,
) -> Handle<Context> {
    create("clCreateContext", Handle::<Context>::NULL, code, || {
        new_context(properties, notify, data, || share_all(devices.filled_list(count, "the device list")?))
    })
}

pub extern "C" fn create_from_type(
    properties: In<cl_context_properties>,
    types: cl_device_type,
    notify: Notify,
    data: Address,
    code: Out<cl_int>,
) -> Handle<Context> {
    create("clCreateContextFromType", Handle::<Context>::NULL, code, || {
        new_context(properties, notify, data, || the_platform().devices_of_type(types))
    })
}

pub extern "C" fn info(
    handle: Handle<Context>,
    name: cl_uint,
    room: usize,
    value: Out<u8>,
    size: Out<usize>,
) -> cl_int {
    call("clGetContextInfo", handle, || {
        let (context, answer) = (handle.get()?, Answer::new(room, value, size));
        match name {
            cl::CL_CONTEXT_REFERENCE_COUNT => answer.uint(handle.references()?),
            cl::CL_CONTEXT_NUM_DEVICES => answer.uint(context.devices.len() as cl_uint),
            cl::CL_CONTEXT_DEVICES => answer.list(&handles_of(&context.devices)),
            cl::CL_CONTEXT_PROPERTIES => answer.list(&context.properties),
            _ => Err(unknown(name)),
        }
    })
}

pub extern "C" fn set_destructor(
    context: Handle<Context>,
    callback: Option<extern "C" fn(Handle<Context>, Address)>,
    data: Address,
) -> cl_int {
    call("clSetContextDestructorCallback", context, || {
        let (object, callback) = (context.get()?, require_callback(callback)?);
        object.destructors.push(move || callback(context, data));
        Ok(())
    })
}
