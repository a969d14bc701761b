//! Makes one kernel's machine code from portable IR.

use std::{
    fs::File,
    io::{self, Write},
    path::Path,
};

use weft_optimizations::{Statistics, count, without};
use weft_program::{Failure, Generated, Target, protocol::Generate};

pub fn generate(request: &Generate<'_>) -> Result<Generated, Failure> {
    let for_target = || match &request.target {
        Target::Cpu(target) => weft_target_cpu::generate(request, target),
        Target::Vulkan(features) => weft_target_vulkan::generate(request, features),
        Target::Cuda(target) => weft_target_ptx::generate(request, *target),
    };
    let (generated, statistics) = count(|| without(request.disabled, for_target));
    if let Some(path) = &weft_settings::get().statistics {
        append(path, &statistics).map_err(|error| {
            Failure::new(format!("{}, which WEFT_STATISTICS names, cannot be written: {error}", path.display()))
        })?;
    }
    generated.map_err(|fault| Failure::new(format!("in the kernel '{}': {fault}", request.kernel)))
}

/// In one write, since several compilers may share the file.
fn append(path: &Path, statistics: &Statistics) -> io::Result<()> {
    File::options().create(true).append(true).open(path)?.write_all(statistics.to_string().as_bytes())
}
