//! Builds and launches a case on the device under test.

use std::{ffi::c_void, mem, ptr, thread, time::Duration};

use weft_tests::{Cl, Fenced, Kernel, Local, Owned, check, create, query, status, sys::*};

use crate::{
    capabilities::{Capabilities, Capability},
    case::{Argument, Case},
    memory::{IMAGE_SIDE, INPUTS, Memory, PIXELS},
};

/// Before the last of several launches, a driver gets this long to finish the code that it makes in the background.
const TUNING_TIME: Duration = Duration::from_secs(1);

/// A multiple of every page size.
const FENCE: usize = 64 << 10;

/// The bytes of a [`Memory`]. On a CPU an inaccessible page follows them.
struct Storage {
    memory: &'static Memory,
    buffer: Fenced<u8>,
    /// Where SVM pointers to it start. For an input that is a copy from `clSVMAlloc`, and for an output system SVM.
    address: *mut c_void,
}

struct Images {
    integers: Owned,
    colors: Owned,
    sampler: Owned,
}

pub struct Bench {
    inputs: Vec<Storage>,
    images: Option<Images>,
    pub capabilities: Capabilities,
    cl: Cl,
}

fn store(cl: &Cl, memory: &'static Memory, contents: &[u8]) -> Storage {
    let buffer = cl.fenced(contents);
    // SAFETY: `query` passes a matching size and place.
    let ask = |size, value, written| unsafe { clGetMemObjectInfo(buffer.raw(), CL_MEM_HOST_PTR, size, value, written) };
    let address = query(ask).expect("clGetMemObjectInfo");
    Storage { memory, buffer, address }
}

/// A copy that lasts as long as the process. An allocation may have an inaccessible page after it, but no call can ask
/// for one, so the end of a larger allocation stands in for it.
fn allocate_svm(cl: &Cl, contents: &[u8], is_fenced: bool) -> *mut c_void {
    let size = contents.len();
    // SAFETY: the copy and the fence lie within the allocation, which is never freed, and the copying blocks.
    unsafe {
        let allocation = clSVMAlloc(cl.context(), CL_MEM_READ_WRITE, size + 2 * FENCE, 0);
        assert!(!allocation.is_null(), "clSVMAlloc");
        let end = allocation.add(size).map_addr(|address| address.next_multiple_of(FENCE));
        let (start, from) = (end.sub(size), contents.as_ptr().cast());
        check(clEnqueueSVMMemcpy(cl.queue(), CL_TRUE, start, from, size, 0, ptr::null(), ptr::null_mut()));
        if is_fenced {
            weft_tests::system::fence(end, FENCE, true);
        }
        start
    }
}

fn image(cl: &Cl, channel_type: u32) -> Owned {
    let format = cl_image_format { image_channel_order: CL_RGBA, image_channel_data_type: channel_type };
    let mut pixels = PIXELS.contents(PIXELS.input_size());
    let (flags, pixels) = (CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, pixels.as_mut_ptr().cast());
    // SAFETY: zeros are a description's defaults, the pixels fill the image, and the new handle gets one owner.
    unsafe {
        let (image_width, image_height) = (IMAGE_SIDE, IMAGE_SIDE);
        let shape = cl_image_desc { image_type: CL_MEM_OBJECT_IMAGE2D, image_width, image_height, ..mem::zeroed() };
        let image = create(|code| clCreateImage(cl.context(), flags, &format, &shape, pixels, code));
        Owned::new(image.expect("clCreateImage"), clReleaseMemObject)
    }
}

fn sampler(cl: &Cl) -> Owned {
    let list = [CL_SAMPLER_NORMALIZED_COORDS, CL_FALSE, CL_SAMPLER_ADDRESSING_MODE, CL_ADDRESS_CLAMP_TO_EDGE, 0];
    let list = list.map(cl_sampler_properties::from);
    // SAFETY: the list is terminated; the new handle gets one owner.
    unsafe {
        let sampler = create(|code| clCreateSamplerWithProperties(cl.context(), list.as_ptr(), code));
        Owned::new(sampler.expect("clCreateSamplerWithProperties"), clReleaseSampler)
    }
}

