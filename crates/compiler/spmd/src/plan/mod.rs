//! Chooses the layout of a kernel: the lanes, and the work-items that they hold.

mod candidates;
mod rivals;
mod sources;
mod sub_groups;

use rustc_hash::FxHashMap;
use weft_abi::{Effort, Variant};
use weft_ir::Function;
use weft_optimizations::{Optimization, Statistics, count};

pub use self::sources::Sources;
use crate::{
    Request,
    analysis::Analysis,
    cost::weights::*,
    cost::{self, Estimator, Surroundings},
    lanes::{Inner, Lanes},
    layout::{KernelUses, Layout, Tiling},
    pipeline::{self, Functions, KernelUnit},
    prepare::{Prepared, ids::Input},
    rewrite::instructions,
};

/// For each thread.
const FEW_ITEMS: u32 = 128;

const NO_LAYOUT: &str = "no layout fits the group";

/// The kernel, prepared and analysed for one layout.
pub struct Plan {
    pub layout: Layout,
    pub uses: KernelUses,
    pub prepared: Prepared,
    pub inputs: Vec<Input>,
    pub analysis: Analysis,
    pub reason: &'static str,
    /// How many other layouts are worth a timed trial.
    pub rivals: u8,
    /// What fired while it was made, which counts only if it is chosen.
    statistics: Statistics,
}

impl Plan {
    /// The same with its loops along rows unrolled, if it has any.
    fn unrolled(&self) -> Option<Self> {
        self.changed(|| self.prepared.unrolled(&self.analysis))
    }

    /// The same with the iterations of some loops in the lanes, if any gains by that.
    fn spread(&self, functions: &Functions, estimator: &mut Estimator) -> Option<Self> {
        let loop_cycles = |prepared: &Prepared| {
            estimator.loops(prepared, &prepared.analyse_kernel(&self.inputs, &self.layout), self.surroundings())
        };
        self.changed(|| self.prepared.spread(functions, loop_cycles))
    }

    fn changed(&self, change: impl FnOnce() -> Option<Prepared>) -> Option<Self> {
        let (prepared, statistics) = count(|| {
            self.statistics.keep();
            change()
        });
        let prepared = prepared?;
        let analysis = prepared.analyse_kernel(&self.inputs, &self.layout);
        Some(Self { prepared, analysis, statistics, inputs: self.inputs.clone(), ..*self })
    }

    fn step_cycles(&self, estimator: &mut Estimator) -> f64 {
        estimator.step(&self.prepared, &self.analysis, self.surroundings())
    }

    fn surroundings(&self) -> Surroundings {
        let [columns, rows, _] = self.layout.tile();
        let lanes = self.layout.lanes;
        Surroundings {
            several_steps: self.layout.steps() != Some(1),
            diameter: if lanes.inner == Inner::Iterations { lanes.width() } else { columns + rows - 1 },
            added_rows: if self.uses.groups { 0 } else { rows - 1 },
        }
    }

