//! OpenCL's command buffers, as secondary ones of Vulkan's.

use weft_tests::{CommandBuffer, Range};

use crate::lavapipe::{Pose, on_each};
use crate::replay_model::check_against_model;

#[test]
fn random_buffers_do_what_their_commands_would() {
    on_each(&[Pose::Itself, Pose::Least, Pose::Discrete], |cl| check_against_model(cl, 1, 150, 8));
}

#[test(linux_for = "the stand-in for Vulkan's loader")]
fn the_launches_of_a_short_buffer_are_recorded_once() {
    on_each(&[Pose::Itself], |cl| {
        let (kernel, a) = (cl.kernel("kernel void bump(global int *a) { ++*a; }"), cl.zeroed::<i32>(1));
        kernel.set(&[&a]);
        let recorded = CommandBuffer::new(cl.queue(), 0);
        (0..5).for_each(|_| _ = recorded.launch(kernel.raw(), 1));
        recorded.finalize();
        let dispatches = || crate::lavapipe::counter(c"posed_dispatches");
        let replay = || {
            let before = dispatches();
            recorded.enqueue();
            cl.finish();
            dispatches() - before
        };
        // On a busy machine, even these may seem too long for one submission for a while.
        let replays = 1 + (0..1000).position(|_| replay() == 0).expect("every replay records the dispatches again");
        assert_eq!(a.read(), [5 * replays as i32]);
    });
}

#[test]
fn a_buffer_that_is_too_long_for_the_watchdog_is_cut_each_time() {
    on_each(&[Pose::Slow], |cl| {
        let kernel = cl.kernel("kernel void bump(global int *a) { a[get_global_id(0)]++; }");
        let a = cl.zeroed::<i32>(16);
        kernel.set(&[&a]);
        let recorded = CommandBuffer::new(cl.queue(), 0);
        (0..17).for_each(|_| _ = recorded.launch(kernel.raw(), Range::new([16]).group([1])));
        recorded.finalize();
        (0..3).for_each(|_| recorded.enqueue());
        assert_eq!(a.read(), [51; 16]);
    });
}