impl Bench {
    pub fn new(cl: Cl) -> Self {
        let capabilities = Capabilities::of(&cl);
        let input = |memory: &'static Memory| {
            let contents = memory.contents(memory.input_size());
            let storage = store(&cl, memory, &contents);
            if !capabilities.has(Capability::Svm) {
                return storage;
            }
            Storage { address: allocate_svm(&cl, &contents, capabilities.has(Capability::Cpu)), ..storage }
        };
        let images = capabilities.has(Capability::Images).then(|| Images {
            integers: image(&cl, CL_UNSIGNED_INT8),
            colors: image(&cl, CL_UNORM_INT8),
            sampler: sampler(&cl),
        });
        Self { inputs: INPUTS.iter().map(input).collect(), images, capabilities, cl }
    }

    /// The results of the first launch, and of the first later one that differs; or why there are none.
    pub fn run(&self, case: &Case, options: &str, launches: usize) -> Result<Vec<u8>, String> {
        let options = format!("-cl-std=CL3.0 -w {} {options}", case.launch.options.join(" "));
        let program = self.cl.try_build(&case.source, &options);
        let kernel = program.map_err(|failure| format!("the build failed: {}", failure.log))?.kernel("generated");
        let first_contents = case.first_contents();
        let outputs = case.outputs().map(|(memory, range)| store(&self.cl, memory, &first_contents[range]));
        let outputs: Vec<_> = outputs.collect();
        for (index, argument) in (0..).zip(&case.arguments) {
            self.pass(&kernel, index, argument, &outputs).map_err(|code| format!("argument {index} gave {code}"))?;
        }

        let launch = || {
            let range = case.launch.range.clone();
            kernel.try_run(range, &[]).map_err(|code| format!("the launch failed with {code}"))?;
            let mut results = first_contents.clone();
            for (output, (_, range)) in outputs.iter().zip(case.outputs()) {
                results[range].copy_from_slice(&output.buffer.read());
            }
            Ok::<_, String>(results)
        };
        let first = launch()?;
        for left in (1..launches).rev() {
            if left == 1 {
                thread::sleep(TUNING_TIME);
            }
            for (output, (_, range)) in outputs.iter().zip(case.outputs()) {
                output.buffer.write(&first_contents[range]);
            }
            let later = launch()?;
            if later != first {
                return Ok([first, later].concat());
            }
        }
        Ok(first)
    }

    fn pass(&self, kernel: &Kernel, index: u32, argument: &Argument, outputs: &[Storage]) -> Result<(), cl_int> {
        let storage = |memory| self.inputs.iter().chain(outputs).find(|it| it.memory == memory).expect("its storage");
        let images = || self.images.as_ref().ok_or(CL_INVALID_OPERATION);
        match argument {
            Argument::Buffer(memory) => kernel.try_set(index, &*storage(*memory).buffer),
            Argument::Address(memory) => kernel.try_set(index, &(storage(*memory).address as u64)),
            Argument::Image => kernel.try_set(index, &images()?.integers),
            Argument::Colors => kernel.try_set(index, &images()?.colors),
            Argument::Sampler => kernel.try_set(index, &images()?.sampler),
            Argument::Local(bytes) => kernel.try_set(index, &Local(*bytes)),
            Argument::Pointer(memory, bytes) => {
                let pointer = storage(*memory).address.wrapping_byte_add(*bytes);
                // SAFETY: it points into memory that outlives the launches.
                status(unsafe { clSetKernelArgSVMPointer(kernel.raw(), index, pointer) })
            }
            Argument::Value(_, words) => {
                // SAFETY: the words have that size.
                status(unsafe { clSetKernelArg(kernel.raw(), index, size_of_val(&words[..]), words.as_ptr().cast()) })
            }
        }
    }
}
