//! Cuts a kernel into the pieces that [`super::turns`] schedules.
//!
//! A work-item stops before each barrier and sub-group operation, and when it goes round a loop that waits or that holds
//! a stop. What comes before the first waiting loop stays as it is.

use rustc_hash::{FxHashMap, FxHashSet};
use weft_ir::cfg::Loop;
use weft_llvm::{Block, Builder, IntPredicate, Module, Opcode, Value};

use super::{Primitive, shape::Shape};

/// What a work-item waits for before a piece. It is the low two bits of the piece's number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    /// The rest of its sub-group, as far as that is at lower pieces.
    Gather,
    /// Everyone else's turn.
    GiveWay,
    Barrier,
    End,
}

/// The piece of a work-item that has returned.
pub const END: u64 = u32::MAX as u64;

/// In the number of a piece that all of a sub-group must reach: it is the lowest only when nobody else can run.
const AFTER_ALL_OTHERS: u64 = 1 << 30;

/// The rounds that a work-item makes in one turn. Most loops that only seem to wait, such as those that probe a hash
/// table, have ended by then.
const SPINS: u64 = 4;

/// A kernel whose values are all in private variables, and whose scheduler is missing.
pub struct Pieces<'c> {
    /// Each piece's number and first block.
    pub starts: Vec<(u64, Block<'c>)>,
    /// The variables with the number of a work-item's next piece, and with the rounds that it has made in this turn.
    pub next: Value<'c>,
    pub spins: Value<'c>,
    /// Empty blocks, which work-items reach before their first turn and after each one.
    pub start: Block<'c>,
    pub stopped: Block<'c>,
    /// Some stop is a [`Stop::Gather`].
    pub gathers: bool,
}

/// What makes a loop's back edge a stop.
#[derive(Clone, Copy, Default)]
struct Contents {
    waits: bool,
    gathers: bool,
    /// Another stop, which the scheduler jumps to. The loop can then be no loop of its own.
    has_stops: bool,
}

fn stop_before(instruction: Value) -> Option<Stop> {
    match Primitive::called_by(instruction)? {
        Primitive::Barrier => Some(Stop::Barrier),
        Primitive::SubGroup(_) | Primitive::Meet => Some(Stop::Gather),
        _ => None,
    }
}

fn is_sub_group_operation(call: Value) -> bool {
    matches!(Primitive::called_by(call), Some(Primitive::SubGroup(_)))
}

fn is_meet(call: Value) -> bool {
    Primitive::called_by(call) == Some(Primitive::Meet)
}

/// Cuts all that can follow these loops' headers and these calls.
pub fn cut<'c>(
    module: &Module<'c>,
    kernel: Value<'c>,
    waiting: &[Block<'c>],
    meetings: &[Value<'c>],
) -> Result<Pieces<'c>, String> {
    let calls: Vec<_> = kernel.instructions().filter_map(|call| Some((call, stop_before(call)?))).collect();
    calls.iter().for_each(|(call, _)| call.split_block());
    module.run_passes("function(reg2mem)", None)?;
    let shape = Shape::of(kernel);
    let scheduled = reachable(waiting.iter().copied().chain(meetings.iter().map(|call| call.block())));
    let mut calls: Vec<_> = calls.into_iter().filter(|(call, _)| scheduled.contains(&call.block())).collect();
    let replaced: Vec<_> = calls.iter().map(|&(call, _)| call).filter(|&call| !is_sub_group_operation(call)).collect();
    // Lanes that miss no meeting need not wait for one, and a program that leaves some out keeps its lock-step.
    calls.retain(|&(call, _)| !(meetings.is_empty() && is_meet(call)));
    let contents = contents(&shape, waiting, &calls);

    let (builder, word) = (Builder::new(module.context()), module.context().integer(32));
    builder.at_entry(kernel);
    let [next, spins] = [(); 2].map(|()| builder.allocate(word, 4));
    let [start, stopped] = [(); 2].map(|()| builder.add_block(kernel));
    let gathers = calls.iter().any(|&(_, stop)| stop == Stop::Gather);
    let mut cutter =
        Cutter { builder, kernel, pieces: Pieces { starts: Vec::new(), next, spins, start, stopped, gathers } };

    // Where the edges into a block now lead, and those that go round a loop.
    let (mut entries, mut back_edges) = (FxHashMap::default(), FxHashMap::default());
    for place in in_order(&shape, &calls, &contents) {
        match place {
            Place::Call(call, stop) => {
                let flags = stop as u64 | if is_meet(call) { AFTER_ALL_OTHERS } else { 0 };
                entries.insert(call.block(), cutter.add_piece(flags, call.block(), stopped));
            }
            Place::BackEdge(id) => {
                let header = shape.block(shape.loops.loops[id].header);
                back_edges.insert(id, cutter.back_edge(header, contents[&id]));
            }
        }
    }
    let mut first_pieces = FxHashMap::default();
    for &id in &shape.cfg.order {
        let block = shape.block(id);
        for (target, edge) in block.successors().zip(0..).filter(|(target, _)| scheduled.contains(target)) {
            let closed = shape.loops.headed_by(shape.ids[&target]).filter(|&headed| shape.loops.contains(headed, id));
            let detour = closed.and_then(|closed| back_edges.get(&closed)).or(entries.get(&target));
            let mut way = detour.copied().unwrap_or(target);
            if !scheduled.contains(&block) {
                way = *first_pieces.entry(way).or_insert_with(|| cutter.stop(Stop::GiveWay, way, start));
            }
            block.set_successor(edge, way);
        }
        if matches!(block.terminator().opcode(), Some(Opcode::LLVMRet | Opcode::LLVMUnreachable)) {
            block.terminator().erase();
            cutter.suspend(block, END, if scheduled.contains(&block) { stopped } else { start });
        }
    }
    replaced.into_iter().for_each(Value::erase);
    Ok(cutter.pieces)
}

