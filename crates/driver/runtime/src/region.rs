//! A box of bytes inside a memory object.

use std::ops::Range;

use weft_device::{Place, Side};

/// Its last byte has an offset that fits 64 bits, and its rows do not overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Region {
    pub offset: u64,
    pub row_pitch: u64,
    pub slice_pitch: u64,
    /// Bytes in a row, rows in a slice, and slices.
    pub extent: [u64; 3],
}

impl Region {
    pub fn linear(offset: u64, size: u64) -> Self {
        Self { offset, row_pitch: size, slice_pitch: size, extent: [size, 1, 1] }
    }

    /// The box at `origin`, which counts bytes, rows and slices. `None` if it ends beyond 64 bits.
    pub fn at(origin: [u64; 3], extent: [u64; 3], row_pitch: u64, slice_pitch: u64) -> Option<Self> {
        let offset_of =
            |[x, y, z]: [u64; 3]| x.checked_add(y.checked_mul(row_pitch)?)?.checked_add(z.checked_mul(slice_pitch)?);
        let offset = offset_of(origin)?;
        offset.checked_add(offset_of([extent[0], extent[1] - 1, extent[2] - 1])?)?;
        Some(Self { offset, row_pitch, slice_pitch, extent })
    }

    /// From its first byte to its last.
    pub fn bytes(&self) -> Range<u64> {
        let [width, rows, slices] = self.extent;
        self.offset..self.offset + (slices - 1) * self.slice_pitch + (rows - 1) * self.row_pitch + width
    }

    /// Whether it has no gaps.
    pub fn is_dense(&self) -> bool {
        self.bytes().end - self.offset == self.extent.iter().product()
    }

    /// All the bytes from its first to its last.
    pub fn with_gaps(&self) -> Self {
        Self::linear(self.offset, self.bytes().end - self.offset)
    }

    /// Its bytes as rising ranges: one for each row, or one in all if it has no gaps.
    pub fn runs(&self) -> impl Iterator<Item = Range<u64>> {
        let region = if self.is_dense() { self.with_gaps() } else { *self };
        region.side(Place::Device(0)).rows(region.extent).map(move |start| start..start + region.extent[0])
    }

    pub fn moved(self, bytes: u64) -> Self {
        Self { offset: self.offset + bytes, ..self }
    }

    /// The region in an object that starts at `base`.
    pub fn side(&self, base: Place) -> Side {
        Side { start: base.offset(self.offset), row_pitch: self.row_pitch, slice_pitch: self.slice_pitch }
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let ours = self.bytes();
        let theirs = other.bytes();
        if ours.end <= theirs.start || theirs.end <= ours.start {
            return false;
        }
        // The rows of each rise, so one pass over both finds any that meet.
        let rows = |region: &Self| region.side(Place::Device(0)).rows(region.extent).peekable();
        let mut ours = rows(self);
        let mut theirs = rows(other);
        while let (Some(&our), Some(&their)) = (ours.peek(), theirs.peek()) {
            if our + self.extent[0] <= their {
                ours.next();
            } else if their + other.extent[0] <= our {
                theirs.next();
            } else {
                return true;
            }
        }
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn square(x: u64, y: u64) -> Region {
        Region::at([x, y, 0], [4, 4, 1], 16, 256).unwrap()
    }

    #[test]
    fn boxes_side_by_side_do_not_overlap() {
        assert!(!square(0, 0).overlaps(&square(4, 1)));
        assert!(square(0, 0).overlaps(&square(3, 3)));
        assert!(!square(0, 0).overlaps(&square(3, 4)));
    }

    #[test]
    fn a_box_that_ends_beyond_64_bits_is_refused() {
        assert_eq!(Region::at([0, u64::MAX / 16, 0], [4, 4, 1], 16, 256), None);
    }
}
