//! The cost model: estimates the cycles that one step takes, to compare layouts.
//!
//! An iteration of a loop costs the most of three bounds: its operations at the machine's throughput; its recurrence,
//! the chain of latencies that one iteration hands to the next; and its critical path, over the iterations that the
//! processor can overlap. Values beyond the registers add loads and stores. [`weights`] has the numbers.

mod instruction;
mod pressure;
pub mod weights;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};
use weft_ir::{Block, Function, FunctionId, Global, GlobalData, Inst, Op, Type, Value, Values, cfg::Loop};

pub use self::pressure::registers;
use self::weights::*;
use crate::{
    Machine,
    analysis::{Analysis, Shape},
    clean::incoming,
    lanes::{Inner, Lanes},
    pipeline::Functions,
    prepare::Prepared,
    widen::is_predictable,
};

pub struct Estimator<'a> {
    functions: &'a Functions,
    globals: &'a PrimaryMap<Global, GlobalData>,
    machine: Machine,
    /// The cycles of each call that has been estimated.
    callees: FxHashMap<(FunctionId, Lanes), f64>,
}

/// What a step is part of.
#[derive(Clone, Copy)]
pub struct Surroundings {
    /// The group has several steps, so a barrier stores and loads what is live.
    pub several_steps: bool,
    /// The work-items on the longest path along the axes of the step's tile.
    pub diameter: u32,
    /// The rows that the step walks at once, beyond those that the kernel's groups demand.
    pub added_rows: u32,
}

/// A function, as it would be widened for a machine.
struct Model<'a> {
    prepared: &'a Prepared,
    analysis: &'a Analysis,
    globals: &'a PrimaryMap<Global, GlobalData>,
    machine: Machine,
    surroundings: Surroundings,
}

/// A value is ready `latency` cycles after the last of its operands.
#[derive(Clone)]
struct Dependence {
    value: Value,
    operands: Values,
    latency: f64,
}

/// A loop without its inner loops, or a function without its loops.
#[derive(Clone, Default)]
struct LoopBody {
    blocks: Vec<Block>,
    /// The cycles to issue all its operations.
    throughput: f64,
    dependences: Vec<Dependence>,
    /// The header's parameters, and what the latch passes for them.
    loop_carried: Vec<(Value, Value)>,
    /// The cycles that overlap with nothing else: those of inner loops, and of far memory.
    serial: f64,
    /// For the first access of a group, all its members, which are done along with it.
    access_groups: FxHashMap<Inst, Vec<Inst>>,
}

impl LoopBody {
    /// The critical path of one iteration, and the recurrence: the time by which each must trail the one before.
    fn latencies(&self) -> (f64, f64) {
        let mut ready = FxHashMap::default();
        let first = self.simulate_iteration(&mut ready);
        if self.loop_carried.is_empty() {
            return (first, 0.0);
        }
        // A recurrence may take two iterations to close.
        let second = self.simulate_iteration(&mut ready);
        self.simulate_iteration(&mut ready);
        let fourth = self.simulate_iteration(&mut ready);
        (first, (fourth - second) / 2.0)
    }

    /// Advances the time at which each value is ready, on a machine of unlimited width. Returns the latest.
    fn simulate_iteration(&self, ready: &mut FxHashMap<Value, f64>) -> f64 {
        let time = |ready: &FxHashMap<Value, f64>, value: &Value| ready.get(value).copied().unwrap_or(0.0);
        let mut latest = 0f64;
        for Dependence { value, operands, latency } in &self.dependences {
            let start = operands.iter().map(|operand| time(ready, operand)).fold(0.0, f64::max);
            ready.insert(*value, start + latency);
            latest = latest.max(start + latency);
        }
        let carried: Vec<_> = self.loop_carried.iter().map(|(param, arg)| (*param, time(ready, arg))).collect();
        ready.extend(carried);
        latest
    }
}

impl<'a> Estimator<'a> {
    pub fn new(functions: &'a Functions, globals: &'a PrimaryMap<Global, GlobalData>, machine: Machine) -> Self {
        Self { functions, globals, machine, callees: FxHashMap::default() }
    }

    /// The cycles of one step.
    pub fn step(&mut self, prepared: &Prepared, analysis: &Analysis, surroundings: Surroundings) -> f64 {
        STEP_OVERHEAD + self.loops(prepared, analysis, surroundings)[Function::ENTRY]
    }

