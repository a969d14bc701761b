//! What cannot be translated for a GPU fails at the build, with its line.

use weft_tests::{Cl, devices, sys::*};

use crate::lavapipe::{Pose, on_each};

/// A kernel whose third line is `statement`.
fn with(statement: &str) -> String {
    format!("kernel void k(global long *n, global float *x) {{\n    n[2] = 1;\n    {statement}\n}}")
}

fn assert_names(log: &str, line: u32, cause: &str) {
    assert!(log.contains(&format!(":{line}: {cause}")) && log.matches("error:").count() == 1, "{log}");
}

#[test]
fn a_128_bit_division_is_refused_and_a_product_is_not() {
    on_each(&[Pose::Itself], |cl| {
        let failure = cl.try_build(with("*n = ((long long)n[0] << 64) / n[1];"), "").err().unwrap();
        assert_names(&failure.log, 3, "`sdiv` from i128");
        let n = cl.buffer(&[1i64 << 40, 3 << 30, 0]);
        cl.kernel(&with("*n = (long long)n[0] * n[1] >> 64;")).run(1, &[&n, &n]);
        assert_eq!(n.read()[0], 3 << 6);
    });
}

#[test]
fn a_sub_group_size_that_the_gpu_lacks_is_refused() {
    on_each(&[Pose::Itself], |cl| {
        let failure = cl.try_build(format!("\n__attribute__((intel_reqd_sub_group_size(64))) {}", with("")), "");
        assert_names(&failure.err().unwrap().log, 2, "it requires sub-groups of 64");
    });
}

#[test]
fn another_devices_binary_is_refused_if_it_needs_what_the_gpu_lacks() {
    on_each(&[Pose::Modest], |cl| {
        // SAFETY: the handle is the platform's own.
        let cpu = unsafe { Cl::on(*devices(CL_DEVICE_TYPE_ALL).last().unwrap(), 0) };
        for (statement, cause) in [
            ("*x = *x * 0.1;", "this GPU has no double precision"),
            ("*n = sin((double)*n);", "this GPU has no double precision"),
            ("atom_inc(n);", "this GPU has no 64-bit atomic operations"),
        ] {
            let program = cl.program_from_binary(&cpu.build(&with(statement)).binary()).unwrap();
            assert_names(&program.try_build("").unwrap_err().log, 3, cause);
        }
    });
}
