//! A program that loads a SYCL runtime, and the variables by which that hides devices.

use crate::scene::{Report, Scene, built, succeed};

#[test]
fn run_gives_an_empty_allow_list_unless_the_user_has_one() {
    let scene = Scene::new();
    let show = || scene.weft(&["run", "--", "printenv", "SYCL_DEVICE_ALLOWLIST"]);
    assert_eq!(succeed(&mut show()), "\n");
    assert_eq!(succeed(show().env("SYCL_DEVICE_ALLOWLIST", "DeviceType:gpu")), "DeviceType:gpu\n");
}

#[test]
fn the_doctor_names_the_variable_that_hides_weft() {
    let scene = Scene::new();
    scene.file("vendors/weft.icd", built("libweft.so").to_str().unwrap());
    scene.library("libsycl.so.9", "void submit() {}", &["-Wl,-soname,libsycl.so.9"]);
    let flags = [&scene.text("libsycl.so.9"), "-Wl,-rpath,$ORIGIN"];
    let program = scene.compile("program", "void submit(); int main() { submit(); }", &flags);
    let warnings = |variables: &[(&str, &str)]| {
        let mut doctor = scene.weft(&["doctor", "--json", "--", &program]);
        let report = Report::of(doctor.env("WEFT_DEVICES", "cpu").envs(variables.iter().copied()));
        report.alarms().iter().map(|finding| finding["id"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(warnings(&[]), "sycl-allow-list");
    assert_eq!(warnings(&[("SYCL_DEVICE_ALLOWLIST", "DeviceVendorId:0x8086")]), "sycl-allow-list");
    for (selector, expected) in
        [("OpenCL:0", ""), ("!cuda:*", ""), ("*:gpu", "sycl-selector"), ("opencl:*;!*:cpu", "sycl-selector")]
    {
        let variables = [("SYCL_DEVICE_ALLOWLIST", ""), ("ONEAPI_DEVICE_SELECTOR", selector)];
        assert_eq!(warnings(&variables), expected, "{selector}");
    }
}
