//! Estimates the cycles that one step takes, to compare layouts.
//!
//! A loop's round costs the most of three bounds: its operations at the machine's throughput, the chain of latencies
//! that one round hands to the next, and its longest chain over the rounds that the processor can overlap. Values
//! beyond the registers add loads and stores.

use rustc_hash::{FxHashMap, FxHashSet};
use weft_ir::{
    BinaryOp, Block, CastOp, FunctionId, Inst, InstData, Intrinsic, Module, Op, Type, Value, Values, cfg::Loop,
};

use crate::{
    Machine,
    analysis::{Analysis, Shape, divides},
    clean::incoming,
    lanes::Lanes,
    prepare::Prepared,
    rewrite::instructions,
    widen::{
        irregular_term, is_predictable, likely_address_stride,
        pattern::{self, Group},
    },
};

/// The rounds that a loop is taken to run.
pub const ROUNDS: f64 = 32.0;
/// The waiting operations among which a processor finds independent work.
const WINDOW: f64 = 48.0;
/// A value that lives for fewer instructions than this is a temporary.
const BRIEF: usize = 12;
/// Cycles for a simple operation, when many are independent.
const VECTOR: f64 = 0.5;
const SCALAR: f64 = 0.25;
const SHUFFLE: f64 = 0.7;
/// Bytes that a cycle brings from a far cache.
const FAR_BYTES: f64 = 12.0;

pub struct Estimator<'a> {
    pub module: &'a Module,
    pub machine: Machine,
    pub callees: FxHashMap<(FunctionId, u32, u32), f64>,
}

/// A loop without its inner loops, or a function without its loops.
#[derive(Clone, Default)]
struct Body {
    throughput: f64,
    /// Each value, what it waits for, and for how long after that.
    waits: Vec<(Value, Values, f64)>,
    /// The header's parameters, and what the latch passes for them.
    handed_on: Vec<(Value, Value)>,
    inner: f64,
    blocks: Vec<Block>,
    /// For the first load of a group, the others, which are done along with it.
    groups: FxHashMap<Inst, Vec<Inst>>,
}

impl Body {
    /// The longest chain in one round, and the time by which each round must trail the one before.
    fn latencies(&self) -> (f64, f64) {
        let mut ready = FxHashMap::<Value, f64>::default();
        let mut round = || {
            let time = |ready: &FxHashMap<Value, f64>, value: &Value| ready.get(value).copied().unwrap_or(0.0);
            let mut last = 0f64;
            for (value, after, latency) in &self.waits {
                let done = after.iter().map(|it| time(&ready, it)).fold(0.0, f64::max) + latency;
                ready.insert(*value, done);
                last = last.max(done);
            }
            let handed: Vec<_> = self.handed_on.iter().map(|(param, arg)| (*param, time(&ready, arg))).collect();
            ready.extend(handed);
            last
        };
        let first = round();
        if self.handed_on.is_empty() {
            return (first, 0.0);
        }
        let (second, _, fourth) = (round(), round(), round());
        (first, (fourth - second) / 2.0)
    }
}

/// What a step is part of.
#[derive(Clone, Copy)]
pub struct Context {
    /// A barrier stores and loads what is live.
    pub several_steps: bool,
    /// The greatest distance between two work-items of the step, in steps along the axes.
    pub reach: u32,
    /// The rows that the step walks at once, beyond those that the kernel's groups demand.
    pub added_rows: u32,
}

struct Subject<'a> {
    prepared: &'a Prepared,
    analysis: &'a Analysis,
    machine: Machine,
    context: Context,
}

