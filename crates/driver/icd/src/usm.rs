//! cl_intel_unified_shared_memory, by which SYCL allocates.

use std::sync::Arc;

use weft_runtime::cl::{self, cl_bool, cl_int, cl_mem_migration_flags, cl_uint};
use weft_runtime::{
    Context, Device, Event, Kernel, Queue, Result, SvmCapabilities, SvmRequest, SvmType, Value, ensure,
};

use crate::answer::{Answer, only_if, query, unknown};
use crate::enqueue::{EnqueueCall, command};
use crate::entry::{call, create_pointer};
use crate::handle::{Handle, RawHandle};
use crate::pointer::{Address, InArray, Out, Properties, property};

const PLACEMENTS: u64 = cl::CL_MEM_ALLOC_INITIAL_PLACEMENT_DEVICE_INTEL | cl::CL_MEM_ALLOC_INITIAL_PLACEMENT_HOST_INTEL;

/// The queries of clGetDeviceInfo.
pub fn device_info(device: &Arc<Device>, name: cl_uint, answer: Answer) -> Option<Result<()>> {
    let kind = match name {
        _ if !SvmType::Device.is_offered_by(device) => return None,
        cl::CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL => SvmType::Host,
        cl::CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL => SvmType::Device,
        cl::CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL => SvmType::Shared,
        // Only a device that reaches all of the host's memory reaches what another has shared with the host.
        cl::CL_DEVICE_CROSS_DEVICE_SHARED_MEM_CAPABILITIES_INTEL
        | cl::CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL => SvmType::System,
        _ => return None,
    };
    let bits = [
        (SvmCapabilities::DEVICE_READ, cl::CL_UNIFIED_SHARED_MEMORY_ACCESS_INTEL),
        (SvmCapabilities::DEVICE_ATOMIC_ACCESS, cl::CL_UNIFIED_SHARED_MEMORY_ATOMIC_ACCESS_INTEL),
        (SvmCapabilities::CONCURRENT_ACCESS, cl::CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ACCESS_INTEL),
        (SvmCapabilities::CONCURRENT_ATOMIC_ACCESS, cl::CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ATOMIC_ACCESS_INTEL),
    ];
    let capabilities = kind.capabilities(device);
    Some(answer.ulong(bits.into_iter().map(|(capability, bit)| only_if(capabilities.contains(capability), bit)).sum()))
}

/// The flags are hints, which are checked and kept for the query.
fn read_properties(properties: Properties<u64>, kind: SvmType) -> Result<Vec<u64>> {
    let list = properties.read(cl::CL_INVALID_PROPERTY)?;
    for &[name, flags] in list.as_chunks().0 {
        ensure!(name == cl::CL_MEM_ALLOC_FLAGS_INTEL, CL_INVALID_PROPERTY, "{name:#x} is no property of an allocation");
        let are_known = flags & !(PLACEMENTS | cl::CL_MEM_ALLOC_WRITE_COMBINED_INTEL) == 0;
        ensure!(are_known, CL_INVALID_PROPERTY, "{flags:#x} has bits that are no flags of an allocation");
        let may_place = kind == SvmType::Shared || flags & PLACEMENTS == 0;
        ensure!(may_place, CL_INVALID_PROPERTY, "a {kind} allocation takes no initial placement");
        ensure!(flags & PLACEMENTS != PLACEMENTS, CL_INVALID_PROPERTY, "both initial placements are given");
    }
    Ok(list)
}

fn allocate(
    context: Handle<Context>,
    device: Handle<Device>,
    properties: Properties<u64>,
    mut request: SvmRequest,
) -> Result<u64> {
    let context = context.get()?;
    let device = if request.kind == SvmType::Device { Some(device.get()?) } else { device.get_optional()? };
    request.device = device.as_deref().cloned();
    request.properties = read_properties(properties, request.kind)?;
    context.allocate_svm(request)
}

pub extern "C" fn allocate_on_host(
    context: Handle<Context>,
    properties: Properties<u64>,
    size: usize,
    alignment: cl_uint,
    code: Out<cl_int>,
) -> Address {
    let request = SvmRequest::new(SvmType::Host, size as u64, alignment.into());
    create_pointer("clHostMemAllocINTEL", context, code, || allocate(context, Handle::NULL, properties, request))
}

pub extern "C" fn allocate_on_device(
    context: Handle<Context>,
    device: Handle<Device>,
    properties: Properties<u64>,
    size: usize,
    alignment: cl_uint,
    code: Out<cl_int>,
) -> Address {
    let request = SvmRequest::new(SvmType::Device, size as u64, alignment.into());
    create_pointer("clDeviceMemAllocINTEL", context, code, || allocate(context, device, properties, request))
}

pub extern "C" fn allocate_shared(
    context: Handle<Context>,
    device: Handle<Device>,
    properties: Properties<u64>,
    size: usize,
    alignment: cl_uint,
    code: Out<cl_int>,
) -> Address {
    let request = SvmRequest::new(SvmType::Shared, size as u64, alignment.into());
    create_pointer("clSharedMemAllocINTEL", context, code, || allocate(context, device, properties, request))
}

pub extern "C" fn free(context: Handle<Context>, pointer: Address) -> cl_int {
    call("clMemFreeINTEL", context, || context.get()?.free_svm(pointer.get()))
}

