//! Makes one kernel's machine code from portable IR.

mod cpu;
mod support;
mod vulkan;

use std::{
    fs::File,
    io::{self, Write},
    path::Path,
    time::Instant,
};

use weft_ir::{Function, Op};
use weft_optimizations::{Statistics, count, without};
use weft_program::{Failure, Generated, Target, protocol::Generate};

use crate::import::{Imported, Tags, import};
use crate::prepare::Prepared;

pub fn generate(request: &Generate<'_>) -> Result<Generated, Failure> {
    let for_target = || match &request.target {
        Target::Cpu(target) => cpu::generate(request, target),
        Target::Vulkan(features) => vulkan::generate(request, features),
        Target::Cuda(target) => crate::ptx::generate(request, *target),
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

/// For a target that brings work-items together only at the joins and the tops of loops.
fn import_kernel(prepared: &Prepared, tags: Tags) -> Result<Imported, String> {
    let mut imported = import(prepared, tags)?;
    if weft_spmd::may_miss_a_meeting(&imported.module.functions[imported.kernel], prepared.sub_group_size)? {
        prepared.schedule_meetings()?;
        imported = import(prepared, tags)?;
    }
    let Function { blocks, insts, .. } = &mut imported.module.functions[imported.kernel];
    blocks.values_mut().for_each(|block| block.insts.retain(|&inst| insts[inst].op != Op::Meet));
    Ok(imported)
}

/// Runs one stage, and logs how long it took.
pub fn timed<T>(stage: &str, run: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = run();
    tracing::trace!("{stage} took {:.2?}", start.elapsed());
    result
}
