//! Shapes: how a value changes from lane to lane.

use crate::lanes::Lanes;

const BITS: usize = Lanes::MAX_BITS as usize;

/// In lane `l` the value is `base(l & unknown) + Σ strides[b]`, summed over the bits `b` of `l`, modulo its width.
///
/// Describing each bit of the lane's index apart covers uniform and consecutive values, rows packed into one vector,
/// `id & 3` and `id >> 2`, and values that a two-dimensional tile shares along one side. A shape holds in every lane,
/// inactive ones included.
///
/// | Value, in 8 lanes from an `id` that is a multiple of 8 | `strides` | `unknown` |
/// |---|---|---|
/// | `n` | 0, 0, 0 | none |
/// | `id` | 1, 2, 4 | none |
/// | `id >> 1` | 0, 1, 2 | none |
/// | `table[id >> 2]` | 0, 0, 0 | `0b100` |
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shape {
    /// The index bits on which the value depends in no known way. Their strides are 0.
    pub unknown: u32,
    strides: [i32; BITS],
    /// The base is `known_value` modulo `2^known_count`.
    known_count: u32,
    known_value: u64,
}

fn low_bits(value: u64, count: u32) -> u64 {
    if count >= 64 { value } else { value & ((1 << count) - 1) }
}

fn sign_extend(value: i64, width: u32) -> i64 {
    value << (64 - width) >> (64 - width)
}

impl Shape {
    pub const UNIFORM: Self = Self::varying(0);

    /// Depends on these index bits, in no known way.
    pub const fn varying(unknown: u32) -> Self {
        Self { unknown, strides: [0; BITS], known_count: 0, known_value: 0 }
    }

    pub fn constant(value: u64, width: u32) -> Self {
        Self { known_count: width, known_value: low_bits(value, width), ..Self::UNIFORM }
    }

    /// Grows by `step` with the number that `count` index bits from `first` on spell, from a multiple of `2^aligned`.
    pub fn linear(first: u32, count: u32, step: i32, aligned: u32) -> Self {
        let mut shape = Self { known_count: aligned, ..Self::UNIFORM };
        (0..count).for_each(|bit| shape.strides[(first + bit) as usize] = step << bit);
        shape
    }

    /// The index bits that have a stride.
    pub fn strided(&self) -> u32 {
        (0..BITS).map(|bit| u32::from(self.strides[bit] != 0) << bit).sum()
    }

    /// The index bits on which the value depends at all.
    pub fn varies(&self) -> u32 {
        self.unknown | self.strided()
    }

    pub fn is_uniform(&self) -> bool {
        self.varies() == 0
    }

    /// Whether the lanes of each part are all equal.
    pub fn is_uniform_in_part(&self, lanes: Lanes) -> bool {
        self.varies() & lanes.within_part() == 0
    }

    /// Whether the lanes of each part follow from its first by the strides alone.
    pub fn is_affine(&self, lanes: Lanes) -> bool {
        self.unknown & lanes.within_part() == 0
    }

    /// What the strides add in a lane.
    pub fn displacement(&self, lane: u32) -> i64 {
        (0..BITS).filter(|bit| lane >> bit & 1 == 1).map(|bit| i64::from(self.strides[bit])).sum()
    }

    /// A bound on the difference that the strides make between two lanes.
    pub fn spread(&self) -> u64 {
        self.strides.iter().map(|stride| u64::from(stride.unsigned_abs())).sum()
    }

    /// The low bits that are zero in every lane.
    pub fn trailing_zeros(&self) -> u32 {
        let strides = self.strides.iter().map(|&stride| i64::from(stride).trailing_zeros());
        strides.fold(self.known_value.trailing_zeros().min(self.known_count), u32::min)
    }

    /// The same, with a base that is `value` modulo `2^known_count`.
    pub fn with_known(mut self, known_count: u32, value: u64) -> Self {
        self.known_count = known_count;
        self.known_value = low_bits(value, known_count);
        self
    }

    /// Gives up the strides of these index bits.
    pub fn drop_strides(mut self, bits: u32) -> Self {
        let mut known_count = self.known_count;
        for bit in (0..BITS).filter(|bit| bits >> bit & 1 == 1) {
            known_count = known_count.min(i64::from(self.strides[bit]).trailing_zeros());
            self.strides[bit] = 0;
        }
        self.unknown |= bits;
        self.with_known(known_count, self.known_value)
    }

    /// The lattice's meet: what holds for both.
    pub fn meet(self, other: Self) -> Self {
        let differ: u32 = (0..BITS).map(|bit| u32::from(self.strides[bit] != other.strides[bit]) << bit).sum();
        let unknown = self.unknown | other.unknown | differ;
        let a = self.drop_strides(unknown);
        let b = other.drop_strides(unknown);
        let agreeing = (a.known_value ^ b.known_value).trailing_zeros();
        a.with_known(a.known_count.min(b.known_count).min(agreeing), a.known_value)
    }

