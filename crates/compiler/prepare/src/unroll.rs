//! Chooses the loops to unroll.

use weft_abi::Effort;
use weft_llvm::{Module, Opcode, Value, space};
use weft_optimizations::Optimization;

use super::shape::Shape;

/// A larger array would not fit in registers anyway.
const LARGEST_ARRAY: u64 = 1024;

/// The bytes that a GPU's thread loads at once.
const WIDEST_LOAD: u64 = 16;
/// About a thread's share of a GPU's first cache.
const CACHE_SHARE: u64 = 128;

/// Instructions beside which a loop's counter and branch cost little.
const LONG_BODY: usize = 16;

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

/// Whether a pass of a loop loads many vectors that a GPU takes in parts. Were the loop unrolled, the assembler would
/// save registers by loading the first part of each, then the second, and so fetch every cache line several times.
pub fn streams_wide_vectors<'c>(module: &Module, body: impl Iterator<Item = Value<'c>>) -> bool {
    let loads = body.filter(|instruction| {
        instruction.opcode() == Some(Opcode::LLVMLoad)
            && instruction.operand(0).type_of().space() == Some(space::GLOBAL)
    });
    loads.map(|load| module.size_of(load.type_of())).filter(|&size| size > WIDEST_LOAD).sum::<u64>() >= CACHE_SHARE
}

/// Whether a loop is a long run of arithmetic that makes no use of its counter. Unrolling that folds nothing, and in one
/// long block a CPU's scheduler would run the chains one after another to save registers.
fn only_repeats<'c>(body: impl Iterator<Item = Value<'c>>) -> bool {
    use Opcode::*;
    let body: Vec<Value> = body.collect();
    let is_counter = |phi: &&Value| phi.opcode() == Some(LLVMPHI) && phi.operands().any(|it| it.as_integer().is_some());
    let only_counts = |&phi: &Value| {
        let ends = |user: Value| user == phi || user.opcode() == Some(LLVMICmp);
        phi.users().all(|user| ends(user) || user.users().all(ends))
    };
    body.len() >= LONG_BODY
        && !body.iter().any(|instruction| matches!(instruction.opcode(), Some(LLVMLoad | LLVMStore)))
        && body.iter().filter(is_counter).all(only_counts)
}

#[derive(Default)]
pub struct Found {
    pub any: bool,
    pub any_chosen: bool,
}

/// Asks for the unrolling of each loop whose counter indexes a small private array, so that the array can live in
/// registers. The source's own hints stand. Other loops are left to LLVM's judgement, or rolled for a quick build.
pub fn choose(module: &Module, effort: Effort, is_gpu: bool) -> Found {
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
        for (id, data) in shape.loops.loops.iter() {
            let latches: Vec<_> = data.latches.iter().map(|&latch| shape.block(latch).terminator()).collect();
            let mut hints = latches.iter().flat_map(|&latch| module.context().loop_hints(latch));
            if let Some(hint) = hints.find(|hint| hint.starts_with("llvm.loop.unroll")) {
                found.any_chosen |= hint != DISABLE;
            } else if headers.contains(&data.header) && Optimization::UnrollPrivateLoops.fires() {
                module.context().set_loop_hint(&latches, "llvm.loop.unroll.enable", &[]);
                found.any_chosen = true;
            } else if effort == Effort::Quick
                || is_gpu && streams_wide_vectors(module, shape.instructions(id))
                || !is_gpu && only_repeats(shape.instructions(id))
            {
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