pub extern "C" fn free_when_idle(context: Handle<Context>, pointer: Address) -> cl_int {
    call("clMemBlockingFreeINTEL", context, || context.get()?.free_svm_when_idle(pointer.get()))
}

query!("clGetMemAllocInfoINTEL", info = answer_info(context: Handle<Context>, pointer: Address, name: cl_uint));

fn answer_info(context: Handle<Context>, pointer: Address, name: cl_uint, answer: Answer) -> Result<()> {
    const FLAGS: cl_uint = cl::CL_MEM_ALLOC_FLAGS_INTEL as cl_uint;
    let allocation = context.get()?.svm_at(pointer.get());
    let type_number = match allocation.as_ref().map(|allocation| allocation.request.kind) {
        Some(SvmType::Host) => cl::CL_MEM_TYPE_HOST_INTEL,
        Some(SvmType::Device) => cl::CL_MEM_TYPE_DEVICE_INTEL,
        Some(SvmType::Shared) => cl::CL_MEM_TYPE_SHARED_INTEL,
        _ => cl::CL_MEM_TYPE_UNKNOWN_INTEL,
    };
    let allocation = allocation.filter(|_| type_number != cl::CL_MEM_TYPE_UNKNOWN_INTEL);
    let request = allocation.as_ref().map(|allocation| &allocation.request);
    match name {
        cl::CL_MEM_ALLOC_TYPE_INTEL => answer.uint(type_number),
        cl::CL_MEM_ALLOC_BASE_PTR_INTEL => answer.size(allocation.map_or(0, |allocation| allocation.bounds.start)),
        cl::CL_MEM_ALLOC_SIZE_INTEL => answer.size(request.map_or(0, |request| request.size)),
        cl::CL_MEM_ALLOC_DEVICE_INTEL => {
            answer.value(RawHandle::of_optional(request.and_then(|request| request.device.as_ref())))
        }
        FLAGS => answer.ulong(request.and_then(|request| property(&request.properties, FLAGS.into())).unwrap_or(0)),
        _ => Err(unknown(name)),
    }
}

pub extern "C" fn set_argument(kernel: Handle<Kernel>, index: cl_uint, pointer: Address) -> cl_int {
    call("clSetKernelArgMemPointerINTEL", kernel, || {
        kernel.get()?.set_argument(index, Value::UsmPointer(pointer.get()))
    })
}

fn check_pointer(pointer: Address, name: &str) -> Result<()> {
    ensure!(pointer.get() != 0, CL_INVALID_VALUE, "the {name} is null");
    Ok(())
}

command! {
    "clEnqueueMemFillINTEL", CL_COMMAND_MEMFILL_INTEL,
    fn fill(target: Address, pattern: InArray<u8>, pattern_size: usize, size: usize)
    |builder| {
        check_pointer(target, "destination")?;
        ensure!(!pattern.is_null(), CL_INVALID_VALUE, "the pattern is null");
        // SAFETY: the application passes `pattern_size` bytes.
        let pattern = unsafe { pattern.slice(pattern_size) };
        // SAFETY: the application lends `size` bytes at `target` until the command ends.
        unsafe { builder.fill_svm(target.get(), pattern, size as u64) }
    }
}

command! {
    "clEnqueueMemsetINTEL", CL_COMMAND_MEMFILL_INTEL,
    fn set(target: Address, value: cl_int, size: usize)
    |builder| {
        check_pointer(target, "destination")?;
        // SAFETY: the application lends `size` bytes at `target` until the command ends.
        unsafe { builder.fill_svm(target.get(), &[value as u8], size as u64) }
    }
}

pub unsafe extern "C" fn copy(
    queue: Handle<Queue>,
    blocking: cl_bool,
    target: Address,
    source: Address,
    size: usize,
    wait_count: cl_uint,
    waits: InArray<Handle<Event>>,
    event: Out<RawHandle<Event>>,
) -> cl_int {
    // SAFETY: the application passes `wait_count` events.
    let call = unsafe { EnqueueCall::new(queue, wait_count, waits, event) };
    call.blocking(blocking).delegate("clEnqueueMemcpyINTEL", cl::CL_COMMAND_MEMCPY_INTEL, |queue, request| {
        check_pointer(target, "destination")?;
        check_pointer(source, "source")?;
        // SAFETY: the application lends `size` bytes at each address until the command ends.
        unsafe { queue.copy_between_pointers(request, source.get(), target.get(), size as u64) }
    })
}

command! {
    "clEnqueueMigrateMemINTEL", CL_COMMAND_MIGRATEMEM_INTEL,
    fn migrate(pointer: Address, size: usize, flags: cl_mem_migration_flags)
    |builder| builder.hint_usm(pointer.get(), size as u64, flags)
}

command! {
    "clEnqueueMemAdviseINTEL", CL_COMMAND_MEMADVISE_INTEL,
    fn advise(pointer: Address, size: usize, advice: cl_uint)
    |builder| {
        ensure!(advice == 0, CL_INVALID_VALUE, "{advice:#x} is no advice: the extension defines none yet");
        builder.hint_usm(pointer.get(), size as u64, 0)
    }
}
