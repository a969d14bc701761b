//! Buffers, and what all memory objects have.

use weft_runtime::cl::{self, cl_int, cl_mem_flags, cl_uint};
use weft_runtime::{Context, Memory, ensure};

use crate::answer::{Answer, unknown};
use crate::entry::{call, create, require_callback};
use crate::handle::Handle;
use crate::pointer::{Address, In, Out};

pub extern "C" fn create_buffer(
    context: Handle<Context>,
    flags: cl_mem_flags,
    size: usize,
    host: Address,
    code: Out<cl_int>,
) -> Handle<Memory> {
    create("clCreateBuffer", context, code, || {
        Memory::create_buffer(&*context.get()?, Vec::new(), flags, size as u64, host.get())
    })
}

pub extern "C" fn create_buffer_with_properties(
    context: Handle<Context>,
    properties: In<u64>,
    flags: cl_mem_flags,
    size: usize,
    host: Address,
    code: Out<cl_int>,
) -> Handle<Memory> {
    create("clCreateBufferWithProperties", context, code, || {
        let (context, properties) = (context.get()?, properties.properties(cl::CL_INVALID_PROPERTY)?);
        Memory::create_buffer(&context, properties, flags, size as u64, host.get())
    })
}

pub extern "C" fn create_sub_buffer(
    buffer: Handle<Memory>,
    flags: cl_mem_flags,
    kind: cl::cl_buffer_create_type,
    region: In<cl::cl_buffer_region>,
    code: Out<cl_int>,
) -> Handle<Memory> {
    create("clCreateSubBuffer", buffer, code, || {
        let buffer = buffer.get()?;
        ensure!(kind == cl::CL_BUFFER_CREATE_TYPE_REGION, CL_INVALID_VALUE, "{kind:#x} is no way to make a sub-buffer");
        let region = region.require("the region")?;
        buffer.create_sub_buffer(flags, region.origin as u64, region.size as u64)
    })
}

pub extern "C" fn info(handle: Handle<Memory>, name: cl_uint, room: usize, value: Out<u8>, size: Out<usize>) -> cl_int {
    call("clGetMemObjectInfo", handle, || {
        let (memory, answer) = (handle.get()?, Answer::new(room, value, size));
        match name {
            cl::CL_MEM_TYPE => {
                answer.uint(memory.image.as_ref().map_or(cl::CL_MEM_OBJECT_BUFFER, |image| image.object_type))
            }
            cl::CL_MEM_FLAGS => answer.ulong(memory.flags),
            cl::CL_MEM_SIZE => answer.size(memory.size),
            cl::CL_MEM_HOST_PTR => answer.value(Address::new(memory.host_pointer()?)),
            cl::CL_MEM_MAP_COUNT => answer.uint(memory.map_count() as cl_uint),
            cl::CL_MEM_REFERENCE_COUNT => answer.uint(handle.references()?),
            cl::CL_MEM_CONTEXT => answer.value(Handle::of(&memory.context)),
            cl::CL_MEM_ASSOCIATED_MEMOBJECT => answer.value(Handle::of_optional(memory.parent.as_ref())),
            cl::CL_MEM_OFFSET => answer.size(memory.origin()),
            cl::CL_MEM_USES_SVM_POINTER => answer.boolean(memory.uses_svm_pointer()?),
            cl::CL_MEM_PROPERTIES => answer.list(&memory.properties),
            cl::CL_MEM_DEVICE_ADDRESS_EXT => answer.list(&memory.device_addresses()?),
            _ => Err(unknown(name)),
        }
    })
}

pub extern "C" fn set_destructor(
    memory: Handle<Memory>,
    callback: Option<extern "C" fn(Handle<Memory>, Address)>,
    data: Address,
) -> cl_int {
    call("clSetMemObjectDestructorCallback", memory, || {
        let (object, callback) = (memory.get()?, require_callback(callback)?);
        object.destructors.push(move || callback(memory, data));
        Ok(())
    })
}
