//! Private arrays of any size either work or get an error, whatever stack the calling thread has.

use std::thread;

use weft_tests::{Cl, Range, sys::CL_OUT_OF_RESOURCES};

use crate::child;

/// Keeps `WORDS` words for each work-item, across a barrier if `WAIT` is one.
const KEEP: &str = "
    kernel void keep(global uint *a, uint step) {
        uint words[WORDS];
        for (uint i = 0; i < WORDS; i += step) words[i] = a[get_global_id(0)] + i;
        WAIT;
        a[get_global_id(0)] = words[get_global_id(0) * step % WORDS / step * step];
    }";

const WAITS: [&str; 2] = ["-DWAIT=", "-DWAIT=barrier(CLK_GLOBAL_MEM_FENCE)"];

#[test]
fn megabytes_of_private_memory_work_from_a_small_stack() {
    child().run(|| {
        let cl = Cl::new();
        for wait in WAITS {
            let (kernel, a) = (cl.kernel_with(KEEP, &format!("-DWORDS=300000 {wait}")), cl.buffer(&[5u32; 128]));
            let small = thread::Builder::new().stack_size(128 << 10);
            let launch = || kernel.run(Range::new([128]).group([32]), &[&a, &1000]);
            thread::scope(|scope| small.spawn_scoped(scope, launch).unwrap().join().unwrap());
            assert!(a.read().into_iter().eq((0..128).map(|item| 5 + item * 1000)));
        }
    });
}

#[test]
fn private_memory_that_cannot_be_had_is_an_error() {
    child().run(|| {
        let cl = Cl::new();
        let (kernel, a) = (cl.kernel_with(KEEP, &format!("-DWORDS=250000000 {}", WAITS[1])), cl.zeroed::<u32>(4096));
        let outcome = kernel.try_run(Range::new([4096]).group([4096]), &[&a, &1_000_000]);
        assert_eq!(outcome, Err(CL_OUT_OF_RESOURCES));
        cl.kernel("kernel void one(global uint *a) { *a = 1; }").run(1, &[&a]);
        assert_eq!(a.read()[0], 1);
    });
}
