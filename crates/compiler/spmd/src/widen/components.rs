//! Operations on the lanes that belong to one work-item.
//!
//! ```text
//! y = components [1, 0] x, x    =>    y = shuffle [1, 0, 3, 2] x
//! ```

use weft_ir::{InstData, Type};

use super::{Parts, Widener};

impl Widener<'_> {
    /// It has strides, so it is kept as its value in the first lane.
    pub fn inner_lane(&mut self, inst: &InstData) {
        self.values[inst.results[0]] = Parts::from_elem(self.out.int(Type::I32, 0), 1);
    }

    pub fn components(&mut self, indices: &[i32], inst: &InstData) {
        let shape = self.shape(inst.results[0]);
        let length = indices.len() as i32;
        let vector = self.lanes.vector() as i32;
        let source_lane = |lane: i32| {
            let index = indices[(lane % length) as usize];
            index / length * vector + lane / length * length + index % length
        };
        let needed = if self.is_affine(shape) { 1 } else { vector };
        let parts = self.lanes.distinct_parts(shape.unknown);
        let emit = |part: u32| {
            let a = self.vector(inst.args[0], part);
            let b = self.vector(inst.args[1], part);
            self.out.shuffle(a, b, (0..needed).map(source_lane))
        };
        self.values[inst.results[0]] = parts.map(emit).collect();
    }
}
