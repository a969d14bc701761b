//! Sees the same bits as pieces of another size.
//!
//! ```text
//! x: i32 = bitcast (a: i16, b: i16)    =>    x = or (zext a), (shl (zext b), 16)
//! ```

use weft_ir::{BinaryOp, CastOp, Type, Value, Values};

use super::function::Lowerer;

impl Lowerer<'_, '_> {
    /// Joins integers of the given numbers of bits, lowest first, and cuts the whole into pieces of the other sizes.
    /// Bits beyond the end are zero.
    fn repack(&mut self, pieces: &[(Value, u32)], sizes: impl Iterator<Item = u32>) -> Values {
        let mut results = Values::new();
        let mut position = 0;
        for size in sizes {
            let width = self.legal_type(Type::int(size)).lane_bits().max(8);
            let mut result = self.builder.int(Type::int(width), 0);
            let mut start = 0;
            for &(piece, bits) in pieces {
                if start < position + size && position < start + bits {
                    let piece = self.extend(piece, bits, false, self.bits_in(piece).max(width));
                    let low = self.builder.immediate(BinaryOp::LShr, piece, position.saturating_sub(start).into());
                    let cut = self.builder.resize(low, width, false);
                    let placed = self.builder.immediate(BinaryOp::Shl, cut, start.saturating_sub(position).into());
                    result = self.join(result, placed);
                }
                start += bits;
            }
            results.push(self.narrow(result, size));
            position += size;
        }
        results
    }

    /// Integers of `from` bits as integers of `to` bits.
    pub(super) fn regroup(&mut self, values: &[Value], from: u32, to: u32) -> Values {
        let pieces: Vec<_> = values.iter().map(|&value| (value, from)).collect();
        self.repack(&pieces, (0..(values.len() as u32 * from).div_ceil(to)).map(|_| to))
    }

    /// The number of bits that each scalar of a value stands for.
    fn part_sizes(ty: Type) -> impl Iterator<Item = u32> {
        let bits = ty.lane_bits();
        (0..ty.lanes()).flat_map(move |_| (0..bits).step_by(64).map(move |start| (bits - start).min(64)))
    }

    /// Either type may be a pointer, or have more bits than the other.
    pub(super) fn bitcast(&mut self, parts: &[Value], from: Type, to: Type) -> Values {
        let as_bits = |(&part, size)| match from.space() {
            Some(_) => (self.builder.resize(part, 64, false), size),
            None => (self.as_integer(part), size),
        };
        let pieces: Vec<_> = parts.iter().zip(Self::part_sizes(from)).map(as_bits).collect();
        let legal = self.legal_type(to);
        let from_bits = |this: &mut Self, piece| match to.space() {
            Some(_) => this.builder.resize(piece, legal.lane_bits(), false),
            None if to.is_float() => this.builder.cast(CastOp::Bitcast, piece, legal),
            None => this.builder.resize(piece, legal.lane_bits(), false),
        };
        self.repack(&pieces, Self::part_sizes(to)).into_iter().map(|piece| from_bits(self, piece)).collect()
    }
}
