//! Chooses the layout of a kernel: the lanes, and the work-items that they hold.

use rustc_hash::FxHashMap;
use weft_abi::Effort;
use weft_ir::{Function, InstData, Module, Op, Space};
use weft_optimizations::{Optimization, Statistics, count};

use crate::{
    Parameter, Request,
    analysis::Analysis,
    cost::{Context, Estimator},
    lanes::Lanes,
    layout::{Cover, Layout, Traits},
    prepare::{
        Prepared, address,
        ids::{self, Input},
        interior,
    },
    rewrite::instructions,
    verify::verify,
};

/// The most instructions, over all parts, that are worth the time to compile them.
const LARGEST_STEP: usize = 24_000;
/// A step of this many instructions must promise to be twice as fast as a tiny one: it overflows the processor's cache
/// of decoded instructions, and takes long to compile.
const COSTLY_STEP: f64 = 8_000.0;
/// The most bytes of private variables, over all lanes, unless sub-groups need the lanes.
const MOST_PRIVATE: u64 = 1 << 20;
/// A larger step must promise to be this much faster: its code is longer and its edges are more ragged.
const GAIN: f64 = 0.96;
/// The same for unrolled rows, whose estimate has the copies overlap more than they do.
const UNROLLED_GAIN: f64 = 0.75;

pub struct Plan {
    pub layout: Layout,
    pub traits: Traits,
    pub prepared: Prepared,
    pub inputs: Vec<Input>,
    pub analysis: Analysis,
    pub reason: &'static str,
    /// What fired while it was made, which counts only if it is chosen.
    statistics: Statistics,
}

impl Plan {
    fn new(
        sources: &Sources,
        request: &Request,
        traits: Traits,
        layout: Layout,
        reason: &'static str,
    ) -> Result<Self, String> {
        let (prepared, statistics) = count(|| prepare(sources, request, layout));
        let (prepared, inputs) = prepared?;
        let analysis = analyse(&prepared, &inputs, &layout);
        Ok(Self { layout, traits, prepared, inputs, analysis, reason, statistics })
    }

    /// The time that the tiles on a launch's borders add, as a share of the rest. Larger tiles put more on the borders.
    fn border_share(&self) -> f64 {
        let (function, [columns, rows, _]) = (&self.prepared.function, self.layout.tile());
        let has_border =
            function.blocks[Function::ENTRY].terminator.edges().iter().any(|it| function.blocks[it.block].cold);
        if has_border { f64::from(columns + rows) / 256.0 } else { 0.0 }
    }

    fn unrolled(&self) -> Option<Self> {
        let (prepared, statistics) = count(|| {
            self.statistics.keep();
            self.prepared.unrolled(&self.analysis)
        });
        let prepared = prepared?;
        let analysis = analyse(&prepared, &self.inputs, &self.layout);
        Some(Self { prepared, analysis, statistics, inputs: self.inputs.clone(), ..*self })
    }
}

fn analyse(prepared: &Prepared, inputs: &[Input], layout: &Layout) -> Analysis {
    prepared.analyse(&inputs.iter().map(|input| input.shape(layout)).collect::<Vec<_>>())
}

/// The kernel as it is to be widened to a layout, and where each of its parameters comes from.
fn prepare(sources: &Sources, request: &Request, layout: Layout) -> Result<(Prepared, Vec<Input>), String> {
    let choices = [
        (matches!(layout.cover, Cover::Items { .. }), Optimization::IgnoreGroups),
        (layout.row_bits > 0, Optimization::TileRows),
        (layout.lanes.parts() > 1, Optimization::SeveralRegisters),
    ];
    choices.iter().filter(|(is_made, _)| *is_made).for_each(|(_, optimization)| optimization.record());
    let kernel = sources.of(layout.lanes).functions[request.kernel].clone();
    let (mut function, mut inputs) = ids::lower(kernel, &layout, request.variant);
    verify("ids", &function);
    if layout.cover == (Cover::Items { whole_tiles: true }) && request.variant.regular && !request.variant.large {
        function = interior::split(address::simplify(function), &mut inputs, layout.tile());
        verify("interior", &function);
    }
    let mut prepared = Prepared::new(function, layout.lanes, !request.variant.large)?;
    if layout.lanes == Lanes::ONE && request.variant.effort == Effort::Tuned {
        prepared.expect_vector_loops(request.machine.register_bits);
    }
    Ok((prepared, inputs))
}

