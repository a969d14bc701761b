//! Launches.

use weft_runtime::cl::{cl_int, cl_uint};
use weft_runtime::{Kernel, Memory, NdRange, Queue, Result, ensure, headroom};

use crate::enqueue::command;
use crate::entry::{call, require_callback};
use crate::handle::Handle;
use crate::pointer::{InArray, OutArray};

/// The sizes given, and `unused` in the dimensions beyond them. `None` if none was given.
#[inline]
fn in_three_dimensions(sizes: &[usize], unused: u64) -> Option<[u64; 3]> {
    (!sizes.is_empty()).then(|| std::array::from_fn(|axis| sizes.get(axis).map_or(unused, |&size| size as u64)))
}

/// With no global size, there are no work-items.
///
/// # Safety
/// Each array must be null, or have a size for each dimension.
#[inline]
pub unsafe fn nd_range(
    dimensions: cl_uint,
    offset: InArray<usize>,
    global: InArray<usize>,
    local: Option<InArray<usize>>,
) -> Result<NdRange> {
    ensure!((1..=3).contains(&dimensions), CL_INVALID_WORK_DIMENSION, "a launch cannot have {dimensions} dimensions");
    // SAFETY: the caller vouches for each array.
    let read = |sizes: InArray<usize>, unused| in_three_dimensions(unsafe { sizes.slice(dimensions as usize) }, unused);
    Ok(NdRange {
        dimensions,
        offset: read(offset, 0).unwrap_or_default(),
        global: read(global, 1).unwrap_or_default(),
        local: local.and_then(|local| read(local, 1)),
    })
}

command! {
    "clEnqueueNDRangeKernel", CL_COMMAND_NDRANGE_KERNEL,
    fn kernel(
        kernel: Handle<Kernel>, dimensions: cl_uint,
        offset: InArray<usize>, global: InArray<usize>, local: InArray<usize>,
    )
    |builder| {
        let kernel = kernel.get()?;
        // SAFETY: the application passes a size for each dimension.
        let range = unsafe { nd_range(dimensions, offset, global, Some(local)) }?;
        // SAFETY: the application answers for what its kernel does.
        unsafe { builder.launch(&kernel, &range) }
    }
}

command! {
    "clEnqueueTask", CL_COMMAND_TASK,
    fn task(kernel: Handle<Kernel>)
    |builder| {
        let kernel = kernel.get()?;
        let one_item = NdRange { dimensions: 1, offset: [0; 3], global: [1; 3], local: Some([1; 3]) };
        // SAFETY: the application answers for what its kernel does.
        unsafe { builder.launch(&kernel, &one_item) }
    }
}

command! {
    "clEnqueueNativeKernel", CL_COMMAND_NATIVE_KERNEL,
    fn native(
        function: Option<extern "C" fn(*mut u8)>, arguments: InArray<u8>, size: usize,
        count: cl_uint, buffers: InArray<Handle<Memory>>, places: InArray<usize>,
    )
    |builder| {
        let function = require_callback(function)?;
        let is_consistent = arguments.is_null() == (size == 0);
        ensure!(is_consistent, CL_INVALID_VALUE, "the arguments and their size of {size} disagree");
        // SAFETY: the application passes `count` places, each the address of a buffer's slot among the arguments.
        let places = unsafe { places.list(count, "the list of places") }?;
        // SAFETY: and as many buffers.
        let buffers = unsafe { buffers.objects(count, "the list of buffers") }?;
        let offsets = places.iter().map(|place| place.wrapping_sub(arguments.address()));
        let buffers: Vec<_> = buffers.into_iter().zip(offsets).collect();
        // SAFETY: and `size` bytes of arguments.
        let arguments = unsafe { arguments.slice(size) };
        headroom::check_for_copy(arguments.len())?;
        builder.launch_native(move |arguments| function(arguments), arguments, &buffers)
    }
}

pub unsafe extern "C" fn suggest_group(
    queue: Handle<Queue>,
    kernel: Handle<Kernel>,
    dimensions: cl_uint,
    offset: InArray<usize>,
    global: InArray<usize>,
    suggestion: OutArray<usize>,
) -> cl_int {
    call("clGetKernelSuggestedLocalWorkSize", queue, || {
        let queue = queue.get()?;
        let kernel = kernel.get()?;
        // SAFETY: the application passes a size for each dimension.
        let range = unsafe { nd_range(dimensions, offset, global, None) }?;
        let group = queue.suggest_group(&kernel, &range)?.map(|size| size as usize);
        ensure!(!suggestion.is_null(), CL_INVALID_VALUE, "the pointer for the suggestion is null");
        // SAFETY: and has room for one in each.
        unsafe { suggestion.write(&group[..dimensions as usize]) };
        Ok(())
    })
}
