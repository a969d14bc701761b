//! Register pressure, from live intervals over a loop's blocks in the order of the schedule.

use rustc_hash::{FxHashMap, FxHashSet};
use weft_ir::{Function, Op, Value};

use super::{LoopBody, Model, weights::*};
use crate::{Machine, analysis::Analysis, prepare::Prepared, rewrite::instructions};

/// In vector registers.
pub(super) struct Pressure {
    /// The most that are needed at once.
    pub peak: f64,
    /// The sum, over the barriers, of those that are live there.
    pub across_barriers: f64,
}

/// Positions count instructions and terminators.
#[derive(Default)]
struct Intervals {
    /// The position of each value's definition, and of its last use.
    of: FxHashMap<Value, (usize, usize)>,
    /// The values that are defined outside the loop's own blocks.
    invariants: FxHashSet<Value>,
    barriers: Vec<usize>,
    /// The position that has been reached.
    end: usize,
}

impl Intervals {
    fn new(function: &Function, body: &LoopBody) -> Self {
        let mut this = Self::default();
        for data in body.blocks.iter().map(|&block| &function.blocks[block]) {
            data.params.iter().for_each(|&param| this.define(param));
            for inst in &data.insts {
                this.end += 1;
                // The whole of a group is loaded at its first member.
                for &member in body.access_groups.get(inst).into_iter().flatten() {
                    function.insts[member].results.iter().for_each(|&result| this.define(result));
                }
                let inst = &function.insts[*inst];
                inst.args.iter().for_each(|&arg| this.read(arg));
                inst.results.iter().for_each(|&result| this.define(result));
                if inst.op == Op::Barrier {
                    this.barriers.push(this.end);
                }
            }
            this.end += 1;
            data.terminator.uses().for_each(|used| this.read(used));
        }
        this
    }

    fn define(&mut self, value: Value) {
        self.of.entry(value).and_modify(|(_, last)| *last = self.end).or_insert((self.end, self.end));
    }

    fn read(&mut self, value: Value) {
        match self.of.get_mut(&value) {
            Some((_, last)) => *last = self.end,
            None => _ = self.invariants.insert(value),
        }
    }

    fn barriers_before(&self, position: usize) -> usize {
        self.barriers.partition_point(|&barrier| barrier < position)
    }
}

/// What follows from ids and arguments alone, and so is computed again after a barrier where it is needed.
fn rematerializable(function: &Function) -> FxHashSet<Value> {
    let mut found: FxHashSet<Value> = function.params().iter().copied().collect();
    for inst in instructions(function).filter(|inst| inst.op.is_pure()) {
        if inst.args.iter().all(|arg| function.is_constant(*arg) || found.contains(arg)) {
            found.extend(&inst.results);
        }
    }
    found
}

/// The vector registers that hold all the parts of a value.
pub fn registers(prepared: &Prepared, analysis: &Analysis, machine: &Machine, value: Value) -> f64 {
    let Prepared { function, lanes, .. } = prepared;
    let ty = function.type_of(value);
    let shape = analysis.shape(function, value);
    let parts = lanes.distinct_parts(shape.unknown).count() as f64;
    let in_part = if shape.is_affine(*lanes) { 1 } else { lanes.vector() };
    if ty.is_bool() && machine.mask_registers {
        0.0
    } else if in_part > 1 || ty.is_vector() || ty.is_float() {
        parts * f64::from((ty.size() * 8 * in_part).div_ceil(machine.register_bits))
    } else {
        parts * f64::from(machine.registers) / INTEGERS_PER_REGISTER_FILE
    }
}

impl Model<'_> {
    pub(super) fn registers(&self, value: Value) -> f64 {
        registers(self.prepared, self.analysis, &self.machine, value)
    }

    /// The registers' worth of loop-carried values that go through memory in each iteration.
    pub(super) fn spilled_sums(&self, body: &LoopBody, peak: f64) -> f64 {
        let carried: f64 = body.loop_carried.iter().map(|&(param, _)| self.registers(param)).sum();
        let others = (peak - carried).clamp(0.0, OPERAND_REGISTERS);
        (carried + others - f64::from(self.machine.registers)).max(0.0)
    }

    pub(super) fn pressure(&self, body: &LoopBody) -> Pressure {
        let function = &self.prepared.function;
        let intervals = Intervals::new(function, body);
        let rematerialized =
            if intervals.barriers.is_empty() { FxHashSet::default() } else { rematerializable(function) };
        // These are live in all parts at once, however short their intervals.
        let mut lasting: FxHashSet<Value> = body.loop_carried.iter().flat_map(|&(param, arg)| [param, arg]).collect();
        let merged = body.access_groups.values().filter(|members| members.len() > 1).flatten();
        lasting.extend(merged.flat_map(|&member| &function.insts[member].results));

        let mut changes = vec![0.0; intervals.end + 1];
        let mut across_barriers = 0.0;
        for (&value, &(first, last)) in &intervals.of {
            let mut registers = self.registers(value);
            if last - first < TEMPORARY_LIFETIME && !lasting.contains(&value) {
                registers *= (PARTS_OF_A_TEMPORARY / self.parts(self.shape(value).unknown)).min(1.0);
            }
            changes[first] += registers;
            changes[last] -= registers;
            if !rematerialized.contains(&value) {
                let crossed = intervals.barriers_before(last) - intervals.barriers_before(first);
                across_barriers += crossed as f64 * registers;
            }
        }
        let mut live = 0.0;
        let mut peak = 0f64;
        for change in changes {
            live += change;
            peak = peak.max(live);
        }

        let widened = intervals.invariants.iter().filter(|&&value| self.is_widened(value));
        let mut invariants: f64 = widened.map(|&value| self.registers(value)).sum();
        if self.machine.memory_operands {
            invariants = (invariants * INVARIANTS_IN_REGISTERS).min(MOST_INVARIANT_REGISTERS);
        }
        Pressure { peak: peak + invariants, across_barriers }
    }

    /// What spills add to the throughput bound, as a share of it.
    pub(super) fn spill_slowdown(&self, peak: f64) -> f64 {
        let available = f64::from(self.machine.registers - RESERVED_REGISTERS);
        let spilled = (1.0 - available / peak.max(1.0)).max(0.0);
        let slowdown = if self.machine.registers <= FEW_REGISTERS {
            SPILL_SLOWDOWN_WITH_FEW_REGISTERS * spilled * spilled
        } else {
            FIRST_SPILLS_SLOWDOWN * spilled.min(FIRST_SPILLS) + SPILL_SLOWDOWN * spilled
        };
        if self.machine.memory_operands { slowdown } else { RELOAD_FACTOR * slowdown }
    }
}
