//! Code that is made and dropped while other threads keep the device busy.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use weft_tests::{Child, Cl, sys::*};

const ITEMS: usize = 1 << 16;

fn filling(cl: &Cl, value: u32) -> weft_tests::Kernel {
    cl.kernel(&format!("kernel void fill(global uint *out) {{ out[get_global_id(0)] = {value}; }}"))
}

/// The number of kernels that gave another's result.
fn mix_ups(values: std::ops::Range<u32>) -> usize {
    let cl = Cl::new();
    let out = cl.zeroed::<u32>(ITEMS);
    let is_wrong = |&value: &u32| {
        filling(&cl, value).run(ITEMS, &[&out]);
        out.read() != [value; ITEMS]
    };
    values.filter(is_wrong).count()
}

#[test]
fn each_new_kernel_runs_its_own_code() {
    Child::new().env("WEFT_CACHE_SIZE", "0").env("__GL_SHADER_DISK_CACHE", "0").run(|| {
        let is_gpu = Cl::new().device_info::<cl_device_type>(CL_DEVICE_TYPE) == CL_DEVICE_TYPE_GPU;
        let (builders, each) = if is_gpu { (16, 400) } else { (4, 5) };
        let is_done = AtomicBool::new(false);
        let keep_busy = || {
            let cl = Cl::new();
            let (kernel, out) = (filling(&cl, 0), cl.zeroed::<u32>(ITEMS));
            while !is_done.load(Ordering::Relaxed) {
                kernel.run(ITEMS, &[&out]);
            }
        };
        let wrong: Vec<_> = thread::scope(|scope| {
            (0..if is_gpu { 2 } else { 1 }).for_each(|_| drop(scope.spawn(keep_busy)));
            let start = |at: u32| scope.spawn(move || mix_ups(1 + at * each..1 + (at + 1) * each));
            let threads: Vec<_> = (0..builders).map(start).collect();
            let wrong = threads.into_iter().map(|thread| thread.join().ok()).collect();
            is_done.store(true, Ordering::Relaxed);
            wrong
        });
        assert_eq!(wrong, vec![Some(0); builders as usize]);
    });
}
