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
        Self { whole, size, counts: [0, 1, 2].map(|axis| (whole.end[axis] - whole.start[axis]).div_ceil(size[axis])) }
    }

    pub fn count(&self) -> u64 {
        self.counts.iter().product()
    }

    /// At most five boxes: the rest of a row, the rest of a slice, whole slices, whole rows and the start of a row.
    pub fn boxes(&self, mut run: ops::Range<u64>) -> impl Iterator<Item = Range> {
        let [columns, rows, _] = self.counts;
        std::iter::from_fn(move || {
            let left = run.end.checked_sub(run.start).filter(|&left| left > 0)?;
            let x = run.start % columns;
            let row = run.start / columns;
            let y = row % rows;
            let z = row / rows;
            let counts = if x > 0 || left < columns {
                [left.min(columns - x), 1, 1]
            } else if y > 0 || left < columns * rows {
                [columns, (left / columns).min(rows - y), 1]
            } else {
                [columns, rows, left / (columns * rows)]
            };
            run.start += counts[0] * counts[1] * counts[2];
            let mut found = Range::default();
            for (axis, first) in [x, y, z].into_iter().enumerate() {
                found.start[axis] = self.whole.start[axis] + first * self.size[axis];
                let end = found.start[axis].saturating_add(counts[axis] * self.size[axis]);
                found.end[axis] = end.min(self.whole.end[axis]);
            }
            Some(found)
        })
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
