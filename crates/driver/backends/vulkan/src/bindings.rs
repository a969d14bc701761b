//! Binds the arenas that a launch reaches, on a GPU without buffer device addresses.

use ash::vk;
use smallvec::SmallVec;
use weft_abi::vulkan::Source;
use weft_device::{Error, ErrorKind, ExitGuard, Result};

use crate::gpu::{Gpu, failed};
use crate::{arena, pipeline::Module};

/// What one descriptor pool holds.
const POOL_SETS: u32 = 64;
pub const POOL_DESCRIPTORS: u32 = 2048;

/// An address in the arena at each binding, or 0 where there is none.
pub type Bound = SmallVec<[u64; 8]>;

/// Whether the bindings suffice, as far as that is known before the launch is bound.
pub fn check(module: &Module, arguments: &[u8]) -> Result<()> {
    if module.shader.bindings.pooled.is_empty() { Ok(()) } else { choose(module, arguments, 0, 0).map(drop) }
}

/// That of indirect parameters is left as 0.
pub fn choose(module: &Module, arguments: &[u8], printf: u64, globals: u64) -> Result<Bound> {
    let shader = &module.shader;
    let word_at = |offset: u32| {
        let bytes = arguments.get(offset as usize..).and_then(<[u8]>::first_chunk);
        bytes.map_or(0, |&bytes| u64::from_le_bytes(bytes))
    };
    let address = |source: &Source| match *source {
        Source::Argument { offset } => word_at(offset),
        Source::Pixels { image } => word_at(shader.fields_offset + 8 * image),
        Source::Printf => printf,
        Source::Globals => globals,
        Source::InitialConstants => module.initial_constants.get().copied().unwrap_or(0),
        Source::Constants => module.constants_address(),
        Source::Parameters => 0,
    };
    let mut pooled: Bound = shader.bindings.pooled.iter().map(address).filter(|&address| address != 0).collect();
    pooled.sort_unstable();
    pooled.dedup_by_key(|address| arena::number(*address));
    let count = shader.bindings.count() as usize;
    let mut bound: Bound = shader.bindings.own.iter().map(address).chain(pooled).collect();
    if bound.len() > count {
        let needed = bound.len();
        let reason = format!(
            "the launch's memory lies in {needed} separate blocks, and this GPU binds {count} at once: \
             pass fewer large buffers, or sub-buffers of one"
        );
        return Err(Error::new(ErrorKind::Resources, reason));
    }
    bound.resize(count, 0);
    Ok(bound)
}

/// That of a shader with bindings. Its push constants are those of [`Gpu::layout`], which can therefore set them.
pub struct Layout {
    gpu: &'static Gpu,
    set: vk::DescriptorSetLayout,
    pub pipeline: vk::PipelineLayout,
}

impl Layout {
    pub fn new(gpu: &'static Gpu, count: u32) -> Result<Self> {
        let any = vk::DescriptorSetLayoutBinding::default().descriptor_type(vk::DescriptorType::STORAGE_BUFFER);
        let any = any.descriptor_count(1).stage_flags(vk::ShaderStageFlags::COMPUTE);
        let bindings: Vec<_> = (0..count).map(|binding| any.binding(binding)).collect();
        let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(&bindings);
        // SAFETY: the compiler keeps to the GPU's number of bindings.
        let set = unsafe { gpu.raw.create_descriptor_set_layout(&info, None) }.map_err(failed("lay out bindings"))?;
        let mut layout = Self { gpu, set, pipeline: vk::PipelineLayout::null() };
        layout.pipeline = crate::gpu::pipeline_layout(gpu.physical, &gpu.raw, &[set])?;
        Ok(layout)
    }
}

impl Drop for Layout {
    fn drop(&mut self) {
        let Some(_guard) = ExitGuard::unless_exiting() else { return };
        // SAFETY: a batch keeps its launches' code, and so their layouts. A null handle is ignored.
        unsafe {
            self.gpu.raw.destroy_pipeline_layout(self.pipeline, None);
            self.gpu.raw.destroy_descriptor_set_layout(self.set, None);
        }
    }
}

