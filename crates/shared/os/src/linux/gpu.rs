//! Signs of GPUs that can be read without loading any GPU's library.

use std::{fs, path::Path};

pub const CUDA_LIBRARY: &str = "libcuda.so.1";

const NVIDIA_CONTROL_NODE: &str = "/dev/nvidiactl";

/// Whether NVIDIA's kernel driver is there: on a desktop or a server, or on a Jetson board.
pub fn has_nvidia_driver() -> bool {
    any_exists(&[NVIDIA_CONTROL_NODE, "/proc/driver/nvidia", "/dev/nvhost-gpu", "/dev/nvgpu"])
}

/// Whether this is WSL with a GPU, which may be any vendor's.
pub fn has_wsl_node() -> bool {
    any_exists(&["/dev/dxg"])
}

/// Whether there may be a GPU for Vulkan, apart from NVIDIA's if those have another back end.
pub fn may_have_vulkan(nvidia_is_served: bool) -> bool {
    // Qualcomm's and Arm's own drivers have no render node.
    const MOBILE_NODES: [&str; 2] = ["/dev/kgsl-3d0", "/dev/mali0"];
    let is_served = |driver: &str| nvidia_is_served && driver == "nvidia";
    render_node_drivers().iter().any(|driver| !is_served(driver))
        || any_exists(&MOBILE_NODES)
        || has_wsl_node()
        || !nvidia_is_served && any_exists(&[NVIDIA_CONTROL_NODE])
}

/// The kernel driver behind each render node, or an empty name where that is not known.
fn render_node_drivers() -> Vec<String> {
    let nodes = fs::read_dir("/dev/dri").into_iter().flatten().flatten().map(|node| node.file_name());
    let driver = |node| {
        let link = fs::read_link(Path::new("/sys/class/drm").join(node).join("device/driver")).unwrap_or_default();
        link.file_name().unwrap_or_default().to_string_lossy().into_owned()
    };
    nodes.filter(|node| node.as_encoded_bytes().starts_with(b"renderD")).map(driver).collect()
}

fn any_exists(paths: &[&str]) -> bool {
    paths.iter().any(|path| Path::new(path).exists())
}
