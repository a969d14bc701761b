//! The code for one kind of launch of a kernel, and what its launches have been found to cost.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU32, AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use parking_lot::Mutex;
use weft_abi::{Effort, Variant, cpu::Range};
use weft_device::{Grid, Result, Specialization};

use crate::{
    code::{Code, Source},
    tiers::{Constant, History, MAX_VERSIONS},
    tuner,
    workspace::LARGE,
};

/// A launch that took less than this may only have been interrupted, so it moves the estimate by a bounded step.
const INTERRUPTION: Duration = Duration::from_micros(100);

/// A box of work-items whose groups have one size.
#[derive(Clone, Copy, Debug)]
pub struct Part {
    pub items: Range,
    pub group: [u64; 3],
}

/// The whole groups of a launch, if it has any, and then each edge and corner where groups are smaller.
pub fn parts(grid: &Grid) -> impl Iterator<Item = Part> {
    let (group, rest) = (grid.group.map(u64::from), remainders(grid));
    let ragged = (0..3).filter(|&axis| rest[axis] > 0).fold(0, |axes, axis| axes | 1 << axis);
    (0..=ragged).filter(move |edges| edges & !ragged == 0).filter_map(move |edges| {
        let mut part = Part { items: Range { start: [0; 3], end: grid.global }, group };
        for (axis, rest) in rest.into_iter().enumerate() {
            let border = grid.global[axis] - rest;
            if edges & 1 << axis != 0 {
                (part.items.start[axis], part.group[axis]) = (border, rest);
            } else {
                part.items.end[axis] = border;
            }
        }
        (!part.items.end.contains(&0)).then_some(part)
    })
}

fn remainders(grid: &Grid) -> [u64; 3] {
    [0, 1, 2].map(|axis| grid.global[axis] % u64::from(grid.group[axis]))
}

/// What decides the sizes of the groups in a launch's parts.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Shape {
    group: [u32; 3],
    remainders: [u64; 3],
    has_whole_groups: [bool; 3],
}

impl Shape {
    fn of(grid: &Grid) -> Self {
        let has_whole_groups = [0, 1, 2].map(|axis| grid.global[axis] >= grid.group[axis].into());
        Self { group: grid.group, remainders: remainders(grid), has_whole_groups }
    }
}

/// What tuned code may assume of a launch's range and buffers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Fit {
    regular: bool,
    disjoint: bool,
    tile_limit: [u32; 2],
}

impl Fit {
    pub fn of(grid: &Grid, specialization: &Specialization, threads: u64) -> Self {
        // A tile either divides the range or leaves a small share of it to the quick code.
        let limit = |size: u64, most: u64| (1 << size.trailing_zeros().max((size / 8).max(1).ilog2())).min(most);
        let [width, height, depth] = grid.global;
        // Several registers a value must not cost threads their work. A few groups of one are costly work-items.
        let fewest = if grid.group == [1; 3] { 1 } else { 16 };
        let share = (width * height * depth / threads).clamp(fewest, 256);
        let tile_limit = [limit(width, 1 << share.ilog2()) as u32, limit(height, 16) as u32];
        Self { regular: grid.offset == [0; 3] && grid.is_uniform(), disjoint: specialization.disjoint, tile_limit }
    }
}

/// Tuned code for the first part, and the integer arguments that it takes for granted.
struct Version {
    constants: Vec<Constant>,
    code: Code,
}

pub struct Plan {
    pub source: Arc<Source>,
    /// `None` where the code ignores groups, and so serves every shape as one part.
    shape: Option<Shape>,
    /// What every tuned version starts from.
    variant: Variant,
    /// For each part.
    pub quick: Vec<Arc<Code>>,
    /// The threads for which there is private memory.
    pub max_threads: u64,
    /// Filled from the start, and so from the most specialised to the least.
    versions: [OnceLock<Version>; MAX_VERSIONS],
    history: Mutex<History>,
    /// Held while a version is made.
    tuning: Mutex<()>,
    launches: AtomicU64,
    /// The bits of an `f32`: one thread's nanoseconds for a work-item in the last launch, or 0.
    item_cost: AtomicU32,
}

impl Plan {
    pub fn new(
        source: Arc<Source>,
        grid: &Grid,
        fit: Fit,
        variant: Variant,
        quick: Vec<Arc<Code>>,
        max_threads: u64,
    ) -> Self {
        let tile_limit = if quick[0].is_groupless() || grid.group == [1; 3] { fit.tile_limit } else { [0; 2] };
        let required = source.description.required_group_size.is_some();
        let shape = (required || !quick[0].is_groupless()).then(|| Shape::of(grid));
        let group = shape.and_then(|_| parts(grid).next()).map(|part| part.group.map(|size| size as u32));
        Self {
            history: Mutex::new(History::new(&source.description, quick[0].size)),
            source,
            shape,
            variant: Variant {
                effort: Effort::Tuned,
                group,
                regular: fit.regular,
                separate_buffers: fit.disjoint,
                tile_limit,
                ..variant
            },
            quick,
            max_threads,
            versions: Default::default(),
            tuning: Mutex::default(),
            launches: AtomicU64::new(0),
            item_cost: AtomicU32::new(0),
        }
    }

