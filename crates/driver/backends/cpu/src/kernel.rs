//! Programs and kernels: the group size to choose, and the plan for each launch.

use std::sync::Arc;

use parking_lot::Mutex;
use weft_abi::Variant;
use weft_device::{Error, ErrorKind, Grid, Kernel, KernelLimits, Program, Result, Specialization};
use weft_settings::Tier;

use crate::{
    code::{Code, Source},
    plan::{Fit, Plan, parts},
    quick::{Quick, plain_variant},
    workspace::{LARGE, Workspace},
};

pub const MAX_GROUP_SIZE: u32 = 4096;
/// For a kernel that uses sub-groups and requires no size of group. Such kernels come from GPUs, and many that take the
/// largest group they are offered sum one value from each sub-group in a single sub-group of 32.
const MAX_GROUP_SIZE_WITH_SUB_GROUPS: u32 = 1024;
/// For a kernel that requires none. The compiler assumes the same.
pub const SUB_GROUP_SIZE: u32 = 32;
/// The most plans that a kernel keeps.
const KEPT: usize = 64;

pub struct CpuProgram {
    pub program: weft_program::Program,
    pub threads: u64,
    /// The bytes of private memory that all the threads of a launch may use together.
    pub private_budget: u64,
}

impl Program for CpuProgram {
    fn kernel(&self, description: &weft_program::Kernel) -> Result<Box<dyn Kernel>> {
        Ok(Box::new(CpuKernel {
            quick: Quick::new(Source { program: self.program.clone(), description: description.clone() }),
            threads: self.threads,
            private_budget: self.private_budget,
            plans: Mutex::default(),
            planning: Mutex::default(),
        }))
    }
}

struct CpuKernel {
    quick: Arc<Quick>,
    threads: u64,
    private_budget: u64,
    /// The latest used is first.
    plans: Mutex<Vec<Arc<Plan>>>,
    /// Held while a plan is made, so that each is made once.
    planning: Mutex<()>,
}

impl Kernel for CpuKernel {
    fn limits(&self) -> Result<KernelLimits> {
        let description = &self.quick.source.description;
        let is_limited = description.uses.sub_groups && description.required_group_size.is_none();
        Ok(KernelLimits {
            max_group_size: if is_limited { MAX_GROUP_SIZE_WITH_SUB_GROUPS } else { MAX_GROUP_SIZE },
            preferred_group_multiple: SUB_GROUP_SIZE,
            private_size: description.private_size,
            sub_group_size: self.sub_group_size(),
        })
    }

    fn choose_group(&self, global: [u64; 3]) -> [u32; 3] {
        choose_group(global, self.threads)
    }

    fn expect_launch(&self) {
        if self.threads > 1 {
            self.quick.expect();
        }
    }

    fn prepare(&self, grid: &Grid, specialization: &Specialization) -> Result<weft_device::Code> {
        let items = grid.global.iter().try_fold(1u64, |items, &size| items.checked_mul(size));
        if items.is_none_or(|items| items > 1 << 62) {
            return Err(Error::new(ErrorKind::Resources, format!("{:?} work-items are too many", grid.global)));
        }
        let plan = match self.find_plan(grid, specialization) {
            Some(plan) => plan,
            None => self.make_plan(grid, specialization)?,
        };
        if weft_settings::get().cpu_effort == Some(Tier::Tuned) && !self.quick.source.description.options.opt_disable {
            plan.tune_now(specialization.arguments)?;
        }
        Ok(plan)
    }
}

impl CpuKernel {
    fn sub_group_size(&self) -> u32 {
        self.quick.source.description.required_sub_group_size.unwrap_or(SUB_GROUP_SIZE)
    }

    fn find_plan(&self, grid: &Grid, specialization: &Specialization) -> Option<Arc<Plan>> {
        let fit = Fit::of(grid, specialization, self.threads);
        let mut plans = self.plans.lock();
        let index = plans.iter().position(|plan| plan.serves(grid, fit, specialization))?;
        plans[..=index].rotate_right(1);
        Some(plans[0].clone())
    }

    #[cold]
    fn make_plan(&self, grid: &Grid, specialization: &Specialization) -> Result<Arc<Plan>> {
        let _planning = self.planning.lock();
        if let Some(plan) = self.find_plan(grid, specialization) {
            return Ok(plan);
        }
        let variant =
            Variant { large: specialization.large, constants: specialization.constants.to_vec(), ..plain_variant() };
        let (mut quick, mut most_needed) = (Vec::new(), 0);
        for part in parts(grid) {
            let size = part.group.map(|size| size as u32);
            let code = self.quick.get(Variant { group: self.must_fix(size).then_some(size), ..variant.clone() })?;
            most_needed = most_needed.max(self.check_memory(&code, part.group)?);
            quick.push(code);
        }
        let max_threads = self.private_budget / most_needed.max(1);
        let plan = Arc::new(Plan::new(
            self.quick.source.clone(),
            grid,
            Fit::of(grid, specialization, self.threads),
            variant,
            quick,
            max_threads,
        ));
        plan.recall(specialization.arguments);
        let mut plans = self.plans.lock();
        plans.insert(0, plan.clone());
        plans.truncate(KEPT);
        Ok(plan)
    }

    /// Whether even quick code is made for one size of group: where that is free, or sub-groups span rows.
    fn must_fix(&self, group @ [x, y, z]: [u32; 3]) -> bool {
        let description = &self.quick.source.description;
        description.required_group_size == Some(group)
            || description.uses.sub_groups && y * z > 1 && !x.is_multiple_of(self.sub_group_size())
    }

    /// The bytes that one thread needs, if it can have them.
    fn check_memory(&self, code: &Code, group: [u64; 3]) -> Result<u64> {
        let needs = code.needs(group, 0);
        if needs.total() > self.private_budget {
            let (name, total, budget) = (&self.quick.source.description.name, needs.total(), self.private_budget);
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

/// Long rows of whole vectors, as far as they leave a few groups for each thread.
fn choose_group(global: [u64; 3], threads: u64) -> [u32; 3] {
    let items = global.iter().fold(1u64, |items, &size| items.saturating_mul(size));
    let mut room = (items / (4 * threads)).clamp(64, 256);
    global.map(|size| {
        let power_of_two = 1 << size.trailing_zeros().min(room.ilog2());
        let chosen = if size <= room {
            size
        } else if power_of_two >= 32 {
            power_of_two
        } else {
            (1..=room).rev().find(|&divisor| size.is_multiple_of(divisor)).unwrap_or(1)
        };
        room /= chosen;
        chosen as u32
    })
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
