//! Software prefetching, for a loop with a long stride, as one has that steps by the launch's size or walks down a
//! column. A processor's own prefetchers stay within a page.
//!
//! ```text
//! for (i = id; i < n; i += size) s += in[i]    =>    ... prefetch in + i + 4 * size; s += in[i]
//! ```
//!
//! It is also for groups that each walk a few short rows of their own. Together they read a buffer from end to end, but
//! in an order that a processor does not see as a stream. The same loads a page further are those of later groups.

use rustc_hash::FxHashSet;
use weft_ir::{BinaryOp, Block, CastOp, InstData, Op, Space, Type, Value, ValueDef};
use weft_optimizations::Optimization;

use super::Widener;
use crate::{
    clean::incoming,
    prepare::{Prepared, address::split_constant},
};

/// The least bytes of a stride whose length is known.
const LONG_STRIDE: u64 = 2048;
/// Strides of a power of two meet one set of the first cache, so this stays under its ways.
const ITERATIONS_AHEAD: i64 = 4;
/// In bytes. It covers the latency of memory at one core's bandwidth several times.
const GROUPS_AHEAD: i64 = 4096;
const CACHE_LINE: i64 = 64;
/// For one block.
const MOST_LINES: usize = 8;
/// The same in a long iteration, which typically copies a tile.
const MOST_LINES_OF_A_TILE: usize = 64;
/// How deep an address is searched for an induction variable.
const DEPTH: u32 = 8;

/// What a value gains in each iteration: a constant, perhaps times a value from outside the loop.
#[derive(Clone, Copy)]
struct Step(i64, Option<Value>);

/// Where to prefetch for a load.
struct Lookahead {
    distance: Step,
    /// For one block.
    most_lines: usize,
}

/// The values that are computed from `root`, without a way through memory.
pub fn followers(Prepared { function, schedule, .. }: &Prepared, root: Value) -> FxHashSet<Value> {
    let mut found = FxHashSet::from_iter([root]);
    for &block in &schedule.order {
        for inst in function.insts_in(block).filter(|inst| inst.op.is_pure()) {
            if inst.args.iter().any(|arg| found.contains(arg)) {
                found.extend(&inst.results);
            }
        }
        for edge in function.blocks[block].terminator.edges() {
            let pairs = edge.args.iter().zip(&function.blocks[edge.block].params);
            let params: Vec<Value> = pairs.filter(|(arg, _)| found.contains(arg)).map(|(_, &param)| param).collect();
            found.extend(params);
        }
    }
    found
}

