//! Chooses the layout of a kernel: the lanes, and the work-items that they hold.

use rustc_hash::FxHashMap;
use weft_abi::Effort;
use weft_ir::{Function, InstData, Op, Space};
use weft_optimizations::{Optimization, Statistics, count};

use crate::{
    Request,
    analysis::Analysis,
    cost::weights::{BORDER_SHARE_PER_LINE, COSTLY_STEP_SIZE, LARGER_STEP_THRESHOLD, UNROLLING_THRESHOLD},
    cost::{Estimator, Surroundings},
    lanes::Lanes,
    layout::{KernelUses, Layout, Tiling},
    pipeline::{self, Functions, KernelUnit},
    prepare::{Prepared, ids::Input},
    rewrite::instructions,
};

/// The most instructions, over all parts, that are worth the time to compile them.
const LARGEST_STEP: usize = 24_000;
/// The most bytes of private variables, over all lanes, unless sub-groups need the lanes.
const MOST_PRIVATE: u64 = 1 << 20;
/// So many parts are tried only where each is one register of 32-bit lanes.
const MOST_PART_BITS: u32 = 4;
/// Parts may be as little as a quarter of a register, but have at least four lanes.
const NARROWER_PARTS: u32 = 2;
const LEAST_VECTOR_BITS: u32 = 2;

const NO_LAYOUT: &str = "no layout fits the group";

/// The kernel's functions with their vectors whole, and split into components.
pub struct Sources<'a> {
    pub whole: &'a Functions,
    pub scalarized: &'a Functions,
}

impl Sources<'_> {
    fn of(&self, lanes: Lanes) -> &Functions {
        if lanes.vector() == 1 { self.whole } else { self.scalarized }
    }
}

/// The kernel, prepared and analysed for one layout.
pub struct Plan {
    pub layout: Layout,
    pub uses: KernelUses,
    pub prepared: Prepared,
    pub inputs: Vec<Input>,
    pub analysis: Analysis,
    pub reason: &'static str,
    /// What fired while it was made, which counts only if it is chosen.
    statistics: Statistics,
}

impl Plan {
    /// The same with its loops along rows unrolled, if it has any.
    fn unrolled(&self) -> Option<Self> {
        let (prepared, statistics) = count(|| {
            self.statistics.keep();
            self.prepared.unrolled(&self.analysis)
        });
        let prepared = prepared?;
        let analysis = prepared.analyse_kernel(&self.inputs, &self.layout);
        Some(Self { prepared, analysis, statistics, inputs: self.inputs.clone(), ..*self })
    }

    fn step_cycles(&self, estimator: &mut Estimator) -> f64 {
        let [columns, rows, _] = self.layout.tile();
        let surroundings = Surroundings {
            several_steps: self.layout.steps() != Some(1),
            diameter: columns + rows - 1,
            added_rows: if self.uses.groups { 0 } else { rows - 1 },
        };
        estimator.step(&self.prepared, &self.analysis, surroundings)
    }

    /// The cycles for each work-item, with surcharges for the size of the code and for the launch's borders.
    fn cost(&self, step_cycles: f64) -> f64 {
        let lanes = self.layout.lanes;
        let items_per_step = match self.layout.extent().zip(self.layout.steps()) {
            Some((extent, steps)) => f64::from(extent.iter().product::<u32>()) / f64::from(steps),
            None => lanes.width().into(),
        };
        let size = instructions(&self.prepared.function).count() as f64 * f64::from(lanes.parts());
        step_cycles / items_per_step * (1.0 + size / COSTLY_STEP_SIZE) * (1.0 + self.border_share())
    }

    /// The time that the tiles on a launch's borders add, as a share of the rest. Larger tiles put more on the borders.
    fn border_share(&self) -> f64 {
        let blocks = &self.prepared.function.blocks;
        let has_border = blocks[Function::ENTRY].terminator.edges().iter().any(|edge| blocks[edge.block].cold);
        let [columns, rows, _] = self.layout.tile();
        if has_border { f64::from(columns + rows) * BORDER_SHARE_PER_LINE } else { 0.0 }
    }
}

pub fn choose(sources: &Sources, request: &Request) -> Result<Plan, String> {
    let mut uses = KernelUses::of(&sources.whole[request.kernel], request.has_local_arguments());
    uses.groups |= !Optimization::IgnoreGroups.is_enabled();
    uses.rows &= Optimization::TileRows.is_enabled();
    let planner = Planner {
        sources,
        request,
        uses,
        tuned: request.variant.effort == Effort::Tuned,
        native_bits: (request.machine.register_bits / 32).ilog2(),
    };
    // Estimates prepare callees too, which is no part of the code.
    let (plan, _) = count(|| match request.variant.width {
        _ if uses.sub_groups => planner.of_width(request.sub_group_size, "a sub-group is one logical vector"),
        Some(width) => planner.of_width(width, "that width was asked for"),
        None => planner.cheapest(),
    });
    let plan = plan?;
    plan.statistics.keep();
    Ok(plan)
}

