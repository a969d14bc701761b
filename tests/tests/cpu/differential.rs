//! Generated kernels give the oracle's results in both tiers, at every width and in every instruction set.

use std::{fs, process::Output};

use weft_tests::{command, is_emulated};

fn differential(arguments: &[&str]) -> (Output, String) {
    let output = command(env!("CARGO_BIN_EXE_differential")).args(arguments).output().expect("the generator starts");
    let report = String::from_utf8_lossy(&output.stdout).into_owned();
    (output, report)
}

/// The report on a kernel with this body, which must fail.
fn verdict(body: &str, arguments: &[&str]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    let launch = "// global=64 group=16 sub_group=32 n=1 stride=1 shortfall=1 key=1";
    let head = "kernel void generated(int n_, global float *inexact, global uint *rows)";
    fs::write(&file, format!("{launch}\n{head} {{\nint gid = get_global_id(0);\n{body}\n}}\n")).unwrap();
    let (output, report) = differential(&[&["--file", file.path().to_str().unwrap()], arguments].concat());
    assert!(!output.status.success(), "{report}");
    report
}

#[test(linux_for = "the generator's oracle")]
fn generated_kernels_are_right_and_reach_every_optimisation() {
    skip_unless!(!is_emulated(), "under an emulator, make runs the generator after these tests");
    let (output, report) = differential(&["--count=400", "--jobs=2", "--fired=1", "--shrink", "--blame"]);
    let log = String::from_utf8_lossy(&output.stderr);
    assert_eq!(report, "400 compared, 0 failed\n", "{report}{log}");
    let skipped: Vec<_> = log.lines().filter_map(|line| line.strip_prefix("SKIPPED ")).collect();
    skip_unless!(skipped.is_empty(), "it passed only in part, without {}", skipped.join(", "));
}

#[test(linux_for = "the generator's oracle")]
fn generated_kernels_are_right_when_they_keep_their_variables_for_a_debugger() {
    let under = "--under=WEFT_DEVICES=cpu WEFT_CPU_EFFORT=quick -g -cl-opt-disable";
    let (_, report) = differential(&["--count=60", "--jobs=2", under]);
    assert_eq!(report, "60 compared, 0 failed\n");
}

#[test(linux_for = "the generator's oracle")]
fn generated_kernels_have_no_undefined_behaviour_and_no_race() {
    let (_, report) = differential(&["--count=400", "--jobs=2", "--validate"]);
    assert_eq!(report, "400 compared, 0 failed\n");
}

#[test(linux_for = "the generator's oracle")]
fn a_difference_is_found_and_named() {
    let report = verdict("rows[gid] = 1;\n#ifdef __OPENCL_VERSION__\nif (gid == 31) rows[gid] = 2;\n#endif", &[]);
    assert!(report.contains("results differ: in quick code, rows[31] is 0x2, not 0x1"), "{report}");
    assert!(report.contains("the first failure took 1 seeds"), "{report}");
}

#[test(linux_for = "the generator's oracle")]
fn a_kernel_that_does_not_end_is_a_failure() {
    let body = "#ifdef __OPENCL_VERSION__\nwhile (atomic_or(rows, 0)) {}\n#endif";
    let report = verdict(body, &["--time-limit=10"]);
    assert!(report.contains("it does not end"), "{report}");
}

#[test(linux_for = "the generator's oracle")]
fn the_oracle_rejects_a_race() {
    let report = verdict("rows[0] = gid;\n#ifdef __OPENCL_VERSION__\nrows[1] = 0;\n#endif", &[]);
    assert!(report.contains("the oracle rejects the kernel: the order of the work-items matters"), "{report}");
}

/// Only a fused product keeps the last bit, and the oracle fuses none.
#[test(linux_for = "the generator's oracle")]
fn the_optimisation_that_makes_a_difference_is_named() {
    let body = "float a = 4096 + n_;\nfloat product = a * a;\nrows[gid] = (int)(product - 16785408.0f);";
    let report = verdict(body, &["--under=WEFT_DEVICES=cpu -cl-fast-relaxed-math", "--blame"]);
    assert!(report.contains("it is right with WEFT_DISABLE=contract-products\n"), "{report}");
}

#[test(linux_for = "the generator's oracle")]
fn an_optimisation_that_never_fires_is_a_failure() {
    let (output, report) = differential(&["--count=3", "--fired=1", "--under=WEFT_DEVICES=cpu WEFT_DISABLE=id-ranges"]);
    assert!(!output.status.success());
    assert!(report.starts_with("fired in fewer than 1 kernels") && report.contains("id-ranges"), "{report}");
}
