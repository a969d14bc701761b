//! The atomic functions, contended by many work-items.

use weft_tests::{Cl, Range, skip_unless};

const ITEMS: usize = 3000;

#[test]
fn old_style_atomics_lose_no_update_in_global_or_local_memory() {
    let cl = Cl::new();
    let kernel = cl.kernel(
        "kernel void test(global int *cells, global int *tickets) {
            local int count;
            int i = get_global_id(0);
            count = 0;
            barrier(CLK_LOCAL_MEM_FENCE);
            tickets[i] = atomic_inc(cells);
            atom_sub(cells + 1, i);
            atomic_min(cells + 2, 5 - i);
            atomic_max((global uint *)cells + 3, 5u - i);
            atomic_xor(cells + 4, i + 1);
            for (int seen = 0, found; (found = atomic_cmpxchg(cells + 5, seen, seen + 2)) != seen;) seen = found;
            atomic_add(&count, 3);
            barrier(CLK_LOCAL_MEM_FENCE);
            if (get_local_id(0) == 0) atomic_add(cells + 6, count);
        }",
    );
    let (cells, tickets) = (cl.zeroed::<i32>(7), cl.zeroed::<i32>(ITEMS));
    kernel.run(Range::new([ITEMS]).group([60]), &[&cells, &tickets]);
    assert_eq!(cells.read(), [3000, -4498500, -2994, -1, 3000, 6000, 9000]);
    let mut tickets = tickets.read();
    tickets.sort_unstable();
    assert!(tickets.into_iter().eq(0..3000));
}

#[test]
fn c11_atomics_work_in_every_order() {
    let cl = Cl::new();
    skip_unless!(cl.has_extension("cl_khr_int64_extended_atomics"), "no 64-bit atomics");
    let source = "kernel void test(global atomic_long *cells, global atomic_flag *flag) {
        long i = get_global_id(0);
        atomic_fetch_add_explicit(cells, i << 32, ORDER, memory_scope_device);
        atomic_fetch_min_explicit(cells + 1, -i, ORDER);
        long seen = atomic_load(cells + 2);
        while (!atomic_compare_exchange_weak_explicit(cells + 2, &seen, seen + 3, ORDER, memory_order_relaxed)) {}
        atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, ORDER, memory_scope_device);
        if (!atomic_flag_test_and_set_explicit(flag, ORDER)) atomic_store(cells + 3, atomic_exchange(cells + 3, 9) + 1);
    }";
    for order in ["relaxed", "acquire", "release", "acq_rel", "seq_cst"] {
        let cells = cl.zeroed::<i64>(4);
        let kernel = cl.kernel_with(source, &format!("-cl-std=CL3.0 -DORDER=memory_order_{order}"));
        kernel.run(ITEMS, &[&cells, &cl.zeroed::<i32>(1)]);
        assert_eq!(cells.read(), [4498500 << 32, -2999, 9000, 1], "{order}");
    }
}

#[test]
fn floats_are_added_and_compared_atomically() {
    let cl = Cl::new();
    skip_unless!(cl.has_extension("cl_ext_float_atomics"), "no float atomics");
    let source = "kernel void test(global atomic_float *cells) {
        float i = get_global_id(0);
        atomic_fetch_add(cells, 0.5f);
        atomic_fetch_sub_explicit(cells + 1, i, memory_order_relaxed);
        atomic_fetch_min(cells + 2, -i);
        atomic_fetch_max(cells + 3, i);
    }";
    let cells = cl.zeroed::<f32>(4);
    cl.kernel_with(source, "-cl-std=CL3.0").run(ITEMS, &[&cells]);
    assert_eq!(cells.read(), [1500.0, -4498500.0, -2999.0, 2999.0]);
}
