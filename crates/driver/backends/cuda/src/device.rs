//! A GPU as the runtime sees it.

use std::sync::Arc;

use weft_abi::image::Descriptor;
use weft_device::{
    Allocation, Capabilities, Device, Hints, HostMemory, Placement, Program, Result, Step, Stream, Textures,
};

use crate::{
    gpu::Gpu, memory::Block, program::CudaProgram, recording::Recording, stream::CudaStream, texture::CudaTextures,
};

pub struct Cuda(pub &'static Gpu);

impl Device for Cuda {
    fn capabilities(&self) -> &Capabilities {
        &self.0.capabilities
    }

    fn allocate(&self, size: u64, placement: Placement) -> Result<Box<dyn Allocation>> {
        if placement == Placement::Host && !self.0.has_coherent_io {
            return Ok(Box::new(HostMemory::new(size)?));
        }
        Ok(Box::new(Block::new(self.0, size, placement)?))
    }

    fn load(&self, program: &weft_program::Program) -> Result<Box<dyn Program>> {
        Ok(Box::new(CudaProgram::new(self.0, program)?))
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        self.create_hinted_stream(Hints::default())
    }

    fn create_hinted_stream(&self, hints: Hints) -> Result<Box<dyn Stream>> {
        Ok(Box::new(CudaStream::new(self.0, hints)?))
    }

    fn create_textures(&self, image: &Descriptor) -> Option<Box<dyn Textures>> {
        Some(Box::new(CudaTextures::new(self.0, image)?))
    }

    fn record(&self, steps: &Arc<[Step]>, previous: Option<&weft_device::Recording>) -> Option<weft_device::Recording> {
        Some(Arc::new(Recording::new(self.0, steps, previous.and_then(|previous| previous.downcast_ref()))?))
    }
}
