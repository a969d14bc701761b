//! Generated kernels give the same results on lavapipe as on the CPU device.

use weft_tests::{command, repository};

use crate::lavapipe::{Pose, on_each};

fn agree(pose: Pose, arguments: &[&str]) {
    on_each(&[pose], |_| {
        let mut generator = command(env!("CARGO_BIN_EXE_differential"));
        generator.args(["--count=40", "--shrink", "--under=WEFT_DEVICES=vulkan GALLIUM_OVERRIDE_CPU_CAPS=avx"]);
        generator.env("VK_LAYER_SETTINGS_PATH", repository().join("tests/lavapipe/vk_layer_settings.txt"));
        generator.env("OPENCL_TEST_DEVICE", "");
        let output = generator.args(arguments).output().expect("the generator starts");
        let (report, log) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        assert_eq!(report, "40 compared, 0 failed\n", "{report}{log}");
    });
}

#[test]
fn generated_kernels_agree_with_the_cpu() {
    agree(Pose::Itself, &["--seed=60", "--sub-group-size=8"]);
}

#[test]
fn generated_kernels_agree_with_the_cpu_without_optional_features() {
    agree(Pose::Modest, &["--without=sub-groups,double"]);
}
