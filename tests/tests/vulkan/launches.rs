//! Launches that do not map to one dispatch, and kernels that need what a GPU may lack.

use weft_tests::{Local, Range, query, sys::*};

use crate::lavapipe::{Pose, has_swiftshader, on_each};

const ALL: &[Pose] = &[Pose::Itself, Pose::Integrated, Pose::Modest, Pose::Least];

#[test]
fn every_work_item_of_an_uneven_range_knows_its_place() {
    let source = "kernel void place(global int4 *out) {
        out[get_global_linear_id()] += (int4)(get_global_id(0) + 100 * get_global_id(1), get_group_id(0) + 100 * get_group_id(1),
            get_local_size(0) + 100 * get_local_size(1), get_num_groups(0) + 100 * get_enqueued_local_size(1));
    }";
    on_each(ALL, |cl| {
        let out = cl.zeroed::<[i32; 4]>(30 * 11);
        cl.kernel_with(source, "-cl-std=CL3.0").run(Range::new([30, 11]).group([4, 2]).offset([5, 7]), &[&out]);
        for (item, got) in (0..).zip(out.read()) {
            let (x, y) = (item % 30, item / 30);
            let size = if x < 28 { 4 } else { 2 } + if y < 10 { 200 } else { 100 };
            assert_eq!(got, [x + 5 + 100 * (y + 7), x / 4 + 100 * (y / 2), size, 208], "at {x}, {y}");
        }
    });
}

#[test]
fn arguments_may_pass_the_size_of_push_constants() {
    let source = "typedef struct { int values[70]; } Big;
        kernel void add(global int *out, Big big, char last) { out[get_global_id(0)] += big.values[get_global_id(0)] + last; }";
    on_each(ALL, |cl| {
        let (kernel, out) = (cl.kernel(source), cl.zeroed::<i32>(70));
        kernel.set(&[&out, &std::array::from_fn::<i32, 70, _>(|i| i as i32), &-3i8]);
        // More than the staging memory of a batch holds, where the grid is split.
        (0..100).for_each(|_| drop(kernel.try_enqueue(Range::new([70]).group([1])).unwrap()));
        assert_eq!(out.read(), (0..70).map(|i| 100 * (i - 3)).collect::<Vec<_>>());
    });
}

#[test]
fn neighbouring_work_items_store_neighbouring_bytes_and_shorts() {
    let source = "kernel void narrow(global uchar *bytes, global short *shorts, local uchar *shared) {
        int i = get_global_id(0), l = get_local_id(0);
        shared[l] = i;
        barrier(CLK_LOCAL_MEM_FENCE);
        bytes[i + 1] = shared[l ^ 1];
        shorts[i + 1] = -i;
    }";
    on_each(ALL, |cl| {
        let (bytes, shorts) = (cl.buffer(&[255u8; 202]), cl.buffer(&[9i16; 202]));
        cl.kernel(source).run(Range::new([200]).group([50]), &[&bytes, &shorts, &Local(50)]);
        assert_eq!(bytes.read(), [255].into_iter().chain((0..200).map(|i| i ^ 1)).chain([255]).collect::<Vec<_>>());
        assert_eq!(shorts.read(), [9].into_iter().chain((0..200).map(|i| -i)).chain([9]).collect::<Vec<_>>());
    });
}

#[test]
fn coherent_accesses_reach_every_type_with_and_without_the_memory_model() {
    let source = "kernel void pass(global float4 *wide, volatile global uchar *bytes, global atomic_uint *total) {
        int i = get_global_id(0);
        wide[i] = i;
        bytes[i] = i;
        barrier(CLK_GLOBAL_MEM_FENCE);
        atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, memory_order_seq_cst, memory_scope_device);
        atomic_fetch_add(total, (uint)wide[i ^ 1].w + bytes[i ^ 2] + (atomic_load(total) >> 20));
    }";
    on_each(ALL, |cl| {
        let (wide, bytes, total) = (cl.zeroed::<[f32; 4]>(128), cl.zeroed::<u8>(128), cl.zeroed::<u32>(1));
        cl.kernel_with(source, "-cl-std=CL3.0").run(Range::new([128]).group([32]), &[&wide, &bytes, &total]);
        assert_eq!(total.read(), [127 * 128]);
    });
}

#[test]
fn a_work_item_keeps_what_it_loaded_in_a_loop_that_others_are_still_in() {
    let source = "kernel void search(global int *out, global const int *sorted) {
        int found;
        do found = *sorted++; while (found < 10 * get_global_id(0));
        out[get_global_id(0)] = found;
    }";
    let swiftshader = has_swiftshader().then_some(Pose::SwiftShader);
    on_each(&[&[Pose::Itself], swiftshader.as_slice()].concat(), |cl| {
        let out = cl.zeroed::<i32>(8);
        cl.kernel(source).run(8, &[&out, &cl.buffer(&(0..30).map(|at| 3 * at + 1).collect::<Vec<i32>>())]);
        assert_eq!(out.read(), [1, 10, 22, 31, 40, 52, 61, 70]);
    });
}

#[test]
fn the_times_of_launches_are_in_order() {
    on_each(&[Pose::Itself], |_| {
        let cl = weft_tests::Cl::with_queue(CL_QUEUE_PROFILING_ENABLE);
        let (kernel, out) = (cl.kernel("kernel void count(global int *n) { *n += 1; }"), cl.zeroed::<i32>(1));
        kernel.set(&[&out]);
        let events: Vec<_> = (0..200).map(|_| kernel.try_enqueue(1).unwrap()).collect();
        assert_eq!(out.read(), [200]);
        let times = events.iter().flat_map(|event| {
            [CL_PROFILING_COMMAND_START, CL_PROFILING_COMMAND_END].map(|name| {
                // SAFETY: `query` passes a matching size and place.
                query::<u64>(|size, value, written| unsafe {
                    clGetEventProfilingInfo(event.raw(), name, size, value, written)
                })
            })
        });
        assert!(times.map(Result::unwrap).is_sorted());
    });
}

#[test]
fn too_much_private_memory_is_refused() {
    let source =
        "kernel void hoard(global int *n) { int a[100000]; for (int i = 0; i < *n; i++) a[i] = i; *n = a[n[1]]; }";
    on_each(&[Pose::Itself], |cl| {
        assert_eq!(cl.kernel(source).try_run(1, &[&cl.buffer(&[3, 1])]), Err(CL_OUT_OF_RESOURCES));
    });
}

#[test]
fn a_program_scope_variable_may_point_to_constant_data() {
    let source = "constant int table[3] = {7, 8, 9};
        constant int *global middle = table + 1;
        kernel void follow(global int *out) { *out = *middle; }";
    on_each(&[Pose::Itself, Pose::Least], |cl| {
        let kernel = cl.kernel_with(source, "-cl-std=CL3.0");
        // Each buffer would take the place of the data, had that been freed.
        let outputs = [(); 4].map(|()| {
            let out = cl.buffer(&[-1; 2]);
            kernel.run(1, &[&out]);
            out
        });
        assert_eq!(outputs.map(|out| out.read()[0]), [8; 4]);
    });
}
