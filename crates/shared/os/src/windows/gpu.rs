//! Signs of GPUs that can be read without loading any GPU's library. A GPU's driver puts these in the system's folder.

use super::library::system_folder;

pub const CUDA_LIBRARY: &str = "nvcuda.dll";

pub fn has_nvidia_driver() -> bool {
    system_folder().join(CUDA_LIBRARY).exists()
}

pub fn has_wsl_node() -> bool {
    false
}

pub fn may_have_vulkan(_nvidia_is_served: bool) -> bool {
    system_folder().join("vulkan-1.dll").exists()
}
