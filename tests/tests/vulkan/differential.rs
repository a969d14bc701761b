//! Generated kernels give the oracle's results on lavapipe and on SwiftShader.

use weft_tests::{command, repository, skip_unless};

use crate::lavapipe::{Pose, has_swiftshader, on_each};

fn agree(pose: Pose, first_seed: &str, count: u32) {
    on_each(&[pose], |_| {
        let mut generator = command(env!("CARGO_BIN_EXE_differential"));
        generator.args([&format!("--count={count}"), "--shrink", "--seed", first_seed]);
        // lavapipe cuts long loops short, so a group must not wait for a lock whose holder is off its core.
        generator.arg("--under=WEFT_DEVICES=vulkan GALLIUM_OVERRIDE_CPU_CAPS=avx LP_NUM_THREADS=1");
        generator.env("VK_LAYER_SETTINGS_PATH", repository().join("tests/lavapipe/vk_layer_settings.txt"));
        let output = generator.output().expect("the generator starts");
        let (report, log) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        assert_eq!(report, format!("{count} compared, 0 failed\n"), "{report}{log}");
    });
}

#[test(linux_for = "the generator's oracle")]
fn generated_kernels_are_right() {
    agree(Pose::Itself, "60", 40);
}

#[test(linux_for = "the generator's oracle")]
fn generated_kernels_are_right_on_a_modest_gpu() {
    agree(Pose::Modest, "0", 40);
}

#[test(linux_for = "the generator's oracle")]
fn generated_kernels_are_right_on_vulkan_1_0() {
    agree(Pose::Least, "100", 20);
}

#[test(linux_for = "the generator's oracle")]
fn generated_kernels_are_right_on_swiftshader() {
    skip_unless!(has_swiftshader(), "SwiftShader is not installed");
    agree(Pose::SwiftShader, "120", 20);
}
