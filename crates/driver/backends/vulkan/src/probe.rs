//! Finds out whether a GPU's `Fma` rounds once. Vulkan leaves that open, and the math library has to know.

use gpu_allocator::MemoryLocation;
use weft_abi::vulkan::Features;
use weft_device::{Capabilities, Command, Error, ErrorKind, ExitGuard, Grid, Launch, Program, Result, Specialization};
use weft_program::{Input, Options};

use crate::{executor::Executor, gpu::Gpu, memory::Buffer, program::VulkanProgram};

/// Each sum is what rounding the product would lose.
const SOURCE: &str = "
    kernel void probe(global float *x) {
        bool fused = fma(x[0], x[0], x[1]) == 0x1p-46f;
    #ifdef cl_khr_fp64
        double a = 1 + (x[0] - 1) * 0x1p-29, b = -1 + (x[1] + 1) * 0x1p-29;
        fused &= fma(a, a, b) == 0x1p-104;
    #endif
        x[0] = fused;
    }";

/// A real GPU's answer is kept in the cache, for that GPU and driver.
pub fn fuses(gpu: &'static Gpu, capabilities: &Capabilities) -> bool {
    if gpu.physical.is_software() {
        // It compiles a shader only to run it, so this is the one time that it is known to have done so.
        let outcome = run(gpu, capabilities);
        ExitGuard::arm();
        return outcome.unwrap_or(false);
    }
    let identity = [b"fma".as_slice(), &gpu.physical.uuid(), &gpu.physical.properties.pipeline_cache_uuid];
    if let Some(known) = weft_program::recall_artifact(&identity) {
        return known == [1];
    }
    let outcome = run(gpu, capabilities);
    tracing::debug!("whether {} has a fused multiply-add: {outcome:?}", capabilities.name);
    outcome.inspect(|&fused| weft_program::keep_artifact(&identity, &[fused.into()])).unwrap_or(false)
}

fn run(gpu: &'static Gpu, capabilities: &Capabilities) -> Result<bool> {
    let built = weft_program::build(Input::Source(SOURCE.as_bytes()), &Options::default(), &capabilities.language);
    let program = built.map_err(|failure| Error::new(ErrorKind::Compilation, failure.log))?.program;
    let description = program.description().kernels[0].clone();
    let features = Features { exact_fma: [false; 3], ..gpu.physical.features(true) };
    let kernel =
        VulkanProgram { gpu, features, program, initial_constants: Default::default() }.kernel(&description)?;

    let buffer = Buffer::new(gpu, 8, MemoryLocation::GpuToCpu)?;
    let values = buffer.host as *mut [f32; 2];
    // SAFETY: the buffer is mapped, and has that size.
    unsafe { values.write_unaligned([1.0 + f32::EPSILON, -1.0 - 2.0 * f32::EPSILON]) };
    let grid = Grid { dimensions: 1, offset: [0; 3], global: [1; 3], group: [1; 3] };
    let arguments = &buffer.address.to_le_bytes();
    let code = kernel
        .prepare(&grid, &Specialization { large: false, disjoint: false, constants: &[], arguments, local_size: 0 })?;
    let launch = Launch { code, grid, arguments: arguments[..].into(), local_size: 0, printf: 0, globals: 0 };
    Executor::run_alone(gpu, Command::Launch(launch))?;
    // SAFETY: as above, and the kernel has ended.
    Ok(unsafe { values.read_unaligned() }[0] == 1.0)
}
