//! Divergence analysis: finds the [`Shape`] of every value, and the blocks that only some lanes run.
//!
//! ```text
//! entry(id):                    convergent;  id has a stride of 1
//!     c = slt id, n             c varies
//!     branch c, then, join(0)
//! then:                         divergent, as the other lanes wait at `join`
//!     jump join(1)
//! join(x):                      convergent;  x is blended, so it varies although both arguments are uniform
//! ```
//!
//! Blocks run in the [`Schedule`]'s order. A divergent branch leaves all its targets waiting, a uniform one only the
//! target that it takes, and the earliest waiting block runs next. Where an edge reaches a block that already waits,
//! lanes with different histories reconverge, and the block's parameters are blended. That covers the exits of
//! divergent loops too, which wait while the loop iterates. Blocks are visited until a fixed point is reached.

mod descriptors;
mod schedule;
mod shape;
mod transfer;

use cranelift_entity::SecondaryMap;
pub use schedule::Schedule;
pub use shape::Shape;
pub use transfer::{EXTEND_ID, EXTEND_OFFSET, NO_WRAP_SPREAD, can_have_strides, extends_without_wrap, is_division};
use weft_ir::{Block, Constant, Edge, Function, Slot, Value, ValueDef};
use weft_optimizations::Optimization;

use crate::lanes::Lanes;

/// What the lanes are, and so the level at which a value is called uniform.
#[derive(Clone, Copy)]
pub enum Level<'a> {
    /// The work-items of one step, which run each instruction at the same moment.
    Vector {
        lanes: Lanes,
        /// The bytes between neighbouring lanes' copies of each private slot.
        slot_strides: &'a SecondaryMap<Slot, u32>,
    },
    /// Any two work-items of a group. Others may run between them, and their private memory lies anywhere.
    Group,
}

impl Level<'_> {
    fn lanes(self) -> Lanes {
        match self {
            Self::Vector { lanes, .. } => lanes,
            Self::Group => Lanes::new(1, 0),
        }
    }
}

/// Positions in the schedule, ascending.
pub type Positions = Vec<u32>;

#[derive(Default)]
pub struct Analysis {
    shapes: SecondaryMap<Value, Option<Shape>>,
    /// The other blocks that may be waiting when a block is reached, back edges aside.
    waiting: SecondaryMap<Block, Positions>,
    /// For a header, the exits of its loop that may be waiting when an iteration starts.
    pub divergent_exits: SecondaryMap<Block, Positions>,
    /// Whether lanes may reach the block by different edges in one run of it, so that masks select its parameters.
    pub blended: SecondaryMap<Block, bool>,
    /// Only for the lanes of a vector.
    origins: SecondaryMap<Value, descriptors::Origin>,
    /// A back edge has brought something new, so the blocks need another visit.
    changed: bool,
}

/// Returns whether it was new.
fn insert(set: &mut Positions, position: u32) -> bool {
    let Err(at) = set.binary_search(&position) else { return false };
    set.insert(at, position);
    true
}

impl Analysis {
    /// The function must be in the form that [`crate::prepare::normalize::normalize`] gives.
    pub fn new(function: &Function, schedule: &Schedule, level: Level, parameters: &[Shape]) -> Self {
        let mut this = Self { changed: true, ..Self::default() };
        function.params().iter().zip(parameters).for_each(|(&param, &shape)| this.shapes[param] = Some(shape));
        while std::mem::take(&mut this.changed) {
            for &block in &schedule.order {
                this.find_shapes(function, level, block);
                this.follow_edges(function, schedule, block);
            }
        }
        if let Level::Vector { lanes, .. } = level {
            this.origins = descriptors::origins(function, schedule, &this, lanes);
        }
        this
    }

    /// For a position in an array that a descriptor gives, the difference between neighbouring lanes if it is dense.
    pub fn described_stride(&self, value: Value) -> Option<i64> {
        let descriptors::Origin::Described(stride) = self.origins[value] else { return None };
        Optimization::GuessDescriptor.is_enabled().then_some(stride)
    }

    pub fn shape(&self, function: &Function, value: Value) -> Shape {
        let ty = function.type_of(value);
        match function.def(value) {
            ValueDef::Constant(Constant::Bits(bits)) if can_have_strides(ty) => {
                Shape::constant(*bits as u64, ty.lane_bits())
            }
            _ => self.shapes[value].unwrap_or(Shape::UNIFORM),
        }
    }

