//! The code for one kind of launch: quick code at first, and code for its group size and its integers once it is hot.

use std::sync::Arc;

use weft_abi::{Occupancy, Variant};
use weft_device::{Grid, Result};
use weft_tiering::{Compile, Source, Tiers, groups_per_block};

use crate::{
    code::Code,
    gpu::{Gpu, WARP_SIZE},
};

/// A multiprocessor has registers for so many warps of any kernel, and needs more than twice that to hide a miss.
const FEWEST_WARPS: u64 = 8;
const FEW_WARPS: u64 = 16;

/// What all the launches of one plan share, and so what its tuned code may assume.
#[derive(Clone, PartialEq, Eq)]
pub struct Key {
    pub variant: Variant,
    pub group: [u32; 3],
    /// All groups have that size.
    is_uniform: bool,
    /// The most groups that one block may run.
    groups_per_block: u32,
    occupancy: Occupancy,
    round_arguments: u64,
}

impl Key {
    pub fn new(gpu: &Gpu, variant: Variant, grid: &Grid, round_arguments: u64) -> Self {
        let most = groups_per_block(grid, gpu.capabilities.compute_units, weft_settings::get().cuda_effort);
        let groups_per_block = if variant.regular { most } else { 1 };
        Self {
            variant,
            group: grid.group,
            is_uniform: grid.is_uniform(),
            groups_per_block,
            occupancy: occupancy(gpu, grid),
            round_arguments,
        }
    }

    pub fn threads(&self) -> u32 {
        self.group.iter().product()
    }
}

fn occupancy(gpu: &Gpu, grid: &Grid) -> Occupancy {
    let multiprocessors = u64::from(gpu.capabilities.compute_units);
    let groups: u64 = grid.group_count().iter().product();
    let warps_per_group = u64::from(grid.group.iter().product::<u32>().div_ceil(WARP_SIZE));
    if groups.saturating_mul(warps_per_group) > FEW_WARPS * multiprocessors {
        Occupancy::Any
    } else if groups.div_ceil(multiprocessors) * warps_per_group <= FEWEST_WARPS {
        Occupancy::Lowest
    } else {
        Occupancy::Low
    }
}

pub struct Plan {
    pub key: Key,
    pub quick: Arc<Code>,
    pub tiers: Arc<Tiers<Tuner>>,
}

impl Plan {
    pub fn new(key: Key, quick: Arc<Code>) -> Self {
        let group = key.is_uniform.then_some(key.group);
        let variant = Variant {
            group,
            width: Some(key.groups_per_block),
            occupancy: key.occupancy,
            round_arguments: key.round_arguments,
            ..key.variant.clone()
        };
        let tuner = Tuner { gpu: quick.gpu, source: quick.source.clone(), threads: key.threads() };
        let history = quick.source.history(&quick.gpu.target).clone();
        let setting = weft_settings::get().cuda_effort;
        let tiers = Tiers::new(tuner, &quick.source.description, history, variant, None, setting);
        Self { key, quick, tiers }
    }

    /// Takes note of a launch, and gives the best code that is ready for it.
    pub fn start_launch(&self, grid: &Grid, arguments: &[u8]) -> &Code {
        self.tiers.start_untimed_launch(grid, arguments).unwrap_or(&self.quick)
    }
}

pub struct Tuner {
    gpu: &'static Gpu,
    source: Arc<Source>,
    threads: u32,
}

impl Compile for Tuner {
    type Code = Code;

    fn compile(&self, variant: &Variant) -> Result<Code> {
        Code::new(self.gpu, &self.source, variant, self.threads)
    }

    fn recall(&self, variant: &Variant) -> Option<Code> {
        let ptx = self.source.recall(&self.gpu.target, variant)?.code;
        Code::from_ptx(self.gpu, &self.source, &ptx, variant, self.threads).ok()
    }
}
