//! How the driver behaves in the application's process: its symbols, forks and exits.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;
use std::ptr::{null, null_mut};

use weft_tests::sys::*;
use weft_tests::{Child, Cl, create, driver};

use crate::calls::*;

#[test]
fn the_library_exports_only_the_loader_s_entry_points_and_needs_no_llvm() {
    let listing = |options: &[&str]| {
        let output = Command::new("readelf").args(options).arg(driver()).output().expect("readelf is installed");
        String::from_utf8(output.stdout).unwrap()
    };
    let symbols = listing(&["--dyn-syms", "--wide"]);
    let defined = symbols.lines().filter(|line| line.contains(" GLOBAL ") && !line.contains(" UND "));
    let mut names: Vec<_> = defined.filter_map(|line| line.split_whitespace().last()).collect();
    names.sort_unstable();
    assert_eq!(names, ["clGetExtensionFunctionAddress", "clGetPlatformInfo", "clIcdGetPlatformIDsKHR"]);
    let needs = listing(&["--dynamic"]);
    assert!(
        needs.contains("libc.so") && !["LLVM", "clang", "stdc++", "OpenCL"].iter().any(|name| needs.contains(name))
    );
}

/// Runs `body` in a forked child, and says whether it returned true.
fn in_fork(body: impl FnOnce() -> bool) -> bool {
    let mut status = 0;
    unsafe {
        match libc::fork() {
            0 => libc::_exit(if catch_unwind(AssertUnwindSafe(body)).unwrap_or(false) { 0 } else { 1 }),
            child => libc::waitpid(child, &mut status, 0) == child && status == 0,
        }
    }
}

#[test]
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

#[test]
fn a_child_forked_with_work_in_flight_gets_errors_and_the_parent_goes_on() {
    Child::new().run(|| {
        let cl = Cl::new();
        let (kernel, buffer) = (cl.kernel(SLOW), cl.zeroed::<u32>(4096));
        kernel.set(&[&buffer]);
        let event = kernel.try_enqueue(4096).unwrap();
        assert!(in_fork(|| unsafe {
            let context = create(|code| clCreateContext(null(), 1, &cl.device(), None, null_mut(), code));
            [wait(&event), clFinish(cl.queue()), context.unwrap_err()] == [CL_OUT_OF_RESOURCES; 3]
                && clReleaseEvent(event.raw()) == CL_SUCCESS
        }));
        assert_eq!(buffer.read()[9], slow_result(9));
    });
}

#[test]
fn an_exit_with_work_in_flight_is_clean() {
    let body = || {
        let cl = Cl::new();
        let (kernel, buffer, never) = (cl.kernel(SLOW), cl.zeroed::<u32>(1 << 16), user_event(&cl));
        kernel.set(&[&buffer]);
        for _ in 0..20 {
            on_state(&kernel.try_enqueue(1 << 16).unwrap(), CL_COMPLETE, |_| ());
        }
        marker(cl.queue(), &[&never]);
        std::process::exit(0);
    };
    Child::new().env_remove("WEFT_LOG").output(body, |output| {
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    });
}
