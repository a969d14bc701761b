//! Generated kernels give the same results at every width, instruction set and effort.

use weft_tests::command;

#[test]
fn generated_kernels_agree_with_unoptimised_scalar_code() {
    let output = command(env!("CARGO_BIN_EXE_differential")).args(["--count=320", "--jobs=2", "--shrink"]).output();
    let output = output.expect("the generator starts");
    let (report, log) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert_eq!(report, "320 compared, 0 failed\n", "{report}{log}");
    let skipped: Vec<_> = log.lines().filter_map(|line| line.strip_prefix("SKIPPED ")).collect();
    skip_unless!(skipped.is_empty(), "it passed only in part, without {}", skipped.join(", "));
}

#[test]
fn a_difference_is_found_and_named() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("kernel.cl");
    let generator = || command(env!("CARGO_BIN_EXE_differential"));
    let kernel = String::from_utf8(generator().arg("--print").output().unwrap().stdout).unwrap();
    std::fs::write(
        &path,
        kernel.replace("int n = ", "if (get_global_linear_id() == 0) counters[31] = BIAS;\nint n = "),
    )
    .unwrap();
    let output = generator().args(["--reference=-DBIAS=1", "--under=-DBIAS=2", "--file"]).arg(path).output().unwrap();
    assert!(!output.status.success());
    assert!(String::from_utf8_lossy(&output.stdout).contains("results differ: counters[31] is 0x2, not 0x1"));
}