impl Estimator<'_> {
    pub fn step(&mut self, prepared: &Prepared, analysis: &Analysis, context: Context) -> f64 {
        let subject = Subject { prepared, analysis, machine: self.machine, context };
        let (function, loops) = (&prepared.function, &prepared.schedule.loops);
        let mut bodies = vec![Body::default(); loops.loops.len() + 1];
        let index = |around: Option<Loop>| around.map_or(loops.loops.len(), |around| around.as_u32() as usize);
        let often = |block: Block| if function.blocks[block].cold { 0.02 } else { 1.0 };
        for &block in &prepared.schedule.order {
            let (data, body) = (&function.blocks[block], &mut bodies[index(loops.of(block))]);
            body.blocks.push(block);
            for (at, &param) in data.params.iter().enumerate().filter(|_| loops.headed_by(block).is_none()) {
                let blended = f64::from(u8::from(analysis.blended[block]));
                body.throughput += blended * VECTOR * subject.registers(param);
                body.waits.push((param, incoming(function, &prepared.schedule.cfg, block, at).collect(), blended));
            }
            let mut grouped = FxHashSet::default();
            for (position, &inst) in data.insts.iter().enumerate() {
                let inst_data = &function.insts[inst];
                let (cycles, latency) = match inst_data.op {
                    Op::Load(_) | Op::Store(_) if grouped.contains(&inst) => (0.0, 12.0),
                    Op::Load(_) | Op::Store(_) => {
                        let (cycles, latency, Group { mut members, offsets, .. }) =
                            subject.access(block, &data.insts[position..]);
                        grouped.extend(members.iter().copied());
                        members.truncate(offsets.len());
                        body.groups.insert(inst, members);
                        (cycles, latency)
                    }
                    Op::Call(callee) => (self.call(callee, prepared.lanes), 0.0),
                    _ => subject.operation(inst_data),
                };
                body.throughput += cycles * often(block);
                if matches!(inst_data.op, Op::Load(_) | Op::Store(_)) && loops.of(block).is_none() {
                    body.inner += subject.traffic(inst_data) * often(block);
                }
                body.waits
                    .extend(inst_data.results.iter().map(|&it| (it, inst_data.args.clone(), latency * often(block))));
            }
            // Four parts' masks and conditions fill the mask registers.
            let parts = f64::from(prepared.lanes.parts());
            let masks = 1.0 + parts * VECTOR * if parts > 4.0 { 5.0 } else { 2.0 };
            body.throughput += often(block) * if analysis.diverges(function, block) { masks } else { 0.2 };
            if let Some(header) = prepared.schedule.closes(block) {
                body.handed_on = function.blocks[header].params.iter().copied().zip(data.terminator.uses()).collect();
            }
        }
        for (this, data) in &loops.loops {
            let round = subject.round(&bodies[index(Some(this))]) * subject.idleness(data.header);
            bodies[index(data.parent)].inner += ROUNDS * prepared.rounds[data.header] * round * often(data.header);
        }
        1.0 + subject.round(&bodies[index(None)])
    }

    fn call(&mut self, callee: FunctionId, lanes: Lanes) -> f64 {
        let (function, key) = (&self.module.functions[callee], (callee, lanes.vector_bits, lanes.part_bits));
        if function.cold {
            return 0.0;
        }
        if let Some(&known) = self.callees.get(&key) {
            return known;
        }
        let cycles = Prepared::new(function.clone(), lanes, false).map_or(f64::INFINITY, |prepared| {
            let shapes = vec![Shape::opaque(lanes.all()); function.params().len()];
            self.step(
                &prepared,
                &prepared.analyse(&shapes),
                Context { several_steps: false, reach: lanes.width(), added_rows: 0 },
            )
        });
        *self.callees.entry(key).or_insert(cycles + 4.0)
    }
}

