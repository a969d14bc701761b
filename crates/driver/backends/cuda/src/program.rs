//! A program. Its kernels are assembled at their first launch, unless the build needs the assembler's word on them.

use std::fmt::Write;

use weft_abi::Variant;
use weft_device::{Kernel, Program, Result};
use weft_os::float::in_default_environment;
use weft_tiering::Source;

use crate::{code::Code, gpu::Gpu, kernel::CudaKernel};

pub struct CudaProgram {
    gpu: &'static Gpu,
    program: weft_program::Program,
    log: String,
}

impl CudaProgram {
    pub fn new(gpu: &'static Gpu, program: &weft_program::Program) -> Result<Self> {
        let mut log = String::new();
        // The usual launch, which then finds its code in the caches.
        let variant = Variant { regular: true, separate_buffers: true, ..Variant::default() };
        for kernel in &program.description().kernels {
            let is_verbose = kernel.options.nvidia.verbose;
            if !kernel.has_new_assembly && !is_verbose {
                continue;
            }
            let code = in_default_environment(|| Code::new(gpu, &Source::new(program, kernel), &variant, 1))?;
            if is_verbose {
                _ = writeln!(log, "note: the kernel '{}' uses {} on sm_{}", kernel.name, code.usage()?, gpu.target.sm);
            }
        }
        Ok(Self { gpu, program: program.clone(), log })
    }
}

impl Program for CudaProgram {
    fn kernel(&self, description: &weft_program::Kernel) -> Result<Box<dyn Kernel>> {
        Ok(Box::new(CudaKernel::new(self.gpu, Source::new(&self.program, description))))
    }

    fn log(&self) -> &str {
        &self.log
    }
}
