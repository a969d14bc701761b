//! The code for one kind of launch of a kernel, and what its launches have been found to cost.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use weft_abi::{Variant, check::Checks};
use weft_device::{Grid, Result, Specialization};
use weft_tiering::{Compile, Source, Tiers};

use crate::{
    code::{Code, Traits, history},
    parts::{GroupSizes, parts},
    quick::LazyCode,
    workspace::LARGE,
};

/// A launch that took less than this may only have been interrupted, so it moves the estimate by a bounded step.
const INTERRUPTION: Duration = Duration::from_micros(100);
/// Costs are in fixed point, since the application's thread may trap on floating-point operations.
const COST_FRACTION_BITS: u32 = 16;
/// The most work-items in a tile, along x and y.
const MAX_TILE: [u64; 2] = [256, 16];
/// A launch of at most so many work-items has tuned code for its own size.
const FEW_ITEMS: u64 = 8;

/// What tuned code may assume of a launch's range and buffers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Assumptions {
    regular: bool,
    disjoint: bool,
    tile_limit: [u32; 2],
    columns: Option<u32>,
}

impl Assumptions {
    pub fn of(grid: &Grid, specialization: &Specialization, threads: u64) -> Self {
        // A tile either divides the range or leaves at most an eighth of it to the quick code.
        let limit = |size: u64, most: u64| (1 << size.trailing_zeros().max((size / 8).max(1).ilog2())).min(most);
        // Several registers a value must not cost threads their work. A few groups of one are costly work-items.
        let fewest = if grid.group == [1; 3] { 1 } else { 16 };
        let share = (grid.items().min(threads * MAX_TILE[0]) as u32 / threads as u32).max(fewest);
        let width = limit(grid.global[0], 1 << share.ilog2());
        let height = limit(grid.global[1], MAX_TILE[1]);
        Self {
            regular: grid.offset == [0; 3] && grid.is_uniform(),
            disjoint: specialization.disjoint,
            tile_limit: [width as u32, height as u32],
            columns: (grid.items() <= FEW_ITEMS).then_some(grid.global[0] as u32),
        }
    }
}

pub struct Plan {
    pub source: Arc<Source>,
    /// `None` where the code ignores groups, and so serves every launch as one part.
    group_sizes: Option<GroupSizes>,
    /// What the launches of this plan meet.
    variant: Variant,
    /// For each part.
    pub quick: Vec<LazyCode>,
    /// Tuned code, for the first part.
    pub tiers: Arc<Tiers<Tuner>>,
    /// The threads for which there is private memory.
    pub max_threads: u64,
    /// One thread's nanoseconds for a work-item in the last launch, or 0.
    item_cost: AtomicU64,
}

impl Plan {
    pub fn new(
        source: Arc<Source>,
        grid: &Grid,
        assumptions: Assumptions,
        variant: Variant,
        quick: Vec<LazyCode>,
        max_threads: u64,
    ) -> Self {
        let Assumptions { regular, disjoint, tile_limit, columns } = assumptions;
        let first = quick[0].traits;
        let tile_limit = if first.is_groupless() || grid.group == [1; 3] { tile_limit } else { [0; 2] };
        let has_groups = source.description.required_group_size.is_some() || !first.is_groupless();
        let group = parts(grid).next().filter(|_| has_groups).map(|part| part.group.map(|size| size as u32));
        let variant = Variant { group, columns, regular, separate_buffers: disjoint, tile_limit, ..variant };
        let tuner = Tuner { source: source.clone(), group: group.unwrap_or([1; 3]).map(u64::from), quick: first };
        let setting = weft_settings::get().cpu_effort;
        let history = history(&source).clone();
        Self {
            tiers: Tiers::new(tuner, &source.description, history, variant.clone(), Some(first.size), setting),
            source,
            group_sizes: has_groups.then(|| GroupSizes::of(grid)),
            variant,
            quick,
            max_threads,
            item_cost: AtomicU64::new(0),
        }
    }

    #[inline]
    pub fn serves(
        &self,
        grid: &Grid,
        assumptions: Assumptions,
        specialization: &Specialization,
        checks: Checks,
    ) -> bool {
        self.variant.large == specialization.large
            && self.variant.checks == checks
            && self.variant.regular == assumptions.regular
            && self.variant.separate_buffers == assumptions.disjoint
            && [assumptions.tile_limit, [0; 2]].contains(&self.variant.tile_limit)
            && self.variant.columns == assumptions.columns
            && self.variant.constants == specialization.constants
            && self.group_sizes.is_none_or(|sizes| sizes == GroupSizes::of(grid))
    }

    /// Loads the quick code that a launch with these arguments is sure to run.
    #[inline]
    pub fn load_quick_code(&self, arguments: &[u8]) -> Result<()> {
        let is_first_needed = self.quick[0].loaded().is_none() && self.tiers.tuned(arguments).is_none();
        self.quick.iter().skip(usize::from(!is_first_needed)).try_for_each(|code| code.load().map(drop))
    }

    pub fn tile_limit(&self) -> [u32; 2] {
        self.variant.tile_limit
    }

    pub fn is_groupless(&self) -> bool {
        self.group_sizes.is_none()
    }

    /// What one thread is expected to take over this many work-items.
    pub fn nanoseconds(&self, items: u64) -> Option<u64> {
        let cost = self.item_cost.load(Relaxed);
        (cost > 0).then(|| cost.saturating_mul(items) >> COST_FRACTION_BITS)
    }

    /// Notes the end of a launch. Streams that race here lose an update, which does no harm.
    pub fn record(&self, items: u64, time: Duration) {
        let known = self.item_cost.load(Relaxed);
        let mut cost = ((time.as_nanos() as u64).saturating_mul(1 << COST_FRACTION_BITS) / items).max(1);
        if time < INTERRUPTION && known > 0 {
            cost = cost.min(known.saturating_mul(2));
        }
        // Most launches change little, and so leave the cache line to the thread that submits them.
        if !(known - known / 5..known.saturating_add(known / 4)).contains(&cost) {
            self.item_cost.store(cost, Relaxed);
        }
    }
}

pub struct Tuner {
    source: Arc<Source>,
    /// The first part's group, and its quick code.
    group: [u64; 3],
    quick: Traits,
}

impl Compile for Tuner {
    type Code = Code;

    fn compile(&self, variant: &Variant) -> Result<Code> {
        Code::generate(&self.source, variant)
    }

    /// It must need no more memory than was checked when the launch was enqueued.
    fn accepts(&self, code: &Code) -> bool {
        let needs = |code: &Traits| code.needs(self.group, 0).total();
        needs(&code.traits) <= LARGE.max(needs(&self.quick))
    }

    fn rivals(&self, code: &Code) -> u8 {
        if code.instrumentation.is_none() { code.rivals } else { 0 }
    }

    fn recall(&self, variant: &Variant) -> Option<Code> {
        Code::recall(&self.source, variant)
    }
}
