//! Work-items that reach one barrier or collective by different paths meet there.

use weft_tests::{Cl, Range, skip_unless};

use crate::{GROUP_SIZES, allowed, in_each_tier};

/// Each round takes the least label one place along the row. `STEP` is the part between the first and the last barrier.
const SPREAD: &str = "
    #define SYNC barrier(CLK_LOCAL_MEM_FENCE)
    #define STEP SYNC; uint best = min(row[i], row[max(i - 1, 0)]); SYNC; dirty = best < row[i]; row[i] = best; SYNC
    kernel void spread(global uint *labels, int rounds) {
        local uint row[128];
        int i = get_local_id(0);
        row[i] = labels[i];
        bool dirty = true;
        LOOP
        labels[i] = row[i];
    }";

/// Ways to make `rounds` rounds, in which the paths to the barriers differ between work-items.
const LOOPS: [&str; 6] = [
    "for (;;) { if (dirty) labels[i] = row[i]; STEP; if (--rounds == 0) break; }",
    "do { if (dirty) labels[i] = row[i]; STEP; } while (--rounds);",
    "while (rounds--) { if (dirty) labels[i] = row[i]; STEP; if (dirty) continue; labels[i] = 0; }",
    "write: labels[i] = row[i]; step: { STEP; } if (--rounds) { if (dirty) goto write; goto step; }",
    "while (rounds) { labels[i] = row[i]; do { STEP; } while (--rounds && !dirty); }",
    "for (int n = 0; rounds; n++) { if ((n + i) % 3) continue; STEP; rounds--; }",
];

#[test]
fn barriers_meet_whatever_the_shape_of_their_loop() {
    in_each_tier(|cl, options| {
        for shape in LOOPS {
            let kernel = cl.kernel_with(&SPREAD.replace("LOOP", shape), options);
            for size in allowed(&kernel, &GROUP_SIZES) {
                let rounds = size as u32 / 2;
                let labels = cl.buffer(&(1..=size as u32).collect::<Vec<_>>());
                kernel.run(Range::new([size]).group([size]), &[&labels, &rounds]);
                let wanted: Vec<_> = (0..size as u32).map(|i| i.saturating_sub(rounds) + 1).collect();
                assert_eq!(labels.read(), wanted, "{shape} in a group of {size}");
            }
        }
    });
}

#[test]
fn collectives_have_all_their_work_items_whatever_the_shape_of_their_loop() {
    skip_unless!(Cl::new().has_extension("cl_khr_subgroups"), "the device has no sub-groups");
    let source = "
        #define STEP missed += MISSING; dirty = (i * 7 + rounds) % 5 == 0
        kernel void count(global uint *labels, int rounds) {
            uint i = get_local_id(0), missed = 0, row[64];
            row[i] = i;
            bool dirty = true;
            LOOP
            labels[i] = missed;
        }";
    let counts = ["get_sub_group_size() - sub_group_reduce_add(1)", "64 - work_group_reduce_add(1)"];
    in_each_tier(|cl, options| {
        for (shape, missing) in LOOPS.iter().flat_map(|shape| counts.map(|missing| (shape, missing))) {
            let out = cl.buffer(&[1u32; 64]);
            let kernel = cl.kernel_with(&source.replace("LOOP", shape).replace("MISSING", missing), options);
            kernel.run(Range::new([64]).group([64]), &[&out, &9]);
            assert_eq!(out.read(), [0; 64], "{missing} in {shape}");
        }
    });
}

#[test]
fn a_private_value_is_the_same_on_both_sides_of_a_barrier() {
    let source = "
        kernel void keep(volatile global uint *counter, global uint *out, int which) {
            uint i = get_global_id(0), room[48];
            private uint *aligned = (private uint *)(((uintptr_t)room & ~(uintptr_t)63) + 64);
            for (int at = 0; at <= which; at++) aligned[at] = i * 10 + at;
            uint seen = READ;
            out[i] = seen;
            atomic_inc(counter);
            barrier(CLK_GLOBAL_MEM_FENCE);
            out[i] -= seen;
        }";
    let atomic = "atomic_load_explicit((global atomic_uint *)counter, memory_order_relaxed, memory_scope_work_group)";
    in_each_tier(|cl, options| {
        for read in [atomic, "*counter", "atomic_or(counter, 0)", "aligned[which]"] {
            let (counter, out) = (cl.zeroed::<u32>(1), cl.zeroed::<u32>(128));
            let kernel = cl.kernel_with(&source.replace("READ", read), options);
            kernel.run(Range::new([128]).group([128]), &[&counter, &out, &3]);
            assert_eq!(out.read(), [0; 128], "{read}");
        }
    });
}

#[test]
fn a_private_variable_keeps_any_alignment_across_a_barrier() {
    skip_unless!(Cl::new().is_cpu(), "the device is no CPU");
    let source = "
        kernel void place(global ulong *out) {
            volatile int line[3] __attribute__((aligned(1024)));
            size_t i = get_global_id(0);
            line[i % 3] = 1;
            out[i] = (uintptr_t)line;
            barrier(CLK_GLOBAL_MEM_FENCE);
            out[i] += line[i % 3];
        }";
    in_each_tier(|cl, options| {
        let out = cl.zeroed::<u64>(128);
        cl.kernel_with(source, options).run(Range::new([128]).group([128]), &[&out]);
        assert!(out.read().iter().all(|address| address % 1024 == 1));
    });
}

/// The specification forbids this, and GPUs run it.
#[test]
fn work_items_at_different_barriers_all_end() {
    skip_unless!(Cl::new().is_cpu(), "the device is no CPU");
    let source = "
        kernel void part(global int *out) {
            int i = get_local_id(0);
            if (i < 64) { out[i] = 1; barrier(CLK_GLOBAL_MEM_FENCE); out[i] += 10; }
            else { out[i] = 2; barrier(CLK_GLOBAL_MEM_FENCE); out[i] *= 10; }
        }";
    in_each_tier(|cl, options| {
        let out = cl.zeroed::<i32>(128);
        cl.kernel_with(source, options).run(Range::new([128]).group([128]), &[&out]);
        assert_eq!(out.read(), [[11; 64], [20; 64]].concat());
    });
}
