//! The work-group collectives.

use weft_tests::{Cl, Range, skip_unless, sys};

#[test]
fn collectives_cover_groups_of_every_shape() {
    let cl = Cl::new();
    let offered = cl.device_info::<u32>(sys::CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT) != 0;
    skip_unless!(offered, "no work-group collectives");
    let source = "kernel void test(global long8 *out, global const long *in) {
        size_t i = get_global_linear_id();
        long x = in[i];
        out[i] = (long8)(work_group_reduce_add(x), work_group_reduce_max((float)x),
                         work_group_scan_inclusive_add((int)x),
                         work_group_scan_exclusive_min(x), work_group_broadcast(x, get_local_size(0) - 1, 0),
                         work_group_all(x > -990), work_group_any(x > 990), work_group_scan_exclusive_add((float)x));
    }";
    let kernel = cl.kernel_with(source, "-cl-std=CL3.0");
    let largest = kernel.group_info::<usize>(sys::CL_KERNEL_WORK_GROUP_SIZE);
    let mut random = fastrand::Rng::with_seed(7);
    for [width, height] in [[1, 1], [33, 1], [5, 9], [64, 2], [largest, 1]] {
        let input: Vec<_> = (0..2 * width * height).map(|_| random.i64(-1000..1000)).collect();
        let out = cl.zeroed::<[i64; 8]>(input.len());
        kernel.run(Range::new([width, 2 * height]).group([width, height]), &[&out, &cl.buffer(&input)]);
        for (group, results) in input.chunks(width * height).zip(out.read().chunks(width * height)) {
            let (least, most, total) = (*group.iter().min().unwrap(), *group.iter().max().unwrap(), group.iter().sum());
            let (mut sum, mut minimum) = (0, i64::MAX);
            for (&x, found) in group.iter().zip(results) {
                let expected =
                    [total, most, sum + x, minimum, group[width - 1], (least > -990).into(), (most > 990).into(), sum];
                assert_eq!(*found, expected, "{width} x {height}");
                (sum, minimum) = (sum + x, minimum.min(x));
            }
        }
    }
}
