//! Programs and kernels: the group size to choose, and the plan for each launch.

use std::sync::Arc;

use weft_abi::{Variant, check::Checks};
use weft_device::{Error, ErrorKind, Grid, Kernel, KernelLimits, Program, Result, Specialization, Watch};
use weft_tiering::{Cache, GroupChoice, Source};

use crate::{
    check::CheckedPlan,
    code::Traits,
    parts::parts,
    plan::{Assumptions, Plan},
    quick::{LazyCode, Quick, plain_variant},
    workspace::{LARGE, Workspace},
};

pub const MAX_GROUP_SIZE: u32 = 4096;
/// For a kernel that requires none. The compiler assumes the same.
pub const SUB_GROUP_SIZE: u32 = 32;
/// The most plans that a kernel keeps.
const KEPT: usize = 64;
/// It leaves room for threads to claim past the last cell.
const MAX_ITEMS: u64 = 1 << 62;

pub struct CpuProgram {
    pub program: weft_program::Program,
    pub threads: u64,
    /// The bytes of private memory that all the threads of a launch may use together.
    pub private_budget: u64,
}

impl Program for CpuProgram {
    fn kernel(&self, description: &weft_program::Kernel) -> Result<Box<dyn Kernel>> {
        Ok(Box::new(CpuKernel {
            quick: Quick::new(Source::new(&self.program, description)),
            threads: self.threads,
            private_budget: self.private_budget,
            plans: Cache::default(),
        }))
    }
}

struct CpuKernel {
    quick: Arc<Quick>,
    threads: u64,
    private_budget: u64,
    plans: Cache<Plan, KEPT>,
}

impl Kernel for CpuKernel {
    fn limits(&self) -> Result<KernelLimits> {
        let description = &self.quick.source.description;
        Ok(KernelLimits {
            max_group_size: MAX_GROUP_SIZE,
            preferred_group_multiple: SUB_GROUP_SIZE,
            private_size: description.private_size,
            sub_group_size: self.sub_group_size(),
        })
    }

    fn choose_group(&self, global: [u64; 3]) -> [u32; 3] {
        choose_group(global, self.threads)
    }

    fn expect_launch(&self) {
        if self.threads > 1 && weft_settings::get().checks.in_kernels().is_empty() {
            self.quick.expect();
        }
    }

    fn prepare(&self, grid: &Grid, specialization: &Specialization) -> Result<weft_device::Code> {
        Ok(self.plan(grid, specialization, Checks::default())?)
    }

    fn prepare_checked(
        &self,
        grid: &Grid,
        specialization: &Specialization,
        watch: Watch,
    ) -> Option<Result<weft_device::Code>> {
        let plan = self.plan(grid, specialization, watch.checks);
        Some(plan.map(|plan| Arc::new(CheckedPlan { plan, watch, shadow_budget: self.private_budget }) as _))
    }
}

impl CpuKernel {
    #[inline(always)]
    fn plan(&self, grid: &Grid, specialization: &Specialization, checks: Checks) -> Result<Arc<Plan>> {
        if grid.items() > MAX_ITEMS {
            return Err(Error::new(ErrorKind::Resources, format!("{:?} work-items are too many", grid.global)));
        }
        let assumptions = Assumptions::of(grid, specialization, self.threads);
        let serves = |plan: &Plan| plan.serves(grid, assumptions, specialization, checks);
        let plan = self.plans.find_or_make(serves, || self.make_plan(grid, assumptions, specialization, checks))?;
        plan.tiers.prepare(specialization.arguments)?;
        plan.load_quick_code(specialization.arguments)?;
        Ok(plan)
    }

    fn sub_group_size(&self) -> u32 {
        self.quick.source.description.sub_group_size(SUB_GROUP_SIZE)
    }

    fn make_plan(
        &self,
        grid: &Grid,
        assumptions: Assumptions,
        specialization: &Specialization,
        checks: Checks,
    ) -> Result<Plan> {
        let variant = Variant {
            large: specialization.large,
            constants: specialization.constants.to_vec(),
            checks,
            // All the checked code of a plan must have the same sites.
            separate_buffers: specialization.disjoint && !checks.is_empty(),
            ..plain_variant()
        };
        let mut quick = Vec::new();
        let mut most_needed = 1;
        for part in parts(grid) {
            let size = part.group.map(|size| size as u32);
            let code =
                LazyCode::new(&self.quick, Variant { group: self.must_fix(size).then_some(size), ..variant.clone() })?;
            most_needed = most_needed.max(self.check_memory(&code.traits, part.group)?);
            quick.push(code);
        }
        // Other threads would stop at the breakpoints while one is being stepped.
        let is_stepped = self.quick.source.description.options.has_variables() && weft_os::process::is_traced();
        let max_threads = if is_stepped && !quick[0].traits.waits { 1 } else { self.private_budget / most_needed };
        Ok(Plan::new(self.quick.source.clone(), grid, assumptions, variant, quick, max_threads))
    }

    /// Whether even quick code is made for one size of group: where that is free, or sub-groups span rows.
    fn must_fix(&self, group @ [x, y, z]: [u32; 3]) -> bool {
        let description = &self.quick.source.description;
        description.required_group_size == Some(group)
            || description.uses.sub_groups && y * z > 1 && !x.is_multiple_of(self.sub_group_size())
    }

    /// The bytes that one thread needs, if it can have them.
    fn check_memory(&self, code: &Traits, group: [u64; 3]) -> Result<u64> {
        let needs = code.needs(group, 0);
        if needs.total() > self.private_budget {
            let name = &self.quick.source.description.name;
            let total = needs.total();
            let budget = self.private_budget;
            let reason = format!(
                "the kernel '{name}' needs {total} bytes of private memory for groups of {group:?}, \
                 and the device has {budget}"
            );
            return Err(Error::new(ErrorKind::Resources, reason));
        }
        if needs.total() > LARGE {
            Workspace::default().provide(needs)?;
        }
        Ok(needs.total())
    }
}

/// Long rows, and four groups for each thread.
fn choose_group(global: [u64; 3], threads: u64) -> [u32; 3] {
    let max_extent = [MAX_GROUP_SIZE; 3];
    GroupChoice { max_size: MAX_GROUP_SIZE, max_extent, fewest_groups: 4 * threads, prefers_tiles: false }
        .choose(global)
}

#[cfg(test)]
mod tests {
    use super::choose_group;

    #[test]
    fn a_chosen_group_divides_the_range_and_fills_vectors() {
        assert_eq!(choose_group([1 << 20, 1, 1], 8), [256, 1, 1]);
        assert_eq!(choose_group([256, 1, 1], 8), [64, 1, 1]);
        assert_eq!(choose_group([1000, 1000, 1], 8), [250, 1, 1]);
        assert_eq!(choose_group([4, 6, 1000], 2), [4, 6, 10]);
        assert_eq!(choose_group([1_000_003, 1, 1], 2), [1, 1, 1]);
    }
}
