//! Runs a test's body on lavapipe, as it is or posing as another kind of GPU, or on SwiftShader.

use std::{env, fs, path::Path, process::Command, sync::Once};

use weft_tests::{Child, Cl, repository};

#[derive(Clone, Copy, Debug)]
pub enum Pose {
    /// Its memory is treated as a discrete GPU's.
    Itself,
    Integrated,
    /// A card of its own, whose streams poll.
    Discrete,
    /// With addresses and all integers but little else, and at most 3 groups in each dimension of a dispatch.
    Modest,
    /// Each group takes 2 ms more, and a submission with over 500 ms of them loses the device.
    Slow,
    /// On x86 it flushes subnormal floats, as most GPUs do. Unlike those, it flushes doubles too.
    Flushing,
    /// Vulkan 1.0 with no extension, no optional feature and the least limits. As `bare` it keeps its own groups.
    Least,
    /// Vulkan 1.0 with extensions.
    Extended10,
    /// Vulkan 1.1 with extensions, but without scalar layout or extended types in subgroups.
    Extended11,
    /// With addresses, but only 32-bit integers.
    RaspberryPi,
    /// Integrated, without addresses, and with doubles but only 32-bit integers.
    Haswell,
    /// Without addresses or bytes.
    Dzn,
    /// Without bytes or 64-bit integers.
    OldTurnip,
    /// No pose, but another driver.
    SwiftShader,
}

/// Those that each lack some of Vulkan 1.2, addresses, scalar layout and the integers.
pub const LESSER: &[Pose] =
    &[Pose::Least, Pose::Extended10, Pose::Extended11, Pose::RaspberryPi, Pose::Haswell, Pose::Dzn, Pose::OldTurnip];

const SWIFTSHADER: &str = "/usr/lib/chromium/vk_swiftshader_icd.json";

pub fn has_swiftshader() -> bool {
    Path::new(SWIFTSHADER).exists()
}

/// The folder of the stand-in for the Vulkan loader. A child process finds it built.
fn loader_folder() -> &'static Path {
    static BUILD: Once = Once::new();
    let folder = Path::new(concat!(env!("CARGO_TARGET_TMPDIR"), "/vulkan"));
    BUILD.call_once(|| {
        if env::var_os("POSE").is_none() {
            fs::create_dir_all(folder).unwrap();
            let real = Command::new("cc").arg("-print-file-name=libvulkan.so.1").output().unwrap().stdout;
            let mut compile = Command::new("cc");
            compile.args(["-shared", "-fPIC", "-o"]).arg(folder.join("libvulkan.so.1"));
            compile.arg(format!("-DREAL_LOADER={:?}", String::from_utf8(real).unwrap().trim()));
            assert!(compile.arg(repository().join("tests/tests/vulkan/loader.c")).status().unwrap().success());
        }
    });
    folder
}

/// A count that the stand-in for the loader keeps.
#[cfg(unix)]
pub fn counter(name: &std::ffi::CStr) -> u64 {
    // SAFETY: the stand-in is loaded, and its counters have this type.
    let read: extern "C" fn() -> u64 = unsafe {
        let loader = libc::dlopen(c"libvulkan.so.1".as_ptr(), libc::RTLD_NOW);
        std::mem::transmute(libc::dlsym(loader, name.as_ptr()))
    };
    read()
}

pub fn in_child(pose: Pose, body: impl FnOnce()) {
    in_child_with(Child::new(), pose, body);
}

/// Wine hands the calls to Linux's loader, with no stand-in between.
#[cfg(windows)]
pub fn in_child_with(child: Child, pose: Pose, body: impl FnOnce()) {
    skip_unless!(matches!(pose, Pose::Itself), "it needs Linux for the stand-in for Vulkan's loader");
    child.env("WEFT_DEVICES", "vulkan,cpu").env("OPENCL_TEST_DEVICE", "llvmpipe").run(body);
}

#[cfg(unix)]
pub fn in_child_with(child: Child, pose: Pose, body: impl FnOnce()) {
    let child = child
        .env("WEFT_DEVICES", "vulkan,cpu")
        .env("OPENCL_TEST_DEVICE", "llvmpipe")
        .env("LD_LIBRARY_PATH", loader_folder())
        .env("POSE", format!("{pose:?}").to_lowercase())
        .env("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation");
    let child = match pose {
        Pose::SwiftShader => child.env("VK_ICD_FILENAMES", SWIFTSHADER).env("OPENCL_TEST_DEVICE", "SwiftShader"),
        // The layers would take two dispatches of one launch, with the same bindings, for a race.
        Pose::Least | Pose::Extended10 | Pose::Haswell | Pose::Dzn => child,
        _ => child.env("VK_LAYER_ENABLES", "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT"),
    };
    let validated = || {
        body();
        assert!(fs::read_to_string("/proc/self/maps").unwrap().contains("VkLayer_khronos_validation"));
    };
    child.stdout(validated, |output| assert_eq!(output, "", "the validation layers spoke, as {pose:?}"));
}

pub fn on_each(poses: &[Pose], body: impl Fn(&Cl)) {
    for &pose in poses {
        in_child(pose, || body(&Cl::new()));
    }
}
