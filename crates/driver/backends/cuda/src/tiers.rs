//! One shape of launch runs quick code at first, and code made for its group size and its integers once it is hot.
//!
//! Tuned code assumes its [`Variant`] and its group size, which every launch of a shape shares. It also assumes the
//! steady integers and the groups in a block, which [`Tiers::observe`] checks before each launch.

use std::sync::{Arc, OnceLock};

use weft_abi::{Effort, Variant};
use weft_device::{Grid, Result};
use weft_settings::Tier;

use crate::{
    code::{Code, bits},
    tuner,
};

/// The work-items after which a shape is tuned, if it has been launched a few times.
const HOT_ITEMS: u64 = 1 << 22;
/// What a launch counts for at least, and at most.
const LEAST_HEAT: u64 = HOT_ITEMS >> 8;
const MOST_HEAT: u64 = HOT_ITEMS / 4;
/// Each tuning fixes fewer integers than the one before.
const MAX_TUNINGS: u32 = 3;
const MOST_GROUPS_PER_BLOCK: u32 = 4;
/// With fewer groups than this for each multiprocessor, they had better all run at once.
const PLENTY_OF_GROUPS: u64 = 64;

pub struct Tiers {
    pub variant: Variant,
    group: [u32; 3],
    pub quick: Arc<Code>,
    /// The integer arguments that have had one value in all launches, by index. `None` before the first.
    steady: Option<Vec<(u32, u64)>>,
    /// The most groups that a block could have run in all launches.
    groups_per_block: u32,
    heat: u64,
    tunings: u32,
    /// It holds for as long as `steady` and `groups_per_block` stay as they are.
    tuned: Option<Arc<OnceLock<Arc<Code>>>>,
}

impl Tiers {
    pub fn new(variant: Variant, group: [u32; 3], quick: Arc<Code>) -> Self {
        let groups_per_block = MOST_GROUPS_PER_BLOCK;
        Self { variant, group, quick, steady: None, groups_per_block, heat: 0, tunings: 0, tuned: None }
    }

    pub fn serves(&self, variant: &Variant, group: [u32; 3]) -> bool {
        self.group == group && self.variant == *variant
    }

    /// Takes note of a launch, and gives the best code that is ready for it.
    pub fn choose(&mut self, grid: &Grid, block: &[u8]) -> Result<Arc<Code>> {
        if self.observe(grid, block) {
            (self.tuned, self.heat) = (None, 0);
        }
        if let Some(tuned) = &self.tuned {
            return Ok(tuned.get().unwrap_or(&self.quick).clone());
        }
        let items = grid.global.iter().fold(1u64, |items, &size| items.saturating_mul(size));
        self.heat = self.heat.saturating_add(items.clamp(LEAST_HEAT, MOST_HEAT));
        let may_tune = self.tunings <= MAX_TUNINGS && !self.quick.source.description.options.opt_disable;
        match weft_settings::get().cuda_effort {
            None if may_tune && self.heat >= HOT_ITEMS => tuner::request(self.job()),
            Some(Tier::Tuned) if may_tune => {
                self.job().run()?;
                return self.choose(grid, block);
            }
            _ => {}
        }
        Ok(self.quick.clone())
    }

    /// Returns whether the launch breaks an assumption that held until now.
    fn observe(&mut self, grid: &Grid, block: &[u8]) -> bool {
        let source = &self.quick.source;
        let arguments = &source.description.arguments;
        let steady = self.steady.get_or_insert_with(|| {
            // A variant's constants have 64 bits.
            let integers = (0..).zip(arguments).filter(|(_, argument)| argument.is_integer && argument.size <= 8);
            integers.map(|(index, argument)| (index, bits(argument, block))).collect()
        });
        let before = (steady.len(), self.groups_per_block);
        steady.retain(|&(index, value)| bits(&arguments[index as usize], block) == value);
        if self.groups_per_block > 1 {
            let counts = grid.group_count();
            let groups = counts.iter().fold(1u64, |groups, &count| groups.saturating_mul(count));
            let is_plenty = groups >= PLENTY_OF_GROUPS * u64::from(source.gpu.capabilities.compute_units)
                || weft_settings::get().cuda_effort == Some(Tier::Tuned);
            let dividing = 1 << counts[0].trailing_zeros().min(31);
            self.groups_per_block = if is_plenty { self.groups_per_block.min(dividing) } else { 1 };
        }
        before != (steady.len(), self.groups_per_block)
    }

    /// Makes a place for tuned code, and gives the job that fills it.
    fn job(&mut self) -> tuner::Job {
        self.tunings += 1;
        if self.tunings > MAX_TUNINGS {
            (self.steady, self.groups_per_block) = (Some(Vec::new()), 1);
        }
        let mut variant = self.variant.clone();
        variant.effort = Effort::Tuned;
        variant.group = variant.regular.then_some(self.group);
        variant.width = Some(self.groups_per_block);
        variant.constants.extend(self.steady.iter().flatten());
        variant.constants.sort_unstable();
        let place = self.tuned.insert(Arc::default());
        let (source, threads) = (self.quick.source.clone(), self.group.iter().product());
        tuner::Job { source, variant, threads, place: Arc::downgrade(place) }
    }
}
