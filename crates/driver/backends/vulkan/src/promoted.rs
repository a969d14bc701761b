//! What Vulkan 1.2 tells in its structures for versions 1.1 and 1.2, gathered from an older driver's extensions.

use std::ffi::CStr;

use ash::{ext, khr, vk};

use crate::physical::FeatureSets;

/// The first version under which Weft uses an extension, as the extension or its SPIR-V demands.
pub fn first_version(extension: &CStr) -> u32 {
    let from_1_1 = [
        ext::subgroup_size_control::NAME,
        khr::_16bit_storage::NAME,
        khr::_8bit_storage::NAME,
        khr::buffer_device_address::NAME,
        khr::maintenance4::NAME,
        khr::shader_maximal_reconvergence::NAME,
        khr::shader_subgroup_extended_types::NAME,
        khr::shader_subgroup_uniform_control_flow::NAME,
        khr::vulkan_memory_model::NAME,
    ];
    if extension == khr::workgroup_memory_explicit_layout::NAME {
        vk::API_VERSION_1_2
    } else if from_1_1.contains(&extension) {
        vk::API_VERSION_1_1
    } else {
        vk::API_VERSION_1_0
    }
}

/// Each row has an extension, its structure, and the flags that Weft uses with the newer structure that has them too.
macro_rules! promoted {
    ($($vendor:ident::$extension:ident: $structure:ident => $set:ident { $($flag:ident),+ },)*) => {
        #[derive(Clone, Copy, Default)]
        pub struct Promoted {
            $($extension: vk::$structure<'static>,)*
        }

        impl Promoted {
            /// Links the structures of the extensions for which `wanted` holds.
            pub fn extend<'a>(
                &'a mut self,
                mut chain: vk::PhysicalDeviceFeatures2<'a>,
                mut wanted: impl FnMut(&'static CStr) -> bool,
            ) -> vk::PhysicalDeviceFeatures2<'a> {
                $(if wanted($vendor::$extension::NAME) {
                    chain = chain.push_next(&mut self.$extension);
                })*
                chain
            }
        }

        impl FeatureSets {
            /// Copies the extensions' flags to the newer structures.
            pub fn promote(&mut self) {
                $($(self.$set.$flag = self.promoted.$extension.$flag;)+)*
            }

            /// Copies them back, and returns the extensions of which a flag is set.
            pub fn demote(&mut self) -> Vec<&'static CStr> {
                $($(self.promoted.$extension.$flag = self.$set.$flag;)+)*
                let all = [$(($vendor::$extension::NAME, [$(self.$set.$flag),+].contains(&vk::TRUE)),)*];
                all.into_iter().filter_map(|(name, is_used)| is_used.then_some(name)).collect()
            }
        }
    };
}

promoted! {
    ext::scalar_block_layout: PhysicalDeviceScalarBlockLayoutFeatures => version12 { scalar_block_layout },
    khr::_16bit_storage: PhysicalDevice16BitStorageFeatures => version11 { storage_buffer16_bit_access },
    khr::_8bit_storage: PhysicalDevice8BitStorageFeatures => version12 { storage_buffer8_bit_access },
    khr::buffer_device_address: PhysicalDeviceBufferDeviceAddressFeatures => version12 { buffer_device_address },
    khr::shader_atomic_int64: PhysicalDeviceShaderAtomicInt64Features => version12 {
        shader_buffer_int64_atomics, shader_shared_int64_atomics
    },
    khr::shader_float16_int8: PhysicalDeviceShaderFloat16Int8Features => version12 { shader_float16, shader_int8 },
    khr::shader_subgroup_extended_types: PhysicalDeviceShaderSubgroupExtendedTypesFeatures => version12 {
        shader_subgroup_extended_types
    },
    khr::vulkan_memory_model: PhysicalDeviceVulkanMemoryModelFeatures => version12 {
        vulkan_memory_model, vulkan_memory_model_device_scope
    },
}

/// The properties that Weft reads. Those that a driver does not fill in keep what may be assumed of it.
pub struct OlderProperties {
    id: vk::PhysicalDeviceIDProperties<'static>,
    subgroups: vk::PhysicalDeviceSubgroupProperties<'static>,
    maintenance: vk::PhysicalDeviceMaintenance3Properties<'static>,
    driver: vk::PhysicalDeviceDriverProperties<'static>,
    floats: vk::PhysicalDeviceFloatControlsProperties<'static>,
}

