//! Kernels: the group size to choose, and the code for each launch.

use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;
use weft_abi::Variant;
use weft_device::{Error, ErrorKind, Grid, Kernel, KernelLimits, Result, Specialization};
use weft_tiering::{Cache, GroupChoice, Source};

use crate::{
    code::Code,
    gpu::{Gpu, WARP_SIZE},
    launch::max_blocks,
    plan::{Key, Plan},
    round::RoundArguments,
};

/// The most variants of quick code, and the most plans, that a kernel keeps.
const KEPT: usize = 32;
/// CUDA's limit for one thread.
const MAX_PRIVATE_SIZE: u64 = 512 << 10;

pub struct CudaKernel {
    gpu: &'static Gpu,
    source: Arc<Source>,
    /// The places of its pointers in the argument block.
    pointers: Vec<usize>,
    plans: Cache<Plan, KEPT>,
    quick: Cache<Code, KEPT>,
    /// As the first quick code shows them.
    round_arguments: OnceLock<RoundArguments>,
}

impl Kernel for CudaKernel {
    fn limits(&self) -> Result<KernelLimits> {
        let description = &self.source.description;
        Ok(KernelLimits {
            max_group_size: self.gpu.capabilities.max_group_size,
            preferred_group_multiple: WARP_SIZE,
            private_size: description.private_size,
            sub_group_size: description.sub_group_size_in(WARP_SIZE),
        })
    }

    fn choose_group(&self, global: [u64; 3]) -> [u32; 3] {
        choose_group(global, self.gpu.capabilities.compute_units.into())
    }

    fn prepare(&self, grid: &Grid, specialization: &Specialization) -> Result<weft_device::Code> {
        let variant = Variant {
            large: specialization.large,
            regular: grid.is_one_dispatch(max_blocks(self.gpu, grid)),
            separate_buffers: self.has_separate_buffers(specialization),
            constants: specialization.constants.to_vec(),
            ..Variant::default()
        };
        let round = self.round_arguments(&variant, grid)?.of_launch(specialization.arguments, variant.separate_buffers);
        let mut plan = self.plan(variant, grid, round)?;
        if !plan.quick.suits(specialization.arguments) {
            plan = self.plan(Variant { misaligned: true, ..plan.key.variant.clone() }, grid, 0)?;
        }
        plan.tiers.prepare(specialization.arguments)?;
        Ok(plan)
    }
}

impl CudaKernel {
    pub fn new(gpu: &'static Gpu, source: Arc<Source>) -> Self {
        let pointers = source.description.arguments.iter().filter(|argument| argument.kind.is_device_pointer());
        let pointers = pointers.map(|argument| argument.offset as usize).collect();
        Self {
            gpu,
            source,
            pointers,
            plans: Cache::default(),
            quick: Cache::default(),
            round_arguments: OnceLock::new(),
        }
    }

    fn round_arguments(&self, variant: &Variant, grid: &Grid) -> Result<&RoundArguments> {
        if let Some(known) = self.round_arguments.get() {
            return Ok(known);
        }
        let quick = self.quick_code(variant, grid.group.iter().product())?;
        Ok(self.round_arguments.get_or_init(|| RoundArguments::new(&self.source.description, &quick.aligned_if)))
    }

    fn plan(&self, variant: Variant, grid: &Grid, round_arguments: u64) -> Result<Arc<Plan>> {
        let key = Key::new(self.gpu, variant, grid, round_arguments);
        let make = || Ok(Plan::new(key.clone(), self.quick_code(&key.variant, key.threads())?));
        self.plans.find_or_make(|plan| plan.key == key, make)
    }

    fn has_separate_buffers(&self, specialization: &Specialization) -> bool {
        let block = specialization.arguments;
        let mut addresses = SmallVec::<[u64; 16]>::new();
        for &bytes in self.pointers.iter().filter_map(|&place| block[place..].first_chunk()) {
            if bytes != [0; 8] {
                addresses.push(u64::from_ne_bytes(bytes));
            }
        }
        self.gpu.blocks.are_separate(&addresses, specialization.disjoint)
    }

    fn quick_code(&self, variant: &Variant, threads: u32) -> Result<Arc<Code>> {
        if let Some(code) = self.quick.find(|code| code.variant == *variant && code.max_threads >= threads) {
            return Ok(code);
        }
        // Code that assumes less will do, and saves a compilation.
        let serves = |Code { variant: made, max_threads, .. }: &Code| {
            made.constants == variant.constants
                && made.misaligned == variant.misaligned
                && made.large >= variant.large
                && made.regular <= variant.regular
                && made.separate_buffers <= variant.separate_buffers
                && *max_threads >= threads
        };
        self.quick.find_or_make(serves, || {
            Code::new(self.gpu, &self.source, variant, threads).map_err(|error| self.explain(error))
        })
    }

    /// The optimiser may remove private arrays, so their size counts only once the code is refused.
    fn explain(&self, error: Error) -> Error {
        let weft_program::Kernel { name, private_size, .. } = &self.source.description;
        if *private_size <= MAX_PRIVATE_SIZE {
            return error;
        }
        let reason = format!("the kernel '{name}' needs {private_size} bytes of private memory, of {MAX_PRIVATE_SIZE}");
        Error::new(ErrorKind::Resources, reason)
    }
}

/// Long rows, and two groups for every multiprocessor.
fn choose_group(global: [u64; 3], multiprocessors: u64) -> [u32; 3] {
    let fewest_groups = 2 * multiprocessors;
    GroupChoice { max_size: 1024, max_extent: [1024, 1024, 64], fewest_groups, prefers_tiles: false }.choose(global)
}

#[cfg(test)]
mod tests {
    use super::choose_group;

    #[test]
    fn a_chosen_group_divides_the_range_and_fills_warps() {
        assert_eq!(choose_group([1 << 20, 1, 1], 132), [256, 1, 1]);
        assert_eq!(choose_group([256, 1, 1], 132), [64, 1, 1]);
        assert_eq!(choose_group([1920, 1080, 1], 132), [192, 1, 1]);
        assert_eq!(choose_group([1, 1, 1 << 20], 132), [1, 1, 64]);
        assert_eq!(choose_group([1_000_003, 1, 1], 132), [1, 1, 1]);
    }
}
