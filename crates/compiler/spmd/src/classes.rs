//! Disjoint sets of values.

use cranelift_entity::SecondaryMap;
use weft_ir::{Function, Value};

#[derive(Default)]
pub struct Classes {
    parent: SecondaryMap<Value, Option<Value>>,
}

impl Classes {
    /// The value that stands for this one's class.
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

    pub fn join(&mut self, a: Value, b: Value) {
        let (a, b) = (self.find(a), self.find(b));
        if a != b {
            self.parent[a] = Some(b);
        }
    }

    /// Joins each block parameter with those of its arguments that `joins` accepts.
    pub fn join_parameters(&mut self, function: &Function, joins: impl Fn(Value) -> bool) {
        for block in weft_ir::cfg::Cfg::new(function).order {
            for edge in function.blocks[block].terminator.edges() {
                let pairs = function.blocks[edge.block].params.iter().zip(&edge.args);
                pairs.filter(|&(_, &arg)| joins(arg)).for_each(|(&param, &arg)| self.join(param, arg));
            }
        }
    }
}
