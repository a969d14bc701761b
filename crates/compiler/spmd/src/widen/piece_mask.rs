//! The mask of a piece of memory, where only some lanes of a strided access are active.
//!
//! ```text
//! x = in[2 * id]; y = in[2 * id + 1], under m0 m1 m2 m3    =>    two loads, under m0 m0 m1 m1 and m2 m2 m3 m3
//! ```

use weft_ir::{BinaryOp, Type, Value};
use weft_optimizations::Optimization;

use super::{
    Widener,
    pattern::{AccessGroup, Pieces},
};
use crate::{analysis::Shape, lanes::Lanes};

/// For each element of the piece at `start`, a lane of each work-item that accesses it.
pub fn owners(group: &AccessGroup, shape: Shape, lanes: Lanes, start: i64, length: u32) -> Vec<Vec<u32>> {
    let mut owners = vec![Vec::new(); length as usize];
    for lane in 0..lanes.vector() {
        for offset in &group.offsets {
            let element = usize::try_from(shape.displacement(lane) / group.size() + offset - start).ok();
            let own = lane & !lanes.components();
            if let Some(owners) = element.and_then(|element| owners.get_mut(element)).filter(|it| !it.contains(&own)) {
                owners.push(own);
            }
        }
    }
    owners
}

impl Widener<'_> {
    /// The elements of a piece that some active lane accesses, if its pieces are masked.
    pub fn piece_mask(&mut self, group: &AccessGroup, shape: Shape, pieces: &Pieces, start: i64, mask: Value) -> Value {
        let ty = Type::BOOL.with_lanes(pieces.length);
        if !pieces.are_masked || self.out.is_ones(mask) {
            return self.out.int(ty, -1);
        }
        Optimization::MaskPieces.record();
        let owners = owners(group, shape, self.lanes, start, pieces.length);
        let idle = self.out.int(self.out.type_of(mask), 0);
        let mut needed = self.out.int(ty, 0);
        for rank in 0..owners.iter().map(Vec::len).max().unwrap_or(0) {
            let lane = |owners: &Vec<u32>| owners.get(rank).copied().unwrap_or(self.lanes.vector()) as i32;
            let active = self.out.shuffle(mask, idle, owners.iter().map(lane));
            needed = self.out.binary(BinaryOp::Or, needed, active);
        }
        needed
    }
}