    /// The cycles of one run of each loop, by its header, and of the function, by its entry.
    pub fn loops(
        &mut self,
        prepared: &Prepared,
        analysis: &Analysis,
        surroundings: Surroundings,
    ) -> SecondaryMap<Block, f64> {
        let model = Model { prepared, analysis, globals: self.globals, machine: self.machine, surroundings };
        let loops = &prepared.schedule.loops;
        // One for each loop, inner ones first, and then the function's own.
        let mut bodies = vec![LoopBody::default(); loops.loops.len() + 1];
        let index = |around: Option<Loop>| around.map_or(loops.loops.len(), |around| around.as_u32() as usize);
        for &block in &prepared.schedule.order {
            let body = &mut bodies[index(loops.of(block))];
            body.blocks.push(block);
            model.add_parameters(block, body);
            self.add_instructions(&model, block, body);
            model.add_terminator(block, body);
        }
        let mut cycles = SecondaryMap::new();
        for (this, data) in &loops.loops {
            let iteration = model.iteration(&bodies[index(Some(this))]) * model.imbalance(data.header);
            let assumed = if prepared.is_long[data.header] { LONG_TRIP_COUNT } else { ASSUMED_TRIP_COUNT };
            cycles[data.header] = assumed * prepared.trip_count_share[data.header] * iteration;
            bodies[index(data.parent)].serial += cycles[data.header] * model.frequency(data.header);
        }
        cycles[Function::ENTRY] = model.iteration(&bodies[index(None)]);
        cycles
    }

    fn add_instructions(&mut self, model: &Model, block: Block, body: &mut LoopBody) {
        let Prepared { function, schedule, .. } = model.prepared;
        let insts = &function.blocks[block].insts;
        let frequency = model.frequency(block);
        let mut merged = FxHashSet::default();
        for (position, &inst) in insts.iter().enumerate() {
            let data = &function.insts[inst];
            let timing = match data.op {
                Op::Load(_) | Op::Store(_) if merged.contains(&inst) => MERGED_ACCESS,
                Op::Load(_) | Op::Store(_) => {
                    let (timing, mut group) = model.access(block, &insts[position..]);
                    merged.extend(group.members.iter().copied());
                    // Bytes that are loaded as words take a register for each word.
                    group.members.truncate(group.offsets.len());
                    body.access_groups.insert(inst, group.members);
                    timing
                }
                Op::Call(callee) => Timing::new(self.call(callee, model.callee_lanes(&data.args)), 0.0),
                _ if data.op.is_pure() => model.arithmetic(data),
                _ => model.effect(data),
            };
            body.throughput += timing.issue * frequency;
            if matches!(data.op, Op::Load(_) | Op::Store(_)) && schedule.loops.of(block).is_none() {
                body.serial += model.far_memory(data) * frequency;
            }
            for &value in &data.results {
                let latency = timing.latency * frequency;
                body.dependences.push(Dependence { value, operands: data.args.clone(), latency });
            }
        }
    }

    /// The cycles of a call whose arguments all vary.
    fn call(&mut self, callee: FunctionId, lanes: Lanes) -> f64 {
        let function = &self.functions[callee];
        if function.cold {
            return 0.0;
        }
        if let Some(&known) = self.callees.get(&(callee, lanes)) {
            return known;
        }
        let cycles = Prepared::new(function.clone(), lanes, false).map_or(f64::INFINITY, |prepared| {
            let shapes = vec![Shape::varying(lanes.all()); function.params().len()];
            let surroundings = Surroundings { several_steps: false, diameter: lanes.width(), added_rows: 0 };
            self.step(&prepared, &prepared.analyse(&shapes), surroundings) + CALL
        });
        self.callees.insert((callee, lanes), cycles);
        cycles
    }
}

