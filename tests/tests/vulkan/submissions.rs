//! No submission is long enough for a watchdog, however the work comes.

use weft_tests::{Cl, Range, check, sys::*};

use crate::lavapipe::{Pose, in_child, on_each};

const COUNT: &str = "kernel void count(global int *out, int rounds) {
    int i = get_global_id(0) + get_global_size(0) * (get_global_id(1) + get_global_size(1) * get_global_id(2));
    for (int round = 0; round < rounds; round++) atomic_add(&out[i], i);
}";

fn multiples(factor: i32, count: i32) -> Vec<i32> {
    (0..count).map(|i| factor * i).collect()
}

#[test]
fn a_long_launch_is_cut_the_first_time_and_later() {
    in_child(Pose::Slow, || {
        let cl = Cl::with_queue(CL_QUEUE_PROFILING_ENABLE);
        let kernel = cl.kernel_with(COUNT, "-cl-std=CL3.0");
        let out = cl.zeroed::<i32>(13 * 9 * 8);
        for _ in 0..2 {
            kernel.run(Range::new([13, 9, 8]).group([2, 2, 1]), &[&out, &1i32]);
        }
        assert_eq!(out.read(), multiples(2, 13 * 9 * 8));
    });
}

#[test]
fn many_launches_that_are_each_short_enough_do_not_share_a_submission() {
    on_each(&[Pose::Slow], |cl| {
        let kernel = cl.kernel(COUNT);
        let out = cl.zeroed::<i32>(16);
        kernel.set(&[&out, &1i32]);
        (0..40).for_each(|_| drop(kernel.try_enqueue(Range::new([16]).group([1])).unwrap()));
        assert_eq!(out.read(), multiples(40, 16));
    });
}

#[test]
fn a_launch_that_was_quick_is_cut_when_its_loop_gets_another_bound() {
    on_each(&[Pose::Slow], |cl| {
        let kernel = cl.kernel(COUNT);
        let out = cl.zeroed::<i32>(300);
        // SAFETY: no command is running, and so no other thread reads the environment.
        unsafe { std::env::set_var("POSE_IDLE", "1") };
        (0..3).for_each(|_| kernel.run(Range::new([300]).group([1]), &[&out, &1i32]));
        // SAFETY: as above.
        unsafe { std::env::remove_var("POSE_IDLE") };
        kernel.run(Range::new([300]).group([1]), &[&out, &50i32]);
        assert_eq!(out.read(), multiples(53, 300));
    });
}

/// Pauses on both sides of a millisecond meet the stream's thread polling, going to sleep and asleep.
#[test]
fn a_stream_that_polls_runs_every_command_once_for_several_threads() {
    on_each(&[Pose::Discrete], |cl| {
        let work = |seed: u64| {
            let (kernel, out) = (cl.kernel(COUNT), cl.zeroed::<i32>(16));
            kernel.set(&[&out, &1i32]);
            for round in 1..=100 {
                let event = kernel.try_enqueue(Range::new([16]).group([4])).unwrap();
                std::thread::sleep(std::time::Duration::from_micros((seed + 7) * round % 5 * 300));
                match round % 3 {
                    0 => assert_eq!(out.read(), multiples(round as i32, 16)),
                    // SAFETY: the event is live.
                    1 => check(unsafe { clWaitForEvents(1, &event.raw()) }),
                    _ => {}
                }
            }
        };
        std::thread::scope(|scope| (0..3).for_each(|seed| _ = scope.spawn(move || work(seed))));
    });
}