impl OlderProperties {
    pub fn assumed(properties: &vk::PhysicalDeviceProperties) -> Self {
        /// The least that Vulkan 1.1 allows.
        const ALLOCATION_SIZE: u64 = 1 << 30;
        /// It only serves as the preferred multiple of a group's size.
        const USUAL_SUBGROUP_SIZE: u32 = 32;
        const NVIDIA: u32 = 0x10de;
        const MESA: u32 = vk::VendorId::MESA.as_raw() as u32;
        let mut uuid = [0; vk::UUID_SIZE];
        uuid[..8].copy_from_slice([properties.vendor_id, properties.device_id].map(u32::to_le_bytes).as_flattened());
        let driver = match properties.vendor_id {
            NVIDIA => vk::DriverId::NVIDIA_PROPRIETARY,
            MESA => vk::DriverId::MESA_LLVMPIPE,
            _ => vk::DriverId::default(),
        };
        Self {
            id: vk::PhysicalDeviceIDProperties::default().device_uuid(uuid),
            subgroups: vk::PhysicalDeviceSubgroupProperties::default().subgroup_size(USUAL_SUBGROUP_SIZE),
            maintenance: vk::PhysicalDeviceMaintenance3Properties::default()
                .max_memory_allocation_size(ALLOCATION_SIZE),
            driver: vk::PhysicalDeviceDriverProperties::default().driver_id(driver),
            floats: Default::default(),
        }
    }

    /// Links the structures that a driver of this version, with these extensions, knows.
    pub fn extend<'a>(
        &'a mut self,
        mut chain: vk::PhysicalDeviceProperties2<'a>,
        version: u32,
        has: impl Fn(&CStr) -> bool,
    ) -> vk::PhysicalDeviceProperties2<'a> {
        if version >= vk::API_VERSION_1_1 {
            chain = chain.push_next(&mut self.id).push_next(&mut self.subgroups).push_next(&mut self.maintenance);
        }
        if has(khr::driver_properties::NAME) {
            chain = chain.push_next(&mut self.driver);
        }
        if has(khr::shader_float_controls::NAME) {
            chain = chain.push_next(&mut self.floats);
        }
        chain
    }

    pub fn version11(&self) -> vk::PhysicalDeviceVulkan11Properties<'static> {
        vk::PhysicalDeviceVulkan11Properties {
            device_uuid: self.id.device_uuid,
            subgroup_size: self.subgroups.subgroup_size,
            subgroup_supported_stages: self.subgroups.supported_stages,
            subgroup_supported_operations: self.subgroups.supported_operations,
            max_memory_allocation_size: self.maintenance.max_memory_allocation_size,
            ..Default::default()
        }
    }

    pub fn version12(&self) -> vk::PhysicalDeviceVulkan12Properties<'static> {
        let floats = &self.floats;
        vk::PhysicalDeviceVulkan12Properties {
            driver_id: self.driver.driver_id,
            driver_name: self.driver.driver_name,
            driver_info: self.driver.driver_info,
            denorm_behavior_independence: floats.denorm_behavior_independence,
            rounding_mode_independence: floats.rounding_mode_independence,
            shader_signed_zero_inf_nan_preserve_float16: floats.shader_signed_zero_inf_nan_preserve_float16,
            shader_signed_zero_inf_nan_preserve_float32: floats.shader_signed_zero_inf_nan_preserve_float32,
            shader_signed_zero_inf_nan_preserve_float64: floats.shader_signed_zero_inf_nan_preserve_float64,
            shader_denorm_preserve_float16: floats.shader_denorm_preserve_float16,
            shader_denorm_preserve_float32: floats.shader_denorm_preserve_float32,
            shader_denorm_preserve_float64: floats.shader_denorm_preserve_float64,
            shader_rounding_mode_rte_float16: floats.shader_rounding_mode_rte_float16,
            shader_rounding_mode_rte_float32: floats.shader_rounding_mode_rte_float32,
            shader_rounding_mode_rte_float64: floats.shader_rounding_mode_rte_float64,
            ..Default::default()
        }
    }
}
