//! Nests of counted loops, each of which runs at least once.

use weft_ir::{BinaryOp, Block, Builder, Edge, Flags, Predicate, Terminator, Value};

/// Counts from `start` while below `end`.
#[derive(Clone, Copy)]
pub struct Counter {
    pub start: Value,
    pub stride: u32,
    pub end: Value,
}

pub struct Nest {
    /// For x, y and z: the head of the loop, unless it is known to run once.
    heads: [Option<Block>; 3],
    counters: [Counter; 3],
    pub positions: [Value; 3],
    /// An address that advances with each round of the innermost loop.
    pub cursor: Value,
    advance: i64,
}

impl Nest {
    /// Leaves the builder at the start of the body.
    pub fn open(out: &mut Builder, counters: [Counter; 3], cursor: Value, advance: u64) -> Self {
        let positions = counters.map(|counter| counter.start);
        let mut nest = Self { heads: [None; 3], counters, positions, cursor, advance: advance as i64 };
        for (dimension, counter) in counters.iter().enumerate().rev() {
            if out.function.signed_of(counter.end).is_none_or(|end| end > counter.stride.into()) {
                let (head, params) = out.add_block(&[out.type_of(counter.start), out.type_of(cursor)]);
                out.jump(head, &[counter.start, nest.cursor]);
                out.block = head;
                (nest.heads[dimension], nest.positions[dimension], nest.cursor) = (Some(head), params[0], params[1]);
            }
        }
        nest
    }

    /// Ends one path through the body, and leaves the builder after the loops.
    pub fn close(&self, out: &mut Builder) {
        let cursor = out.offset_by(self.cursor, self.advance);
        for ((head, counter), position) in self.heads.iter().zip(self.counters).zip(self.positions) {
            let Some(head) = *head else { continue };
            let stride = out.int(out.type_of(position), counter.stride.into());
            let flags = Flags::NO_SIGNED_WRAP.with(Flags::NO_UNSIGNED_WRAP);
            let next = out.binary_with(BinaryOp::Add, flags, position, stride);
            let (more, after) = (out.compare(Predicate::Slt, next, counter.end), out.function.add_block());
            out.terminate(Terminator::Branch(more, [Edge { block: head, args: vec![next, cursor] }, Edge::to(after)]));
            out.block = after;
        }
    }
}
