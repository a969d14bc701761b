//! Generated kernels give the oracle's results on a real GPU, before they are tuned and after.

use weft_tests::command;

#[test]
fn generated_kernels_are_right() {
    crate::gpu::gpu();
    let mut generator = command(env!("CARGO_BIN_EXE_differential"));
    generator.args(["--count=100", "--jobs=4", "--launches=300", "--shrink", "--under=WEFT_DEVICES=cuda"]);
    let output = generator.output().expect("the generator starts");
    let (report, log) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert_eq!(report, "100 compared, 0 failed\n", "{report}{log}");
}
