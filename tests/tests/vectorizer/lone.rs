//! Groups of one work-item share a step, and each keeps its own local memory.

use weft_tests::Range;

use crate::with_tuned_code;

pub const TABLE: &str = "
    kernel void walk(global uint *out, uint rounds) {
        local uint table[64];
        uint group = get_group_id(1) * get_num_groups(0) + get_group_id(0), x = group + get_local_id(0);
        for (uint k = 0; k < 64; k += get_local_size(0)) table[k] = group * k;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint k = 0; k < rounds; k++) table[k % 64] = x = table[x % 64] * 5 + (x ^ k);
        out[group] = x;
    }";

fn walk(group: u32, rounds: u32) -> u32 {
    let (mut table, mut x) = (Vec::from_iter((0..64).map(|k| group * k)), group);
    for k in 0..rounds {
        x = table[x as usize % 64].wrapping_mul(5).wrapping_add(x ^ k);
        table[k as usize % 64] = x;
    }
    x
}

#[test]
fn each_group_has_its_own_table() {
    with_tuned_code(|cl| {
        let kernel = cl.kernel(TABLE);
        for [columns, rows] in [[1, 1], [4, 1], [1003, 1], [70, 5]] {
            let out = cl.zeroed::<u32>(columns * rows);
            kernel.run(Range::new([columns, rows]).group([1, 1]), &[&out, &200]);
            assert!((0..).zip(out.read()).all(|(group, got)| got == walk(group, 200)), "{columns} by {rows}");
        }
    });
}

#[test]
fn groups_of_one_can_take_turns_at_a_lock() {
    with_tuned_code(|cl| {
        let kernel = cl.kernel(
            "kernel void add(volatile global int *lock, volatile global int *sum) {
                while (atomic_xchg(lock, 1)) {}
                *sum += get_group_id(0);
                atomic_xchg(lock, 0);
            }",
        );
        let (lock, sum) = (cl.zeroed::<i32>(1), cl.zeroed::<i32>(1));
        kernel.run(Range::new([256]).group([1]), &[&lock, &sum]);
        assert_eq!(sum.read(), [255 * 256 / 2]);
    });
}
