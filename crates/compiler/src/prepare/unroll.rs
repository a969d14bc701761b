//! Finds the loops whose unrolling would let a private array live in registers.

use super::shape::Shape;
use crate::llvm::{Module, Opcode, Value};

/// A larger array would not fit in registers anyway.
const LARGEST_ARRAY: u64 = 1024;

impl<'c> Shape<'c> {
    /// Adds the headers of the loops whose counters `value` is computed from.
    fn find_counters(&self, value: Value<'c>, depth: u32, headers: &mut Vec<weft_ir::Block>) {
        match value.opcode() {
            Some(Opcode::LLVMPHI) => {
                let block = self.ids[&value.block()];
                if self.loops.headed_by(block).is_some() && !headers.contains(&block) {
                    headers.push(block);
                    value.operands().for_each(|used| self.find_counters(used, depth.saturating_sub(1), headers));
                }
            }
            None | Some(Opcode::LLVMLoad | Opcode::LLVMCall) => {}
            Some(_) if depth > 0 => value.operands().for_each(|used| self.find_counters(used, depth - 1, headers)),
            Some(_) => {}
        }
    }
}

pub struct Hints {
    pub has_loops: bool,
}

/// Asks for the unrolling of each loop whose counter indexes a small private array, unless the source says otherwise.
pub fn mark_loops_over_private_arrays(module: &Module) -> Hints {
    let mut has_loops = false;
    for function in module.functions().filter(|function| !function.is_declaration()) {
        let shape = Shape::of(function);
        if shape.loops.loops.is_empty() {
            continue;
        }
        has_loops = true;
        let is_small_array = |slot: &Value| {
            slot.opcode() == Some(Opcode::LLVMAlloca) && module.size_of(slot.allocated_type()) <= LARGEST_ARRAY
        };
        let mut addresses: Vec<_> = shape.blocks[0].instructions().filter(is_small_array).collect();
        let mut headers = Vec::new();
        while let Some(address) = addresses.pop() {
            for user in address.users().filter(|user| user.opcode() == Some(Opcode::LLVMGetElementPtr)) {
                user.operands().skip(1).for_each(|index| shape.find_counters(index, 6, &mut headers));
                addresses.push(user);
            }
        }
        for data in shape.loops.loops.values().filter(|data| headers.contains(&data.header)) {
            let latches: Vec<_> =
                data.latches.iter().map(|id| shape.blocks[id.as_u32() as usize].terminator()).collect();
            let hints = latches.iter().flat_map(|&latch| module.context().loop_hints(latch));
            if !hints.into_iter().any(|hint| hint.starts_with("llvm.loop.unroll")) {
                module.context().set_loop_hint(&latches, "llvm.loop.unroll.enable", &[]);
            }
        }
    }
    Hints { has_loops }
}

/// Whether some cycle has several entries, as `goto` can make.
pub fn is_irreducible(module: &Module) -> bool {
    module.functions().any(|function| !function.is_declaration() && !Shape::of(function).loops.reducible)
}
