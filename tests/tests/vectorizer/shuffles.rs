//! Shuffles in kernels whose vectors have a lane for each component.

use weft_tests::{Child, Cl, Range};

const GROUP: usize = 44;

/// The last sub-group of a group is short. One shuffle has a constant index, one a uniform one, and one any.
const SOURCE: &str = "__attribute__((intel_reqd_sub_group_size(SIZE)))
    kernel void mix(global int4 *data, int picked) {
        uint lane = get_sub_group_local_id();
        int4 own = data[get_global_id(0)];
        int4 sum = own * sub_group_broadcast(own.y, 1) + sub_group_broadcast(own.z, picked);
        sum += intel_sub_group_shuffle(own, (lane + 3) % get_sub_group_size()).wzyx;
        if (lane % 3) data[get_global_id(0)] = sum + (int)get_sub_group_id();
    }";

fn expected(data: &[[i32; 4]], size: usize, picked: usize) -> Vec<[i32; 4]> {
    let sub_groups = data.chunks(GROUP).flat_map(|group| (0..).zip(group.chunks(size)));
    let mix = |(id, lanes): (i32, &[[i32; 4]])| -> Vec<[i32; 4]> {
        let component = |lane: usize, at: usize| match lane % 3 {
            0 => lanes[lane][at],
            _ => lanes[lane][at] * lanes[1][1] + lanes[picked][2] + lanes[(lane + 3) % lanes.len()][3 - at] + id,
        };
        (0..lanes.len()).map(|lane| std::array::from_fn(|at| component(lane, at))).collect()
    };
    sub_groups.flat_map(mix).collect()
}

#[test]
fn a_shuffle_names_a_work_item_and_not_a_lane() {
    let child = Child::new().env("WEFT_DEVICES", "cpu").env("WEFT_CPU_EFFORT", "tuned");
    child.env("WEFT_DISABLE", "weigh-rewrites").run(|| {
        let cl = Cl::new();
        let values: Vec<i32> = (0..8 * GROUP as i32).map(|n| n * n % 101).collect();
        for size in [8, 32] {
            let data = cl.buffer(&values);
            let kernel = cl.kernel_with(SOURCE, &format!("-cl-std=CL3.0 -DSIZE={size}"));
            kernel.run(Range::new([2 * GROUP]).group([GROUP]), &[&data, &2]);
            assert_eq!(data.read(), expected(values.as_chunks().0, size, 2).concat(), "in sub-groups of {size}");
        }
    });
}
