//! Finds the shape of every value and the places where lanes part and meet.
//!
//! Blocks run in the [`Schedule`]'s order. A divergent branch leaves all its targets waiting, a uniform one only the
//! target that it takes, and the earliest waiting block runs next. Where an edge reaches a block that already waits,
//! lanes with different histories meet, and the block's parameters are blended. That covers the exits of divergent
//! loops too, which wait while the loop goes round.

mod schedule;
mod shape;
mod transfer;

use cranelift_entity::SecondaryMap;
pub use schedule::Schedule;
pub use shape::Shape;
pub use transfer::{EXTEND_WITHOUT_WRAP, NO_WRAP_SPREAD, counts, divides};
use weft_ir::{Block, Constant, Edge, Function, Slot, Value, ValueDef};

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
            Self::Group => Lanes { vector_bits: 1, part_bits: 0 },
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
    /// For a header, the exits of its loop that may be waiting when it goes round.
    pub carried: SecondaryMap<Block, Positions>,
    pub blended: SecondaryMap<Block, bool>,
    changed: bool,
}

/// Returns whether it was new.
fn insert(set: &mut Positions, position: u32) -> bool {
    set.binary_search(&position).map_err(|at| set.insert(at, position)).is_err()
}

impl Analysis {
    /// The function must be in the form that [`crate::prepare::normalize`] gives.
    pub fn new(function: &Function, schedule: &Schedule, level: Level, parameters: &[Shape]) -> Self {
        let mut this = Self { changed: true, ..Self::default() };
        function.params().iter().zip(parameters).for_each(|(&param, &shape)| this.shapes[param] = Some(shape));
        while std::mem::take(&mut this.changed) {
            for &block in &schedule.order {
                this.visit(function, schedule, level, block);
            }
        }
        this
    }

    pub fn shape(&self, function: &Function, value: Value) -> Shape {
        let ty = function.type_of(value);
        match function.def(value) {
            ValueDef::Constant(Constant::Bits(bits)) if counts(ty) => Shape::constant(*bits as u64, ty.lane_bits()),
            _ => self.shapes[value].unwrap_or(Shape::UNIFORM),
        }
    }

    /// Whether all the lanes that entered the function run this block together.
    pub fn is_convergent(&self, block: Block) -> bool {
        self.waiting[block].is_empty() && self.carried[block].is_empty()
    }

    /// The blocks at which other lanes may be waiting while this one runs.
    pub fn waiting_beside(&self, block: Block) -> impl Iterator<Item = u32> {
        self.waiting[block].iter().chain(&self.carried[block]).copied()
    }

    pub fn diverges(&self, function: &Function, block: Block) -> bool {
        let terminator = &function.blocks[block].terminator;
        terminator.edges().len() > 1 && !self.shape(function, terminator.operands()[0]).is_uniform()
    }

    fn visit(&mut self, function: &Function, schedule: &Schedule, level: Level, block: Block) {
        let data = &function.blocks[block];
        for &param in &data.params {
            if self.blended[block] {
                self.shapes[param] = Some(self.shape(function, param).forget(level.lanes().all()));
            }
            self.shapes[param].get_or_insert(Shape::UNIFORM);
        }
        for inst in data.insts.iter().map(|&inst| &function.insts[inst]).filter(|inst| !inst.results.is_empty()) {
            let shape = transfer::result_shape(function, level, inst, |value| self.shape(function, value));
            inst.results.iter().for_each(|&result| self.shapes[result] = Some(shape));
        }
        let mut waiting = self.waiting[block].clone();
        // With no lane to run, the block is skipped.
        self.go_on(schedule, &waiting);
        self.carried[block].iter().for_each(|&exit| _ = insert(&mut waiting, exit));
        let edges = data.terminator.edges();
        edges.iter().for_each(|edge| self.pass_arguments(function, schedule, block, edge));
        if let Some(header) = schedule.closes(block) {
            for exit in waiting {
                let sources = &schedule.cfg.predecessors[schedule.order[exit as usize]];
                if sources
                    .iter()
                    .any(|&from| schedule.loops.around(from).any(|it| schedule.loops.loops[it].header == header))
                {
                    self.changed |= insert(&mut self.carried[header], exit);
                }
            }
        } else if self.diverges(function, block) {
            schedule.cfg.successors[block].iter().for_each(|&target| self.wait(schedule, &mut waiting, target));
            self.go_on(schedule, &waiting);
        } else {
            for &target in &schedule.cfg.successors[block] {
                let mut waiting = waiting.clone();
                self.wait(schedule, &mut waiting, target);
                self.go_on(schedule, &waiting);
            }
        }
    }

    fn pass_arguments(&mut self, function: &Function, schedule: &Schedule, from: Block, edge: &Edge) {
        for (&param, &arg) in function.blocks[edge.block].params.iter().zip(&edge.args) {
            if function.def(arg) != &ValueDef::Constant(Constant::Undefined) {
                let (old, new) = (self.shapes[param], self.shape(function, arg));
                self.shapes[param] = Some(old.map_or(new, |old| old.meet(new)));
                self.changed |= self.shapes[param] != old && schedule.position[edge.block] <= schedule.position[from];
            }
        }
    }

    fn wait(&mut self, schedule: &Schedule, waiting: &mut Positions, target: Block) {
        self.blended[target] |= !insert(waiting, schedule.position[target]);
    }

    fn go_on(&mut self, schedule: &Schedule, waiting: &[u32]) {
        if let [next, others @ ..] = waiting {
            let set = &mut self.waiting[schedule.order[*next as usize]];
            others.iter().for_each(|&other| _ = insert(set, other));
        }
    }
}
