//! The back end over a mock that poses as each Jetson. No board has run it.

use std::ptr;

use weft_tests::{Child, Cl, Range, build_folder, check, command, create, sys::*};

use crate::host_side::mocked;

const BOARDS: [&str; 4] = ["nano", "tx2", "xavier", "orin"];
const MEGABYTE: usize = 1 << 20;

fn board(name: &str) -> Child {
    mocked().env("MOCK_BOARD", name)
}

/// Makes a buffer, and maps it.
fn map_new_buffer(flags: cl_mem_flags) {
    let cl = Cl::new();
    assert_eq!(cl.device_info::<cl_bool>(CL_DEVICE_HOST_UNIFIED_MEMORY), CL_TRUE);
    // SAFETY: there is no host pointer, and the mapping is not touched.
    unsafe {
        let buffer = cl.try_buffer::<u8>(flags, MEGABYTE, ptr::null_mut()).unwrap();
        let (queue, raw, none) = (cl.queue(), buffer.raw(), ptr::null_mut());
        if flags & CL_MEM_HOST_NO_ACCESS == 0 {
            let map =
                |code| clEnqueueMapBuffer(queue, raw, CL_TRUE, CL_MAP_READ, 0, MEGABYTE, 0, ptr::null(), none, code);
            check(clEnqueueUnmapMemObject(queue, raw, create(map).unwrap(), 0, ptr::null(), none));
        }
        cl.finish();
    }
}

#[test]
fn a_buffer_is_device_memory_and_is_mapped_through_memory_that_the_cpu_caches() {
    for (name, expected) in BOARDS.into_iter().zip(["device\n", "device\n", "device\npinned\n", "device\npinned\n"]) {
        let child = board(name).env("MOCK_ALLOCATIONS", "1");
        child.stdout(|| map_new_buffer(CL_MEM_READ_WRITE), |kinds| assert_eq!(kinds, expected, "{name}"));
    }
}

#[test]
fn a_buffer_that_asks_for_the_hosts_memory_has_only_that() {
    for name in BOARDS {
        let child = board(name).env("MOCK_ALLOCATIONS", "1");
        child.stdout(|| map_new_buffer(CL_MEM_ALLOC_HOST_PTR), |kinds| assert_eq!(kinds, "pinned\n", "{name}"));
    }
}

#[test]
fn a_buffer_that_the_host_never_touches_is_device_memory() {
    let body = || map_new_buffer(CL_MEM_ALLOC_HOST_PTR | CL_MEM_HOST_NO_ACCESS);
    board("orin").env("MOCK_ALLOCATIONS", "1").stdout(body, |kinds| assert_eq!(kinds, "device\n"));
}

#[test]
fn every_kernel_launches_with_the_group_that_it_reports() {
    let body = || {
        let cl = Cl::new();
        let program = cl.build(
            "kernel void wide(global float16 *out, global const float16 *a, global const float16 *b) {
                size_t i = get_global_id(0);
                out[i] = a[i] * b[i] + a[i + 1];
            }
            kernel void greedy(global int *out, global int *a, global int *b) { *out = *a + *b; }",
        );
        let [out, a, b] = [(); 3].map(|()| cl.zeroed::<f32>(16));
        for kernel in ["wide", "greedy"].map(|name| program.kernel(name)) {
            let size: usize = kernel.group_info(CL_KERNEL_WORK_GROUP_SIZE);
            kernel.run(Range::new([size]).group([size]), &[&out, &a, &b]);
        }
    };
    for (name, limit) in BOARDS.into_iter().zip(["", "", " .maxnreg", " .maxnreg"]) {
        let expected = format!("wide 1,1,1 of 1024,1,1 shared 0\n{limit}\ngreedy 1,1,1 of 1024,1,1 shared 0\n\n");
        for effort in ["quick", "tuned"] {
            let child = board(name).env("MOCK_SHOW", ".maxnreg").env("WEFT_CUDA_EFFORT", effort);
            child.stdout(body, |launches| assert_eq!(launches, expected, "{name}"));
        }
    }
}

#[test]
fn a_long_launch_is_cut_only_under_a_watchdog() {
    let body = || {
        let cl = Cl::new();
        let kernel = cl.kernel("kernel void k(global int *a) { a[get_global_id(1)] = get_global_id(0); }");
        kernel.run(Range::new([1024, 1200]).group([256, 1]), &[&cl.zeroed::<i32>(1200)]);
    };
    let grids =
        |rows: &[u32]| rows.iter().map(|rows| format!("k 4,{rows},1 of 256,1,1 shared 0\n")).collect::<String>();
    board("nano").stdout(body, |launches| assert_eq!(launches, grids(&[512, 512, 176])));
    board("tx2").stdout(body, |launches| assert_eq!(launches, grids(&[1200])));
}

#[test]
fn the_doctor_knows_what_error_801_means() {
    weft_tests::skip_unless!(!weft_tests::is_emulated(), "under an emulator, the doctor cannot start its probe");
    board("orin").env("MOCK_INIT", "801").run(|| {
        let output = command(build_folder().join("weft")).arg("doctor").output().unwrap();
        let report = String::from_utf8(output.stdout).unwrap();
        assert!(report.contains("CUDA error 801") && report.contains("usermod -aG video,render"), "{report}");
        assert!(!report.contains("reboot"), "{report}");
    });
}
