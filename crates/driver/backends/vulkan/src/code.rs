//! One version of a kernel, ready to launch: its shader, and a pipeline for each size that its groups have.

use std::sync::Arc;

use weft_abi::Variant;
use weft_abi::vulkan::Shader;
use weft_device::{Error, ErrorKind, Result};
use weft_program::INITIALIZER;
use weft_tiering::Source;

use crate::occupancy;
use crate::pipeline::{Module, Pipeline, PipelineSizes};
use crate::program::VulkanProgram;

/// For each work-item. Drivers state no limit, and some crash rather than refuse.
const MAX_PRIVATE_SIZE: u64 = 128 << 10;

pub struct Code {
    pub module: Arc<Module>,
    pub pipelines: Vec<([u32; 3], Pipeline)>,
}

/// Makes the code of one kernel.
#[derive(Clone)]
pub struct Maker {
    pub owner: VulkanProgram,
    pub source: Arc<Source>,
}

impl Maker {
    pub fn module(&self, variant: &Variant, shader: Shader) -> Result<Module> {
        let name = &self.source.description.name;
        if shader.private_size > MAX_PRIVATE_SIZE {
            let size = shader.private_size;
            let reason = format!("'{name}' needs {size} bytes of private memory, and the limit is {MAX_PRIVATE_SIZE}");
            return Err(Error::new(ErrorKind::Resources, reason));
        }
        let module = Module::new(self.owner.gpu, variant.clone(), shader, self.owner.initial_constants.clone())?;
        if name == INITIALIZER {
            module.initial_constants.get_or_init(|| module.constants_address());
        }
        Ok(module)
    }

    /// Whether the GPU can hold such groups of this shader.
    pub fn check_fit(&self, shader: &Shader, last: PipelineSizes) -> Result<()> {
        let name = &self.source.description.name;
        let size = shader.local_size + u64::from(last.local_size);
        let limit = self.owner.features.local_memory_size;
        if size > limit.into() {
            let reason = format!("'{name}' needs {size} bytes of local memory, and the limit is {limit}");
            return Err(Error::new(ErrorKind::Resources, reason));
        }
        let limit = occupancy::max_group_size(self.owner.gpu.physical, shader);
        if last.enqueued.iter().product::<u32>() > limit {
            let reason = format!("'{name}' nests its branches too deeply for groups of over {limit} work-items");
            return Err(Error::new(ErrorKind::Resources, reason));
        }
        Ok(())
    }

    /// `last` is for the last group, which also tells the others.
    pub fn code(&self, module: Arc<Module>, last: PipelineSizes) -> Result<Code> {
        let description = &self.source.description;
        let fixes_size = description.uses.sub_groups && self.owner.gpu.physical.controls_sub_group_size();
        let sub_group_size = fixes_size.then_some(self.owner.features.sub_group_size);
        let pipeline = |group| Ok((group, Pipeline::new(&module, PipelineSizes { group, ..last }, sub_group_size)?));
        let pipelines = group_sizes(last.enqueued, last.group).map(pipeline).collect::<Result<_>>()?;
        tracing::debug!("'{}' has {}", description.name, module.variant);
        Ok(Code { module, pipelines })
    }
}

/// The distinct sizes among groups of which the last in each dimension has the size `last`.
fn group_sizes(enqueued: [u32; 3], last: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    let short = move |edges: usize, axis: usize| edges >> axis & 1 == 1;
    (0..8)
        .filter(move |&edges| (0..3).all(|axis| !short(edges, axis) || last[axis] != enqueued[axis]))
        .map(move |edges| [0, 1, 2].map(|axis| if short(edges, axis) { last[axis] } else { enqueued[axis] }))
}
