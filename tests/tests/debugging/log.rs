//! The log is sentences, and a client's probing does not fill it.

use std::ptr::null_mut;

use weft_tests::{Child, Cl, sys::*};

use crate::assert_in_order;

fn log_of(level: &str, body: impl FnOnce(), check: impl FnOnce(&str)) {
    let child = Child::new().env("WEFT_LOG", level).env("WEFT_DEVICES", "cpu").env("WEFT_CPU_EFFORT", "tuned");
    child.env_remove("OPENCL_TEST_DEVICE").output(body, |output| check(&String::from_utf8_lossy(&output.stderr)));
}

#[test]
fn only_the_first_unknown_query_is_logged_at_level_1() {
    let probe = || {
        let device = Cl::new().device();
        for name in 0x7000..0x7020 {
            // SAFETY: only the size is asked for.
            assert_eq!(unsafe { clGetDeviceInfo(device, name, 0, null_mut(), &mut 0) }, CL_INVALID_VALUE);
        }
    };
    for (level, lines) in [("1", 1), ("debug", 32)] {
        log_of(level, probe, |log| assert_eq!(log.matches("clGetDeviceInfo: 0x70").count(), lines, "{log}"));
    }
}

#[test]
fn a_version_of_a_kernel_is_described_in_words() {
    let launch = || {
        let cl = Cl::new();
        cl.kernel("kernel void fill(global int *a, int n) { a[get_global_id(0)] = n; }")
            .run(64, &[&cl.zeroed::<i32>(64), &7]);
    };
    log_of("debug", launch, |log| {
        assert_in_order(log, &["'fill' has", "bytes of tuned code for", "separate buffers and argument 1 = 7"]);
        assert!(!log.contains(['{', '}']), "{log}");
    });
}
