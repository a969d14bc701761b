//! Shuffles that read many known lanes of one value, as in a tile of a matrix product. The value goes to memory once,
//! from where a load broadcasts a lane without taking a vector unit or keeping the value's registers.
//!
//! ```text
//! a = sub_group_shuffle x, 0          store lanes, x
//! b = sub_group_shuffle x, 1    =>    a = load volatile lanes[0]
//! ...                                 b = load volatile lanes[1]
//! ```
//!
//! The loads are volatile, or LLVM would take the lanes out of the register again. So they also need no `freeze`.

use rustc_hash::{FxHashMap, FxHashSet};
use weft_ir::{Block, InstData, Op, SubGroupOp, Type, Value};
use weft_optimizations::Optimization;

use super::{Widener, serial::Array};

/// Fewer reads do not make up for the store, and for the wait until it can be loaded.
const LEAST_READS: usize = 8;

/// For one source block.
#[derive(Default)]
pub struct KnownLanes {
    /// The value and the lane that each such shuffle reads, by its result.
    reads: FxHashMap<Value, (Value, u32)>,
    /// The values that have been stored since the last barrier.
    pub stored: FxHashMap<Value, Array>,
}

impl Widener<'_> {
    pub fn find_known_lanes(&self, block: Block) -> KnownLanes {
        if !self.is_tuned() || !self.context.machine.memory_operands || self.lanes.sub_group_bits > 0 {
            return KnownLanes::default();
        }
        let insts = || self.source.insts_in(block);
        // Scalar work gains nothing, and LLVM makes one shuffle of the lanes that `Components` puts together again.
        let is_widened = |&result: &Value| !self.is_affine(self.shape(result));
        let in_vectors =
            insts().filter(|inst| !matches!(inst.op, Op::Components(_)) && inst.results.iter().any(is_widened));
        let operands: FxHashSet<Value> = in_vectors.flat_map(|inst| inst.args.iter().copied()).collect();
        let shuffles = insts().filter(|inst| inst.op == Op::SubGroup(SubGroupOp::Shuffle));
        let broadcasts = shuffles.filter(|inst| operands.contains(&inst.results[0]));
        let mut reads: FxHashMap<_, _> =
            broadcasts.filter_map(|inst| Some((inst.results[0], self.known_lane(inst)?))).collect();
        let mut counts = FxHashMap::<Value, usize>::default();
        reads.values().for_each(|&(value, _)| *counts.entry(value).or_default() += 1);
        reads.retain(|_, (value, _)| counts[value] >= LEAST_READS);
        KnownLanes { reads, stored: FxHashMap::default() }
    }

    /// A component is read from the packed value that has it.
    fn known_lane(&self, shuffle: &InstData) -> Option<(Value, u32)> {
        let item = self.source.bits_of(shuffle.args[1])? as u32 & (self.lanes.items() - 1);
        let (value, component) = match self.source.defining_inst(shuffle.args[0]) {
            Some(InstData { op: Op::Components(indices), args, .. }) => {
                (args[indices[0] as usize / indices.len()], indices[0] as u32 & self.lanes.components())
            }
            _ => (shuffle.args[0], 0),
        };
        let is_vector = !self.is_affine(self.shape(value));
        is_vector.then_some((value, item << self.lanes.component_bits() | component))
    }

    /// The result of a shuffle, if it is one of those.
    pub fn load_known_lane(&mut self, result: Value) -> Option<Value> {
        let &(value, lane) = self.known_lanes.reads.get(&result).filter(|_| Optimization::LoadKnownLanes.fires())?;
        let array = self.known_lanes.stored.get(&value).copied().unwrap_or_else(|| self.spill(value));
        self.known_lanes.stored.insert(value, array);
        let lane = self.out.int(Type::I32, lane.into());
        Some(array.read_volatile(&mut self.out, lane, self.source.type_of(value)))
    }
}
