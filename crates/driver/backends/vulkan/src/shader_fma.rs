//! `VK_KHR_shader_fma`, which is newer than the bindings.

use std::ffi::{CStr, c_void};

use ash::vk;

pub const NAME: &CStr = c"VK_KHR_shader_fma";

/// `VkPhysicalDeviceShaderFmaFeaturesKHR`
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Features {
    kind: vk::StructureType,
    next: *mut c_void,
    /// For 16, 32 and 64 bits.
    pub widths: [vk::Bool32; 3],
}

impl Features {
    pub fn new(widths: [bool; 3]) -> Self {
        let kind = vk::StructureType::from_raw(1_000_579_000);
        Self { kind, next: std::ptr::null_mut(), widths: widths.map(Into::into) }
    }
}

impl Default for Features {
    fn default() -> Self {
        Self::new([false; 3])
    }
}

// SAFETY: it has Vulkan's layout, and may extend that structure.
unsafe impl vk::ExtendsPhysicalDeviceFeatures2 for Features {}
// SAFETY: only the call that set the link follows it.
unsafe impl Send for Features {}
// SAFETY: as above.
unsafe impl Sync for Features {}
