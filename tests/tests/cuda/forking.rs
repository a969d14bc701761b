//! libcuda serves only the process that started it, so a forked child has the CPU alone.

use std::ptr::{null, null_mut};

use weft_tests::sys::*;
use weft_tests::{Cl, create, devices, platform};

use crate::host_side::mocked;

fn in_child(cl: &Cl) -> bool {
    let gpu = cl.device();
    // SAFETY: the list has one device.
    let context = create(|code| unsafe { clCreateContext(null(), 1, &gpu, None, null_mut(), code) });
    let mut count = 0;
    // SAFETY: the count's place is valid.
    let listing = unsafe { clGetDeviceIDs(platform(), CL_DEVICE_TYPE_GPU, 0, null_mut(), &mut count) };
    let own = Cl::new();
    let buffer = own.buffer(&[1]);
    own.kernel("kernel void increment(global int *a) { *a += 1; }").run(1, &[&buffer]);
    context == Err(CL_DEVICE_NOT_AVAILABLE)
        && listing == CL_DEVICE_NOT_FOUND
        && cl.device_info::<u32>(CL_DEVICE_AVAILABLE) == 0
        && devices(CL_DEVICE_TYPE_DEFAULT) == [own.device()]
        && own.is_cpu()
        && buffer.read() == [2]
}

#[test(linux_for = "fork")]
fn a_forked_child_has_the_cpu_and_is_told_why_it_has_no_gpu() {
    let body = || {
        let cl = Cl::new();
        assert!(!cl.is_cpu());
        let mut status = 0;
        // SAFETY: the child ends without returning, and the status's place is valid.
        unsafe {
            match libc::fork() {
                0 => libc::_exit(if std::panic::catch_unwind(|| in_child(&cl)).unwrap_or(false) { 0 } else { 1 }),
                child => assert_eq!((libc::waitpid(child, &mut status, 0), status), (child, 0)),
            }
        }
    };
    mocked().env("WEFT_DEVICES", "cuda,cpu").env("WEFT_LOG", "warn").output(body, |output| {
        let log = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success() && log.contains("was opened before this process was forked"), "{log}");
    });
}