    pub fn serves(&self, grid: &Grid, fit: Fit, specialization: &Specialization) -> bool {
        self.variant.large == specialization.large
            && self.variant.regular == fit.regular
            && self.variant.separate_buffers == fit.disjoint
            && [fit.tile_limit, [0; 2]].contains(&self.variant.tile_limit)
            && self.variant.constants == specialization.constants
            && self.shape.is_none_or(|shape| shape == Shape::of(grid))
    }

    pub fn tile_limit(&self) -> [u32; 2] {
        self.variant.tile_limit
    }

    pub fn is_groupless(&self) -> bool {
        self.shape.is_none()
    }

    /// The tuned code for these arguments, if it is ready.
    pub fn tuned(&self, arguments: &[u8]) -> Option<&Code> {
        let mut versions = self.versions.iter().map_while(OnceLock::get);
        let version = versions.find(|version| version.constants.iter().all(|constant| constant.holds(arguments)))?;
        Some(&version.code)
    }

    /// What one thread is expected to take over this many work-items.
    pub fn nanoseconds(&self, items: u64) -> Option<f32> {
        let cost = f32::from_bits(self.item_cost.load(Relaxed));
        (cost > 0.0).then_some(cost * items as f32)
    }

    /// Notes the end of a launch. Streams that race here lose an update, which does no harm.
    pub fn record(&self, items: u64, time: Duration, was_tuned: bool) {
        self.launches.store(self.launches.load(Relaxed) + 1, Relaxed);
        let (mut cost, known) =
            (time.as_nanos() as u64 as f32 / items as f32, f32::from_bits(self.item_cost.load(Relaxed)));
        if time < INTERRUPTION && known > 0.0 {
            cost = cost.min(2.0 * known);
        }
        // Most launches change nothing, and so leave the cache line to the thread that submits them.
        if !(0.8..1.25).contains(&(cost / known)) {
            self.item_cost.store(cost.to_bits(), Relaxed);
        }
        if !was_tuned {
            self.history.lock().add_time(time);
        }
    }

    /// Notes the start of a launch that has no tuned code, and asks for some if the kernel is hot.
    pub fn miss(self: &Arc<Self>, arguments: &[u8]) {
        let mut history = self.history.lock();
        history.observe(arguments, self.launches.load(Relaxed));
        let is_hot = history.is_hot();
        drop(history);
        if is_hot {
            self.tune_later(arguments);
        }
    }

    /// Asks for tuned code in the background, unless some is on its way.
    fn tune_later(self: &Arc<Self>, arguments: &[u8]) {
        if !self.may_change_tier() {
            return;
        }
        let mut history = self.history.lock();
        // A version may have come since the caller looked.
        if self.tuned(arguments).is_some() {
            return;
        }
        let Some(constants) = history.begin_version(arguments) else { return };
        drop(history);
        tuner::submit(self, constants);
    }

    /// Asks for tuned code for a launch that has run for this long and goes on. Says whether it has earned any.
    pub fn tune_midway(self: &Arc<Self>, arguments: &[u8], spent: Duration) -> bool {
        let mut history = self.history.lock();
        if spent < history.owed() {
            return false;
        }
        history.add_time(spent);
        drop(history);
        self.tune_later(arguments);
        true
    }

    /// What launches have taken since the last version came, for want of another.
    pub fn quick_time(&self) -> Duration {
        self.history.lock().time()
    }

    /// Makes tuned code for these arguments before it returns.
    pub fn tune_now(&self, arguments: &[u8]) -> Result<()> {
        let _tuning = self.tuning.lock();
        if self.tuned(arguments).is_some() {
            return Ok(());
        }
        let mut history = self.history.lock();
        history.observe(arguments, self.launches.load(Relaxed));
        let constants = history.begin_version(arguments);
        drop(history);
        constants.map_or(Ok(()), |constants| self.make_version(constants))
    }

    /// Takes up the tuned code that an earlier process made for the same arguments.
    pub fn recall(&self, arguments: &[u8]) {
        if !self.may_change_tier() {
            return;
        }
        let constants = self.history.lock().constants(arguments);
        if let Some(code) = self.source.recall(&self.variant_with(&constants)) {
            let mut history = self.history.lock();
            history.observe(arguments, 0);
            history.begin_version(arguments);
            drop(history);
            self.install(Version { constants, code });
        }
    }

    fn may_change_tier(&self) -> bool {
        weft_settings::get().cpu_effort.is_none() && !self.source.description.options.opt_disable
    }

    fn variant_with(&self, constants: &[Constant]) -> Variant {
        let mut variant = self.variant.clone();
        variant.constants.extend(constants.iter().map(|constant| (constant.index, constant.value)));
        variant.constants.sort_unstable();
        variant
    }

    /// After a failure the version stays pending in the history, so that no other is tried.
    pub fn make_version(&self, constants: Vec<Constant>) -> Result<()> {
        let code = self.source.generate(&self.variant_with(&constants))?;
        self.install(Version { constants, code });
        Ok(())
    }

    /// Code that needs more memory than was checked at enqueue counts as a failure.
    fn install(&self, version: Version) {
        let needs = |code: &Code| code.needs(self.variant.group.unwrap_or([1; 3]).map(u64::from), 0).total();
        if needs(&version.code) <= LARGE.max(needs(&self.quick[0]))
            && let Some(slot) = self.versions.iter().find(|slot| slot.get().is_none())
        {
            let _ = slot.set(version);
            self.history.lock().end_version();
        }
    }
}
