//! What tuned code may assume of a pointer's object.

use std::ptr;

use weft_tests::{check, sys::*};

use crate::with_tuned_code;

#[test]
fn a_buffer_can_be_reached_by_its_address_too() {
    let ways = ["(global uint *)address", "(global uint *)0 + address / 4", "(global uint *)(address + 8) - 2"];
    with_tuned_code(|cl| {
        for way in ways {
            let kernel = cl.kernel(&format!(
                "kernel void twice(global uint *buffer, ulong address, global uint *out) {{
                    size_t i = get_global_id(0);
                    buffer[i] = 1;
                    ({way})[i] = 2;
                    out[i] = buffer[i];
                }}"
            ));
            let mut memory = vec![0u32; 256];
            let (start, out) = (memory.as_mut_ptr(), cl.zeroed::<u32>(256));
            let buffer = unsafe { cl.try_buffer(CL_MEM_USE_HOST_PTR, 256, start) }.unwrap();
            kernel.run(256, &[&buffer, &(start as u64), &out]);
            assert_eq!(out.read(), [2; 256], "{way}");
        }
    });
}

#[test]
fn nothing_is_read_past_a_pointer_to_the_end_of_an_allocation() {
    const COUNT: usize = 1 << 18;
    const PAGE: usize = 4096;
    let source = "
        kernel void look_back(global const int *distance, global uint *out, global const uint *last) {
            int i = get_global_id(0), d = distance[i];
            if (d > 0) {
                global const uint *p = last - d;
                uint sum = p[0] + p[1] + p[40] + p[41];
                for (int j = 0; j < 20; j++) sum = (sum ^ sum >> 7) * 77u;
                out[i] = sum;
            }
        }";
    with_tuned_code(|cl| unsafe {
        let data = clSVMAlloc(cl.context(), CL_MEM_READ_WRITE, 4 * COUNT + 2 * PAGE, 0).cast::<u32>();
        let fence = data.add(COUNT).map_addr(|address| address.next_multiple_of(PAGE));
        ptr::write_bytes(data, 0, fence.offset_from(data) as usize);
        weft_tests::system::fence(fence.cast(), PAGE, true);

        let distances: Vec<i32> = (0..1024).map(|i| if i % 3 == 0 { 0 } else { i + 48 }).collect();
        let (kernel, out) = (cl.kernel(source), cl.buffer(&[1u32; 1024]));
        check(clSetKernelArgSVMPointer(kernel.raw(), 2, fence.sub(1).cast()));
        kernel.run(1024, &[&cl.buffer(&distances), &out]);
        assert!(out.read().into_iter().eq(distances.iter().map(|&distance| u32::from(distance == 0))));

        weft_tests::system::fence(fence.cast(), PAGE, false);
        clSVMFree(cl.context(), data.cast());
    });
}

/// The difference of two pointers is an exact shift, which would drop bits in the idle first lane.
#[test]
fn a_promise_that_fails_in_an_idle_lane_spoils_no_other() {
    let source = "
        kernel void blocks(global int *out, global const int *in) {
            uint i = get_global_id(0);
            if ((~i & 15) == 0) out[i] = in[(global const int4 *)((global const char *)in + (i ^ 15)) - (global const int4 *)in];
        }";
    with_tuned_code(|cl| {
        let out = cl.zeroed::<i32>(256);
        cl.kernel(source).run(256, &[&out, &cl.buffer(&(100..116).collect::<Vec<i32>>())]);
        assert!(out.read().into_iter().eq((0..256).map(|i| if i % 16 == 15 { 100 + i / 16 } else { 0 })));
    });
}
