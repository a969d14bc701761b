//! What needs a GPU that runs kernels. `WEFT_DEVICES=cuda,cpu` selects one.

use weft_tests::{Child, Cl, Range, devices, skip_unless, sys::*};

/// The device under test. Any other than a CUDA GPU skips the test.
pub fn gpu() -> Cl {
    let cl = Cl::new();
    skip_unless!(cl.is_cuda(), "the device under test is no CUDA GPU");
    cl
}

pub fn fault_and_go_on() {
    let gpu = Cl::new();
    let fault = gpu.kernel("kernel void fault(ulong address) { *(global int *)address = 1; }");
    assert_eq!(fault.try_run(1, &[&8u64]), Err(CL_OUT_OF_RESOURCES));
    // SAFETY: the device is the platform's own.
    let cpu = unsafe { Cl::on(devices(CL_DEVICE_TYPE_CPU)[0], 0) };
    let number = cpu.buffer(&[20]);
    cpu.kernel("kernel void twice(global int *a) { a[0] *= 2; }").run(1, &[&number]);
    assert_eq!(number.read(), [40]);
}

#[test]
fn a_faulting_kernel_leaves_the_process_and_the_cpu_working() {
    gpu();
    Child::new().env("WEFT_DEVICES", "cuda,cpu").env("WEFT_LOG", "1").output(fault_and_go_on, |output| {
        let log = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && log.contains("a kernel faulted"), "{log}");
    });
}

#[test]
fn ids_are_right_past_the_limits_of_a_grid() {
    let cl = gpu();
    let source = "kernel void ids(global uint4 *out) {
        size_t row = get_global_id(1) - get_global_offset(1);
        out[row] = (uint4)(get_global_id(1), get_group_id(1), get_local_size(1), get_num_groups(1));
    }";
    let out = cl.zeroed::<[u32; 4]>(140_001);
    cl.kernel_with(source, "-cl-std=CL3.0").run(Range::new([1, 140_001]).group([1, 2]).offset([0, 5]), &[&out]);
    let expected = (0..140_001).map(|row| [row + 5, row / 2, if row < 140_000 { 2 } else { 1 }, 70_001]);
    assert!(out.read().into_iter().eq(expected));
}

#[test]
fn local_variables_may_pass_48_kib() {
    let cl = Cl::new();
    skip_unless!(
        cl.is_cuda() && cl.device_info::<u64>(CL_DEVICE_LOCAL_MEM_SIZE) > 62 << 10,
        "the device under test is no CUDA GPU that has as much"
    );
    let source = "kernel void reverse(global int *out, local int *given) {
        local int cells[15000];
        for (int i = get_local_id(0); i < 15000; i += 64) cells[i] = i;
        given[get_local_id(0)] = 1;
        barrier(CLK_LOCAL_MEM_FENCE);
        out[get_local_id(0)] = cells[14999 - get_local_id(0)] + given[63 - get_local_id(0)];
    }";
    let out = cl.zeroed::<i32>(64);
    cl.kernel(source).run(Range::new([64]).group([64]), &[&out, &weft_tests::Local(256)]);
    assert!(out.read().into_iter().eq((0..64).map(|index| 15_000 - index)));
}

/// The kernel takes turns, so what it loads is defined in only some of them.
#[test]
fn a_loaded_value_outlives_a_later_store_to_its_address() {
    let cl = gpu();
    let source = "kernel void keep(global uint *out) {
        local uint count, total;
        if (get_local_id(0) == 0) count = total = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        uint rounds = 0;
        for (; *(volatile local uint *)&count < 100; rounds++) atomic_inc(&count);
        barrier(CLK_LOCAL_MEM_FENCE);
        atomic_add(&total, rounds);
        barrier(CLK_LOCAL_MEM_FENCE);
        uint seen = total, counted = count;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (get_local_id(0) == 0) count = total = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        out[get_local_id(0)] = seen - counted + 1;
    }";
    let out = cl.zeroed::<u32>(64);
    cl.kernel(source).run(Range::new([64]).group([64]), &[&out]);
    assert_eq!(out.read(), [1; 64]);
}

