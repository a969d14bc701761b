//! Buffers, and what all memory objects have.

use weft_runtime::cl::{self, cl_int, cl_mem_flags, cl_uint};
use weft_runtime::{Context, Memory, Result, ensure};

use crate::answer::{Answer, query, unknown};
use crate::entry::{call, create, require_callback};
use crate::handle::{Handle, RawHandle, reference_count};
use crate::pointer::{Address, In, Out, Properties};

pub unsafe extern "C" fn create_buffer(
    context: Handle<Context>,
    flags: cl_mem_flags,
    size: usize,
    host: Address,
    code: Out<cl_int>,
) -> RawHandle<Memory> {
    create("clCreateBuffer", context, code, || {
        let context = context.get()?;
        // SAFETY: the application lends `size` bytes at `host` for as long as the flags say.
        unsafe { Memory::create_buffer(&context, Vec::new(), flags, size as u64, host.get()) }
    })
}

pub unsafe extern "C" fn create_buffer_with_properties(
    context: Handle<Context>,
    properties: Properties<u64>,
    flags: cl_mem_flags,
    size: usize,
    host: Address,
    code: Out<cl_int>,
) -> RawHandle<Memory> {
    create("clCreateBufferWithProperties", context, code, || {
        let context = context.get()?;
        let properties = properties.read(cl::CL_INVALID_PROPERTY)?;
        // SAFETY: the application lends `size` bytes at `host` for as long as the flags say.
        unsafe { Memory::create_buffer(&context, properties, flags, size as u64, host.get()) }
    })
}

pub extern "C" fn create_sub_buffer(
    buffer: Handle<Memory>,
    flags: cl_mem_flags,
    kind: cl::cl_buffer_create_type,
    region: In<cl::cl_buffer_region>,
    code: Out<cl_int>,
) -> RawHandle<Memory> {
    create("clCreateSubBuffer", buffer, code, || {
        let buffer = buffer.get()?;
        ensure!(kind == cl::CL_BUFFER_CREATE_TYPE_REGION, CL_INVALID_VALUE, "{kind:#x} is no way to make a sub-buffer");
        let region = region.require("the region")?;
        buffer.create_sub_buffer(flags, region.origin as u64, region.size as u64)
    })
}

query!("clGetMemObjectInfo", info = answer_info(memory: Handle<Memory>, name: cl_uint));

fn answer_info(memory: Handle<Memory>, name: cl_uint, answer: Answer) -> Result<()> {
    let memory = memory.get()?;
    match name {
        cl::CL_MEM_TYPE => {
            answer.uint(memory.image.as_ref().map_or(cl::CL_MEM_OBJECT_BUFFER, |image| image.object_type))
        }
        cl::CL_MEM_FLAGS => answer.ulong(memory.flags),
        cl::CL_MEM_SIZE => answer.size(memory.size),
        cl::CL_MEM_HOST_PTR => answer.value(Address::new(memory.host_pointer()?)),
        cl::CL_MEM_MAP_COUNT => answer.uint(memory.map_count() as cl_uint),
        cl::CL_MEM_REFERENCE_COUNT => answer.uint(reference_count(&memory)),
        cl::CL_MEM_CONTEXT => answer.value(RawHandle::of(&memory.context)),
        cl::CL_MEM_ASSOCIATED_MEMOBJECT => answer.value(RawHandle::of_optional(memory.parent.as_ref())),
        cl::CL_MEM_OFFSET => answer.size(memory.origin()),
        cl::CL_MEM_USES_SVM_POINTER => answer.boolean(memory.uses_svm_pointer()?),
        cl::CL_MEM_PROPERTIES => answer.list(&memory.properties),
        cl::CL_MEM_DEVICE_ADDRESS_EXT => answer.list(&memory.device_addresses()?),
        _ => Err(unknown(name)),
    }
}

pub extern "C" fn set_destructor(
    memory: Handle<Memory>,
    callback: Option<extern "C" fn(RawHandle<Memory>, Address)>,
    data: Address,
) -> cl_int {
    call("clSetMemObjectDestructorCallback", memory, || {
        let handle = memory.raw();
        let memory = memory.get()?;
        let callback = require_callback(callback)?;
        memory.destructors.push(move || callback(handle, data));
        Ok(())
    })
}
