//! Cuts a box of bytes into chunks that each fit a payload. Both sides cut alike.

use weft_device::{Place, Side, Transfer};

use crate::protocol::PAYLOAD_LIMIT;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Chunk {
    origin: [u64; 3],
    pub extent: [u64; 3],
    pub is_last: bool,
}

#[derive(Clone, Debug)]
pub struct Chunks {
    whole: [u64; 3],
    /// The extent of a chunk that no edge cuts.
    step: [u64; 3],
    next: Option<[u64; 3]>,
}

impl Chunks {
    pub fn of(whole: [u64; 3]) -> Self {
        let mut room = PAYLOAD_LIMIT as u64;
        let step = whole.map(|size| {
            let step = size.clamp(1, room);
            room = if step == size { room / step } else { 1 };
            step
        });
        Self { whole, step, next: Some([0; 3]) }
    }

    pub fn is_done(&self) -> bool {
        self.next.is_none()
    }
}

impl Iterator for Chunks {
    type Item = Chunk;

    fn next(&mut self) -> Option<Chunk> {
        let origin = self.next?;
        let extent = [0, 1, 2].map(|axis| self.step[axis].min(self.whole[axis] - origin[axis]));
        self.next = (0..3).find(|&axis| origin[axis] + extent[axis] < self.whole[axis]).map(|axis| {
            let mut next = origin;
            next[..axis].fill(0);
            next[axis] += extent[axis];
            next
        });
        Some(Chunk { origin, extent, is_last: self.is_done() })
    }
}

impl Chunk {
    pub fn size(&self) -> usize {
        self.extent.iter().product::<u64>() as usize
    }

    /// Where the chunk lies, given where the whole box does.
    pub fn within(&self, whole: Side) -> Side {
        let [x, y, z] = self.origin;
        Side { start: whole.start.offset(x + y * whole.row_pitch + z * whole.slice_pitch), ..whole }
    }

    /// The chunk's address, if it has no gaps in that box.
    pub fn dense_address(&self, whole: Side) -> Option<u64> {
        let side = self.within(whole);
        (Transfer::new(side, side, self.extent).extent[1..] == [1, 1]).then_some(side.start.address())
    }
}

/// A box without gaps in this process.
pub fn packed(start: *const u8, [width, rows, _]: [u64; 3]) -> Side {
    Side { start: Place::Host(start as u64), row_pitch: width, slice_pitch: width * rows }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn chunks_fit_a_payload_and_cover_a_box_in_order() {
        for whole in [[1, 1, 1], [600_000, 2, 2], [1000, 700, 2], [100, 100, 70], [PAYLOAD_LIMIT as u64, 3, 1]] {
            let side = packed(std::ptr::null(), whole);
            let mut covered = 0;
            for chunk in Chunks::of(whole) {
                assert!(chunk.size() <= PAYLOAD_LIMIT);
                assert_eq!(chunk.dense_address(side), Some(covered));
                covered += chunk.size() as u64;
                assert_eq!(chunk.is_last, covered == whole.iter().product());
            }
            assert_eq!(covered, whole.iter().product());
        }
    }
}