    /// Whether all the lanes that entered the function run this block together.
    pub fn is_convergent(&self, block: Block) -> bool {
        self.waiting[block].is_empty() && self.divergent_exits[block].is_empty()
    }

    /// The blocks at which other lanes may be waiting while this one runs.
    pub fn waiting_beside(&self, block: Block) -> impl Iterator<Item = u32> {
        self.waiting[block].iter().chain(&self.divergent_exits[block]).copied()
    }

    pub fn diverges(&self, function: &Function, block: Block) -> bool {
        let terminator = &function.blocks[block].terminator;
        terminator.edges().len() > 1 && !self.shape(function, terminator.operands()[0]).is_uniform()
    }

    /// The blocks from which some lanes may leave this header's loop while others stay.
    pub fn divergent_exiting_blocks(&self, schedule: &Schedule, header: Block) -> impl Iterator<Item = Block> {
        let exits = self.divergent_exits[header].iter().map(|&exit| schedule.block_at(exit));
        exits.flat_map(|exit| &schedule.cfg.predecessors[exit]).copied()
    }

    fn find_shapes(&mut self, function: &Function, level: Level, block: Block) {
        for &param in &function.blocks[block].params {
            if self.blended[block] {
                self.shapes[param] = Some(self.shape(function, param).drop_strides(level.lanes().all()));
            }
            self.shapes[param].get_or_insert(Shape::UNIFORM);
        }
        for inst in function.insts_in(block).filter(|inst| !inst.results.is_empty()) {
            let shape = transfer::result_shape(function, level, inst, |value| self.shape(function, value));
            inst.results.iter().for_each(|&result| self.shapes[result] = Some(shape));
        }
    }

    fn follow_edges(&mut self, function: &Function, schedule: &Schedule, block: Block) {
        let mut waiting = self.waiting[block].clone();
        // With no lane to run, the block is skipped.
        self.continue_at_earliest(schedule, &waiting);
        for &exit in &self.divergent_exits[block] {
            insert(&mut waiting, exit);
        }
        for edge in function.blocks[block].terminator.edges() {
            self.pass_arguments(function, schedule, block, edge);
        }
        if let Some(header) = schedule.header_of_latch(block) {
            let is_in_loop =
                |&from: &Block| schedule.loops.around(from).any(|around| schedule.header(around) == header);
            for exit in waiting {
                if schedule.cfg.predecessors[schedule.block_at(exit)].iter().any(is_in_loop) {
                    self.changed |= insert(&mut self.divergent_exits[header], exit);
                }
            }
        } else if self.diverges(function, block) {
            schedule.cfg.successors[block].iter().for_each(|&target| self.wait(schedule, &mut waiting, target));
            self.continue_at_earliest(schedule, &waiting);
        } else {
            for &target in &schedule.cfg.successors[block] {
                let mut waiting = waiting.clone();
                self.wait(schedule, &mut waiting, target);
                self.continue_at_earliest(schedule, &waiting);
            }
        }
    }

    fn pass_arguments(&mut self, function: &Function, schedule: &Schedule, from: Block, edge: &Edge) {
        for (&param, &arg) in function.blocks[edge.block].params.iter().zip(&edge.args) {
            if function.def(arg) != &ValueDef::Constant(Constant::Undefined) {
                let old = self.shapes[param];
                let new = self.shape(function, arg);
                self.shapes[param] = Some(old.map_or(new, |old| old.meet(new)));
                let is_back_edge = schedule.position[edge.block] <= schedule.position[from];
                self.changed |= is_back_edge && self.shapes[param] != old;
            }
        }
    }

    fn wait(&mut self, schedule: &Schedule, waiting: &mut Positions, target: Block) {
        let was_waiting = !insert(waiting, schedule.position[target]);
        self.blended[target] |= was_waiting;
    }

    /// Records that the earliest waiting block may run next, while the others still wait.
    fn continue_at_earliest(&mut self, schedule: &Schedule, waiting: &[u32]) {
        if let [next, others @ ..] = waiting {
            let set = &mut self.waiting[schedule.block_at(*next)];
            others.iter().for_each(|&other| _ = insert(set, other));
        }
    }
}