    /// The cycles for each work-item, with surcharges for the size of the code and for the launch's borders.
    fn cost(&self, step_cycles: f64) -> f64 {
        let lanes = self.layout.lanes;
        let items_per_step = match self.layout.extent().zip(self.layout.steps()) {
            Some((extent, steps)) => f64::from(extent.iter().product::<u32>()) / f64::from(steps),
            None => lanes.items().into(),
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
    let mut uses = KernelUses::of(&sources.whole.functions[request.kernel], request.has_local_arguments());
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
        _ if uses.sub_groups => planner.of_sub_group(),
        Some(width) => planner.of_width(width, "that width was asked for"),
        None => planner.cheapest(),
    });
    let plan = plan?;
    plan.statistics.keep();
    sources.of(plan.layout.lanes).statistics.keep();
    if plan.layout.lanes.inner == Inner::None && sources.packed.is_some() {
        Optimization::WeighRewrites.record();
    }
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
        self.of_lanes(self.in_registers(width.max(1).ilog2().min(Lanes::MAX_BITS)), reason)
    }

    fn in_registers(&self, bits: u32) -> Lanes {
        Lanes::new(self.native_bits.min(bits), bits.saturating_sub(self.native_bits))
    }

    fn of_lanes(&self, lanes: Lanes, reason: &'static str) -> Result<Plan, String> {
        let tallest = self.layouts(lanes, true).pop().ok_or(NO_LAYOUT)?;
        let plan = self.plan(tallest, reason)?;
        Ok(self.unrolled(&plan).unwrap_or(plan))
    }

    fn cheapest(&self) -> Result<Plan, String> {
        let mut estimators = FxHashMap::default();
        let mut estimates = Vec::new();
        let mut best: Option<(f64, Plan)> = None;
        // For each kind and size of a part, its least cost so far and the part bits that gave it.
        let mut leaders = FxHashMap::<Lanes, (f64, u32)>::default();
        for lanes in self.candidates() {
            let part = Lanes { part_bits: 0, ..lanes };
            // The search ends for a size once doubling the parts has gained nothing this many times.
            let patience = if lanes.vector_bits == self.native_bits { 2 } else { 1 };
            if leaders.get(&part).is_some_and(|&(_, part_bits)| lanes.part_bits > part_bits + patience) {
                continue;
            }
            let estimator = estimators.entry(part).or_insert_with(|| self.estimator(lanes));
            for layout in self.layouts(lanes, false) {
                let Some((cost, plan)) = self.estimate(layout, estimator)? else { continue };
                estimates.push((cost, layout));
                if leaders.get(&part).is_none_or(|&(least, _)| cost < least) {
                    leaders.insert(part, (cost, lanes.part_bits));
                }
                if best.as_ref().is_none_or(|(least, _)| cost < least * LARGER_STEP_THRESHOLD) {
                    best = Some((cost, plan));
                }
            }
        }
        let (least, plan) = best.ok_or(NO_LAYOUT)?;
        let rivals = if self.tuned { rivals::find(plan.layout, least, &estimates) } else { Vec::new() };
        let Some(rival) = self.asked_rival(&rivals) else { return Ok(Plan { rivals: rivals.len() as u8, ..plan }) };
        let estimate = self.estimate(rival, &mut self.estimator(rival.lanes))?;
        Ok(estimate.map_or(plan, |(_, rival)| rival))
    }

    fn asked_rival(&self, rivals: &[Layout]) -> Option<Layout> {
        rivals.get(usize::from(self.request.variant.rival).checked_sub(1)?).copied()
    }

    fn estimator(&self, lanes: Lanes) -> Estimator<'_> {
        Estimator::new(&self.sources.of(lanes).functions, self.sources.globals, self.request.machine)
    }

    /// The plan for a layout, with the changes to its loops that pay, and its cost. There is none for iterations without a loop to spread.
    fn estimate(&self, layout: Layout, estimator: &mut Estimator) -> Result<Option<(f64, Plan)>, String> {
        let mut plan = self.plan(layout, reason(layout.lanes))?;
        if layout.lanes.inner == Inner::Iterations {
            let Some(spread) = plan.spread(&self.sources.of(layout.lanes).functions, estimator) else {
                return Ok(None);
            };
            plan = spread;
        }
        let mut cycles = plan.step_cycles(estimator);
        let changes = [
            (Self::selecting as fn(&Self, &Plan) -> _, SELECTING_THRESHOLD),
            (Self::unrolled, UNROLLING_THRESHOLD),
            (Self::split, FISSION_THRESHOLD),
        ];
        let insists = !Optimization::WeighRewrites.is_enabled();
        let mut rewrites = i32::from(layout.lanes.inner != Inner::None);
        for (change, threshold) in changes {
            let Some(changed) = change(self, &plan) else { continue };
            let changed_cycles = changed.step_cycles(estimator);
            if changed_cycles < cycles * threshold || insists {
                plan = changed;
                cycles = changed_cycles;
                rewrites += 1;
            }
        }
        let cost = plan.cost(cycles) * if insists { f64::EPSILON.powi(rewrites) } else { 1.0 };
        tracing::trace!("{layout:?} is estimated at {cost:.2}");
        Ok(Some((cost, plan)))
    }

    fn selecting(&self, plan: &Plan) -> Option<Plan> {
        self.tuned.then(|| plan.changed(|| plan.prepared.with_selected_elements(&plan.analysis))).flatten()
    }

    fn unrolled(&self, plan: &Plan) -> Option<Plan> {
        if self.tuned { plan.unrolled() } else { None }
    }

    /// The plan with its loops split where their sums do not fit the registers.
    fn split(&self, plan: &Plan) -> Option<Plan> {
        let machine = self.request.machine;
        let registers = |value| cost::registers(&plan.prepared, &plan.analysis, &machine, value);
        let available = f64::from(machine.registers) * SHARE_FOR_SUMS;
        // Fewer parts do as much with less code.
        let may_pay = self.tuned && plan.layout.lanes.parts() == 1;
        may_pay.then(|| plan.changed(|| plan.prepared.split_loops(registers, available))).flatten()
    }

    fn plan(&self, layout: Layout, reason: &'static str) -> Result<Plan, String> {
        let (outcome, statistics) = count(|| self.prepare(layout));
        let (prepared, inputs) = outcome?;
        let analysis = prepared.analyse_kernel(&inputs, &layout);
        Ok(Plan { layout, uses: self.uses, prepared, inputs, analysis, reason, rivals: 0, statistics })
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
        if let Inner::Components(_) = layout.lanes.inner {
            Optimization::PackVectors.record();
        }
        if layout.lanes.sub_group_bits > 0 {
            Optimization::JoinSubGroups.record();
        }
        let Request { kernel, variant, machine, .. } = *self.request;
        let mut unit = KernelUnit::new(self.sources.of(layout.lanes).functions[kernel].clone(), layout, variant);
        pipeline::run(&KernelUnit::PREPARE, &mut unit)?;
        let shapes: Vec<_> = unit.inputs.iter().map(|input| input.shape(&layout)).collect();
        let mut prepared = Prepared::new(unit.function, layout.lanes, !variant.large)?.split_switches(&shapes)?;
        if self.tuned && (variant.group == Some([1; 3]) || has_few_items(variant)) {
            prepared.expect_long_loops();
        }
        if self.tuned && layout.lanes.items() == 1 {
            prepared.expect_vector_loops(machine.register_bits);
        }
        Ok((prepared, unit.inputs))
    }
}

/// Whether a launch has too few work-items to fill the widest tile. A hot one then has long loops.
fn has_few_items(variant: &Variant) -> bool {
    matches!(variant.tile_limit, [1..=FEW_ITEMS, 1])
}

fn reason(lanes: Lanes) -> &'static str {
    match (lanes.vector(), lanes.parts()) {
        _ if lanes.inner == Inner::Iterations => "the lanes hold the iterations of a work-item's own loops",
        _ if lanes.inner != Inner::None => {
            "a register holds the kernel's own vectors of several work-items side by side"
        }
        (1, 1) => "lanes would cost more than they gain: the kernel is mostly gathers, or has wide vectors of its own",
        (1, _) => "the kernel's own vectors stay whole, and several work-items hide each other's latency",
        (_, 1) => "each value fills one register",
        _ => "several registers for each value share work and hide latency",
    }
}
