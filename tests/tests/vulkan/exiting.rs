//! An exit while other threads are in the Vulkan driver.

use std::{sync::mpsc, thread, time::Duration};

use weft_tests::{Child, Cl, Range};

use crate::lavapipe::{Pose, in_child};

/// Has the process live on for a while after the libraries' destructors, which are registered later and so run sooner.
fn linger_at_exit() {
    extern "C" fn linger() {
        thread::sleep(Duration::from_millis(300));
    }
    // SAFETY: the handler is the program's own.
    assert_eq!(unsafe { libc::atexit(linger) }, 0);
}

/// The 48th launch makes the kernel hot.
#[test]
fn an_exit_while_a_kernel_is_being_tuned_is_clean() {
    for pose in [Pose::Itself, Pose::Least] {
        in_child(pose, || {
            linger_at_exit();
            let cl = Cl::new();
            let kernel =
                cl.kernel("kernel void k(global float *a) { a[0] = tan(a[1]) + tgamma(a[2]) + pow(a[3], a[0]); }");
            let buffer = cl.zeroed::<f32>(4);
            (0..49).for_each(|_| kernel.run(Range::new([1]), &[&buffer]));
            std::mem::forget(kernel);
        });
    }
}

#[test]
fn an_exit_while_another_thread_makes_and_releases_objects_is_clean() {
    in_child(Pose::Itself, || {
        linger_at_exit();
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || {
            let cl = Cl::new();
            cl.kernel("kernel void k(global int *a) { *a = 1; }").run(Range::new([1]), &[&cl.zeroed::<i32>(1)]);
            let held: Vec<_> = (0..100).map(|_| cl.zeroed::<i32>(4)).collect();
            sender.send(()).unwrap();
            for buffer in held {
                thread::sleep(Duration::from_millis(2));
                drop(buffer);
            }
            drop(cl.zeroed::<i32>(4));
        });
        receiver.recv().unwrap();
    });
}

/// Each new group size makes lavapipe run LLVM, whose static destructors an exit calls.
#[test]
fn an_exit_while_other_threads_make_and_run_pipelines_is_clean() {
    for launches in 1..=6 {
        let body = || {
            let (sender, receiver) = mpsc::channel();
            for _ in 0..3 {
                let sender = sender.clone();
                thread::spawn(move || {
                    let cl = Cl::new();
                    let kernel = cl.kernel("kernel void k(global float *a) { a[get_global_id(0)] = sin(a[0]); }");
                    let buffer = cl.zeroed::<f32>(256);
                    for group in (1..=256).cycle() {
                        kernel.run(Range::new([group]).group([group]), &[&buffer]);
                        _ = sender.send(());
                    }
                });
            }
            drop(sender);
            assert_eq!(receiver.iter().take(launches).count(), launches);
            std::process::exit(0);
        };
        let child = Child::new().env("WEFT_DEVICES", "vulkan").env("OPENCL_TEST_DEVICE", "llvmpipe");
        child
            .env("MESA_SHADER_CACHE_DISABLE", "true")
            .output(body, |output| assert!(output.status.success(), "{output:?}"));
    }
}
