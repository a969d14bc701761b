//! Launches.

use weft_runtime::cl::{cl_int, cl_uint};
use weft_runtime::{Kernel, Memory, NdRange, Queue, Result, ensure};

use crate::entry::{call, command, require_callback};
use crate::handle::Handle;
use crate::pointer::{In, Out};

/// One size for each dimension, and `unused` beyond them.
#[inline]
fn sizes(given: In<usize>, dimensions: cl_uint, unused: u64) -> Option<[u64; 3]> {
    let sizes = given.slice(dimensions as usize);
    (!sizes.is_empty()).then(|| std::array::from_fn(|axis| sizes.get(axis).map_or(unused, |&size| size as u64)))
}

/// With no global size, there are no work-items.
#[inline]
fn range(dimensions: cl_uint, offset: In<usize>, global: In<usize>) -> Result<NdRange> {
    ensure!((1..=3).contains(&dimensions), CL_INVALID_WORK_DIMENSION, "a launch cannot have {dimensions} dimensions");
    let (offset, global) = (sizes(offset, dimensions, 0), sizes(global, dimensions, 1));
    Ok(NdRange { dimensions, offset: offset.unwrap_or_default(), global: global.unwrap_or_default(), local: None })
}

command! {
    "clEnqueueNDRangeKernel", CL_COMMAND_NDRANGE_KERNEL,
    fn kernel(kernel: Handle<Kernel>, dimensions: cl_uint, offset: In<usize>, global: In<usize>, local: In<usize>)
    |work| {
        let (kernel, range) = (kernel.get()?, range(dimensions, offset, global)?);
        work.launch(&kernel, &NdRange { local: sizes(local, dimensions, 1), ..range })
    }
}

command! {
    "clEnqueueTask", CL_COMMAND_TASK,
    fn task(kernel: Handle<Kernel>)
    |work| work.launch(&*kernel.get()?, &NdRange { dimensions: 1, offset: [0; 3], global: [1; 3], local: Some([1; 3]) })
}

command! {
    "clEnqueueNativeKernel", CL_COMMAND_NATIVE_KERNEL,
    fn native(
        function: Option<extern "C" fn(*mut u8)>, arguments: In<u8>, size: usize,
        count: cl_uint, buffers: In<Handle<Memory>>, places: In<usize>,
    )
    |work| {
        let function = require_callback(function)?;
        ensure!(arguments.is_null() == (size == 0), CL_INVALID_VALUE, "the arguments and their size of {size} disagree");
        let offsets = places.list(count, "the list of places")?.iter().map(|at| at.wrapping_sub(arguments.address()));
        let buffers: Vec<_> = buffers.objects(count, "the list of buffers")?.into_iter().zip(offsets).collect();
        work.call(move |arguments| function(arguments), arguments.slice(size), &buffers)
    }
}

pub extern "C" fn suggest_group(
    queue: Handle<Queue>,
    kernel: Handle<Kernel>,
    dimensions: cl_uint,
    offset: In<usize>,
    global: In<usize>,
    suggestion: Out<usize>,
) -> cl_int {
    call("clGetKernelSuggestedLocalWorkSize", queue, || {
        let group = queue.get()?.suggest_group(&*kernel.get()?, &range(dimensions, offset, global)?)?;
        ensure!(!suggestion.is_null(), CL_INVALID_VALUE, "the pointer for the suggestion is null");
        suggestion.write_all(&group.map(|size| size as usize)[..dimensions as usize]);
        Ok(())
    })
}
