//! Which devices are listed, what they claim, and what is said of the others.

use std::ffi::{CStr, c_char};

use weft_tests::{Child, Cl, devices, platform, sys::*};

use crate::lavapipe::{Pose, on_each};

fn names() -> Vec<String> {
    // SAFETY: the handles are the platform's own.
    devices(CL_DEVICE_TYPE_ALL)
        .into_iter()
        .map(|device| unsafe { Cl::on(device, 0) }.device_text(CL_DEVICE_NAME))
        .collect()
}

/// What `weft doctor` shows.
fn notes() -> String {
    // SAFETY: the function has this type, and returns a lasting string.
    unsafe {
        let address = clGetExtensionFunctionAddressForPlatform(platform(), c"clGetPlatformNotesWEFT".as_ptr());
        assert!(!address.is_null());
        let function: extern "C" fn() -> *const c_char = std::mem::transmute(address);
        CStr::from_ptr(function()).to_string_lossy().into_owned()
    }
}

#[test]
fn a_software_device_is_listed_only_when_asked_for() {
    Child::new().env_remove("WEFT_DEVICES").run(|| assert!(!names().concat().contains("llvmpipe")));
    on_each(&[Pose::Itself], |cl| assert!(cl.device_text(CL_DEVICE_NAME).contains("Vulkan")));
}

/// darktable sends inline PTX to any vendor whose name begins with NVIDIA's.
#[test]
fn the_vendor_is_no_maker_of_gpus() {
    on_each(&[Pose::Itself], |cl| assert_eq!(cl.device_text(CL_DEVICE_VENDOR), "Weft (Vulkan)"));
}

#[test(linux_for = "the settings of Vulkan's loader")]
fn without_a_driver_the_cpu_is_still_there() {
    Child::new().env("WEFT_DEVICES", "vulkan,cpu").env("VK_ICD_FILENAMES", "/nonexistent.json").run(|| {
        assert_eq!(names().len(), 1);
        assert!(notes().contains("no driver would start"), "{}", notes());
    });
}

#[test]
fn the_version_and_the_extensions_follow_the_features() {
    for (pose, version, has_all) in [
        (Pose::Itself, "OpenCL 3.1 ", true),
        (Pose::Extended11, "OpenCL 3.1 ", true),
        (Pose::Modest, "OpenCL 3.0 ", false),
        (Pose::Least, "OpenCL 3.0 ", false),
    ] {
        on_each(&[pose], |cl| {
            assert!(cl.device_text(CL_DEVICE_VERSION).starts_with(version));
            for name in ["cl_khr_fp16", "cl_khr_fp64", "cl_khr_int64_base_atomics", "cl_khr_subgroups"] {
                assert_eq!(cl.has_extension(name), has_all, "{name}");
            }
        });
    }
}
