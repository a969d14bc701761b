//! Programs size their groups from the device's limit alone, whatever the kernel uses.

use weft_tests::{Cl, Range, skip_unless, sys::*};

const SOURCE: &str = "ATTRIBUTE kernel void test(global uint *sums, global uint *positions) {
    uint part = sub_group_reduce_add(1);
    if (get_sub_group_local_id() == 0) atomic_add(&sums[get_group_id(0)], part);
    uint in_sub_group = get_sub_group_id() * get_max_sub_group_size() + sub_group_scan_exclusive_add(1);
    uint in_group = work_group_scan_exclusive_add(1);
    uint size = get_local_size(0) * get_local_size(1);
    positions[get_group_id(0) * size + get_local_linear_id()] = in_sub_group + in_group;
}";

#[test]
fn a_kernel_with_sub_groups_takes_the_largest_group_of_the_device() {
    let cl = Cl::new();
    let sizes: Vec<_> = [8, 16, 32, 64].into_iter().filter(|&size| cl.has_sub_groups_of(size)).collect();
    skip_unless!(!sizes.is_empty(), "no sub-groups of a size that can be required");
    let most: usize = cl.device_info(CL_DEVICE_MAX_WORK_GROUP_SIZE);
    let required = format!("__attribute__((intel_reqd_sub_group_size({})))", sizes[0]);
    for attribute in ["", &required] {
        let kernel = cl.kernel_with(&SOURCE.replace("ATTRIBUTE", attribute), "-cl-std=CL3.0");
        for [columns, rows] in [[most, 1], [most - 1, 1], [most / 4, 4]] {
            let size = columns * rows;
            let sums = cl.zeroed::<u32>(2);
            let positions = cl.zeroed::<u32>(2 * size);
            kernel.run(Range::new([2 * columns, rows]).group([columns, rows]), &[&sums, &positions]);
            assert_eq!(sums.read(), [size as u32; 2], "{columns} by {rows} {attribute}");
            let doubled_ids = Vec::from_iter((0..size as u32).map(|id| 2 * id));
            assert!(positions.read() == doubled_ids.repeat(2), "{columns} by {rows} {attribute}");
        }
        let unused = cl.zeroed::<u32>(1);
        let too_large = Range::new([most, 2]).group([most, 2]);
        assert_eq!(kernel.try_run(too_large, &[&unused, &unused]), Err(CL_INVALID_WORK_GROUP_SIZE));
    }
}