impl Model<'_> {
    fn shape(&self, value: Value) -> Shape {
        self.analysis.shape(&self.prepared.function, value)
    }

    fn callee_lanes(&self, args: &[Value]) -> Lanes {
        let lanes = self.prepared.lanes;
        let is_done_once = lanes.inner == Inner::Iterations && args.iter().all(|&arg| self.shape(arg).is_uniform());
        if is_done_once { Lanes::ONE } else { Lanes { inner: Inner::None, ..lanes } }
    }

    /// The number of parts that these index bits tell apart.
    fn parts(&self, bits: u32) -> f64 {
        f64::from(1 << (bits >> self.prepared.lanes.vector_bits).count_ones())
    }

    /// Whether each part of a value is kept as a vector of work-items.
    fn is_widened(&self, value: Value) -> bool {
        !self.shape(value).is_affine(self.prepared.lanes)
    }

    /// The vector registers that hold one part of this type.
    fn registers_per_part(&self, ty: Type, widened: bool) -> f64 {
        let lanes = if widened { self.prepared.lanes.vector() } else { 1 };
        f64::from((ty.size() * 8 * lanes).div_ceil(self.machine.register_bits))
    }

    /// How often a block runs, relative to its loop's iterations.
    fn frequency(&self, block: Block) -> f64 {
        if self.prepared.function.blocks[block].cold { COLD_FREQUENCY } else { 1.0 }
    }

    fn add_parameters(&self, block: Block, body: &mut LoopBody) {
        let Prepared { function, schedule, .. } = self.prepared;
        // A header's are loop-carried, and its latch adds them.
        if schedule.loops.headed_by(block).is_some() {
            return;
        }
        for (index, &value) in function.blocks[block].params.iter().enumerate() {
            let mut latency = 0.0;
            if self.analysis.blended[block] {
                body.throughput += VECTOR_OPERATION * self.registers(value);
                latency = BLEND_LATENCY;
            }
            let operands = incoming(function, &schedule.cfg, block, index).collect();
            body.dependences.push(Dependence { value, operands, latency });
        }
    }

    fn add_terminator(&self, block: Block, body: &mut LoopBody) {
        let Prepared { function, schedule, lanes, .. } = self.prepared;
        let cycles = if self.analysis.diverges(function, block) {
            let masks_spill = lanes.parts() > PARTS_IN_MASK_REGISTERS;
            let operations = if masks_spill { SPILLED_MASK_OPERATIONS } else { MASK_OPERATIONS };
            DIVERGENT_BRANCH + f64::from(lanes.parts()) * VECTOR_OPERATION * operations
        } else {
            UNIFORM_BRANCH
        };
        body.throughput += self.frequency(block) * cycles;
        if let Some(header) = schedule.header_of_latch(block) {
            let params = function.blocks[header].params.iter().copied();
            body.loop_carried = params.zip(function.blocks[block].terminator.uses()).collect();
        }
    }

    /// How much longer the slowest lane keeps a loop going than the average one.
    fn imbalance(&self, header: Block) -> f64 {
        let Prepared { function, schedule, .. } = self.prepared;
        let exiting = self.analysis.divergent_exiting_blocks(schedule, header);
        let mut conditions = exiting.flat_map(|block| function.blocks[block].terminator.operands());
        if conditions.all(|&condition| is_predictable(function, self.analysis, condition)) {
            return 1.0;
        }
        1.0 + IMBALANCE_PER_DOUBLING * f64::from(self.surroundings.diameter).log2()
    }

    /// The cycles of one iteration, with its inner loops.
    fn iteration(&self, body: &LoopBody) -> f64 {
        let pressure = self.pressure(body);
        let spills = body.throughput * self.spill_slowdown(pressure.peak);
        let mut throughput = body.throughput + spills.max(self.spilled_sums(body, pressure.peak) * SPILLED_SUM);
        if self.surroundings.several_steps {
            // A cycle for each register that is stored and loaded again.
            throughput += pressure.across_barriers;
        }
        let operations = (body.throughput / VECTOR_OPERATION).max(1.0);
        let overlapped_iterations = (SCHEDULING_WINDOW / operations).max(1.0);
        let (critical_path, recurrence) = body.latencies();
        let bounds = [throughput, recurrence, critical_path / overlapped_iterations];

        let has_few_registers = self.machine.registers <= FEW_REGISTERS;
        let shares = if has_few_registers { EXPOSED_SHARES_WITH_FEW_REGISTERS } else { EXPOSED_SHARES };
        let exposed: f64 = bounds.iter().zip(shares).map(|(bound, share)| bound * share).sum();
        let largest = bounds.into_iter().fold(0.0, f64::max);
        largest + exposed + body.serial
    }
}
