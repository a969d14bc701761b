//! What Vulkan says of a GPU, and which of its features Weft uses.

use std::ffi::CStr;

use ash::{ext, khr, vk};
use weft_abi::vulkan::{Features, Reconvergence};

use crate::bindings::POOL_DESCRIPTORS;
use crate::instance::Instance;
use crate::promoted::{self, OlderProperties, Promoted};
use crate::shader_fma;

pub struct Physical {
    pub instance: &'static ash::Instance,
    pub handle: vk::PhysicalDevice,
    /// The version of Vulkan that Weft uses with it, 1.2 at most.
    pub version: u32,
    pub properties: vk::PhysicalDeviceProperties,
    pub properties11: vk::PhysicalDeviceVulkan11Properties<'static>,
    pub properties12: vk::PhysicalDeviceVulkan12Properties<'static>,
    pub memory: vk::PhysicalDeviceMemoryProperties,
    /// Not every driver tells.
    pub max_buffer_size: Option<u64>,
    /// Likewise.
    pub compute_units: Option<u32>,
    /// The index of the queue family to use, and its properties.
    pub family: Option<(u32, vk::QueueFamilyProperties)>,
    sizes: vk::PhysicalDeviceSubgroupSizeControlProperties<'static>,
    dots: vk::PhysicalDeviceShaderIntegerDotProductProperties<'static>,
    offered: FeatureSets,
}

/// Vulkan's feature structures. Their links mean nothing outside the call that set them.
#[derive(Clone, Copy, Default)]
pub struct FeatureSets {
    pub core: vk::PhysicalDeviceFeatures,
    pub version11: vk::PhysicalDeviceVulkan11Features<'static>,
    pub version12: vk::PhysicalDeviceVulkan12Features<'static>,
    /// Before Vulkan 1.2, these stand in for the two above.
    pub promoted: Promoted,
    pub size_control: vk::PhysicalDeviceSubgroupSizeControlFeatures<'static>,
    pub float_atomics: vk::PhysicalDeviceShaderAtomicFloatFeaturesEXT<'static>,
    pub layout: vk::PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR<'static>,
    pub uniform_flow: vk::PhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR<'static>,
    pub reconvergence: vk::PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR<'static>,
    pub fma: shader_fma::Features,
    pub dot: vk::PhysicalDeviceShaderIntegerDotProductFeatures<'static>,
    pub clock: vk::PhysicalDeviceShaderClockFeaturesKHR<'static>,
}

impl FeatureSets {
    /// Links the core structures, and those of the extensions for which `wanted` holds.
    pub fn chain(
        &mut self,
        version: u32,
        mut wanted: impl FnMut(&'static CStr) -> bool,
    ) -> vk::PhysicalDeviceFeatures2<'_> {
        let mut chain = vk::PhysicalDeviceFeatures2::default().features(self.core);
        chain = if version >= vk::API_VERSION_1_2 {
            chain.push_next(&mut self.version11).push_next(&mut self.version12)
        } else {
            self.promoted.extend(chain, &mut wanted)
        };
        if wanted(ext::subgroup_size_control::NAME) {
            chain = chain.push_next(&mut self.size_control);
        }
        if wanted(ext::shader_atomic_float::NAME) {
            chain = chain.push_next(&mut self.float_atomics);
        }
        if wanted(khr::workgroup_memory_explicit_layout::NAME) {
            chain = chain.push_next(&mut self.layout);
        }
        if wanted(khr::shader_subgroup_uniform_control_flow::NAME) {
            chain = chain.push_next(&mut self.uniform_flow);
        }
        if wanted(khr::shader_maximal_reconvergence::NAME) {
            chain = chain.push_next(&mut self.reconvergence);
        }
        if wanted(shader_fma::NAME) {
            chain = chain.push_next(&mut self.fma);
        }
        if wanted(khr::shader_integer_dot_product::NAME) {
            chain = chain.push_next(&mut self.dot);
        }
        if wanted(khr::shader_clock::NAME) {
            chain = chain.push_next(&mut self.clock);
        }
        chain
    }
}

fn all(flags: &[vk::Bool32]) -> bool {
    flags.iter().all(|&flag| flag == vk::TRUE)
}

