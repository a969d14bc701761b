//! A union-find structure over values.

use cranelift_entity::SecondaryMap;
use weft_ir::{Function, Value};

#[derive(Default)]
pub struct UnionFind {
    parent: SecondaryMap<Value, Option<Value>>,
}

impl UnionFind {
    /// The representative of this value's class.
    pub fn find(&mut self, value: Value) -> Value {
        let mut root = value;
        while let Some(above) = self.parent[root] {
            root = above;
        }
        let mut at = value;
        while at != root {
            at = self.parent[at].replace(root).unwrap_or(root);
        }
        root
    }

    pub fn union(&mut self, a: Value, b: Value) {
        let a = self.find(a);
        let b = self.find(b);
        if a != b {
            self.parent[a] = Some(b);
        }
    }

    /// Unites each block parameter with those of its arguments that `accepts` picks.
    pub fn union_parameters(&mut self, function: &Function, accepts: impl Fn(Value) -> bool) {
        for block in weft_ir::cfg::Cfg::new(function).order {
            for edge in function.blocks[block].terminator.edges() {
                let pairs = function.blocks[edge.block].params.iter().zip(&edge.args);
                pairs.filter(|&(_, &arg)| accepts(arg)).for_each(|(&param, &arg)| self.union(param, arg));
            }
        }
    }
}
