//! Shared virtual memory.

use weft_runtime::cl::{self, cl_bool, cl_int, cl_map_flags, cl_mem_migration_flags, cl_uint};
use weft_runtime::{Context, Event, Queue};

use crate::entry::{Command, attempt, call, command};
use crate::handle::Handle;
use crate::pointer::{Address, In, Out};

pub extern "C" fn allocate(
    context: Handle<Context>,
    flags: cl::cl_svm_mem_flags,
    size: usize,
    alignment: cl_uint,
) -> Address {
    let outcome = attempt("clSVMAlloc", context, || context.get()?.allocate_svm(flags, size as u64, alignment));
    Address::new(outcome.unwrap_or(0))
}

pub extern "C" fn free(context: Handle<Context>, pointer: Address) {
    call("clSVMFree", context, || context.get()?.free_svm(pointer.get()));
}

pub extern "C" fn enqueue_free(
    queue: Handle<Queue>,
    count: cl_uint,
    pointers: In<u64>,
    free: Option<extern "C" fn(Handle<Queue>, cl_uint, *mut u64, Address)>,
    data: Address,
    wait_count: cl_uint,
    waits: In<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> cl_int {
    Command::new(queue, wait_count, waits, event).enqueue("clEnqueueSVMFree", cl::CL_COMMAND_SVM_FREE, |work| {
        let free =
            free.map(|free| Box::new(move |mut list: Vec<u64>| free(queue, count, list.as_mut_ptr(), data)) as _);
        work.free_svm(pointers.list(count, "the list of pointers")?.to_vec(), free)
    })
}

command! {
    "clEnqueueSVMMemcpy", CL_COMMAND_SVM_MEMCPY, blocking = blocking,
    fn copy(blocking: cl_bool, target: Address, source: Address, size: usize)
    |work| work.copy_svm(source.get(), target.get(), size as u64)
}

command! {
    "clEnqueueSVMMemFill", CL_COMMAND_SVM_MEMFILL,
    fn fill(target: Address, pattern: In<u8>, pattern_size: usize, size: usize)
    |work| work.fill_svm(target.get(), pattern.slice(pattern_size), size as u64)
}

command! {
    "clEnqueueSVMMap", CL_COMMAND_SVM_MAP, blocking = blocking,
    fn map(blocking: cl_bool, flags: cl_map_flags, pointer: Address, size: usize)
    |work| work.map_svm(flags, pointer.get(), size as u64)
}

command! {
    "clEnqueueSVMUnmap", CL_COMMAND_SVM_UNMAP,
    fn unmap(pointer: Address)
    |work| work.unmap_svm(pointer.get())
}

command! {
    "clEnqueueSVMMigrateMem", CL_COMMAND_SVM_MIGRATE_MEM,
    fn migrate(count: cl_uint, pointers: In<u64>, sizes: In<u64>, flags: cl_mem_migration_flags)
    |work| {
        let pointers = pointers.filled_list(count, "the list of pointers")?.iter().copied();
        work.migrate_svm(pointers.zip(sizes.slice(count as usize).iter().copied().chain(std::iter::repeat(0))), flags)
    }
}
