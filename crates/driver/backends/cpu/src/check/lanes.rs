//! The work-items of one callback, and their values.

use std::ops::Range;

use weft_abi::check::{LANES, Rows};

/// The row of the work-items' ids.
pub const ID: usize = 0;

#[derive(Clone, Copy)]
pub struct Lanes<'a> {
    pub rows: &'a Rows,
    /// A bit for each row that has only one value.
    pub uniform: u32,
    pub mask: u64,
}

impl Lanes<'_> {
    /// Those that call.
    pub fn active(self) -> impl Iterator<Item = usize> + use<> {
        let mut left = self.mask;
        std::iter::from_fn(move || {
            let lane = (left != 0).then(|| left.trailing_zeros() as usize)?;
            left &= left - 1;
            Some(lane)
        })
    }

    #[inline(always)]
    pub fn value(self, row: usize, lane: usize) -> u64 {
        let varying = if self.uniform >> row & 1 == 1 { 0 } else { LANES - 1 };
        self.rows[row][lane & varying]
    }

    /// Those that have this value in a row, as the first of them has.
    pub fn with(self, row: usize, value: u64) -> Self {
        if self.uniform >> row & 1 == 1 {
            return self;
        }
        let alike = self.active().filter(|&lane| self.value(row, lane) == value);
        Self { mask: alike.fold(0, |mask, lane| mask | 1 << lane), ..self }
    }

    /// The lanes and the first one's value, if they are neighbours whose values in a row rise by `step`.
    #[inline]
    pub fn consecutive(self, row: usize, step: u64) -> Option<(Range<usize>, u64)> {
        let run = self.mask.trailing_zeros() as usize..LANES - self.mask.leading_zeros() as usize;
        let has_run = self.uniform >> row & 1 == 0 && self.mask.count_ones() as usize == run.len();
        let values = self.rows[row].get(run.clone()).filter(|_| has_run)?;
        let pairs = values.iter().zip(&values[1..]);
        let differences = pairs.fold(0, |all, (value, next)| all | next.wrapping_sub(*value) ^ step);
        (differences == 0).then(|| (run, values[0]))
    }

    /// A lane's first values after its id.
    #[inline(always)]
    pub fn values<const COUNT: usize>(self, lane: usize) -> [u64; COUNT] {
        std::array::from_fn(|row| self.value(row + 1, lane))
    }

    /// Their local linear ids, at a site that follows its group.
    pub fn items(self) -> impl Iterator<Item = usize> {
        self.active().map(move |lane| self.value(ID, lane) as usize)
    }
}
