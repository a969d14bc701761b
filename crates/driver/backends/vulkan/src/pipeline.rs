//! Shader modules and pipelines, with the driver's machine code kept in the disk cache.

use std::sync::{Arc, Once, OnceLock};

use ash::{prelude::VkResult, vk};
use gpu_allocator::MemoryLocation;
use weft_abi::Variant;
use weft_abi::vulkan::{ENTRY_POINT, Shader, constant};
use weft_device::{Command, Error, ErrorKind, ExitGuard, Place, Result, Transfer};

use crate::bindings::Layout;
use crate::executor::Executor;
use crate::gpu::{Gpu, failed};
use crate::memory::Buffer;

/// The address of the constants of a program's initializer, once that has been compiled.
pub type InitialConstants = Arc<OnceLock<u64>>;

pub struct Module {
    gpu: &'static Gpu,
    raw: vk::ShaderModule,
    pub variant: Variant,
    pub shader: Shader,
    constants: Option<Buffer>,
    pub initial_constants: InitialConstants,
    /// `None` if the shader has no bindings.
    pub layout: Option<Layout>,
}

impl Module {
    pub fn new(
        gpu: &'static Gpu,
        variant: Variant,
        mut shader: Shader,
        initial_constants: InitialConstants,
    ) -> Result<Self> {
        let bytes = std::mem::take(&mut shader.constants);
        let constants = (!bytes.is_empty()).then(|| upload(gpu, bytes, &shader.relocations)).transpose()?;
        let _guard = ExitGuard::new()?;
        let count = shader.bindings.count();
        let layout = (count > 0).then(|| Layout::new(gpu, count)).transpose()?;
        // SAFETY: the compiler's modules are valid.
        let raw =
            unsafe { gpu.raw.create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&shader.words), None) };
        Ok(Self {
            gpu,
            raw: raw.map_err(failed("take a shader"))?,
            variant,
            shader,
            constants,
            initial_constants,
            layout,
        })
    }

    /// 0 if there are none.
    pub fn constants_address(&self) -> u64 {
        self.constants.as_ref().map_or(0, |buffer| buffer.address)
    }
}

fn upload(gpu: &'static Gpu, mut bytes: Vec<u8>, relocations: &[u64]) -> Result<Buffer> {
    let size = bytes.len() as u64;
    let buffer = Buffer::new(gpu, size, MemoryLocation::GpuOnly)?;
    for &offset in relocations {
        if let Some(word) = bytes[offset as usize..].first_chunk_mut() {
            *word = u64::from_le_bytes(*word).wrapping_add(buffer.address).to_le_bytes();
        }
    }
    let transfer = Transfer::linear(Place::Host(bytes.as_ptr() as u64), Place::Device(buffer.address), size);
    Executor::run_alone(gpu, Command::Transfer(transfer))?;
    Ok(buffer)
}

impl Drop for Module {
    fn drop(&mut self) {
        let Some(_guard) = ExitGuard::unless_exiting() else { return };
        // SAFETY: no pipeline is being made from it.
        unsafe { self.gpu.raw.destroy_shader_module(self.raw, None) };
    }
}

/// What a pipeline fixes beyond its shader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PipelineSizes {
    pub group: [u32; 3],
    pub enqueued: [u32; 3],
    pub local_size: u32,
}

impl PipelineSizes {
    fn constants(self) -> Vec<u8> {
        let mut values = [0; constant::COUNT];
        values[constant::GROUP_SIZE as usize..][..3].copy_from_slice(&self.group);
        values[constant::ENQUEUED_SIZE as usize..][..3].copy_from_slice(&self.enqueued);
        values[constant::LOCAL_ARGUMENTS_SIZE as usize] = self.local_size;
        values.into_iter().flat_map(u32::to_ne_bytes).collect()
    }
}

pub struct Pipeline {
    gpu: &'static Gpu,
    pub raw: vk::Pipeline,
}

impl Pipeline {
    pub fn new(module: &Module, sizes: PipelineSizes, sub_group_size: Option<u32>) -> Result<Self> {
        let _guard = ExitGuard::new()?;
        let gpu = module.gpu;
        let values = sizes.constants();
        let entry = |id| vk::SpecializationMapEntry { constant_id: id, offset: 4 * id, size: 4 };
        let entries: Vec<_> = (0..constant::COUNT as u32).map(entry).collect();
        let specialization = vk::SpecializationInfo::default().map_entries(&entries).data(&values);
        let mut required = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
        let mut stage = vk::PipelineShaderStageCreateInfo::default().stage(vk::ShaderStageFlags::COMPUTE);
        stage = stage.module(module.raw).name(ENTRY_POINT).specialization_info(&specialization);
        if let Some(size) = sub_group_size {
            required.required_subgroup_size = size;
            stage = stage.push_next(&mut required);
        }
        let layout = module.layout.as_ref().map_or(gpu.layout, |layout| layout.pipeline);
        let info = vk::ComputePipelineCreateInfo::default().stage(stage).layout(layout);

        let code: Vec<_> = module.shader.words.iter().flat_map(|word| word.to_ne_bytes()).collect();
        let identity = [gpu.physical.properties.pipeline_cache_uuid.as_slice(), &values, &code];
        let earlier = weft_program::recall_artifact(&identity).unwrap_or_default();
        // SAFETY: the descriptions outlive the calls. The cache's data is checksummed, and came from this driver.
        unsafe {
            let cache =
                gpu.raw.create_pipeline_cache(&vk::PipelineCacheCreateInfo::default().initial_data(&earlier), None);
            let cache = cache.map_err(failed("make a pipeline cache"))?;
            let made = create(gpu, &info, cache, !earlier.is_empty());
            let data = gpu.raw.get_pipeline_cache_data(cache).unwrap_or_default();
            gpu.raw.destroy_pipeline_cache(cache, None);
            if data.len() > earlier.len().max(size_of::<vk::PipelineCacheHeaderVersionOne>()) {
                weft_program::keep_artifact(&identity, &data);
            }
            let refused = |code| Error { kind: ErrorKind::Compilation, ..failed("compile a kernel")(code) };
            static ARMED: Once = Once::new();
            if !gpu.physical.is_software() {
                ARMED.call_once(ExitGuard::arm);
            }
            Ok(Self { gpu, raw: made.map_err(refused)? })
        }
    }
}

/// With NVIDIA's driver (580), a pipeline that is made while another thread submits can run the instructions of a
/// destroyed one whose memory it took. So there it is made between submissions, and from the cache, which a first
/// attempt fills without holding anyone up.
///
/// # Safety
/// The description and the cache are valid.
unsafe fn create(
    gpu: &Gpu,
    info: &vk::ComputePipelineCreateInfo,
    cache: vk::PipelineCache,
    is_cached: bool,
) -> VkResult<vk::Pipeline> {
    let attempt = || {
        // SAFETY: the caller's promise.
        let made = unsafe { gpu.raw.create_compute_pipelines(cache, std::slice::from_ref(info), None) };
        made.map(|pipelines| pipelines[0]).map_err(|(_, code)| code)
    };
    if gpu.physical.properties12.driver_id != vk::DriverId::NVIDIA_PROPRIETARY {
        return attempt();
    }
    if !is_cached {
        let first = attempt()?;
        // SAFETY: nothing has used it.
        unsafe { gpu.raw.destroy_pipeline(first, None) };
    }
    gpu.between_submissions(attempt)
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        let Some(_guard) = ExitGuard::unless_exiting() else { return };
        // SAFETY: a batch keeps its pipelines until it has run.
        unsafe { self.gpu.raw.destroy_pipeline(self.raw, None) };
    }
}
