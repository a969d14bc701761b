//! A context over servers and the local CPU.

use std::ptr::{null, null_mut};

use weft_tests::sys::*;
use weft_tests::{Child, Code, Owned, Plain, build_folder, check, create, devices, status};

use crate::calls::{enqueue, memory};

/// The command that serves this build's CPU device.
pub fn serve_command() -> String {
    let weft = weft_tests::command(build_folder().join("weft"));
    let words = [weft.get_program()].into_iter().chain(weft.get_args());
    let quoted: Vec<_> = words.map(|word| format!("\"{}\"", word.display())).collect();
    format!("{}{} serve --stdio", if cfg!(windows) { "" } else { "env WEFT_DEVICES=cpu " }, quoted.join(" "))
}

/// A child whose devices are those of the servers that it can reach, and then the CPU.
pub fn with_servers(entries: &[&str]) -> Child {
    Child::new().env("WEFT_DEVICES", "remote,cpu").env("WEFT_REMOTES", entries.join(";"))
}

pub fn with_sound_servers(count: usize) -> Child {
    with_servers(&vec![format!("exec:{}", serve_command()).as_str(); count])
}

/// Every device in one context, with a queue on each, and one kernel.
pub struct Cluster {
    pub queues: Vec<Owned>,
    pub context: Owned,
    kernel: Owned,
}

const SOURCE: &std::ffi::CStr = c"
    kernel void advance(global uint *a, uint rounds) {
        uint x = a[get_global_id(0)];
        for (uint i = 0; i < rounds; i++) x = x * 1664525 + 1013904223;
        a[get_global_id(0)] = x;
    }";

/// What the kernel does to one element.
pub fn advanced(value: u32, rounds: u32) -> u32 {
    (0..rounds).fold(value, |x, _| x.wrapping_mul(1664525).wrapping_add(1013904223))
}

impl Cluster {
    pub fn new() -> Self {
        let all = devices(CL_DEVICE_TYPE_ALL);
        unsafe {
            let context =
                create(|code| clCreateContext(null(), all.len() as u32, all.as_ptr(), None, null_mut(), code)).unwrap();
            let queue =
                |&device| create(|code| clCreateCommandQueueWithProperties(context, device, null(), code)).unwrap();
            let queues = all.iter().map(queue).map(|queue| Owned::new(queue, clReleaseCommandQueue)).collect();
            let program = create(|code| clCreateProgramWithSource(context, 1, &SOURCE.as_ptr(), null(), code)).unwrap();
            check(clBuildProgram(program, 0, null(), null(), None, null_mut()));
            let kernel = create(|code| clCreateKernel(program, c"advance".as_ptr(), code)).unwrap();
            check(clReleaseProgram(program));
            Self { queues, context: Owned::new(context, clReleaseContext), kernel: Owned::new(kernel, clReleaseKernel) }
        }
    }

    pub fn buffer(&self, values: &[u32]) -> Owned {
        let (size, host) = (size_of_val(values), values.as_ptr().cast_mut().cast());
        memory(|code| unsafe { clCreateBuffer(self.context.raw(), CL_MEM_COPY_HOST_PTR, size, host, code) }).unwrap()
    }

    /// Starts the kernel on the first `count` elements.
    pub fn advance(
        &self,
        device: usize,
        buffer: &Owned,
        count: usize,
        rounds: u32,
        waits: &[&Owned],
    ) -> Result<Owned, Code> {
        let (queue, kernel) = (self.queues[device].raw(), self.kernel.raw());
        unsafe {
            check(clSetKernelArg(kernel, 0, 8, [buffer.raw()].as_ptr().cast()));
            check(clSetKernelArg(kernel, 1, 4, (&raw const rounds).cast()));
            enqueue(waits, |waits, list, event| {
                clEnqueueNDRangeKernel(queue, kernel, 1, null(), &count, null(), waits, list, event)
            })
        }
    }

    pub fn read<T: Plain>(&self, device: usize, buffer: &Owned, count: usize) -> Result<Vec<T>, Code> {
        let mut values = vec![T::zeroed(); count];
        let (queue, size, place) = (self.queues[device].raw(), size_of_val(&*values), values.as_mut_ptr().cast());
        status(unsafe { clEnqueueReadBuffer(queue, buffer.raw(), CL_TRUE, 0, size, place, 0, null(), null_mut()) })
            .map(|()| values)
    }
}