impl Physical {
    pub fn read(owner: &'static Instance, handle: vk::PhysicalDevice) -> Self {
        let instance = &owner.raw;
        // SAFETY: the handle is the instance's own.
        let (properties, memory, families, extensions) = unsafe {
            (
                instance.get_physical_device_properties(handle),
                instance.get_physical_device_memory_properties(handle),
                instance.get_physical_device_queue_family_properties(handle),
                instance.enumerate_device_extension_properties(handle).unwrap_or_default(),
            )
        };
        // A queue without graphics does not hold up the display while a long kernel runs.
        let computing = (0..).zip(families).filter(|(_, family)| family.queue_flags.contains(vk::QueueFlags::COMPUTE));
        let family = computing.min_by_key(|(_, family)| family.queue_flags.contains(vk::QueueFlags::GRAPHICS));
        let version = properties.api_version.min(owner.version);
        let mut physical = Self {
            instance,
            handle,
            version,
            properties,
            properties11: Default::default(),
            properties12: Default::default(),
            memory,
            max_buffer_size: None,
            compute_units: None,
            family,
            sizes: Default::default(),
            dots: Default::default(),
            offered: Default::default(),
        };
        let is_offered = |name: &CStr| extensions.iter().any(|offered| offered.extension_name_as_c_str() == Ok(name));
        physical.read_more(owner, |name| version >= promoted::first_version(name) && is_offered(name));
        physical
    }

    fn read_more(&mut self, owner: &Instance, has: impl Fn(&CStr) -> bool) {
        let is_older = self.version < vk::API_VERSION_1_2;
        let mut older = OlderProperties::assumed(&self.properties);
        let mut buffers = vk::PhysicalDeviceMaintenance4Properties::default();
        let mut amd = vk::PhysicalDeviceShaderCoreProperties2AMD::default();
        let mut arm = vk::PhysicalDeviceShaderCoreBuiltinsPropertiesARM::default();
        let mut nvidia = vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV::default();
        let mut properties = vk::PhysicalDeviceProperties2::default();
        properties = if is_older {
            older.extend(properties, self.version, &has)
        } else {
            properties.push_next(&mut self.properties11).push_next(&mut self.properties12)
        };
        if has(khr::maintenance4::NAME) {
            properties = properties.push_next(&mut buffers);
        }
        if has(ext::subgroup_size_control::NAME) {
            properties = properties.push_next(&mut self.sizes);
        }
        if has(khr::shader_integer_dot_product::NAME) {
            properties = properties.push_next(&mut self.dots);
        }
        if has(ash::amd::shader_core_properties2::NAME) {
            properties = properties.push_next(&mut amd);
        } else if has(ash::arm::shader_core_builtins::NAME) {
            properties = properties.push_next(&mut arm);
        } else if has(ash::nv::shader_sm_builtins::NAME) {
            properties = properties.push_next(&mut nvidia);
        }
        let mut features = self.offered.chain(self.version, has);
        // SAFETY: the device knows every structure in both chains.
        unsafe {
            if self.version >= vk::API_VERSION_1_1 {
                self.instance.get_physical_device_properties2(self.handle, &mut properties);
                self.instance.get_physical_device_features2(self.handle, &mut features);
            } else if let Some(extended) = &owner.extended {
                extended.get_physical_device_properties2(self.handle, &mut properties);
                extended.get_physical_device_features2(self.handle, &mut features);
            } else {
                features.features = self.instance.get_physical_device_features(self.handle);
            }
        }
        self.offered.core = features.features;
        if is_older {
            self.offered.promote();
            self.properties11 = older.version11();
            self.properties12 = older.version12();
        }
        self.max_buffer_size = Some(buffers.max_buffer_size).filter(|&size| size > 0);
        let counts = [amd.active_compute_unit_count, arm.shader_core_count, nvidia.shader_sm_count];
        self.compute_units = counts.into_iter().find(|&count| count > 0);
    }

    pub fn name(&self) -> String {
        self.properties.device_name_as_c_str().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn uuid(&self) -> [u8; 16] {
        self.properties11.device_uuid
    }

    pub fn is_software(&self) -> bool {
        self.properties.device_type == vk::PhysicalDeviceType::CPU
    }

    pub fn is_discrete(&self) -> bool {
        self.properties.device_type == vk::PhysicalDeviceType::DISCRETE_GPU
    }

    /// A high guess, where the driver does not tell.
    pub fn likely_compute_units(&self) -> u32 {
        self.compute_units.unwrap_or(if self.is_discrete() { 256 } else { 32 })
    }

    /// What Weft cannot do without.
    pub fn missing_feature(&self) -> Option<&'static str> {
        self.family.is_none().then_some("a compute queue")
    }