    /// Replaces each stride, modulo `2^width`. One that is then too large becomes unknown.
    fn map_strides(mut self, width: u32, stride: impl Fn(usize, i64) -> i64) -> Self {
        let mut known_count = self.known_count.min(width);
        for bit in 0..BITS {
            let wide = sign_extend(stride(bit, self.strides[bit].into()), width);
            self.strides[bit] = i32::try_from(wide).unwrap_or_else(|_| {
                self.unknown |= 1 << bit;
                known_count = known_count.min(wide.trailing_zeros());
                0
            });
        }
        self.with_known(known_count, self.known_value)
    }

    pub fn truncate(self, width: u32) -> Self {
        self.map_strides(width, |_, stride| stride)
    }

    pub fn add(self, other: Self, width: u32) -> Self {
        let unknown = self.unknown | other.unknown;
        let a = self.drop_strides(unknown);
        let b = other.drop_strides(unknown);
        let sum = a.with_known(a.known_count.min(b.known_count), a.known_value.wrapping_add(b.known_value));
        sum.map_strides(width, |bit, stride| stride + i64::from(b.strides[bit]))
    }

    pub fn scale(self, factor: i64, width: u32) -> Self {
        let known_count = (self.known_count + factor.trailing_zeros()).min(width);
        let product = self.with_known(known_count, self.known_value.wrapping_mul(factor as u64));
        product.map_strides(width, |_, stride| stride.wrapping_mul(factor))
    }

    /// Applies a function to the low bits of each lane, for an operation that treats them apart from the high bits.
    ///
    /// The value is read as `high * 2^k + small`, for the largest `k` up to `limit` that is known, where only `small`
    /// changes with the strides. `apply` gets `small` and `k`. Returns the shape of its results, and `k`.
    pub fn map_low_bits(mut self, limit: u32, apply: impl Fn(u64, u32) -> u64) -> (Self, u32) {
        self = self.with_known(self.known_count.min(limit).min(62), self.known_value);
        // Strides are given up, the largest first, until no lane carries into `high` or borrows from it.
        loop {
            let extreme = |sign: i32| {
                let strides = self.strides.iter().filter(|stride| stride.signum() == sign);
                self.known_value as i64 + strides.map(|&stride| i64::from(stride)).sum::<i64>()
            };
            if extreme(-1) >= 0 && extreme(1) < 1 << self.known_count {
                break;
            }
            let largest = (0..BITS).max_by_key(|&bit| self.strides[bit].unsigned_abs()).unwrap_or(0);
            self = self.drop_strides(1 << largest);
        }
        let strided = self.strided();
        let split = self.known_count;
        let lanes = || (0..=strided).filter(move |lane| lane & !strided == 0);
        let mut table = [0; 1 << BITS];
        for lane in lanes() {
            table[lane as usize] = apply(self.known_value.wrapping_add_signed(self.displacement(lane)), split);
        }
        // An index bit keeps a stride if setting it changes the result by the same amount in every lane.
        let mut result = Self { known_count: 64, known_value: table[0], ..Self::varying(self.unknown) };
        for bit in (0..BITS).filter(|bit| strided >> bit & 1 == 1) {
            let step = |lane: u32| table[lane as usize | 1 << bit].wrapping_sub(table[lane as usize]) as i64;
            let steps = || lanes().filter(|lane| lane >> bit & 1 == 0).map(step);
            match i32::try_from(step(0)) {
                Ok(stride) if steps().all(|other| other == step(0)) => result.strides[bit] = stride,
                _ => {
                    result.unknown |= 1 << bit;
                    result.known_count = steps().map(i64::trailing_zeros).fold(result.known_count, u32::min);
                }
            }
        }
        (result.with_known(result.known_count, result.known_value), split)
    }

    /// Keeps what is known of at most `count` low bits.
    pub fn limit_known(self, count: u32) -> Self {
        self.with_known(self.known_count.min(count), self.known_value)
    }

    /// How many low bits of the base are known, and those bits.
    pub fn known_bits(&self) -> (u32, u64) {
        (self.known_count, self.known_value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ID: fn() -> Shape = || Shape::linear(0, 4, 1, 4);

    #[test]
    fn masking_and_shifting_an_aligned_id_keeps_strides() {
        assert_eq!(ID().map_low_bits(31, |small, _| small & 3).0.strides[..4], [1, 2, 0, 0]);
        assert_eq!(ID().map_low_bits(31, |small, _| small >> 2).0.strides[..4], [0, 0, 1, 2]);
        assert_eq!(ID().map_low_bits(31, |small, _| small ^ 1).0.strides[..4], [-1, 2, 4, 8]);
    }

    #[test]
    fn a_carry_into_unknown_bits_loses_strides() {
        let shifted = ID().add(Shape::constant(1, 32), 32);
        assert_eq!(shifted.map_low_bits(31, |small, _| small >> 2).0.unknown, 0b1111);
    }

    #[test]
    fn a_meet_keeps_the_strides_that_agree() {
        let met = ID().meet(Shape::linear(0, 2, 1, 4));
        assert_eq!((met.unknown, met.strided(), met.known_count), (0b1100, 0b0011, 2));
    }
}