fn reachable<'c>(from: impl Iterator<Item = Block<'c>>) -> FxHashSet<Block<'c>> {
    let mut pending: Vec<_> = from.collect();
    let mut reached = FxHashSet::default();
    while let Some(block) = pending.pop() {
        if reached.insert(block) {
            pending.extend(block.successors());
        }
    }
    reached
}

/// Of each loop whose back edge is a stop.
fn contents(shape: &Shape, waiting: &[Block], calls: &[(Value, Stop)]) -> FxHashMap<Loop, Contents> {
    let mut loops = FxHashMap::<Loop, Contents>::default();
    for header in waiting {
        for (depth, around) in shape.loops.around(shape.ids[header]).enumerate() {
            let contents = loops.entry(around).or_default();
            contents.waits = true;
            contents.has_stops |= depth > 0;
        }
    }
    for &(call, stop) in calls {
        for around in shape.loops.around(shape.ids[&call.block()]) {
            let contents = loops.entry(around).or_default();
            contents.gathers |= stop == Stop::Gather;
            contents.has_stops = true;
        }
    }
    loops
}

enum Place<'c> {
    Call(Value<'c>, Stop),
    BackEdge(Loop),
}

/// An order that rises along every edge but a back edge. A loop's stops are consecutive, with its back edge last, so
/// that work-items which have left the loop or ended their round wait for the rest.
fn in_order<'c>(shape: &Shape<'c>, calls: &[(Value<'c>, Stop)], loops: &FxHashMap<Loop, Contents>) -> Vec<Place<'c>> {
    let calls = calls.iter().map(|&(call, stop)| Place::Call(call, stop));
    let mut places: Vec<_> = calls.chain(loops.keys().map(|&id| Place::BackEdge(id))).collect();
    places.sort_by_cached_key(|place| {
        let (block, position) = match *place {
            Place::Call(call, _) => (shape.ids[&call.block()], shape.cfg.position(shape.ids[&call.block()])),
            Place::BackEdge(id) => (shape.loops.loops[id].header, u32::MAX),
        };
        let headers = shape.loops.around(block).map(|around| shape.cfg.position(shape.loops.loops[around].header));
        let mut path: Vec<_> = [position].into_iter().chain(headers).collect();
        path.reverse();
        path
    });
    places
}

struct Cutter<'c> {
    builder: Builder<'c>,
    kernel: Value<'c>,
    pieces: Pieces<'c>,
}

impl<'c> Cutter<'c> {
    fn suspend(&self, block: Block<'c>, piece: u64, then: Block<'c>) {
        self.builder.at_end(block);
        self.builder.store(self.pieces.next, self.pieces.next.allocated_type().constant(piece), 4);
        self.builder.jump(then);
    }

    fn stop(&mut self, stop: Stop, resume: Block<'c>, then: Block<'c>) -> Block<'c> {
        self.add_piece(stop as u64, resume, then)
    }

    /// Adds the piece that starts at `resume`, with these bits in its number. Returns a block that stops before it.
    fn add_piece(&mut self, flags: u64, resume: Block<'c>, then: Block<'c>) -> Block<'c> {
        let piece = (self.pieces.starts.len() as u64) << 2 | flags;
        self.pieces.starts.push((piece, resume));
        let block = self.builder.add_block(self.kernel);
        self.suspend(block, piece, then);
        block
    }

    /// The block that a loop's latches go to in place of its header.
    fn back_edge(&mut self, header: Block<'c>, contents: Contents) -> Block<'c> {
        let stopped = self.pieces.stopped;
        if contents.gathers && !contents.waits {
            return self.stop(Stop::Gather, header, stopped);
        }
        let giving_way = self.stop(Stop::GiveWay, header, stopped);
        if contents.gathers {
            return self.stop(Stop::Gather, giving_way, stopped);
        }
        if contents.has_stops { giving_way } else { self.count_round(header, giving_way) }
    }

    /// A block that goes round again until the turn is used up.
    fn count_round(&self, header: Block<'c>, giving_way: Block<'c>) -> Block<'c> {
        let (builder, spins) = (&self.builder, self.pieces.spins);
        let (block, word) = (builder.add_block(self.kernel), spins.allocated_type());
        builder.at_end(block);
        let rounds = builder.binary(Opcode::LLVMAdd, builder.load(word, spins, 4), word.constant(1));
        builder.store(spins, rounds, 4);
        builder.branch(builder.compare(IntPredicate::LLVMIntULT, rounds, word.constant(SPINS)), header, giving_way);
        block
    }
}
