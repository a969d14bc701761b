//! An exit while other threads are in the Vulkan driver.

use std::{sync::mpsc, thread};

use weft_tests::{Child, Cl};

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
                        kernel.run(weft_tests::Range::new([group]).group([group]), &[&buffer]);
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
