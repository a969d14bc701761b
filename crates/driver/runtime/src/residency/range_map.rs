//! A value for each byte of a buffer, kept by ranges.

use std::collections::BTreeMap;
use std::ops::Range;

pub struct RangeMap<T> {
    /// By the offset where a part starts. It ends where the next starts, and the first starts at 0.
    parts: BTreeMap<u64, T>,
    size: u64,
}

impl<T: Clone + PartialEq> RangeMap<T> {
    pub fn new(size: u64, value: T) -> Self {
        Self { parts: BTreeMap::from([(0, value)]), size }
    }

    /// The value of some bytes, if they lie in one part.
    pub fn covering(&mut self, bytes: &Range<u64>) -> Option<&mut T> {
        let (&start, value) = self.parts.range_mut(..bytes.end).next_back()?;
        (start <= bytes.start).then_some(value)
    }

    /// Calls `change` for each part of a range that is not empty, in order, and joins the parts that are then equal.
    pub fn update(&mut self, bytes: Range<u64>, mut change: impl FnMut(Range<u64>, &mut T)) {
        self.split(bytes.start);
        self.split(bytes.end);
        let mut parts = self.parts.range_mut(bytes.clone()).peekable();
        while let Some((&start, value)) = parts.next() {
            let end = parts.peek().map_or(bytes.end, |(next, _)| **next);
            change(start..end, value);
        }
        self.join(bytes);
    }

    fn split(&mut self, offset: u64) {
        if let Some((&start, value)) = self.parts.range(..=offset).next_back()
            && start < offset
            && offset < self.size
        {
            self.parts.insert(offset, value.clone());
        }
    }

    /// Removes each boundary between equal parts, within a range and at its ends.
    fn join(&mut self, bytes: Range<u64>) {
        let downwards = self.parts.range(..=bytes.end).rev();
        let boundaries = downwards.clone().zip(downwards.skip(1)).take_while(|((start, _), _)| **start >= bytes.start);
        let needless = boundaries.filter(|((_, above), (_, below))| above == below).map(|((&start, _), _)| start);
        for start in needless.collect::<Vec<_>>() {
            self.parts.remove(&start);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writes_split_a_range_and_join_it_again() {
        let mut map = RangeMap::new(100, 'h');
        map.update(20..40, |_, value| *value = 'd');
        map.update(40..100, |_, value| *value = 'd');
        assert_eq!(map.parts, [(0, 'h'), (20, 'd')].into());
        assert_eq!([map.covering(&(20..100)).copied(), map.covering(&(19..21)).copied()], [Some('d'), None]);
        let mut seen = Vec::new();
        map.update(0..30, |part, value| seen.push((part, std::mem::replace(value, 'd'))));
        assert_eq!(seen, [(0..20, 'h'), (20..30, 'd')]);
        assert_eq!(map.parts, [(0, 'd')].into());
    }
}