/// The kernel's module with its vectors whole, and split into components.
pub struct Sources<'a> {
    pub whole: &'a Module,
    pub split: &'a Module,
}

impl Sources<'_> {
    fn of(&self, lanes: Lanes) -> &Module {
        if lanes.vector() == 1 { self.whole } else { self.split }
    }
}

pub fn choose(sources: &Sources, request: &Request) -> Result<Plan, String> {
    // Estimates prepare callees too, which is no part of the code.
    let (plan, _) = count(|| cheapest(sources, request));
    plan.inspect(|plan| plan.statistics.keep())
}

fn cheapest(sources: &Sources, request: &Request) -> Result<Plan, String> {
    let has_local = request.parameters.iter().any(|parameter| matches!(parameter, Parameter::Local(_)));
    let mut traits = Traits::of(&sources.whole.functions[request.kernel], has_local);
    traits.groups |= !Optimization::IgnoreGroups.is_enabled();
    traits.rows &= Optimization::TileRows.is_enabled();
    let plan = |layout, reason| Plan::new(sources, request, traits, layout, reason);
    let native = (request.machine.register_bits / 32).ilog2();
    let fixed = match request.variant.width {
        _ if traits.sub_groups => Some((request.sub_group_size, "a sub-group is one logical vector")),
        width => width.map(|width| (width, "that width was asked for")),
    };
    if let Some((width, reason)) = fixed {
        let bits = width.max(1).ilog2().min(Lanes::MAX_BITS);
        let lanes = Lanes { vector_bits: native.min(bits), part_bits: bits.saturating_sub(native) };
        let tallest = layouts(lanes, traits, request, true).pop().ok_or("no layout fits the group")?;
        let plain = plan(tallest, reason)?;
        return Ok((request.variant.effort == Effort::Tuned).then(|| plain.unrolled()).flatten().unwrap_or(plain));
    }
    let mut estimators = [sources.whole, sources.split].map(|module| Estimator {
        module,
        machine: request.machine,
        callees: FxHashMap::default(),
    });
    let mut best: Option<(f64, Plan)> = None;
    // For each size of a part, its least cost so far and the number of parts that gave it.
    let mut leaders = FxHashMap::<u32, (f64, u32)>::default();
    for lanes in candidates(sources, request, native) {
        let patience = if lanes.vector_bits == native { 2 } else { 1 };
        if leaders.get(&lanes.vector_bits).is_some_and(|&(_, part_bits)| lanes.part_bits > part_bits + patience) {
            continue;
        }
        for layout in layouts(lanes, traits, request, false) {
            let plain = plan(layout, reason(lanes))?;
            let unrolled = (request.variant.effort == Effort::Tuned).then(|| plain.unrolled()).flatten();
            let [columns, rows, _] = layout.tile();
            let context = Context {
                several_steps: layout.steps() != Some(1),
                reach: columns + rows - 1,
                added_rows: if traits.groups { 0 } else { rows - 1 },
            };
            let items = match layout.extent().zip(layout.steps()) {
                Some((extent, steps)) => f64::from(extent.iter().product::<u32>()) / f64::from(steps),
                None => lanes.width().into(),
            };
            let estimator = &mut estimators[usize::from(lanes.vector() > 1)];
            let mut estimate = |plan: Plan| (estimator.step(&plan.prepared, &plan.analysis, context), plan);
            let (plain, unrolled) = (estimate(plain), unrolled.map(estimate));
            let (step, candidate) = unrolled.filter(|unrolled| unrolled.0 < plain.0 * UNROLLED_GAIN).unwrap_or(plain);
            let size = instructions(&candidate.prepared.function).count() as f64 * f64::from(lanes.parts());
            let cost = step / items * (1.0 + size / COSTLY_STEP) * (1.0 + candidate.border_share());
            if leaders.get(&lanes.vector_bits).is_none_or(|leader| cost < leader.0) {
                leaders.insert(lanes.vector_bits, (cost, lanes.part_bits));
            }
            if best.as_ref().is_none_or(|best| cost < best.0 * GAIN) {
                best = Some((cost, candidate));
            }
        }
    }
    best.map(|best| best.1).ok_or_else(|| "no layout fits the group".into())
}

