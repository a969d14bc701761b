//! Every work-item of a launch runs once, whatever the range's shape.

use weft_tests::{Cl, Range};

use crate::child;

const VISIT: &str = "
    kernel void visit(global uint *visits) {
        size_t x = get_global_id(0) - get_global_offset(0);
        size_t y = get_global_id(1) - get_global_offset(1);
        size_t z = get_global_id(2) - get_global_offset(2);
        atomic_inc(&visits[(z * get_global_size(1) + y) * get_global_size(0) + x]);
    }";

#[test]
fn each_item_runs_once_in_any_shape() {
    each_item_runs_once();
}

fn each_item_runs_once() {
    let cl = Cl::new();
    let kernel = cl.kernel(VISIT);
    let shapes: [&[usize]; 8] =
        [&[1], &[63], &[100_003], &[3, 5], &[1, 4099], &[1031, 67], &[2, 3, 4099], &[65, 33, 17]];
    for shape in shapes {
        let count = shape.iter().product();
        let visits = cl.zeroed::<u32>(count);
        kernel.run(Range::new(shape).offset(vec![7; shape.len()]), &[&visits]);
        assert!(visits.read() == vec![1; count], "shape {shape:?}");
    }
}

/// Each item writes its group's number and its place in it.
const LOCATE: &str = "
    kernel void locate(global uint *places) {
        local uint first;
        if (get_local_linear_id() == 0) first = get_global_linear_id();
        barrier(CLK_LOCAL_MEM_FENCE);
        places[get_global_linear_id()] += first * 4096 + get_local_size(1) * 64 + get_local_size(0);
    }";

#[test]
fn ragged_groups_and_tiles_run_once_at_either_effort_on_any_number_of_threads() {
    for (effort, threads) in [("quick", "1"), ("quick", "7"), ("tuned", "2"), ("tuned", "7")] {
        child().env("WEFT_CPU_EFFORT", effort).env("WEFT_CPU_THREADS", threads).run(|| {
            each_item_runs_once();
            let cl = Cl::new();
            let kernel = cl.kernel_with(LOCATE, "-cl-std=CL3.0");
            for (width, height) in [(240, 48), (250, 50), (7, 50), (250, 2)] {
                let places = cl.zeroed::<u32>(width * height);
                kernel.run(Range::new([width, height]).group([24, 6]), &[&places]);
                let wanted = (0..width * height).map(|item| {
                    let (x, y) = (item % width / 24 * 24, item / width / 6 * 6);
                    ((y * width + x) * 4096 + (height - y).min(6) * 64 + (width - x).min(24)) as u32
                });
                assert!(places.read().into_iter().eq(wanted), "{width} by {height}");
            }
        });
    }
}
