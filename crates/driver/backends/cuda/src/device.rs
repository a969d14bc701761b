//! A GPU as the runtime sees it.

use weft_device::{Allocation, Capabilities, Device, HostMemory, Placement, Program, Result, Stream};

use crate::{gpu::Gpu, memory::Block, program::CudaProgram, stream::CudaStream};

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
        Ok(Box::new(CudaStream::new(self.0)?))
    }
}
