//! The kernel clocks.

use weft_tests::{Cl, Range, skip_unless, sys::*};

const SCOPES: [(&str, u64); 3] = [
    ("device", CL_DEVICE_KERNEL_CLOCK_SCOPE_DEVICE_KHR),
    ("work_group", CL_DEVICE_KERNEL_CLOCK_SCOPE_WORK_GROUP_KHR),
    ("sub_group", CL_DEVICE_KERNEL_CLOCK_SCOPE_SUB_GROUP_KHR),
];

#[test]
fn each_clock_is_read_anew_and_never_falls() {
    let cl = Cl::new();
    skip_unless!(cl.has_extension("cl_khr_kernel_clock"), "no kernel clock");
    let offered: u64 = cl.device_info(CL_DEVICE_KERNEL_CLOCK_CAPABILITIES_KHR);
    assert_ne!(offered, 0);
    for (scope, _) in SCOPES.into_iter().filter(|(_, bit)| offered & bit != 0) {
        let source = format!(
            "kernel void test(global ulong4 *out) {{
                ulong first = clock_read_{scope}(), next = first;
                for (int round = 0; round < 50000 && next == first; round++) next = clock_read_{scope}();
                barrier(CLK_LOCAL_MEM_FENCE);
                uint2 words = clock_read_hilo_{scope}();
                out[get_global_id(0)] = (ulong4)(first, next, upsample(words.hi, words.lo), clock_read_{scope}());
            }}"
        );
        let out = cl.zeroed::<[u64; 4]>(64);
        cl.kernel(&source).run(Range::new([64]).group([64]), &[&out]);
        assert!(out.read().iter().all(|ticks| ticks.is_sorted() && ticks[0] < ticks[1]), "{scope}: {:?}", out.read());
    }
}
