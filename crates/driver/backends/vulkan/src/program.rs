//! A program. Its shaders are made at their first launch, unless the build must know whether the GPU can take them.

use weft_abi::Variant;
use weft_abi::vulkan::{Features, Shader};
use weft_device::{Error, ErrorKind, Kernel, Program, Result};
use weft_program::Failure;
use weft_tiering::Source;

use crate::code::Maker;
use crate::gpu::Gpu;
use crate::kernel::VulkanKernel;
use crate::pipeline::InitialConstants;

pub fn usual_variant() -> Variant {
    Variant { regular: true, ..Variant::default() }
}

#[derive(Clone)]
pub struct VulkanProgram {
    pub gpu: &'static Gpu,
    pub features: Features,
    pub program: weft_program::Program,
    pub initial_constants: InitialConstants,
}

impl VulkanProgram {
    /// Shaders are made at first use. A kernel that may need what the GPU lacks is tried now, to fail at the build.
    pub fn check(&self) -> Result<()> {
        let is_in_doubt = |kernel: &&weft_program::Kernel| {
            kernel.uses.wide_integers
                || kernel.uses.doubles && !self.features.float64
                || kernel.uses.long_atomics && !self.features.atomics64
                || kernel.required_sub_group_size.is_some_and(|size| size > self.features.default_sub_group_size())
        };
        let mut in_doubt = self.program.description().kernels.iter().filter(is_in_doubt);
        in_doubt.try_for_each(|kernel| self.shader(&kernel.name, &usual_variant()).map(drop))
    }

    pub fn shader(&self, name: &str, variant: &Variant) -> Result<Shader> {
        let generated = weft_program::generate(&self.program, name, &self.features, variant);
        let refused =
            |failure: Failure| Error::new(ErrorKind::Compilation, failure.log.trim_start_matches("error: ").trim_end());
        Ok(generated.map_err(refused)?.code)
    }
}

impl Program for VulkanProgram {
    fn kernel(&self, description: &weft_program::Kernel) -> Result<Box<dyn Kernel>> {
        let maker = Maker { owner: self.clone(), source: Source::new(&self.program, description) };
        Ok(Box::new(VulkanKernel::new(maker)))
    }
}
