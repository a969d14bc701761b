//! Makes one kernel's machine code from portable IR.

mod cpu;
mod support;
mod vulkan;

use std::time::Instant;

use weft_program::{Failure, Generated, Target, protocol::Generate};

pub fn generate(request: &Generate<'_>) -> Result<Generated, Failure> {
    let generated = match &request.target {
        Target::Cpu(target) => cpu::generate(request, target),
        Target::Vulkan(features) => vulkan::generate(request, features),
        Target::Cuda(target) => crate::ptx::generate(request, *target),
    };
    generated.map_err(|fault| Failure::new(format!("in the kernel '{}': {fault}", request.kernel)))
}

/// Runs one stage, and logs how long it took.
pub fn timed<T>(stage: &str, run: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = run();
    tracing::trace!("{stage} took {:.2?}", start.elapsed());
    result
}
