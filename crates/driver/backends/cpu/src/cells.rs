//! Cuts a box into cells that are numbered row by row, and turns a run of them back into a few boxes.

use std::ops;

use weft_abi::cpu::Range;

#[derive(Clone, Copy, Debug)]
pub struct Cells {
    whole: Range,
    /// The cells at the far edges may be smaller.
    size: [u64; 3],
    counts: [u64; 3],
}

impl Cells {
    pub fn new(whole: Range, size: [u64; 3]) -> Self {
        let count = |axis: usize| match whole.end[axis] - whole.start[axis] {
            1 => 1,
            extent => extent.div_ceil(size[axis]),
        };
        Self { whole, size, counts: [count(0), count(1), count(2)] }
    }

    pub fn count(&self) -> u64 {
        self.counts.iter().product()
    }

    /// The divisions would show in the cost of a short launch, which mostly has one row.
    #[inline]
    fn position(&self, cell: u64) -> [u64; 3] {
        let [columns, rows, _] = self.counts;
        if cell < columns {
            return [cell, 0, 0];
        }
        let row = cell / columns;
        [cell % columns, row % rows, row / rows]
    }

    /// At most five boxes: the rest of a row, the rest of a slice, whole slices, whole rows and the start of a row.
    pub fn boxes(&self, run: ops::Range<u64>) -> Boxes<'_> {
        Boxes { cells: self, run }
    }
}

pub struct Boxes<'a> {
    cells: &'a Cells,
    run: ops::Range<u64>,
}

impl Iterator for Boxes<'_> {
    type Item = Range;

    #[inline(always)]
    fn next(&mut self) -> Option<Range> {
        let cells = self.cells;
        let [columns, rows, _] = cells.counts;
        let left = self.run.end.checked_sub(self.run.start).filter(|&left| left > 0)?;
        let [x, y, z] = cells.position(self.run.start);
        let counts = if x > 0 || left < columns {
            [left.min(columns - x), 1, 1]
        } else if left == columns {
            [columns, 1, 1]
        } else if y > 0 || left < columns * rows {
            [columns, (left / columns).min(rows - y), 1]
        } else {
            [columns, rows, left / (columns * rows)]
        };
        self.run.start += counts[0] * counts[1] * counts[2];
        let mut found = Range::default();
        for (axis, first) in [x, y, z].into_iter().enumerate() {
            found.start[axis] = cells.whole.start[axis] + first * cells.size[axis];
            let end = found.start[axis].saturating_add(counts[axis] * cells.size[axis]);
            found.end[axis] = end.min(cells.whole.end[axis]);
        }
        Some(found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn points(Range { start, end }: Range) -> impl Iterator<Item = [u64; 3]> {
        let row = move |y, z| (start[0]..end[0]).map(move |x| [z, y, x]);
        (start[2]..end[2]).flat_map(move |z| (start[1]..end[1]).flat_map(move |y| row(y, z)))
    }

    #[test]
    fn any_three_runs_cover_the_box_once() {
        let whole = Range { start: [2, 1, 3], end: [12, 6, 7] };
        let cells = Cells::new(whole, [4, 2, 1]);
        assert_eq!(cells.count(), 36);
        for first in 0..=36 {
            for second in first..=36 {
                assert!(cells.boxes(first..second).count() <= 5);
                let runs = [0..first, first..second, second..36];
                let mut covered: Vec<_> = runs.into_iter().flat_map(|run| cells.boxes(run)).flat_map(points).collect();
                covered.sort_unstable();
                assert!(covered.into_iter().eq(points(whole)));
            }
        }
    }
}
