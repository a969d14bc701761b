//! Asks early for the memory of a loop that leaps, as one does that steps by the launch's size or walks down a column.
//! A processor's own prefetchers stay within a page.

use weft_ir::{BinaryOp, Block, CastOp, InstData, Op, Space, Type, Value, ValueDef};
use weft_optimizations::Optimization;

use super::Widener;
use crate::{clean::incoming, prepare::address::split_constant};

/// The least bytes of a leap whose length is known.
const LEAP: u64 = 2048;
/// Leaps of a power of two meet one set of the first cache, so this stays under its ways.
const ROUNDS_AHEAD: i64 = 4;
const LINE: i64 = 64;
const MOST_LINES: usize = 8;
const DEPTH: u32 = 8;

/// What a value gains in each round: a constant, perhaps times a value from outside the loop.
#[derive(Clone, Copy)]
struct Gain(i64, Option<Value>);

impl Widener<'_> {
    /// The lanes' addresses are consecutive.
    pub fn prefetch(&mut self, address: Value) {
        let (shape, loops) = (self.shape(address), &self.schedule.loops);
        let is_far = self.source.type_of(address).space() == Some(Space::Global);
        let Some(around) = loops.of(self.block).filter(|_| is_far) else { return };
        let header = loops.loops[around].header;
        let Some(Gain(factor, by)) = self.gain(address, header, DEPTH) else { return };
        // A round with barriers or loops is so long that what came early would be in the way.
        let is_long = |&block: &Block| {
            let mut insts = self.source.blocks[block].insts.iter();
            loops.of(block) != Some(around) || insts.any(|&inst| self.source.insts[inst].op == Op::Barrier)
        };
        let mut blocks = self.schedule.region(header).iter().filter(|&&block| loops.contains(around, block));
        if by.is_none() && factor.unsigned_abs() < LEAP || blocks.any(is_long) || !Optimization::Prefetch.fires() {
            return;
        }
        let (base, bytes) = split_constant(self.source, address);
        for part in 0..self.lanes.parts() {
            let line = bytes.wrapping_add(shape.displacement(part << self.lanes.vector_bits)).div_euclid(LINE);
            if self.prefetched.len() < MOST_LINES && self.prefetched.insert((base, line)) {
                let (now, ahead) = (self.scalar(address, part), factor.wrapping_mul(ROUNDS_AHEAD));
                let by = by.map(|by| self.scalar(by, 0)).unwrap_or_else(|| self.out.int(Type::I64, 1));
                let by = self.out.resize(by, 64, true);
                let soon = self.out.offset(now, by, ahead);
                self.out.emit(Op::Prefetch, &[soon], &[]);
            }
        }
    }

    /// It is a guess, from the first term that moves.
    fn gain(&self, value: Value, header: Block, depth: u32) -> Option<Gain> {
        let source = self.source;
        if let Some(at) = source.blocks[header].params.iter().position(|&param| param == value) {
            // The latch only hands its parameters on.
            let latch = self.schedule.loops.loops[self.schedule.loops.headed_by(header)?].latches[0];
            return incoming(source, &self.schedule.cfg, latch, at).find_map(|next| {
                let InstData { op, args, .. } = source.source(next)?;
                let (step, scale) = match (op, &args[..]) {
                    (Op::Binary(BinaryOp::Add, _), &[own, step] | &[step, own]) if own == value => (step, 1),
                    (&Op::Offset { scale, .. }, &[own, step]) if own == value => (step, scale),
                    _ => return None,
                };
                self.times(Gain(scale, None), step, header)
            });
        }
        let InstData { op, args, .. } = source.source(value).filter(|_| depth > 0)?;
        let of = |at: usize| self.gain(args[at], header, depth - 1);
        let scaled = |Gain(factor, by): Gain, scale: i64| Gain(factor.wrapping_mul(scale), by);
        match *op {
            Op::Cast(CastOp::Trunc | CastOp::SExt | CastOp::ZExt, _) => of(0),
            Op::Binary(BinaryOp::Add, _) => of(0).or_else(|| of(1)),
            Op::Binary(BinaryOp::Mul, _) => (0..2).find_map(|at| self.times(of(at)?, args[1 - at], header)),
            Op::Binary(BinaryOp::Shl, _) => Some(scaled(of(0)?, 1 << (source.signed_of(args[1])? & 31))),
            Op::Offset { scale, .. } => of(0).or_else(|| Some(scaled(of(1)?, scale))),
            _ => None,
        }
    }

    fn times(&self, Gain(factor, by): Gain, value: Value, header: Block) -> Option<Gain> {
        if let Some(constant) = self.source.signed_of(value) {
            return Some(Gain(factor.wrapping_mul(constant), by));
        }
        let inside = self.schedule.region(header);
        let is_outside = match self.source.def(value) {
            ValueDef::Parameter(block) => !inside.contains(block),
            ValueDef::Result(inst) => !inside.iter().any(|&block| self.source.blocks[block].insts.contains(inst)),
            ValueDef::Constant(_) => false,
        };
        (by.is_none() && is_outside && self.shape(value).is_uniform()).then_some(Gain(factor, Some(value)))
    }
}
