//! Asynchronous copies between global and local memory.

use weft_tests::{Cl, Range};

#[test]
fn a_group_gathers_and_scatters_more_elements_than_it_has_work_items() {
    let cl = Cl::new();
    let kernel = cl.kernel(
        "kernel void test(global int3 *out, global const int3 *in) {
            local int3 tile[50];
            event_t event = async_work_group_strided_copy(tile, in, 20, 3, 0);
            event = async_work_group_copy(tile + 20, in, 30, event);
            wait_group_events(1, &event);
            event = async_work_group_strided_copy(out, tile, 50, 2, 0);
            wait_group_events(1, &event);
        }",
    );
    let input: Vec<_> = (0..60).map(|index| [index, -index, 7, 0]).collect();
    let tile = input.iter().step_by(3).chain(&input[..30]);
    let expected: Vec<_> = tile.flat_map(|&element| [element, [0; 4]]).collect();
    for group in [[1, 1], [7, 3], [64, 1]] {
        let out = cl.zeroed::<[i32; 4]>(100);
        kernel.run(Range::new(group).group(group), &[&out, &cl.buffer(&input)]);
        assert_eq!(out.read(), expected, "{group:?}");
    }
}
