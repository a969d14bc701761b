//! Finds the branches that a sub-group takes as one, and so needs no vote on.
//!
//! A value is uniform if the lanes that come to it together all have the same. That holds for constants, arguments and
//! the sizes and ids of groups, for arithmetic on uniform values, and for a loop's counters. It does not hold outside
//! the loop that computes a value, since lanes may leave in different rounds.

use rustc_hash::FxHashSet;
use weft_import::Primitive;
use weft_ir::Query;
use weft_llvm::{Block, ControlFlow, Opcode, Value};

pub struct Uniformity<'a, 'c> {
    flow: &'a ControlFlow<'c>,
    varying: FxHashSet<Value<'c>>,
}

impl<'a, 'c> Uniformity<'a, 'c> {
    pub fn of(flow: &'a ControlFlow<'c>) -> Self {
        let mut this = Self { flow, varying: FxHashSet::default() };
        let mut pending: Vec<_> = flow.blocks.iter().flat_map(|block| block.instructions()).collect();
        while let Some(instruction) = pending.pop() {
            if !this.varying.contains(&instruction) && !this.keeps_uniform(instruction) {
                this.varying.insert(instruction);
                pending.extend(instruction.users());
            }
        }
        this
    }

    /// Of a block that ends in a conditional branch or a switch.
    pub fn of_branch(&self, block: Block<'c>) -> bool {
        self.is_uniform_in(block.terminator().operand(0), block)
    }

    fn is_uniform_in(&self, value: Value<'c>, block: Block<'c>) -> bool {
        let ControlFlow { loops, .. } = self.flow;
        if value.opcode().is_none() {
            return true;
        }
        let home = loops.of(self.flow.block_of(value));
        !self.varying.contains(&value) && home.is_none_or(|home| loops.contains(home, self.flow.id(block)))
    }

    fn keeps_uniform(&self, instruction: Value<'c>) -> bool {
        use Opcode::*;
        let ControlFlow { loops, cfg, .. } = self.flow;
        let block = instruction.block();
        let depends_only_on_operands = match instruction.opcode() {
            Some(LLVMAdd | LLVMSub | LLVMMul | LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem) => true,
            Some(LLVMShl | LLVMLShr | LLVMAShr | LLVMAnd | LLVMOr | LLVMXor) => true,
            Some(LLVMICmp | LLVMSelect | LLVMTrunc | LLVMZExt | LLVMSExt) => true,
            // Any other phi depends on the path that a lane took.
            Some(LLVMPHI) => {
                let id = self.flow.id(block);
                loops.headed_by(id).is_some() && cfg.predecessors[id].len() == 2
            }
            Some(LLVMCall) => match Primitive::called_by(instruction) {
                Some(Primitive::Query(Query::GlobalId(_) | Query::LocalId(_) | Query::SubGroupLocalId)) => false,
                primitive => matches!(primitive, Some(Primitive::Query(_))),
            },
            _ => false,
        };
        depends_only_on_operands && instruction.operands().all(|operand| self.is_uniform_in(operand, block))
    }
}
