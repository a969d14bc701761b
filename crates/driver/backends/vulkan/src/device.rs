//! The device. Nothing is started on the GPU until it is used.

use std::sync::{Arc, OnceLock};

use gpu_allocator::MemoryLocation;
use weft_abi::vulkan::Features;
use weft_device::{Allocation, Capabilities, Device, Hints, Placement, Program, Result, Step, Stream};
use weft_os::float::in_default_environment;

use crate::{
    capabilities,
    gpu::Gpu,
    memory::{Buffer, Pinned},
    physical::Physical,
    probe,
    program::VulkanProgram,
    recording::Recording,
    stream::VulkanStream,
};

pub struct Vulkan {
    physical: &'static Physical,
    capabilities: Capabilities,
    gpu: OnceLock<Result<&'static Gpu>>,
    features: OnceLock<Features>,
}

impl Vulkan {
    pub fn new(physical: Physical) -> Self {
        let capabilities = capabilities::describe(&physical);
        Self { physical: Box::leak(Box::new(physical)), capabilities, gpu: OnceLock::new(), features: OnceLock::new() }
    }

    /// Like the platform, it lasts as long as the process.
    fn gpu(&self) -> Result<&'static Gpu> {
        self.gpu.get_or_init(|| Ok(Box::leak(Box::new(Gpu::new(self.physical)?)))).clone()
    }
}

impl Device for Vulkan {
    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    fn allocate(&self, size: u64, placement: Placement) -> Result<Box<dyn Allocation>> {
        let buffer = |location| in_default_environment(|| Buffer::new(self.gpu()?, size, location));
        Ok(match placement {
            Placement::Device => Box::new(buffer(MemoryLocation::GpuOnly)?),
            Placement::Shared | Placement::Pinned => Box::new(buffer(MemoryLocation::GpuToCpu)?),
            Placement::Host => Box::new(Pinned(buffer(MemoryLocation::GpuToCpu)?)),
        })
    }

    fn load(&self, program: &weft_program::Program) -> Result<Box<dyn Program>> {
        let gpu = self.gpu()?;
        let features = *self.features.get_or_init(|| self.physical.features(probe::fuses(gpu, &self.capabilities)));
        let loaded = VulkanProgram { gpu, features, program: program.clone(), initial_constants: Default::default() };
        loaded.check()?;
        Ok(Box::new(loaded))
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        self.create_hinted_stream(Hints::default())
    }

    fn create_hinted_stream(&self, hints: Hints) -> Result<Box<dyn Stream>> {
        Ok(Box::new(VulkanStream::new(self.gpu()?, hints)?))
    }

    fn record(&self, steps: &Arc<[Step]>, previous: Option<&weft_device::Recording>) -> Option<weft_device::Recording> {
        Some(Arc::new(Recording::new(steps, previous.and_then(|previous| previous.downcast_ref()))?))
    }
}