fn reason(lanes: Lanes) -> &'static str {
    match (lanes.vector(), lanes.parts()) {
        (1, 1) => "lanes would cost more than they gain: the kernel is mostly gathers, or has wide vectors of its own",
        (1, _) => "the kernel's own vectors stay whole, and several work-items hide each other's latency",
        (_, 1) => "each value fills one register",
        _ => "several registers for each value share work and hide latency",
    }
}

/// From the smallest code to the largest.
fn candidates(sources: &Sources, request: &Request, native: u32) -> Vec<Lanes> {
    let size = |module: &Module| module.functions.values().map(|it| instructions(it).count()).sum::<usize>();
    let private = |function: &Function| {
        function
            .slots
            .values()
            .filter(|slot| slot.space == Space::Private)
            .fold(0u64, |sum, it| sum.saturating_add(it.size))
    };
    let private = sources.whole.functions.values().map(private).fold(0, u64::saturating_add);
    let (whole, split) = (size(sources.whole), size(sources.split));
    let (tuned, kernel) = (request.variant.effort == Effort::Tuned, &sources.split.functions[request.kernel]);
    let is_narrow = |inst: &InstData| {
        matches!(inst.op, Op::Binary(..) | Op::Intrinsic(..))
            && (8..=16).contains(&kernel.type_of(inst.results[0]).lane_bits())
    };
    let wider = (tuned && instructions(kernel).any(is_narrow)).then_some(native + 1);
    let mut all = Vec::new();
    for part_bits in 0..=if tuned && Optimization::SeveralRegisters.is_enabled() { 4 } else { 0 } {
        let narrower = (1..native).rev().take(if tuned { 2 } else { 0 }).filter(|&bits| bits >= 2);
        for vector_bits in [native, 0].into_iter().chain(narrower).chain(wider) {
            let lanes = Lanes { vector_bits, part_bits };
            // Splitting the source's vectors multiplies the code as parts do.
            let small = if vector_bits == 0 { whole } else { split } << part_bits <= LARGEST_STEP.max(2 * whole - 1);
            let fits = private.saturating_mul(lanes.width().into()) <= MOST_PRIVATE && lanes.bits() <= Lanes::MAX_BITS;
            if lanes == Lanes::ONE || small && fits && (part_bits < 4 || vector_bits == native) {
                all.push(lanes);
            }
        }
    }
    all
}

/// The ways to fill these lanes with work-items, by ascending number of rows. If `forced`, there is at least one.
fn layouts(lanes: Lanes, traits: Traits, request: &Request, forced: bool) -> Vec<Layout> {
    let variant = request.variant;
    let tuned = variant.effort == Effort::Tuned;
    let most_rows = if tuned && traits.rows && !traits.sub_groups { lanes.part_bits } else { 0 };
    let tiles = |cover: Cover| (0..=most_rows).map(move |row_bits| Layout { lanes, row_bits, cover });
    if !traits.groups {
        let [columns, rows] = variant.tile_limit;
        let fits = |layout: &Layout| (columns == 0 || layout.tile()[0] <= columns) && layout.tile()[1] <= rows.max(1);
        // Narrow launches put rows into one register too.
        let packed = (most_rows + 1..=lanes.bits()).filter(|_| tuned && traits.rows && columns < lanes.vector());
        let cover = Cover::Items { whole_tiles: tuned };
        let mut all: Vec<Layout> =
            tiles(cover).chain(packed.map(|row_bits| Layout { lanes, row_bits, cover })).filter(fits).collect();
        if all.is_empty() && (forced || !tuned) {
            all.extend(tiles(Cover::Items { whole_tiles: false }).next());
        }
        return all;
    }
    let Some(group) = variant.group else { return tiles(Cover::Tiles(None)).take(1).collect() };
    let fits = |layout: &Layout| group[0] % layout.tile()[0] == 0 && group[1] % layout.tile()[1] == 0;
    let mut all: Vec<Layout> = tiles(Cover::Tiles(variant.group)).filter(fits).collect();
    if all.is_empty() && (forced || lanes.width() < 2 * group.iter().product::<u32>()) {
        let long_rows = !traits.sub_groups && group[0] > lanes.width() / 2 && !group[0].is_power_of_two();
        let cover = if long_rows { Cover::Tiles(variant.group) } else { Cover::Linear(group) };
        all.push(Layout { lanes, row_bits: 0, cover });
    }
    all
}
