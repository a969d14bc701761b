//! Hot kernels get tuned code. It shows in the dispatches, each of whose groups then runs four.

use std::time::{Duration, Instant};

use weft_tests::{Child, Cl, CommandBuffer, Range};

use crate::lavapipe::{Pose, in_child_with, on_each};

const ADD: &str = "kernel void add(global int *a, int amount) { a[get_global_id(0)] += amount + get_group_id(0); }";
const GROUPS: usize = 2048;

fn range() -> Range {
    Range::new([2 * GROUPS]).group([2])
}

#[cfg(unix)]
fn is_tuned() -> bool {
    crate::lavapipe::counter(c"posed_last_width") == GROUPS as u64 / 4
}

/// Returns the number of launches.
#[cfg(unix)]
fn launch_until_tuned(launch: impl Fn()) -> i32 {
    let start = Instant::now();
    let has_got_there = |_: &i32| {
        assert!(start.elapsed().as_secs() < 300, "no launch runs tuned code");
        launch();
        std::thread::sleep(Duration::from_millis(2));
        is_tuned()
    };
    (1..).find(has_got_there).unwrap()
}

/// What so many launches leave, whose amounts have this sum.
fn expected(launches: i32, sum: i32) -> Vec<i32> {
    (0..2 * GROUPS as i32).map(|at| sum + launches * (at / 2)).collect()
}

#[test(linux_for = "the stand-in for Vulkan's loader")]
fn tuned_code_serves_only_the_arguments_that_it_was_made_for() {
    on_each(&[Pose::Itself, Pose::Least], |cl| {
        let (kernel, a) = (cl.kernel(ADD), cl.zeroed::<i32>(2 * GROUPS));
        let launches = launch_until_tuned(|| kernel.run(range(), &[&a, &3]));
        kernel.run(range(), &[&a, &1000]);
        assert_eq!(a.read(), expected(launches + 1, 3 * launches + 1000));
    });
}

#[test(linux_for = "the stand-in for Vulkan's loader")]
fn a_later_run_starts_with_the_tuned_code_of_an_earlier_one() {
    let cache = tempfile::tempdir().unwrap();
    for is_later in [false, true] {
        in_child_with(Child::new().env("XDG_CACHE_HOME", cache.path()), Pose::Itself, || {
            let cl = Cl::new();
            let (kernel, a) = (cl.kernel(ADD), cl.zeroed::<i32>(2 * GROUPS));
            // A first launch runs in slices, for which quick code serves.
            let launches = launch_until_tuned(|| kernel.run(range(), &[&a, &3]));
            assert_eq!(launches < 48, is_later, "after {launches} launches");
            assert_eq!(a.read(), expected(launches, 3 * launches));
        });
    }
}

#[test(linux_for = "the stand-in for Vulkan's loader")]
fn a_command_buffer_takes_up_tuned_code() {
    on_each(&[Pose::Itself], |cl| {
        let (kernel, a) = (cl.kernel(ADD), cl.zeroed::<i32>(2 * GROUPS));
        kernel.set(&[&a, &3]);
        let recorded = CommandBuffer::new(cl.queue(), 0);
        recorded.launch(kernel.raw(), range());
        recorded.finalize();
        let replay = || {
            recorded.enqueue();
            cl.finish();
        };
        let launches = launch_until_tuned(replay) + 3;
        (0..3).for_each(|_| replay());
        assert_eq!(a.read(), expected(launches, 3 * launches));
    });
}

#[test(linux_for = "the stand-in for Vulkan's loader")]
fn blocks_of_several_groups_are_right_past_the_limit_of_a_dispatch() {
    in_child_with(Child::new().env("WEFT_VULKAN_EFFORT", "tuned"), Pose::Modest, || {
        let cl = Cl::new();
        let (kernel, a) = (cl.kernel(ADD), cl.zeroed::<i32>(56));
        (0..3).for_each(|_| kernel.run(Range::new([56]).group([2]), &[&a, &5]));
        assert_eq!(a.read(), expected(3, 15)[..56]);
    });
}

#[test]
fn words_and_vectors_at_one_index_are_not_taken_for_neighbours() {
    let source = "kernel void k(global uint *out, global const uint *a) {
        uint i = (*out & 255) << 3;
        uint2 near = vload2(0, a + (i + 2)), far = vload2(i, a);
        *out = near.x + near.y * 100 + far.x * 10000 + far.y * 1000000;
    }";
    in_child_with(Child::new().env("WEFT_VULKAN_EFFORT", "tuned"), Pose::Itself, || {
        let cl = Cl::new();
        let out = cl.buffer(&[1u32]);
        cl.kernel(source).run(1, &[&out, &cl.buffer(&Vec::from_iter(0..32u32))]);
        assert_eq!(out.read(), [17_161_110]);
    });
}
