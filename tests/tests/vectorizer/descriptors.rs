//! Arrays whose strides are read from memory, which tuned code guesses to be 1 or 0.

use crate::with_tuned_code;

#[test]
fn a_described_array_is_right_at_any_stride() {
    const ITEMS: i64 = 300;
    const MIDDLE: i64 = 3 * ITEMS;
    let source = "kernel void copy(global int *out, global const int *in, global const long *view) {
        long id = get_global_id(0), middle = view[0];
        if (id % 7 != 3) out[middle + id * view[1]] = in[middle + id * view[2]] + (id < 40 ? in[(int)id * (int)view[3]] : 0);
    }";
    with_tuned_code(|cl| {
        let kernel = cl.kernel(source);
        let input = cl.buffer(&(0..2 * MIDDLE as i32).collect::<Vec<_>>());
        for [written, read, other] in [[1, 1, 1], [1, 0, 0], [-1, 3, 1], [2, -1, 0], [1, 1, 5]] {
            let out = cl.zeroed::<i32>(2 * MIDDLE as usize);
            kernel.run(ITEMS as usize, &[&out, &input, &cl.buffer(&[MIDDLE, written, read, other])]);
            let mut expected = vec![0; 2 * MIDDLE as usize];
            for id in (0..ITEMS).filter(|id| id % 7 != 3) {
                let extra = if id < 40 { id * other } else { 0 };
                expected[(MIDDLE + id * written) as usize] = (MIDDLE + id * read + extra) as i32;
            }
            assert_eq!(out.read(), expected, "strides {written}, {read} and {other}");
        }
    });
}
