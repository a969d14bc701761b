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
    /// For x, y and z: the header of the loop, unless it is known to run once.
    headers: [Option<Block>; 3],
    counters: [Counter; 3],
    pub positions: [Value; 3],
    /// An address that advances with each iteration of the innermost loop.
    pub cursor: Value,
    advance: i64,
}

impl Nest {
    /// Leaves the builder at the start of the body.
    pub fn open(out: &mut Builder, counters: [Counter; 3], cursor: Value, advance: u64) -> Self {
        let positions = counters.map(|counter| counter.start);
        let mut nest = Self { headers: [None; 3], counters, positions, cursor, advance: advance as i64 };
        for (dimension, counter) in counters.iter().enumerate().rev() {
            let may_repeat = out.function.signed_of(counter.end).is_none_or(|end| end > counter.stride.into());
            if may_repeat {
                let (header, params) = out.add_block(&[out.type_of(counter.start), out.type_of(cursor)]);
                out.jump(header, &[counter.start, nest.cursor]);
                out.block = header;
                nest.headers[dimension] = Some(header);
                nest.positions[dimension] = params[0];
                nest.cursor = params[1];
            }
        }
        nest
    }

    /// Ends one path through the body, and leaves the builder after the loops.
    pub fn close(&self, out: &mut Builder) {
        let cursor = out.offset_by(self.cursor, self.advance);
        for ((header, counter), position) in self.headers.iter().zip(self.counters).zip(self.positions) {
            let Some(header) = *header else { continue };
            let stride = out.int(out.type_of(position), counter.stride.into());
            let flags = Flags::NO_SIGNED_WRAP.with(Flags::NO_UNSIGNED_WRAP);
            let next = out.binary_with_flags(BinaryOp::Add, flags, position, stride);
            let more = out.compare(Predicate::Slt, next, counter.end);
            let after = out.function.add_block();
            out.terminate(Terminator::Branch(
                more,
                [Edge { block: header, args: vec![next, cursor] }, Edge::to(after)],
            ));
            out.block = after;
        }
    }
}
