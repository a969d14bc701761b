//! Chooses the loops to unroll.

use weft_abi::Effort;

use super::shape::Shape;
use crate::llvm::{Module, Opcode, Value};

/// A larger array would not fit in registers anyway.
const LARGEST_ARRAY: u64 = 1024;

const DISABLE: &str = "llvm.loop.unroll.disable";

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

#[derive(Default)]
pub struct Found {
    pub any: bool,
    pub any_chosen: bool,
}

/// Asks for the unrolling of each loop whose counter indexes a small private array, so that the array can live in
/// registers. The source's own hints stand. Other loops are left to LLVM's judgement, or rolled for a quick build.
pub fn choose(module: &Module, effort: Effort) -> Found {
    let mut found = Found::default();
    for function in module.functions().filter(|function| !function.is_declaration()) {
        let shape = Shape::of(function);
        if shape.loops.loops.is_empty() {
            continue;
        }
        found.any = true;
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
        for data in shape.loops.loops.values() {
            let latches: Vec<_> =
                data.latches.iter().map(|id| shape.blocks[id.as_u32() as usize].terminator()).collect();
            let mut hints = latches.iter().flat_map(|&latch| module.context().loop_hints(latch));
            if let Some(hint) = hints.find(|hint| hint.starts_with("llvm.loop.unroll")) {
                found.any_chosen |= hint != DISABLE;
            } else if headers.contains(&data.header) {
                module.context().set_loop_hint(&latches, "llvm.loop.unroll.enable", &[]);
                found.any_chosen = true;
            } else if effort == Effort::Quick {
                module.context().set_loop_hint(&latches, DISABLE, &[]);
            }
        }
    }
    found
}

/// Whether some cycle has several entries, as `goto` can make.
pub fn is_irreducible(module: &Module) -> bool {
    module.functions().any(|function| !function.is_declaration() && !Shape::of(function).loops.reducible)
}
