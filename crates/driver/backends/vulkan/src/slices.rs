//! Hands out a launch's groups a given number at a time, in order, as boxes that one dispatch each can run.

use weft_device::Run;

pub struct Slices<I> {
    boxes: I,
    current: [Run; 3],
    /// The groups of the current box that are handed out.
    taken: u64,
}

fn volume(runs: &[Run]) -> u64 {
    runs.iter().map(|run| u64::from(run.count)).product()
}

impl<I: Iterator<Item = [Run; 3]>> Slices<I> {
    pub fn new(boxes: I) -> Self {
        Self { boxes, current: [Run { first: 0, count: 0, size: 0 }; 3], taken: 0 }
    }

    /// The boxes that hold the next `count` groups.
    pub fn take(&mut self, mut count: u64) -> impl Iterator<Item = [Run; 3]> {
        std::iter::from_fn(move || {
            let part = if count == 0 { None } else { self.next_part(count) }?;
            count -= volume(&part);
            Some(part)
        })
    }

    /// Some of a row, some rows of a plane, or some planes.
    fn next_part(&mut self, most: u64) -> Option<[Run; 3]> {
        if self.taken == volume(&self.current) {
            self.current = self.boxes.next()?;
            self.taken = 0;
        }
        let strides = [0, 1, 2].map(|axis| volume(&self.current[..axis]));
        let cut_axis = strides.iter().rposition(|&stride| stride <= most && self.taken.is_multiple_of(stride))?;
        let mut part = self.current;
        for (axis, run) in part.iter_mut().enumerate().skip(cut_axis) {
            let whole = u64::from(run.count);
            let start = self.taken / strides[axis] % whole;
            run.first += start;
            run.count = if axis == cut_axis { (whole - start).min(most / strides[axis]) as u32 } else { 1 };
        }
        self.taken += volume(&part);
        Some(part)
    }
}

#[cfg(test)]
mod tests {
    use weft_device::Grid;

    use super::*;

    /// Each group's place and size.
    fn groups(boxes: impl Iterator<Item = [Run; 3]>) -> Vec<[(u64, u32); 3]> {
        let along = |run: Run| (run.first..run.first + u64::from(run.count)).map(move |id| (id, run.size));
        let within = |[xs, ys, zs]: [Run; 3]| {
            along(zs).flat_map(move |z| along(ys).flat_map(move |y| along(xs).map(move |x| [x, y, z])))
        };
        boxes.flat_map(within).collect()
    }

    #[test]
    fn slices_hold_every_group_once_and_in_order() {
        let grid = Grid { dimensions: 3, offset: [0; 3], global: [23, 9, 5], group: [2, 2, 1] };
        let all = groups(grid.dispatches([7; 3]));
        for count in 1..=all.len() {
            let mut slices = Slices::new(grid.dispatches([7; 3]));
            for expected in all.chunks(count) {
                assert_eq!(groups(slices.take(count as u64)), expected);
            }
        }
    }
}
