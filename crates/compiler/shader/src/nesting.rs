//! Bounds the places at which a sub-group's work-items may be waiting at once to meet again.
//!
//! An Adreno keeps those on a stack that all the sub-groups of a core share, so the number limits the size of a group.

use cranelift_entity::SecondaryMap;
use weft_ir::{FunctionId, Op};

use crate::Translation;
use crate::structure::Statement;

/// A loop has one place at its end, and one at the end of each round.
const PER_LOOP: u32 = 2;

/// Without a barrier, a group's sub-groups need not all run at once.
pub fn is_limited(translation: &Translation) -> bool {
    let mut insts = translation.module.functions.values().flat_map(|function| function.insts.values());
    translation.request.features.has_branch_stack && insts.any(|inst| inst.op == Op::Barrier)
}

pub fn if_limited(translation: &Translation) -> Option<u32> {
    let mut nesting = Nesting { translation, of_function: SecondaryMap::new() };
    is_limited(translation).then(|| nesting.function(translation.kernel))
}

struct Nesting<'t, 'a> {
    translation: &'t Translation<'a>,
    of_function: SecondaryMap<FunctionId, Option<u32>>,
}

impl Nesting<'_, '_> {
    fn function(&mut self, id: FunctionId) -> u32 {
        let depth = self.of_function[id].unwrap_or_else(|| self.deepest(id, &self.translation.statements[id]));
        self.of_function[id] = Some(depth);
        depth
    }

    fn deepest(&mut self, id: FunctionId, statements: &[Statement]) -> u32 {
        statements.iter().map(|statement| self.statement(id, statement)).max().unwrap_or(0)
    }

    fn statement(&mut self, id: FunctionId, statement: &Statement) -> u32 {
        match statement {
            Statement::Run(block) => {
                let insts = self.translation.module.functions[id].insts_in(*block);
                let callees = insts.filter_map(|inst| if let Op::Call(callee) = inst.op { Some(callee) } else { None });
                callees.map(|callee| self.function(callee)).max().unwrap_or(0)
            }
            Statement::HeadFor(_) => 0,
            Statement::If(_, [then, otherwise]) => 1 + self.deepest(id, then).max(self.deepest(id, otherwise)),
            Statement::Guard(_, body) => 1 + self.deepest(id, body),
            Statement::Loop { body, .. } => PER_LOOP + self.deepest(id, body),
        }
    }
}
