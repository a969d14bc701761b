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

#[test]
fn a_group_multiplies_and_combines_bits_and_truths() {
    let cl = Cl::new();
    skip_unless!(cl.has_extension("cl_khr_work_group_uniform_arithmetic"), "no work-group collectives");
    let source = "kernel void test(global long8 *out, global const long *in) {
        long x = in[get_global_id(0)];
        out[get_global_id(0)] = (long8)(
            work_group_scan_inclusive_mul(x | 1), work_group_scan_exclusive_mul(x & 1 ? -1.0f : 1.0f),
            work_group_scan_exclusive_and((int)x | ~(1 << x % 31)), work_group_reduce_or(1ul << x % 64),
            work_group_scan_inclusive_xor((uint)x), work_group_scan_exclusive_logical_and(x / 20),
            work_group_reduce_logical_or(x > 998), work_group_scan_inclusive_logical_xor(x & 2));
    }";
    let mut random = fastrand::Rng::with_seed(7);
    let input: Vec<_> = (0..77).map(|_| random.i64(0..1000)).collect();
    let out = cl.zeroed::<[i64; 8]>(input.len());
    let range = Range::new([input.len()]).group([input.len()]);
    cl.kernel_with(source, "-cl-std=CL3.0").run(range, &[&out, &cl.buffer(&input)]);
    for (own, found) in out.read().into_iter().enumerate() {
        let before = || input[..own].iter();
        let up_to = || input[..=own].iter();
        let expected = [
            up_to().map(|x| x | 1).fold(1, i64::wrapping_mul),
            before().map(|x| 1 - 2 * (x & 1)).product(),
            before().fold(-1, |bits, x| bits & (x | !(1 << (x % 31)))),
            input.iter().fold(0, |bits, x| bits | 1 << (x % 64)),
            up_to().fold(0, |bits, x| bits ^ x),
            before().all(|&x| x >= 20).into(),
            input.iter().any(|&x| x > 998).into(),
            up_to().fold(0, |truth, x| truth ^ (x >> 1 & 1)),
        ];
        assert_eq!(found, expected, "work-item {own}");
    }
}
