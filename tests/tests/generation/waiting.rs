//! Work-items that wait for each other all end.

use weft_tests::{Cl, Range, skip_unless, sys};

use crate::{allowed, in_each_tier};

const PRELUDE: &str = "
    typedef volatile global int *word;
    #define FENCE mem_fence(CLK_GLOBAL_MEM_FENCE)
    #define ATOMIC(p) ((volatile global atomic_int *)(p))
    #define RELAXED memory_order_relaxed, memory_scope_work_group
    #define COUNT FENCE; *count += 1; FENCE
    __attribute__((noinline)) int look(word p) { return atomic_load_explicit(ATOMIC(p), RELAXED); }
    __attribute__((noinline)) void acquire(word p) { while (atomic_xchg(p, 1)); }
    __attribute__((noinline)) void acquire_both(word p) { acquire(p); acquire(p + 1); }
";

/// Each adds one to `*count` under the lock.
const LOCKS: [&str; 11] = [
    "while (atomic_cmpxchg(lock, 0, 1)); COUNT; atomic_xchg(lock, 0);",
    "bool done = false; while (!done) if (!atomic_cmpxchg(lock, 0, 1)) { COUNT; atomic_xchg(lock, 0); done = true; }",
    "for (;;) if (!atomic_xchg(lock, 1)) { COUNT; atomic_xchg(lock, 0); break; }",
    "do { while (*lock); } while (atomic_or(lock, 1)); COUNT; *lock = 0;",
    "int ticket = atomic_inc(lock); while (look(lock + 1) != ticket); COUNT; atomic_inc(lock + 1);",
    "while (atomic_inc(lock)); COUNT; atomic_xchg(lock, 0);",
    "int free; do free = *lock & ~1; while (atomic_cmpxchg(lock, free, free + 1) != free); COUNT; atomic_inc(lock);",
    "int free = 0; while (!atomic_compare_exchange_weak_explicit(ATOMIC(lock), &free, 1, memory_order_relaxed, RELAXED))
         free = 0;
     COUNT; atomic_xchg(lock, 0);",
    "acquire_both(lock); COUNT; atomic_xchg(lock + 1, 0); atomic_xchg(lock, 0);",
    "int state[2] = {0, 0}, at = get_global_id(0) & 1; while (!state[at]) state[at] = !atomic_xchg(lock, 1);
     COUNT; atomic_xchg(lock, 0);",
    "for (int n = 0; n < 3; n++) { acquire(lock); if (n == 1) { COUNT; } atomic_xchg(lock, 0); barrier(CLK_GLOBAL_MEM_FENCE); }",
];

#[test]
fn every_kind_of_lock_lets_each_work_item_in_once() {
    in_each_tier(|cl, options| {
        for lock in LOCKS {
            let source = format!("{PRELUDE} kernel void add(word lock, word count) {{ {lock} }}");
            let kernel = cl.kernel_with(&source, options);
            for size in allowed(&kernel, &[1, 7, 64]) {
                let (words, count) = (cl.zeroed::<i32>(2), cl.zeroed::<i32>(1));
                kernel.run(Range::new([3 * size]).group([size]), &[&words, &count]);
                assert_eq!(count.read(), [3 * size as i32], "{lock} in groups of {size}");
            }
        }
    });
}

#[test]
fn restrict_carries_no_value_from_one_critical_section_to_the_next() {
    let source = format!(
        "{PRELUDE}
        __attribute__((noinline)) void take(word p) {{ int ticket = atomic_inc(p); while (look(p + 1) != ticket); FENCE; }}
        __attribute__((noinline)) void give(word p) {{ FENCE; atomic_inc(p + 1); }}
        kernel void add(word lock, global int *restrict count) {{
            take(lock); *count += 1; give(lock);
            take(lock); *count += 1; give(lock);
        }}"
    );
    in_each_tier(|cl, options| {
        let (words, count) = (cl.zeroed::<i32>(2), cl.zeroed::<i32>(1));
        cl.kernel_with(&source, options).run(Range::new([64]).group([64]), &[&words, &count]);
        assert_eq!(count.read(), [128]);
    });
}

/// Each ends once `*turn` is `me`.
const WAITS: [&str; 8] = [
    "while (*turn != me);",
    "while (look(turn) != me);",
    "while (*(global int *)turn != me) FENCE;",
    "while (atomic_cmpxchg(turn, me, me) != me);",
    "while (atomic_max(turn, INT_MIN) != me);",
    "while (atomic_add(turn, zero) != me);",
    "while (turn[zero * me] != me);",
    "for (int seen = -1, tries = 0; seen != me; tries++) if (tries % 3 == 2) seen = atomic_and(turn, -1);",
];

#[test]
fn a_turn_passes_from_the_last_work_item_to_the_first() {
    in_each_tier(|cl, options| {
        for wait in WAITS {
            let source = format!(
                "{PRELUDE} kernel void relay(word turn, int zero) {{
                    int me = get_local_size(0) - 1 - get_local_id(0);
                    {wait}
                    atomic_inc(turn);
                }}"
            );
            let turn = cl.zeroed::<i32>(1);
            cl.kernel_with(&source, options).run(Range::new([70]).group([70]), &[&turn, &0]);
            assert_eq!(turn.read(), [70], "{wait}");
        }
    });
}

#[test]
fn sub_groups_that_waited_for_each_other_come_together_again() {
    skip_unless!(Cl::new().has_extension("cl_khr_subgroups"), "the device has no sub-groups");
    let waits = [
        "if (get_sub_group_local_id() == 0) while (look(turn) != me);",
        "while (sub_group_any(look(turn) != me));",
        "int seen; do { if (get_sub_group_local_id() == 0) seen = *turn; } while (sub_group_broadcast(seen, 0) != me);",
    ];
    in_each_tier(|cl, options| {
        for wait in waits {
            let source = format!(
                "{PRELUDE} kernel void relay(word turn, global int *out) {{
                    int me = get_num_sub_groups() - 1 - get_sub_group_id();
                    {wait}
                    int missing = get_sub_group_size() - sub_group_reduce_add(1);
                    if (get_sub_group_local_id() == 0) atomic_inc(turn);
                    barrier(CLK_GLOBAL_MEM_FENCE);
                    out[get_local_id(0)] = missing + *turn - get_num_sub_groups();
                }}"
            );
            let (turn, out) = (cl.zeroed::<i32>(1), cl.buffer(&[1; 128]));
            cl.kernel_with(&source, options).run(Range::new([128]).group([128]), &[&turn, &out]);
            assert_eq!(out.read(), [0; 128], "{wait}");
        }
    });
}

#[test]
fn as_many_groups_as_compute_units_can_wait_for_each_other() {
    skip_unless!(Cl::new().is_cpu(), "the device is no CPU");
    let source = "
        kernel void meet(volatile global int *arrived, int all) {
            if (get_local_id(0) == 0) {
                atomic_inc(arrived);
                while (*arrived < all);
            }
        }";
    in_each_tier(|cl, options| {
        let groups = cl.device_info::<u32>(sys::CL_DEVICE_MAX_COMPUTE_UNITS);
        let (kernel, arrived) = (cl.kernel_with(source, options), cl.zeroed::<u32>(1));
        // Later launches are known to be short.
        for launch in 1..=100 {
            kernel.run(Range::new([4 * groups as usize]).group([4]), &[&arrived, &(launch * groups)]);
        }
        assert_eq!(arrived.read(), [100 * groups]);
    });
}
