//! Kernels: a shader for each variant, and pipelines for each group size.

use std::sync::Arc;

use weft_abi::vulkan::{Features, Shader};
use weft_abi::{Effort, Variant};
use weft_device::{Code, Error, ErrorKind, Grid, Kernel, KernelLimits, Program, Result, Specialization};
use weft_program::{Failure, INITIALIZER};
use weft_tiering::{Cache, GroupChoice};

use crate::bindings;
use crate::cost::Costs;
use crate::dispatch::{self, Plan};
use crate::gpu::Gpu;
use crate::occupancy;
use crate::pipeline::{InitialConstants, Module, Pipeline, PipelineSizes};

/// For each work-item. Drivers state no limit, and some crash rather than refuse.
const MAX_PRIVATE_SIZE: u64 = 128 << 10;

/// The shaders, and the sets of pipelines, that one kernel keeps.
const MAX_KEPT: usize = 256;

fn usual_variant() -> Variant {
    Variant { effort: Effort::Tuned, regular: true, ..Variant::default() }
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

    fn shader(&self, name: &str, variant: &Variant) -> Result<Shader> {
        let generated = weft_program::generate(&self.program, name, &self.features, variant);
        let refused =
            |failure: Failure| Error::new(ErrorKind::Compilation, failure.log.trim_start_matches("error: ").trim_end());
        Ok(generated.map_err(refused)?.code)
    }
}

impl Program for VulkanProgram {
    fn kernel(&self, description: &weft_program::Kernel) -> Result<Box<dyn Kernel>> {
        Ok(Box::new(VulkanKernel {
            owner: self.clone(),
            description: description.clone(),
            modules: Cache::default(),
            plans: Cache::default(),
        }))
    }
}

struct VulkanKernel {
    owner: VulkanProgram,
    description: weft_program::Kernel,
    modules: Cache<Module, MAX_KEPT>,
    plans: Cache<Plan, MAX_KEPT>,
}

impl VulkanKernel {
    fn compile(&self, variant: &Variant) -> Result<Module> {
        let name = &self.description.name;
        let shader = self.owner.shader(name, variant)?;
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

    fn module(&self, variant: &Variant) -> Result<Arc<Module>> {
        self.modules.find_or_make(|module| module.variant == *variant, || self.compile(variant))
    }

    fn max_group_size(&self) -> Result<u32> {
        let physical = self.owner.gpu.physical;
        // A loop that waits for another work-item brings barriers.
        let may_have_barrier = self.description.uses.barriers || self.description.uses.observes_order;
        if !may_have_barrier || !self.owner.features.has_branch_stack {
            return Ok(physical.max_group_size());
        }
        Ok(occupancy::max_group_size(physical, &self.module(&usual_variant())?.shader))
    }

    fn plan(&self, variant: &Variant, last: PipelineSizes) -> Result<Plan> {
        let _generating = weft_journal::Generating::start(&self.description.name);
        let module = self.module(variant)?;
        let physical = self.owner.gpu.physical;
        let size = module.shader.local_size + u64::from(last.local_size);
        let limit = physical.properties.limits.max_compute_shared_memory_size;
        if size > limit.into() {
            let reason =
                format!("'{}' needs {size} bytes of local memory, and the limit is {limit}", self.description.name);
            return Err(Error::new(ErrorKind::Resources, reason));
        }
        let items: u32 = last.enqueued.iter().product();
        let limit = occupancy::max_group_size(physical, &module.shader);
        if items > limit {
            let name = &self.description.name;
            let reason = format!("'{name}' nests its branches too deeply for groups of over {limit} work-items");
            return Err(Error::new(ErrorKind::Resources, reason));
        }
        let fixes_size = self.description.uses.sub_groups && physical.controls_sub_group_size();
        let sub_group_size = fixes_size.then_some(self.owner.features.sub_group_size);
        let pipeline = |group| Ok((group, Pipeline::new(&module, PipelineSizes { group, ..last }, sub_group_size)?));
        let pipelines = dispatch::group_sizes(last.enqueued, last.group).map(pipeline).collect::<Result<_>>()?;
        Ok(Plan { module, last, pipelines, costs: Costs::default() })
    }
}

impl Kernel for VulkanKernel {
    fn limits(&self) -> Result<KernelLimits> {
        Ok(KernelLimits {
            max_group_size: self.max_group_size()?,
            preferred_group_multiple: self.owner.gpu.physical.properties11.subgroup_size.max(1),
            private_size: self.description.private_size,
            sub_group_size: self.description.sub_group_size(self.owner.features.default_sub_group_size()),
        })
    }

    fn choose_group(&self, global: [u64; 3]) -> [u32; 3] {
        let extent = self.owner.gpu.physical.properties.limits.max_compute_work_group_size;
        // A kernel that has no shader fails later, with the reason.
        GroupChoice::tiles(self.max_group_size().unwrap_or(1), extent).choose(global)
    }

    fn prepare(&self, grid: &Grid, specialization: &Specialization) -> Result<Code> {
        let variant = Variant {
            effort: Effort::Tuned,
            large: specialization.large,
            regular: grid.offset == [0; 3] && grid.is_uniform(),
            constants: specialization.constants.to_vec(),
            ..Variant::default()
        };
        let group = [0, 1, 2].map(|axis| ((grid.global[axis] - 1) % u64::from(grid.group[axis])) as u32 + 1);
        let local_size = specialization.local_size.next_multiple_of(16) as u32;
        let last = PipelineSizes { group, enqueued: grid.group, local_size };
        let plan_for = |variant: &Variant| {
            let serves = |plan: &Plan| plan.last == last && plan.module.variant == *variant;
            self.plans.find_or_make(serves, || self.plan(variant, last))
        };
        let mut plan = plan_for(&variant)?;
        if bindings::check(&plan.module, specialization.arguments).is_err() {
            plan = plan_for(&Variant { scattered: true, ..variant })?;
            bindings::check(&plan.module, specialization.arguments)?;
        }
        Ok(plan)
    }
}