    /// How many a shader may bind, if the GPU has no buffer device addresses.
    pub fn storage_buffers(&self) -> Option<u32> {
        let limits = &self.properties.limits;
        let in_stage = limits.max_per_stage_descriptor_storage_buffers.min(limits.max_per_stage_resources);
        let count = in_stage.min(limits.max_descriptor_set_storage_buffers).min(POOL_DESCRIPTORS);
        (self.offered.version12.buffer_device_address == vk::FALSE).then_some(count)
    }

    /// Whether a pipeline must ask for its subgroup size, which the driver would otherwise vary.
    pub fn controls_sub_group_size(&self) -> bool {
        all(&[self.offered.size_control.subgroup_size_control])
            && self.sizes.min_subgroup_size != self.sizes.max_subgroup_size
            && self.sizes.required_subgroup_size_stages.contains(vk::ShaderStageFlags::COMPUTE)
    }

    /// The most work-items in a group. It holds for every kernel, since programs read only the device's limit: one that
    /// uses sub-groups is dispatched as one row, and may have only so many of them.
    pub fn max_group_size(&self) -> u32 {
        let limits = &self.properties.limits;
        if self.sub_group_size() == 0 {
            return limits.max_compute_work_group_invocations;
        }
        let count = if self.controls_sub_group_size() { self.sizes.max_compute_workgroup_subgroups } else { u32::MAX };
        let in_one_row = count.saturating_mul(self.sub_group_size()).min(limits.max_compute_work_group_size[0]);
        in_one_row.min(limits.max_compute_work_group_invocations)
    }

    /// The smallest that the driver may choose.
    pub fn smallest_sub_group_size(&self) -> u32 {
        if self.sizes.min_subgroup_size > 0 {
            self.sizes.min_subgroup_size
        } else {
            self.properties11.subgroup_size.clamp(1, 64)
        }
    }

    fn sub_group_size(&self) -> u32 {
        use vk::SubgroupFeatureFlags as Flags;
        let needed = Flags::BASIC | Flags::VOTE | Flags::BALLOT | Flags::SHUFFLE | Flags::ARITHMETIC;
        let size = if self.controls_sub_group_size() {
            // Programs that assume a size assume this one.
            32.max(self.sizes.min_subgroup_size).min(self.sizes.max_subgroup_size)
        } else {
            self.properties11.subgroup_size
        };
        let works = self.properties11.subgroup_supported_operations.contains(needed)
            && self.properties11.subgroup_supported_stages.contains(vk::ShaderStageFlags::COMPUTE);
        if works { size } else { 0 }
    }

    /// As [`weft_device::Capabilities::fast_dot_products`].
    pub fn fast_dot_products(&self) -> [bool; 3] {
        let kinds = [
            self.dots.integer_dot_product4x8_bit_packed_signed_accelerated,
            self.dots.integer_dot_product4x8_bit_packed_unsigned_accelerated,
            self.dots.integer_dot_product4x8_bit_packed_mixed_signedness_accelerated,
        ];
        kinds.map(|is_fast| all(&[self.offered.dot.shader_integer_dot_product, is_fast]))
    }

    fn reconvergence(&self) -> Reconvergence {
        if all(&[self.offered.reconvergence.shader_maximal_reconvergence]) {
            Reconvergence::Maximal
        } else if all(&[self.offered.uniform_flow.shader_subgroup_uniform_control_flow]) {
            Reconvergence::OfSubGroups
        } else {
            Reconvergence::OfGroups
        }
    }

    /// Whether the driver is known to keep subnormal doubles, though it offers no mode that promises them. Later
    /// versions of lavapipe flush them.
    fn keeps_subnormal_doubles(&self) -> bool {
        match self.properties12.driver_id {
            vk::DriverId::NVIDIA_PROPRIETARY => true,
            vk::DriverId::MESA_LLVMPIPE => vk::api_version_major(self.properties.driver_version) <= 22,
            _ => false,
        }
    }

    /// Whether an access can add 32 bits to a base that all threads share. AMD's can from Vega on, which also brought
    /// halves. On NVIDIA's and Intel's, whole addresses are no dearer.
    fn adds_word_offsets(&self) -> bool {
        const AMD: u32 = 0x1002;
        self.properties.vendor_id == AMD && all(&[self.offered.version12.shader_float16])
            || self.properties12.driver_id == vk::DriverId::MESA_TURNIP
            || self.is_software()
    }

