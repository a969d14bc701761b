//! Code that is written in vectors, whole or component by component, as libraries of linear algebra and pixels do.

use super::{Generator, types::UINT};
use crate::marks;

impl Generator<'_> {
    pub fn components(&mut self) -> String {
        let (target, lanes) = (self.target(), self.pick(&[2, 2, 4, 4, 8]));
        let of = UINT.with_lanes(lanes);
        let index = self.pick(&["gid", "gid", "gid + j", "j", "in_uchar[gid] + j"]);
        let factor = self.pick(&["in_uint[j]", "in_uint[gid + j]", "a.s1", "(uint)key"]);
        let mut steps = String::new();
        for _ in 0..self.rng.u32(1..4) {
            steps += &marks::statement(&match self.rng.u32(..6) {
                0 | 1 => self.component_by_component(lanes, factor),
                2 => format!("total ^= {};", self.reshape("a", of, of)),
                3 => format!("if (a.s0 % 3u == 0) total += {};", self.reshape("total", of, of)),
                4 => format!("total += convert_{of}(vload{lanes}({index}, in_uchar));"),
                _ => format!("total = total * {factor} + a;"),
            });
        }
        // A second store may overlap the first.
        let store = |at| marks::statement(&format!("vstore{lanes}(total + {at}u, 0, stretches + gid * 16 + {at});"));
        let stores: String = (0..self.rng.u32(..3)).map(|_| store(self.pick(&[0, 0, 1, 4, 8]))).collect();
        let (rounds, last) = (self.pick(&["1", "3", "stride", "key % 6"]), lanes - 1);
        self.guarded(&format!(
            "{of} total = ({of})({target});\n\
             for (int j = 0; j < {rounds}; j++) {{\n{of} a = vload{lanes}({index}, in_uint);\n{steps}}}\n\
             {stores}{target} += total.s0 ^ total.s{last};"
        ))
    }

    /// Like operations on each component, of which one may differ.
    fn component_by_component(&mut self, lanes: usize, factor: &str) -> String {
        let (turn, odd) = (self.pick(&[0, 0, 1]), self.rng.usize(..4 * lanes));
        let update = |lane| {
            let operator = if lane == odd { "^=" } else { "+=" };
            format!("total.s{lane} {operator} a.s{} * {factor}; ", (lane + turn) % lanes)
        };
        (0..lanes).map(update).collect()
    }
}