impl Widener<'_> {
    /// The lanes' addresses have strides.
    pub fn prefetch(&mut self, address: Value, is_contiguous: bool) {
        let Some(Lookahead { distance: Step(factor, by), most_lines }) = self.lookahead(address, is_contiguous) else {
            return;
        };
        let shape = self.shape(address);
        let (base, bytes) = split_constant(self.source, address);
        for lane in 0..self.lanes.width() {
            let part = lane >> self.lanes.vector_bits;
            let line = bytes.wrapping_add(shape.displacement(lane)).div_euclid(CACHE_LINE);
            let unknown_part = lane & shape.unknown;
            if self.prefetched.len() < most_lines && self.prefetched.insert((base, unknown_part, line)) {
                let first = self.scalar(address, part);
                let now = self.out.offset_by(first, shape.displacement(lane & self.lanes.within_part()));
                let by = by.map(|by| self.scalar(by, 0)).unwrap_or_else(|| self.out.int(Type::I64, 1));
                let by = self.out.resize(by, 64, true);
                let soon = self.out.offset(now, by, factor);
                self.out.emit(Op::Prefetch, &[soon], &[]);
            }
        }
    }

    fn lookahead(&self, address: Value, is_contiguous: bool) -> Option<Lookahead> {
        let loops = &self.schedule.loops;
        let is_global = self.source.type_of(address).space() == Some(Space::Global);
        let around = loops.of(self.block).filter(|_| is_global)?;
        let header = loops.loops[around].header;
        let Step(factor, by) = self.step_of(address, header, DEPTH)?;
        // An iteration with barriers or loops is so long that the next one is far enough.
        let is_long = |&block: &Block| loops.of(block) != Some(around) || self.source.has_op(block, &Op::Barrier);
        let is_long = self.schedule.subtree(header).iter().filter(|&&block| loops.contains(around, block)).any(is_long);
        let leaps = by.is_some() || factor.unsigned_abs() >= LONG_STRIDE;
        if !leaps {
            // A loop of contiguous loads is so short that the processor runs far enough ahead by itself.
            let owns_rows = !is_long && !is_contiguous && factor > 0 && self.from_group_id.contains(&address);
            let distance = Step(GROUPS_AHEAD, None);
            return (owns_rows && Optimization::PrefetchGroups.fires())
                .then_some(Lookahead { distance, most_lines: MOST_LINES_OF_A_TILE });
        }
        // Only a barrier keeps the loads of a long one from their uses. LLVM moves no load past a prefetch.
        let has_barrier = self.group_analysis.is_some() && self.source.has_op(self.block, &Op::Barrier);
        let pays = if is_long { has_barrier } else { is_contiguous };
        let (iterations, most_lines) = if is_long { (1, MOST_LINES_OF_A_TILE) } else { (ITERATIONS_AHEAD, MOST_LINES) };
        let distance = Step(factor.wrapping_mul(iterations), by);
        (pays && Optimization::Prefetch.fires()).then_some(Lookahead { distance, most_lines })
    }

    /// It is a guess, from the first term that moves.
    fn step_of(&self, value: Value, header: Block, depth: u32) -> Option<Step> {
        let source = self.source;
        if let Some(at) = source.blocks[header].params.iter().position(|&param| param == value) {
            // The latch only hands its parameters on.
            let latch = self.schedule.loops.loops[self.schedule.loops.headed_by(header)?].latches[0];
            return incoming(source, &self.schedule.cfg, latch, at).find_map(|next| {
                let InstData { op, args, .. } = source.defining_inst(next)?;
                let (step, scale) = match (op, &args[..]) {
                    (Op::Binary(BinaryOp::Add, _), &[own, step] | &[step, own]) if own == value => (step, 1),
                    (&Op::Offset { scale, .. }, &[own, step]) if own == value => (step, scale),
                    _ => return None,
                };
                self.times(Step(scale, None), step, header)
            });
        }
        let InstData { op, args, .. } = source.defining_inst(value).filter(|_| depth > 0)?;
        let of = |at: usize| self.step_of(args[at], header, depth - 1);
        let scaled = |Step(factor, by): Step, scale: i64| Step(factor.wrapping_mul(scale), by);
        match *op {
            Op::Cast(CastOp::Trunc | CastOp::SExt | CastOp::ZExt, _) => of(0),
            Op::Binary(BinaryOp::Add, _) => of(0).or_else(|| of(1)),
            Op::Binary(BinaryOp::Mul, _) => (0..2).find_map(|at| self.times(of(at)?, args[1 - at], header)),
            Op::Binary(BinaryOp::Shl, _) => Some(scaled(of(0)?, 1 << (source.signed_of(args[1])? & 31))),
            Op::Offset { scale, .. } => of(0).or_else(|| Some(scaled(of(1)?, scale))),
            _ => None,
        }
    }

    fn times(&self, Step(factor, by): Step, value: Value, header: Block) -> Option<Step> {
        if let Some(constant) = self.source.signed_of(value) {
            return Some(Step(factor.wrapping_mul(constant), by));
        }
        let inside = self.schedule.subtree(header);
        let is_outside = match self.source.def(value) {
            ValueDef::Parameter(block) => !inside.contains(block),
            ValueDef::Result(inst) => !inside.iter().any(|&block| self.source.blocks[block].insts.contains(inst)),
            ValueDef::Constant(_) => false,
        };
        (by.is_none() && is_outside && self.shape(value).is_uniform()).then_some(Step(factor, Some(value)))
    }
}
