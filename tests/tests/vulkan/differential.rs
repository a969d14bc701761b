//! Generated kernels give the oracle's results on lavapipe.

use weft_tests::{command, repository};

use crate::lavapipe::{Pose, on_each};

fn agree(pose: Pose, first_seed: &str) {
    on_each(&[pose], |_| {
        let mut generator = command(env!("CARGO_BIN_EXE_differential"));
        generator.args(["--count=40", "--shrink", "--seed", first_seed]);
        // lavapipe cuts long loops short, so a group must not wait for a lock whose holder is off its core.
        generator.arg("--under=WEFT_DEVICES=vulkan GALLIUM_OVERRIDE_CPU_CAPS=avx LP_NUM_THREADS=1");
        generator.env("VK_LAYER_SETTINGS_PATH", repository().join("tests/lavapipe/vk_layer_settings.txt"));
        let output = generator.output().expect("the generator starts");
        let (report, log) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        assert_eq!(report, "40 compared, 0 failed\n", "{report}{log}");
    });
}

#[test]
fn generated_kernels_are_right() {
    agree(Pose::Itself, "60");
}

#[test]
fn generated_kernels_are_right_without_optional_features() {
    agree(Pose::Modest, "0");
}