    /// Whether `Fma` is fused is not among what Vulkan tells.
    pub fn features(&self, fused_multiply_add: bool) -> Features {
        let FeatureSets { core, version11, version12, float_atomics, layout, .. } = &self.offered;
        let limits = &self.properties12;
        // Some devices take a mode only for all widths at once.
        let modes = |independence, offered: [vk::Bool32; 3]| match independence {
            vk::ShaderFloatControlsIndependence::ALL => offered.map(|flag| all(&[flag])),
            vk::ShaderFloatControlsIndependence::TYPE_32_ONLY => {
                [all(&[offered[0], offered[2]]), all(&[offered[1]]), all(&[offered[0], offered[2]])]
            }
            _ => [all(&offered); 3],
        };
        let preserves_denormals = modes(
            limits.denorm_behavior_independence,
            [
                limits.shader_denorm_preserve_float16,
                limits.shader_denorm_preserve_float32,
                limits.shader_denorm_preserve_float64,
            ],
        );
        let is_nvidia = limits.driver_id == vk::DriverId::NVIDIA_PROPRIETARY;
        // NVIDIA's driver rounds floats to even unasked. If asked, it keeps subnormal sums, and still compares them as zeros.
        let rounds_floats_on_request = if is_nvidia { vk::FALSE } else { limits.shader_rounding_mode_rte_float32 };
        // NVIDIA's driver masks each narrow value twice.
        let [int8, int16] = [version12.shader_int8, core.shader_int16].map(|flag| all(&[flag]) && !is_nvidia);
        let has_all_integers = int8 && int16 && all(&[core.shader_int64]);
        Features {
            spirv_minor: [0, 3, 5][vk::api_version_minor(self.version) as usize],
            storage_buffers: self.storage_buffers(),
            scalar_layout: all(&[version12.scalar_block_layout]),
            int8,
            int16,
            int64: all(&[core.shader_int64]),
            push_constants_size: self.properties.limits.max_push_constants_size.min(256),
            local_memory_size: self.properties.limits.max_compute_shared_memory_size,
            is_large: self.is_discrete() || self.is_software(),
            storage8: all(&[version12.storage_buffer8_bit_access]),
            storage16: all(&[version11.storage_buffer16_bit_access]),
            float16: all(&[version12.shader_float16]),
            // OpenCL has no doubles without subnormal values.
            float64: all(&[core.shader_float64]) && (preserves_denormals[2] || self.keeps_subnormal_doubles()),
            atomics64: all(&[
                core.shader_int64,
                version12.shader_buffer_int64_atomics,
                version12.shader_shared_int64_atomics,
            ]),
            atomic_float_add: all(&[
                float_atomics.shader_buffer_float32_atomic_add,
                float_atomics.shader_shared_float32_atomic_add,
            ]),
            explicit_shared_layout: all(&[
                version12.shader_int8,
                core.shader_int16,
                layout.workgroup_memory_explicit_layout,
                layout.workgroup_memory_explicit_layout_scalar_block_layout,
                layout.workgroup_memory_explicit_layout8_bit_access,
                layout.workgroup_memory_explicit_layout16_bit_access,
            ]),
            sub_group_size: self.sub_group_size(),
            sub_group_extended_types: has_all_integers && all(&[version12.shader_subgroup_extended_types]),
            reconvergence: self.reconvergence(),
            dot_product: all(&[self.offered.dot.shader_integer_dot_product]),
            sub_group_clock: all(&[self.offered.clock.shader_subgroup_clock]),
            device_clock: all(&[self.offered.clock.shader_device_clock]),
            memory_model: all(&[version12.vulkan_memory_model, version12.vulkan_memory_model_device_scope]),
            // Other processors reorder more than x86 does.
            implicit_order: limits.driver_id == vk::DriverId::MESA_LLVMPIPE && cfg!(target_arch = "x86_64"),
            rounds_doubles: limits.driver_id != vk::DriverId::MESA_LLVMPIPE,
            rounds_unsigned: limits.driver_id != vk::DriverId::GOOGLE_SWIFTSHADER,
            keeps_loop_values: !matches!(
                limits.driver_id,
                vk::DriverId::MESA_LLVMPIPE | vk::DriverId::GOOGLE_SWIFTSHADER
            ),
            misfolds_idioms: is_nvidia,
            mispeels_longs: limits.driver_id == vk::DriverId::MESA_PANVK,
            adds_word_offsets: self.storage_buffers().is_none() && self.adds_word_offsets(),
            barriers_order_all: is_nvidia,
            converts_bytes_slowly: is_nvidia,
            has_branch_stack: limits.driver_id == vk::DriverId::MESA_TURNIP,
            divides_doubles: is_nvidia,
            fused_multiply_add,
            exact_fma: self.offered.fma.widths.map(|flag| all(&[flag])),
            preserves_specials: [
                limits.shader_signed_zero_inf_nan_preserve_float16,
                limits.shader_signed_zero_inf_nan_preserve_float32,
                limits.shader_signed_zero_inf_nan_preserve_float64,
            ]
            .map(|flag| all(&[flag])),
            preserves_denormals,
            rounds_to_even: modes(
                limits.rounding_mode_independence,
                [
                    limits.shader_rounding_mode_rte_float16,
                    rounds_floats_on_request,
                    limits.shader_rounding_mode_rte_float64,
                ],
            ),
        }
    }

