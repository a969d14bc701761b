//! Kernels: the group size to choose, and the plan for each launch.

use std::sync::Arc;

use weft_abi::Variant;
use weft_device::{Code, Grid, Kernel, KernelLimits, Result, Specialization};
use weft_tiering::{Cache, GroupChoice, groups_per_block};

use crate::code::Maker;
use crate::memory::ALIGNMENT;
use crate::pipeline::{Module, PipelineSizes};
use crate::plan::{Key, Plan};
use crate::program::usual_variant;
use crate::{bindings, occupancy};

/// The quick shaders, and the plans, that one kernel keeps.
const MAX_KEPT: usize = 256;

pub struct VulkanKernel {
    maker: Maker,
    modules: Cache<Module, MAX_KEPT>,
    plans: Cache<Plan, MAX_KEPT>,
}

impl VulkanKernel {
    pub fn new(maker: Maker) -> Self {
        Self { maker, modules: Cache::default(), plans: Cache::default() }
    }

    fn module(&self, variant: &Variant) -> Result<Arc<Module>> {
        let Maker { owner, source } = &self.maker;
        let make = || self.maker.module(variant, owner.shader(&source.description.name, variant)?);
        self.modules.find_or_make(|module| module.variant == *variant, make)
    }

    fn max_group_size(&self) -> Result<u32> {
        let Maker { owner, source } = &self.maker;
        // A loop that waits for another work-item brings barriers.
        let may_have_barrier = source.description.uses.barriers || source.description.uses.observes_order;
        if !may_have_barrier || !owner.features.has_branch_stack {
            return Ok(owner.gpu.physical.max_group_size());
        }
        Ok(occupancy::max_group_size(owner.gpu.physical, &self.module(&usual_variant())?.shader))
    }

    fn plan(&self, key: &Key) -> Result<Arc<Plan>> {
        let make = || {
            let _generating = weft_journal::Generating::start(&self.maker.source.description.name);
            let module = self.module(&key.variant)?;
            self.maker.check_fit(&module.shader, key.last)?;
            Ok(Plan::new(&self.maker, key.clone(), self.maker.code(module, key.last)?))
        };
        self.plans.find_or_make(|plan| plan.key == *key, make)
    }

    fn key(&self, grid: &Grid, specialization: &Specialization) -> Key {
        let regular = grid.offset == [0; 3] && grid.is_uniform();
        let constants = specialization.constants.to_vec();
        let variant = Variant { large: specialization.large, regular, constants, ..Variant::default() };
        let group = [0, 1, 2].map(|axis| ((grid.global[axis] - 1) % u64::from(grid.group[axis])) as u32 + 1);
        let local_size = specialization.local_size.next_multiple_of(16) as u32;
        let units = self.maker.owner.gpu.physical.likely_compute_units();
        Key {
            variant,
            last: PipelineSizes { group, enqueued: grid.group, local_size },
            separate_buffers: specialization.disjoint && self.are_aligned(specialization.arguments),
            groups_per_block: if regular {
                groups_per_block(grid, units, weft_settings::get().vulkan_effort)
            } else {
                1
            },
        }
    }

    /// Whether each pointer in an argument block is aligned as an allocation is.
    fn are_aligned(&self, block: &[u8]) -> bool {
        let arguments = self.maker.source.description.arguments.iter();
        let pointers = arguments.filter(|it| it.kind.is_device_pointer());
        let mut addresses = pointers.filter_map(|argument| block[argument.offset as usize..].first_chunk());
        addresses.all(|&bytes| u64::from_le_bytes(bytes).is_multiple_of(ALIGNMENT))
    }
}

impl Kernel for VulkanKernel {
    fn limits(&self) -> Result<KernelLimits> {
        let Maker { owner, source } = &self.maker;
        Ok(KernelLimits {
            max_group_size: self.max_group_size()?,
            preferred_group_multiple: owner.gpu.physical.properties11.subgroup_size.max(1),
            private_size: source.description.private_size,
            sub_group_size: source.description.sub_group_size(owner.features.default_sub_group_size()),
        })
    }

    fn choose_group(&self, global: [u64; 3]) -> [u32; 3] {
        let extent = self.maker.owner.gpu.physical.properties.limits.max_compute_work_group_size;
        // A kernel that has no shader fails later, with the reason.
        GroupChoice::tiles(self.max_group_size().unwrap_or(1), extent).choose(global)
    }

    fn prepare(&self, grid: &Grid, specialization: &Specialization) -> Result<Code> {
        let arguments = specialization.arguments;
        let mut key = self.key(grid, specialization);
        let mut plan = self.plan(&key)?;
        if !self.maker.source.are_multiples(&plan.quick.module.shader.aligned_if, arguments) {
            key.variant.misaligned = true;
            plan = self.plan(&key)?;
        }
        if bindings::check(&plan.quick.module, arguments).is_err() {
            key.variant.scattered = true;
            plan = self.plan(&key)?;
            bindings::check(&plan.quick.module, arguments)?;
        }
        plan.tiers.prepare(arguments)?;
        Ok(plan)
    }
}
