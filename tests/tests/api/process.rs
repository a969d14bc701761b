//! How the driver behaves in the application's process: its symbols and its exit.

use std::process::Command;

use weft_tests::sys::*;
use weft_tests::{Child, Cl, driver};

use crate::calls::*;

#[test(linux_for = "ELF")]
fn the_library_exports_only_the_loader_s_entry_points_and_needs_no_llvm() {
    let listing = |options: &[&str]| {
        let output = Command::new("readelf").args(options).arg(driver()).output().expect("readelf is installed");
        String::from_utf8(output.stdout).unwrap()
    };
    let symbols = listing(&["--dyn-syms", "--wide"]);
    let defined = symbols.lines().filter(|line| line.contains(" GLOBAL ") && !line.contains(" UND "));
    let mut names: Vec<_> = defined.filter_map(|line| line.split_whitespace().last()).collect();
    names.sort_unstable();
    let of_the_layer: Vec<_> = names.extract_if(.., |name| name.contains("Layer")).collect();
    let of_debuggers: Vec<_> = names.extract_if(.., |name| name.starts_with("__jit")).collect();
    assert_eq!(of_debuggers, ["__jit_debug_descriptor", "__jit_debug_register_code"]);
    assert_eq!(names, ["clGetExtensionFunctionAddress", "clGetPlatformInfo", "clIcdGetPlatformIDsKHR"]);
    assert_eq!(of_the_layer, ["clGetLayerInfo", "clInitLayer", "clInitLayerWithProperties"]);
    let needs = listing(&["--dynamic"]);
    assert!(
        needs.contains("libc.so") && !["LLVM", "clang", "stdc++", "OpenCL"].iter().any(|name| needs.contains(name))
    );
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