/// The descriptor sets of one batch.
pub struct Sets {
    gpu: &'static Gpu,
    pools: Vec<vk::DescriptorPool>,
    /// The pools that have been drawn from.
    used: usize,
    /// What is left in the last of those. Vulkan 1.0 need not report that a pool is empty.
    sets_left: u32,
    descriptors_left: u32,
}

impl Sets {
    pub fn new(gpu: &'static Gpu) -> Self {
        Self { gpu, pools: Vec::new(), used: 0, sets_left: 0, descriptors_left: 0 }
    }

    /// # Safety
    /// The GPU is using none of the sets.
    pub unsafe fn reset(&mut self) -> Result<()> {
        self.sets_left = 0;
        for &pool in &self.pools[..std::mem::take(&mut self.used)] {
            // SAFETY: the caller's promise.
            let outcome = unsafe { self.gpu.raw.reset_descriptor_pool(pool, vk::DescriptorPoolResetFlags::empty()) };
            outcome.map_err(failed("free bindings"))?;
        }
        Ok(())
    }

    fn pool_with_room(&mut self, descriptors: u32) -> Result<vk::DescriptorPool> {
        if self.sets_left == 0 || self.descriptors_left < descriptors {
            if self.used == self.pools.len() {
                let ty = vk::DescriptorType::STORAGE_BUFFER;
                let sizes = [vk::DescriptorPoolSize { ty, descriptor_count: POOL_DESCRIPTORS }];
                let info = vk::DescriptorPoolCreateInfo::default().max_sets(POOL_SETS).pool_sizes(&sizes);
                // SAFETY: the description is valid.
                let pool = unsafe { self.gpu.raw.create_descriptor_pool(&info, None) };
                self.pools.push(pool.map_err(failed("make room for bindings"))?);
            }
            self.used += 1;
            self.sets_left = POOL_SETS;
            self.descriptors_left = POOL_DESCRIPTORS;
        }
        self.sets_left -= 1;
        self.descriptors_left -= descriptors;
        Ok(self.pools[self.used - 1])
    }

    /// A new set, which has the whole arena of each address.
    pub fn make(&mut self, layout: &Layout, bound: &[u64]) -> Result<vk::DescriptorSet> {
        let gpu = self.gpu;
        let whole = |buffer| vk::DescriptorBufferInfo { buffer, offset: 0, range: vk::WHOLE_SIZE };
        let buffers = bound.iter().map(|&address| gpu.heap.buffer_to_bind(gpu, address).map(whole));
        let buffers: SmallVec<[_; 8]> = buffers.collect::<Result<_>>()?;
        let pool = self.pool_with_room(bound.len() as u32)?;
        let info = vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool);
        // SAFETY: the pool has room.
        let sets = unsafe { gpu.raw.allocate_descriptor_sets(&info.set_layouts(&[layout.set])) };
        let set = sets.map_err(failed("bind buffers"))?[0];
        let any = vk::WriteDescriptorSet::default().dst_set(set).descriptor_type(vk::DescriptorType::STORAGE_BUFFER);
        let write = |(binding, buffer)| any.dst_binding(binding).buffer_info(std::slice::from_ref(buffer));
        let writes: SmallVec<[_; 8]> = (0..).zip(&buffers).map(write).collect();
        // SAFETY: the set is new, and no arena is larger than a binding may be.
        unsafe { gpu.raw.update_descriptor_sets(&writes, &[]) };
        Ok(set)
    }
}

impl Drop for Sets {
    fn drop(&mut self) {
        let Some(_guard) = ExitGuard::unless_exiting() else { return };
        for &pool in &self.pools {
            // SAFETY: the GPU is not running the batch.
            unsafe { self.gpu.raw.destroy_descriptor_pool(pool, None) };
        }
    }
}
