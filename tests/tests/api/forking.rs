//! What a child of `fork` can do.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc;
use std::thread;

use weft_tests::sys::*;
use weft_tests::{Child, Cl};

use crate::calls::*;

/// Runs `body` in a forked child, and says whether it returned true. A child that hangs is ended.
#[cfg(unix)]
fn in_fork(body: impl FnOnce() -> bool) -> bool {
    let mut status = 0;
    unsafe {
        match libc::fork() {
            0 => {
                libc::alarm(300);
                libc::_exit(if catch_unwind(AssertUnwindSafe(body)).unwrap_or(false) { 0 } else { 1 })
            }
            child => libc::waitpid(child, &mut status, 0) == child && status == 0,
        }
    }
}

/// Needs the compiler, the workers and the thread of callbacks.
fn uses_the_driver(step: i32) -> bool {
    let cl = Cl::new();
    let buffer = cl.buffer(&[1; 1 << 16]);
    let kernel = cl.kernel(&format!("kernel void add(global int *a) {{ a[get_global_id(0)] += {step}; }}"));
    kernel.set(&[&buffer]);
    let (sender, receiver) = mpsc::channel();
    on_state(&kernel.try_enqueue(1 << 16).unwrap(), CL_COMPLETE, move |state| _ = sender.send(state));
    receiver.recv() == Ok(CL_COMPLETE) && buffer.read() == [1 + step; 1 << 16]
}

#[test(linux_for = "fork")]
fn a_child_forked_before_any_context_uses_the_cpu() {
    Child::new().env("WEFT_DEVICES", "cpu").run(|| {
        weft_tests::device();
        assert!(in_fork(|| {
            let cl = Cl::new();
            let buffer = cl.buffer(&[1; 4096]);
            cl.kernel(INCREMENT).run(4096, &[&buffer]);
            buffer.read() == [2; 4096]
        }));
    });
}

#[test(linux_for = "fork")]
fn a_child_gets_errors_for_its_parents_work_in_flight_and_the_parent_goes_on() {
    Child::new().run(|| {
        let cl = Cl::new();
        let kernel = cl.kernel(SLOW);
        let buffer = cl.zeroed::<u32>(4096);
        kernel.set(&[&buffer]);
        let event = kernel.try_enqueue(4096).unwrap();
        assert!(in_fork(|| unsafe {
            [wait(&event), clFinish(cl.queue())] == [CL_OUT_OF_RESOURCES; 2]
                && clReleaseEvent(event.raw()) == CL_SUCCESS
        }));
        assert_eq!(buffer.read()[9], slow_result(9));
    });
}

#[test(linux_for = "fork")]
fn a_child_and_a_grandchild_make_contexts_of_their_own() {
    Child::new().env("WEFT_DEVICES", "cpu").env_remove("OPENCL_TEST_DEVICE").run(|| {
        assert!(uses_the_driver(1));
        assert!(in_fork(|| uses_the_driver(2) && in_fork(|| uses_the_driver(3))));
        assert!(uses_the_driver(4));
    });
}

#[test(linux_for = "fork")]
fn a_child_uses_the_cpu_whatever_its_parents_other_threads_were_doing() {
    Child::new().env("WEFT_DEVICES", "cpu").env_remove("OPENCL_TEST_DEVICE").run(|| {
        let is_done = AtomicBool::new(false);
        let outcomes: Vec<_> = thread::scope(|scope| {
            for step in [1, 2] {
                let is_done = &is_done;
                scope.spawn(move || {
                    while !is_done.load(Relaxed) {
                        assert!(uses_the_driver(step));
                    }
                });
            }
            assert!(uses_the_driver(3));
            let outcomes = (0..30).map(|_| in_fork(|| uses_the_driver(3))).collect();
            is_done.store(true, Relaxed);
            outcomes
        });
        assert_eq!(outcomes, [true; 30]);
    });
}
