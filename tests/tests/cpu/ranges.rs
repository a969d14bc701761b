//! Every work-item of a launch runs once, whatever the range's shape.

use weft_tests::{Cl, Range};

const VISIT: &str = "
    kernel void visit(global uint *visits) {
        size_t x = get_global_id(0) - get_global_offset(0);
        size_t y = get_global_id(1) - get_global_offset(1);
        size_t z = get_global_id(2) - get_global_offset(2);
        atomic_inc(&visits[(z * get_global_size(1) + y) * get_global_size(0) + x]);
    }";

#[test]
fn each_item_runs_once_in_any_shape() {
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