struct Planner<'a> {
    sources: &'a Sources<'a>,
    request: &'a Request<'a>,
    uses: KernelUses,
    tuned: bool,
    /// The [`Lanes::vector_bits`] that fill a register with 32-bit lanes.
    native_bits: u32,
}

impl Planner<'_> {
    fn of_width(&self, width: u32, reason: &'static str) -> Result<Plan, String> {
        let bits = width.max(1).ilog2().min(Lanes::MAX_BITS);
        let lanes = Lanes { vector_bits: self.native_bits.min(bits), part_bits: bits.saturating_sub(self.native_bits) };
        let tallest = self.layouts(lanes, true).pop().ok_or(NO_LAYOUT)?;
        let plan = self.plan(tallest, reason)?;
        Ok(self.unrolled(&plan).unwrap_or(plan))
    }

    fn cheapest(&self) -> Result<Plan, String> {
        let mut whole = Estimator::new(self.sources.whole, self.request.machine);
        let mut scalarized = Estimator::new(self.sources.scalarized, self.request.machine);
        let mut best: Option<(f64, Plan)> = None;
        // For each size of a part, its least cost so far and the part bits that gave it.
        let mut leaders = FxHashMap::<u32, (f64, u32)>::default();
        for lanes in self.candidates() {
            // The search ends for a size once doubling the parts has gained nothing this many times.
            let patience = if lanes.vector_bits == self.native_bits { 2 } else { 1 };
            if leaders.get(&lanes.vector_bits).is_some_and(|&(_, part_bits)| lanes.part_bits > part_bits + patience) {
                continue;
            }
            let estimator = if lanes.vector() == 1 { &mut whole } else { &mut scalarized };
            for layout in self.layouts(lanes, false) {
                let (cost, plan) = self.estimate(layout, estimator)?;
                if leaders.get(&lanes.vector_bits).is_none_or(|&(least, _)| cost < least) {
                    leaders.insert(lanes.vector_bits, (cost, lanes.part_bits));
                }
                if best.as_ref().is_none_or(|(least, _)| cost < least * LARGER_STEP_THRESHOLD) {
                    best = Some((cost, plan));
                }
            }
        }
        let (_, plan) = best.ok_or(NO_LAYOUT)?;
        Ok(plan)
    }

    /// The plan for a layout, unrolled if that pays, and its cost.
    fn estimate(&self, layout: Layout, estimator: &mut Estimator) -> Result<(f64, Plan), String> {
        let mut plan = self.plan(layout, reason(layout.lanes))?;
        let mut cycles = plan.step_cycles(estimator);
        if let Some(unrolled) = self.unrolled(&plan) {
            let unrolled_cycles = unrolled.step_cycles(estimator);
            if unrolled_cycles < cycles * UNROLLING_THRESHOLD {
                plan = unrolled;
                cycles = unrolled_cycles;
            }
        }
        Ok((plan.cost(cycles), plan))
    }

    fn unrolled(&self, plan: &Plan) -> Option<Plan> {
        if self.tuned { plan.unrolled() } else { None }
    }

    fn plan(&self, layout: Layout, reason: &'static str) -> Result<Plan, String> {
        let (outcome, statistics) = count(|| self.prepare(layout));
        let (prepared, inputs) = outcome?;
        let analysis = prepared.analyse_kernel(&inputs, &layout);
        Ok(Plan { layout, uses: self.uses, prepared, inputs, analysis, reason, statistics })
    }

    /// The kernel as it is to be widened to a layout, and where each of its parameters comes from.
    fn prepare(&self, layout: Layout) -> Result<(Prepared, Vec<Input>), String> {
        if let Tiling::Launch { .. } = layout.tiling {
            Optimization::IgnoreGroups.record();
        }
        if layout.row_bits > 0 {
            Optimization::TileRows.record();
        }
        if layout.lanes.parts() > 1 {
            Optimization::SeveralRegisters.record();
        }
        let Request { kernel, variant, machine, .. } = *self.request;
        let mut unit = KernelUnit::new(self.sources.of(layout.lanes)[kernel].clone(), layout, variant);
        pipeline::run(&KernelUnit::PREPARE, &mut unit)?;
        let shapes: Vec<_> = unit.inputs.iter().map(|input| input.shape(&layout)).collect();
        let mut prepared = Prepared::new(unit.function, layout.lanes, !variant.large)?.split_switches(&shapes)?;
        if self.tuned && layout.lanes == Lanes::ONE {
            prepared.expect_vector_loops(machine.register_bits);
        }
        Ok((prepared, unit.inputs))
    }

    /// The sizes of a part that are worth a try, the likeliest first.
    fn vector_bits(&self) -> Vec<u32> {
        let mut all = vec![self.native_bits, 0];
        if !self.tuned {
            return all;
        }
        let narrowest = self.native_bits.saturating_sub(NARROWER_PARTS).max(LEAST_VECTOR_BITS);
        all.extend((narrowest..self.native_bits).rev());
        let kernel = &self.sources.scalarized[self.request.kernel];
        let is_narrow = |inst: &InstData| {
            matches!(inst.op, Op::Binary(..) | Op::Intrinsic(..))
                && (8..=16).contains(&kernel.type_of(inst.results[0]).lane_bits())
        };
        if instructions(kernel).any(is_narrow) {
            all.push(self.native_bits + 1);
        }
        all
    }

    /// From the smallest code to the largest.
    fn candidates(&self) -> Vec<Lanes> {
        let size = |functions: &Functions| functions.values().flat_map(instructions).count();
        let whole_size = size(self.sources.whole);
        let scalarized_size = size(self.sources.scalarized);
        // A kernel that is over the limit by itself may still fill one register, unless that doubles its code.
        let size_limit = LARGEST_STEP.max(2 * whole_size - 1);
        let slots = self.sources.whole.values().flat_map(|function| function.slots.values());
        let private_sizes = slots.filter(|slot| slot.space == Space::Private).map(|slot| slot.size);
        let private_size = private_sizes.fold(0, u64::saturating_add);

        let is_worth_trying = |lanes: &Lanes| {
            let part_size = if lanes.vector() == 1 { whole_size } else { scalarized_size };
            part_size << lanes.part_bits <= size_limit
                && private_size.saturating_mul(lanes.width().into()) <= MOST_PRIVATE
                && lanes.bits() <= Lanes::MAX_BITS
                && (lanes.part_bits < MOST_PART_BITS || lanes.vector_bits == self.native_bits)
        };
        let sizes = self.vector_bits();
        let most_part_bits = if self.tuned && Optimization::SeveralRegisters.is_enabled() { MOST_PART_BITS } else { 0 };
        let with_parts = |part_bits| sizes.iter().map(move |&vector_bits| Lanes { vector_bits, part_bits });
        let all = (0..=most_part_bits).flat_map(with_parts);
        all.filter(|lanes| *lanes == Lanes::ONE || is_worth_trying(lanes)).collect()
    }

    /// The ways to fill these lanes with work-items, by ascending number of rows. If `forced`, there is at least one.
    fn layouts(&self, lanes: Lanes, forced: bool) -> Vec<Layout> {
        if self.uses.groups { self.group_layouts(lanes, forced) } else { self.launch_layouts(lanes, forced) }
    }

    fn may_tile_rows(&self) -> bool {
        self.tuned && self.uses.rows && !self.uses.sub_groups
    }

    fn launch_layouts(&self, lanes: Lanes, forced: bool) -> Vec<Layout> {
        // A limit of 0 columns is none.
        let [most_columns, most_rows] = self.request.variant.tile_limit;
        let most_row_bits = if !self.may_tile_rows() {
            0
        } else if most_columns < lanes.vector() {
            // Narrow launches put rows into one register too.
            lanes.bits()
        } else {
            lanes.part_bits
        };
        let fits = |layout: &Layout| {
            let [columns, rows, _] = layout.tile();
            (most_columns == 0 || columns <= most_columns) && rows <= most_rows.max(1)
        };
        let tiling = Tiling::Launch { whole_tiles: self.tuned };
        let all = (0..=most_row_bits).map(|row_bits| Layout { lanes, row_bits, tiling });
        let mut fitting: Vec<Layout> = all.filter(fits).collect();
        if fitting.is_empty() && (forced || !self.tuned) {
            fitting.push(Layout { lanes, row_bits: 0, tiling: Tiling::Launch { whole_tiles: false } });
        }
        fitting
    }

    fn group_layouts(&self, lanes: Lanes, forced: bool) -> Vec<Layout> {
        let tiling = Tiling::Group(self.request.variant.group);
        let Some(group) = self.request.variant.group else { return vec![Layout { lanes, row_bits: 0, tiling }] };
        let most_row_bits = if self.may_tile_rows() { lanes.part_bits } else { 0 };
        let divides_group = |layout: &Layout| group[0] % layout.tile()[0] == 0 && group[1] % layout.tile()[1] == 0;
        let all = (0..=most_row_bits).map(|row_bits| Layout { lanes, row_bits, tiling });
        let mut fitting: Vec<Layout> = all.filter(divides_group).collect();
        let fills_half = lanes.width() < 2 * group.iter().product::<u32>();
        if fitting.is_empty() && (forced || fills_half) {
            // Ragged rows waste lanes, but linear ids need a division unless a row is a power of two.
            let keeps_rows = !self.uses.sub_groups && group[0] > lanes.width() / 2 && !group[0].is_power_of_two();
            fitting.push(Layout {
                lanes,
                row_bits: 0,
                tiling: if keeps_rows { tiling } else { Tiling::Linear(group) },
            });
        }
        fitting
    }
}

fn reason(lanes: Lanes) -> &'static str {
    match (lanes.vector(), lanes.parts()) {
        (1, 1) => "lanes would cost more than they gain: the kernel is mostly gathers, or has wide vectors of its own",
        (1, _) => "the kernel's own vectors stay whole, and several work-items hide each other's latency",
        (_, 1) => "each value fills one register",
        _ => "several registers for each value share work and hide latency",
    }
}
