//! Shared virtual memory.

use weft_runtime::cl::{self, cl_bool, cl_int, cl_map_flags, cl_mem_migration_flags, cl_uint};
use weft_runtime::{Context, Event, Queue, SvmFreeCallback};

use crate::enqueue::{EnqueueCall, command};
use crate::entry::{call, run};
use crate::handle::{Handle, RawHandle};
use crate::pointer::{Address, InArray, Out};

pub extern "C" fn allocate(
    context: Handle<Context>,
    flags: cl::cl_svm_mem_flags,
    size: usize,
    alignment: cl_uint,
) -> Address {
    let outcome = run("clSVMAlloc", context, || context.get()?.allocate_svm_buffer(flags, size as u64, alignment));
    outcome.map_or(Address::NULL, Address::new)
}

pub extern "C" fn free(context: Handle<Context>, pointer: Address) {
    call("clSVMFree", context, || context.get()?.free_svm(pointer.get()));
}

pub unsafe extern "C" fn enqueue_free(
    queue: Handle<Queue>,
    count: cl_uint,
    pointers: InArray<u64>,
    callback: Option<extern "C" fn(RawHandle<Queue>, cl_uint, *mut u64, Address)>,
    data: Address,
    wait_count: cl_uint,
    waits: InArray<Handle<Event>>,
    event: Out<RawHandle<Event>>,
) -> cl_int {
    // SAFETY: the application passes `wait_count` events.
    let call = unsafe { EnqueueCall::new(queue, wait_count, waits, event) };
    call.enqueue("clEnqueueSVMFree", cl::CL_COMMAND_SVM_FREE, |builder| {
        let queue = queue.raw();
        let callback = callback.map(|callback| -> SvmFreeCallback {
            Box::new(move |mut pointers| callback(queue, count, pointers.as_mut_ptr(), data))
        });
        // SAFETY: the application passes `count` pointers.
        let pointers = unsafe { pointers.list(count, "the list of pointers") }?;
        builder.free_svm(pointers, callback)
    })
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
    call.blocking(blocking).delegate("clEnqueueSVMMemcpy", cl::CL_COMMAND_SVM_MEMCPY, |queue, request| {
        queue.check_svm()?;
        // SAFETY: the application lends `size` bytes at each address until the command ends.
        unsafe { queue.copy_between_pointers(request, source.get(), target.get(), size as u64) }
    })
}

command! {
    "clEnqueueSVMMemFill", CL_COMMAND_SVM_MEMFILL,
    fn fill(target: Address, pattern: InArray<u8>, pattern_size: usize, size: usize)
    |builder| {
        // SAFETY: the application passes `pattern_size` bytes.
        let pattern = unsafe { pattern.slice(pattern_size) };
        // SAFETY: the application lends `size` bytes at `target` until the command ends.
        unsafe { builder.with_svm()?.fill_svm(target.get(), pattern, size as u64) }
    }
}

command! {
    "clEnqueueSVMMap", CL_COMMAND_SVM_MAP, blocking = blocking,
    fn map(blocking: cl_bool, flags: cl_map_flags, pointer: Address, size: usize)
    |builder| builder.map_svm(flags, pointer.get(), size as u64)
}

command! {
    "clEnqueueSVMUnmap", CL_COMMAND_SVM_UNMAP,
    fn unmap(pointer: Address)
    |builder| builder.unmap_svm(pointer.get())
}

command! {
    "clEnqueueSVMMigrateMem", CL_COMMAND_SVM_MIGRATE_MEM,
    fn migrate(count: cl_uint, pointers: InArray<u64>, sizes: InArray<u64>, flags: cl_mem_migration_flags)
    |builder| {
        // SAFETY: the application passes `count` pointers.
        let pointers = unsafe { pointers.nonempty_list(count, "the list of pointers") }?;
        // SAFETY: and as many sizes, or null.
        let sizes = unsafe { sizes.slice(count as usize) };
        builder.migrate_svm(pointers, sizes, flags)
    }
}