#[test]
fn sub_groups_of_one_warp_wait_for_each_other() {
    let cl = gpu();
    let source = "__attribute__((intel_reqd_sub_group_size(8))) kernel void relay(global int *out, int looks) {
        local int turn;
        if (get_local_id(0) == 0) turn = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (get_sub_group_local_id() == 0) {
            int seen, tries = 0, rank = get_num_sub_groups() - 1 - get_sub_group_id();
            do for (int look = 0; look <= looks; look++) seen = atomic_and(&turn, -1);
            while (seen != rank && ++tries < 1000000);
            out[rank] = atomic_inc(&turn) == rank && seen == rank;
        }
    }";
    let out = cl.zeroed::<i32>(8);
    cl.kernel_with(source, "-cl-std=CL3.0").run(Range::new([64]).group([64]), &[&out, &0]);
    assert_eq!(out.read(), [1; 8]);
}

/// Groups of two sub-groups of 8, whose retries part the warp.
#[test]
fn lanes_that_load_a_counter_at_different_times_keep_their_own_values() {
    let cl = gpu();
    let source = "__attribute__((intel_reqd_sub_group_size(8))) kernel void count(volatile global uint *words, global uint *out) {
        uint id = get_global_id(0), sum = 0;
        for (int round = 0; round < 4; round++) {
            uint seen = words[0];
            atomic_add(words + 1, seen);
            atomic_inc(words);
            sum += work_group_reduce_add(id);
            atomic_sub(words + 1, seen);
            if (id * 2654435761u >> 31)
                for (uint old, found = words[2]; old = found, (found = atomic_cmpxchg(words + 2, old, old + 1)) != old;) {}
            sum += sub_group_reduce_add(sum);
        }
        out[id] = sum;
    }";
    let (words, out) = (cl.zeroed::<u32>(3), cl.zeroed::<u32>(384));
    cl.kernel_with(source, "-cl-std=CL3.0").run(Range::new([384]).group([16]), &[&words, &out]);
    assert_eq!(words.read()[..2], [4 * 384, 0]);
}

/// Each of these is a way in which LLVM's PTX for a vector has been wrong. They run on any device.
#[test]
fn vectors_of_bytes_and_halves_keep_their_lanes() {
    let cl = Cl::new();
    skip_unless!(cl.has_extension("cl_khr_fp16"), "no cl_khr_fp16");
    let source = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        __attribute__((noinline)) uchar2 swapped(uchar2 pair) { return pair.yx; }
        kernel void lanes(global uchar16 *out, global const uchar *bytes, global const half16 *halves, uchar2 pair) {
            out[0] = vload16(0, bytes + 1);
            out[1] = convert_uchar16(convert_float16(halves[0]));
            out[2] = (uchar16)(pair, swapped(pair), as_uchar4(isunordered(halves[0].s01, halves[1].s01)), (uchar8)0);
        }";
    let (one, nan) = (0x3c00u16, 0x7e00);
    let halves = cl.buffer(&[[one; 16], std::array::from_fn(|lane| if lane == 1 { nan } else { one })]);
    let (out, bytes) =
        (cl.zeroed::<[u8; 16]>(3), cl.buffer(&[0u8, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16]));
    cl.kernel(source).run(1, &[&out, &bytes, &halves, &[5u8, 6]]);
    let last = [5, 6, 6, 5, 0, 0, 255, 255, 0, 0, 0, 0, 0, 0, 0, 0];
    assert_eq!(out.read(), [std::array::from_fn(|lane| lane as u8 + 1), [1; 16], last]);
}

#[test]
fn atomics_of_a_work_groups_scope_lose_no_update() {
    let cl = gpu();
    let source = "#define GROUP memory_order_relaxed, memory_scope_work_group
        kernel void count(global atomic_int *all) {
            global atomic_int *own = all + 8 * get_group_id(0);
            int id = get_local_id(0), seen = 0;
            atomic_fetch_sub_explicit(own, id, GROUP);
            atomic_fetch_min_explicit(own + 1, 100 - id, GROUP);
            atomic_fetch_max_explicit((global atomic_uint *)own + 2, 100 - id, GROUP);
            atomic_fetch_or_explicit(own + 3, 1 << id % 20, GROUP);
            while (!atomic_compare_exchange_weak_explicit(own + 4, &seen, seen + 3, memory_order_relaxed, GROUP));
            atomic_fetch_add_explicit((global atomic_float *)own + 5, 0.5f, GROUP);
            atomic_fetch_add_explicit((global atomic_long *)own + 3, 1L << 31, GROUP);
        }";
    let all = cl.zeroed::<i32>(8 * 50);
    cl.kernel_with(source, "-cl-std=CL3.0").run(Range::new([256 * 50]).group([256]), &[&all]);
    assert_eq!(all.read(), [-255 * 128, -155, -1, 0xfffff, 768, 128f32.to_bits() as i32, 0, 128].repeat(50));
}