impl Subject<'_> {
    fn shape(&self, value: Value) -> Shape {
        self.analysis.shape(&self.prepared.function, value)
    }

    fn parts(&self, bits: u32) -> f64 {
        f64::from(1 << (bits >> self.prepared.lanes.vector_bits).count_ones())
    }

    /// The vector registers that hold one part of this type.
    fn span(&self, ty: Type, wide: bool) -> f64 {
        let lanes = if wide { self.prepared.lanes.vector() } else { 1 };
        f64::from((ty.size() * 8 * lanes).div_ceil(self.machine.register_bits))
    }

    fn is_wide(&self, value: Value) -> bool {
        self.shape(value).unknown & self.prepared.lanes.inner() != 0
    }

    /// The vector registers that hold a value.
    fn registers(&self, value: Value) -> f64 {
        let (ty, wide) = (self.prepared.function.type_of(value), self.is_wide(value));
        let parts = self.parts(self.shape(value).unknown);
        match () {
            () if ty.is_bool() && self.machine.mask_registers => 0.0,
            () if wide || ty.is_vector() || ty.is_float() => parts * self.span(ty, wide),
            // An integer takes one of fewer registers of another kind.
            () => parts * f64::from(self.machine.registers) / 48.0,
        }
    }

    /// The cycles at full throughput, and the latency.
    fn operation(&self, inst: &InstData) -> (f64, f64) {
        let (function, lanes) = (&self.prepared.function, self.prepared.lanes);
        let width = f64::from(lanes.width());
        if !inst.op.is_pure() {
            return match inst.op {
                Op::Barrier | Op::Fence(_) => (if self.context.several_steps { 3.0 } else { 0.0 }, 0.0),
                Op::SubGroup(_) => (8.0, 12.0),
                Op::Atomic(..) if self.shape(inst.args[0]).is_uniform() => (10.0 + width / 8.0, 20.0),
                Op::Atomic(..) if function.type_of(inst.args[0]).space() == Some(weft_ir::Space::Local) => {
                    (1.5 * width, 6.0)
                }
                _ => (10.0 * width, 20.0),
            };
        }
        let (result, ty) = (inst.results[0], function.type_of(inst.results[0]));
        let wide = self.is_wide(result);
        let widest = inst.args.iter().map(|&arg| function.type_of(arg)).chain([ty]).max_by_key(|ty| ty.size());
        let floats = ty.is_float() || inst.args.first().is_some_and(|&arg| function.type_of(arg).is_float());
        let vector = wide || ty.is_vector();
        let fill = if vector { f64::from(ty.size() * if wide { lanes.vector() } else { 1 }) / 32.0 } else { 0.5 };
        let (weight, latency) = match inst.op {
            Op::Binary(op, _)
                if divides(op) && function.is_constant(inst.args[1]) && !(wide && ty.lane_bits() > 32) =>
            {
                (6.0, 10.0)
            }
            Op::Binary(op, _) if divides(op) && wide && ty.lane_bits() > 32 => {
                (if self.machine.mask_registers { 18.0 } else { 40.0 }, 40.0)
            }
            Op::Binary(op, _) if divides(op) => (24.0, 25.0),
            Op::Binary(BinaryOp::FDiv, _) | Op::Intrinsic(Intrinsic::Sqrt, _) => (12.0 * fill.clamp(0.5, 2.0), 14.0),
            Op::Binary(BinaryOp::Mul, _) => (2.0, 4.0),
            Op::Intrinsic(Intrinsic::Rsqrt, _) => (6.0, 18.0),
            Op::Cast(CastOp::Bitcast | CastOp::Space | CastOp::PtrToInt | CastOp::IntToPtr, _) => (0.0, 0.0),
            Op::Freeze | Op::Slot(_) | Op::Offset { .. } => (0.0, 0.0),
            Op::Shuffle(_) | Op::Extract | Op::Insert | Op::Splat => (1.5, 3.0),
            _ => (1.0, if floats && inst.op != Op::Select { 4.0 } else { 1.0 }),
        };
        let unit = if vector || floats { VECTOR * self.span(widest.unwrap_or(ty), wide) } else { SCALAR };
        (weight * unit * self.parts(self.shape(result).unknown), latency)
    }

    /// The cycles, the latency, and the accesses that they cover.
    fn access(&self, block: Block, insts: &[Inst]) -> (f64, f64, Group) {
        let (function, lanes) = (&self.prepared.function, self.prepared.lanes);
        let single = Group::starting(function, &insts[..1]).expect("it is a load or a store");
        let operands = function.insts[insts[0]].args.iter();
        let parts = self.parts(operands.fold(0, |bits, &operand| bits | self.shape(operand).varies()));
        let (mut shape, each) = (self.shape(single.base), if single.stores { 1.0 } else { 0.5 });
        let masked = !self.analysis.is_convergent(block) && parts > 1.0;
        if shape.varies() & lanes.inner() == 0 {
            return (parts * (each * self.span(single.element, false) + if masked { 0.75 } else { 0.0 }), 5.0, single);
        }
        let mut test = 0.0;
        if self.is_wide(single.base)
            && let Some(stride) = likely_address_stride(function, self.analysis, lanes, single.base)
        {
            (shape, test) = (
                Shape::counting(0, lanes.vector_bits, stride as i32, 0),
                3.5 * self.parts(self.tested_bits(single.base)),
            );
        }
        if single.is_contiguous(shape, lanes) {
            return (test + parts * each * 1.5 * self.span(single.element, true), 7.0, single);
        } else if !single.is_regular() {
            return (4.0 * f64::from(lanes.width()), 20.0, single);
        }
        let group = Group::starting(function, insts).unwrap_or(single);

        let words = group.in_words(shape, lanes);
        let unpacking = if words.is_some() { parts * group.offsets.len() as f64 * VECTOR } else { 0.0 };
        let (group, across) = words.unwrap_or(group).across_parts(shape, lanes);
        let operations = f64::from(pattern::choose(&group, shape, lanes, &self.machine, false).1);
        let each = operations * SHUFFLE * self.span(group.element, true);
        (test + unpacking + each * parts / self.parts(across), 22.0, group)
    }

    /// The index bits of the parts that each need a test of their own for a guessed stride.
    fn tested_bits(&self, address: Value) -> u32 {
        self.shape(irregular_term(&self.prepared.function, self.analysis, self.prepared.lanes, address)).varies()
    }

    /// What no layout saves: the time that a step's own data takes to come from a far cache.
    fn traffic(&self, inst: &InstData) -> f64 {
        let function = &self.prepared.function;
        let moved = inst.results.first().or(inst.args.get(1)).map_or(0, |&value| function.type_of(value).size());
        let global = function.type_of(inst.args[0]).space() == Some(weft_ir::Space::Global);
        // Prefetchers follow only so many rows at once.
        let streams = 1.0 + 0.03 * f64::from(self.context.added_rows);
        if global { streams * f64::from(moved * self.prepared.lanes.width()) / FAR_BYTES } else { 0.0 }
    }

    /// How much longer the slowest lane keeps a loop going than the average one.
    fn idleness(&self, header: Block) -> f64 {
        let (function, schedule) = (&self.prepared.function, &self.prepared.schedule);
        let exits = self.analysis.carried[header].iter().map(|&exit| schedule.order[exit as usize]);
        let mut conditions = exits
            .flat_map(|exit| &schedule.cfg.predecessors[exit])
            .flat_map(|&from| function.blocks[from].terminator.operands());
        let even = conditions.all(|&condition| is_predictable(function, self.analysis, condition, 6));
        if even { 1.0 } else { 1.0 + 0.13 * f64::from(self.context.reach).log2() }
    }

    fn round(&self, body: &Body) -> f64 {
        let (pressure, at_barriers) = self.pressure(body);
        let spilled = (1.0 - f64::from(self.machine.registers - 2) / pressure.max(1.0)).max(0.0);
        // The bounds never overlap perfectly, so a share of each is added to the largest. Sixteen registers hold too
        // few chains to fill the machine: there a few spills cost less than the waiting that they avoid.
        let (reloads, shares) = match self.machine.registers {
            ..=16 => (1.5 * spilled * spilled, [0.3, 0.3, 0.6]),
            _ => (3.0 * spilled.min(0.1) + 2.0 * spilled, [0.1; 3]),
        };
        // Without operands in memory, each use of a spilled value takes an instruction of its own.
        let reloads = if self.machine.memory_operands { reloads } else { 3.0 * reloads };
        let throughput = body.throughput * (1.0 + reloads) + if self.context.several_steps { at_barriers } else { 0.0 };
        let overlap = (WINDOW / (body.throughput / VECTOR).max(1.0)).max(1.0);
        let (chain, recurrence) = body.latencies();
        let bounds = [throughput, recurrence, chain / overlap];
        let rest: f64 = bounds.iter().zip(shares).map(|(bound, share)| bound * share).sum();
        bounds.into_iter().fold(0.0, f64::max) + rest + body.inner
    }

    /// The most registers that the body needs at once, and the sum of those that are live at its barriers.
    fn pressure(&self, body: &Body) -> (f64, f64) {
        let function = &self.prepared.function;
        let mut spans = FxHashMap::<Value, (usize, usize)>::default();
        let (mut at, mut barriers, mut outside) = (0, Vec::new(), FxHashSet::default());
        let mut touch = |value: Value, at: usize, defines: bool| match spans.get_mut(&value) {
            Some(span) => span.1 = at,
            None if defines => _ = spans.insert(value, (at, at)),
            None => _ = outside.insert(value),
        };
        for data in body.blocks.iter().map(|&block| &function.blocks[block]) {
            data.params.iter().for_each(|&param| touch(param, at, true));
            for (id, inst) in data.insts.iter().map(|inst| (inst, &function.insts[*inst])) {
                at += 1;
                let along =
                    body.groups.get(id).into_iter().flatten().flat_map(|&member| &function.insts[member].results);
                along.for_each(|&result| touch(result, at, true));
                inst.args.iter().for_each(|&arg| touch(arg, at, false));
                inst.results.iter().for_each(|&result| touch(result, at, true));
                barriers.extend((inst.op == Op::Barrier).then_some(at));
            }
            at += 1;
            data.terminator.uses().for_each(|used| touch(used, at, false));
        }
        let mut lasting: FxHashSet<Value> = body.handed_on.iter().flat_map(|&(param, arg)| [param, arg]).collect();
        let loaded = body.groups.values().filter(|members| members.len() > 1).flatten();
        lasting.extend(loaded.flat_map(|&member| &function.insts[member].results));
        // What follows from ids and arguments alone is computed again after a barrier, where it is needed.
        let mut recomputed: FxHashSet<Value> = function.params().iter().copied().collect();
        for inst in (!barriers.is_empty()).then(|| instructions(function)).into_iter().flatten() {
            if inst.op.is_pure() && inst.args.iter().all(|arg| function.is_constant(*arg) || recomputed.contains(arg)) {
                recomputed.extend(&inst.results);
            }
        }
        let (mut live, mut kept) = (vec![0.0; at + 1], 0.0);
        for (&value, &(first, last)) in &spans {
            // The code generator finishes some parts before it starts others, where that saves registers.
            let brief = last - first < BRIEF && !lasting.contains(&value);
            let share = if brief { (2.0 / self.parts(self.shape(value).unknown)).min(1.0) } else { 1.0 };
            live[first] += share * self.registers(value);
            live[last] -= share * self.registers(value);
            let crossed = barriers.partition_point(|&at| at < last) - barriers.partition_point(|&at| at < first);
            kept += if recomputed.contains(&value) { 0.0 } else { crossed as f64 * share * self.registers(value) };
        }
        (1..live.len()).for_each(|at| live[at] += live[at - 1]);
        let operands: f64 =
            outside.iter().filter(|&&value| self.is_wide(value)).map(|&value| self.registers(value)).sum();
        // What comes from outside costs little if it can be an operand in memory.
        let operands = if self.machine.memory_operands { (operands / 4.0).min(6.0) } else { operands };
        (live.iter().copied().fold(0.0, f64::max) + operands, kept)
    }
}