    /// The features and the extensions to enable.
    pub fn enabled(&self) -> (FeatureSets, Vec<&'static CStr>) {
        let used = self.features(false);
        let none = FeatureSets::default();
        let mut sets = FeatureSets {
            core: none
                .core
                .shader_int16(used.int16 || used.explicit_shared_layout)
                .shader_int64(used.int64)
                .shader_float64(used.float64),
            version11: none.version11.storage_buffer16_bit_access(used.storage16),
            version12: (none.version12.buffer_device_address(used.storage_buffers.is_none()))
                .scalar_block_layout(used.scalar_layout)
                .shader_int8(used.int8 || used.explicit_shared_layout)
                .storage_buffer8_bit_access(used.storage8)
                .shader_float16(used.float16)
                .shader_buffer_int64_atomics(used.atomics64)
                .shader_shared_int64_atomics(used.atomics64)
                .vulkan_memory_model(used.memory_model)
                .vulkan_memory_model_device_scope(used.memory_model)
                .shader_subgroup_extended_types(used.sub_group_extended_types),
            promoted: none.promoted,
            size_control: none.size_control.subgroup_size_control(true),
            float_atomics: (none.float_atomics.shader_buffer_float32_atomic_add(true))
                .shader_shared_float32_atomic_add(true),
            layout: (none.layout.workgroup_memory_explicit_layout(true))
                .workgroup_memory_explicit_layout_scalar_block_layout(true)
                .workgroup_memory_explicit_layout8_bit_access(true)
                .workgroup_memory_explicit_layout16_bit_access(true),
            uniform_flow: none.uniform_flow.shader_subgroup_uniform_control_flow(true),
            reconvergence: none.reconvergence.shader_maximal_reconvergence(true),
            fma: shader_fma::Features::new(used.exact_fma),
            dot: none.dot.shader_integer_dot_product(true),
            clock: none.clock.shader_subgroup_clock(used.sub_group_clock).shader_device_clock(used.device_clock),
        };
        let extensions = [
            (ext::subgroup_size_control::NAME, self.controls_sub_group_size()),
            (ext::shader_atomic_float::NAME, used.atomic_float_add),
            (khr::workgroup_memory_explicit_layout::NAME, used.explicit_shared_layout),
            (khr::shader_subgroup_uniform_control_flow::NAME, used.reconvergence == Reconvergence::OfSubGroups),
            (khr::shader_maximal_reconvergence::NAME, used.reconvergence == Reconvergence::Maximal),
            (shader_fma::NAME, used.exact_fma.contains(&true)),
            (khr::shader_integer_dot_product::NAME, used.dot_product),
            (khr::shader_clock::NAME, used.sub_group_clock || used.device_clock),
        ];
        let mut names: Vec<_> = extensions.into_iter().filter_map(|(name, wanted)| wanted.then_some(name)).collect();
        if self.version < vk::API_VERSION_1_2 {
            let modes = [used.preserves_specials, used.preserves_denormals, used.rounds_to_even];
            names.extend(modes.as_flattened().contains(&true).then_some(khr::shader_float_controls::NAME));
            names.extend(sets.demote());
        }
        (sets, names)
    }
}
