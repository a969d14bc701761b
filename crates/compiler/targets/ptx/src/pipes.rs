//! Moves additions from a GPU's busy integer unit to its idle multiplier.
//!
//! A scheduler can issue an instruction in each cycle, and each of those two pipes takes one in every other. Only the
//! integer unit does logic, right shifts, rotations and sums of three terms, of which hashes and ciphers are made. The
//! assembler gives the multiplier sums of two, but splits none of three.
//!
//! ```text
//! a + b + c    =>    mad (mad a, one, b), one, c        where only the GPU can read `one`
//! ```

use rustc_hash::FxHashSet;
use weft_abi::Occupancy;
use weft_llvm::{Block, Builder, Module, Opcode, Value};
use weft_optimizations::Optimization;

use crate::Lowered;

/// Older ones have no uniform registers.
const FIRST_SM: u32 = 75;
/// Fewer splits do not make up for loading the factor.
const LEAST_SPLITS: usize = 4;

/// Two additions, of which the second alone uses the first. The assembler makes them one instruction.
type Triple<'c> = [Value<'c>; 2];

/// A launch of few warps waits for each result, and would lose by longer chains.
pub fn balance(Lowered { module, variant, target, .. }: &mut Lowered) {
    if target.sm < FIRST_SM || variant.occupancy != Occupancy::Any {
        return;
    }
    for block in module.definitions().flat_map(Value::blocks) {
        let triples = find_triples(block);
        // A split takes one instruction from the integer unit, and adds two elsewhere.
        let splits = (surplus(block, &triples) / 3).min(triples.len());
        if splits >= LEAST_SPLITS && Optimization::BalancePipes.fires() {
            let evenly = (0..splits).flat_map(|at| triples[at * triples.len() / splits]);
            let sums: Vec<_> = evenly.filter(|&sum| !adds_constant(sum)).collect();
            multiply_by_one(module, block.function(), &sums);
        }
    }
}

fn find_triples(block: Block) -> Vec<Triple> {
    let mut unpaired = FxHashSet::default();
    let mut triples = Vec::new();
    for sum in block.instructions().filter(|&it| is_sum(it) && !is_fused(it) && !is_index(it)) {
        match sum.operands().find(|term| unpaired.contains(term)) {
            Some(first) => triples.push([first, sum]),
            None if has_one_user(sum) => _ = unpaired.insert(sum),
            None => {}
        }
    }
    triples
}

/// By how many the block's instructions for the integer unit outnumber all its others.
fn surplus(block: Block, triples: &[Triple]) -> usize {
    let paired: FxHashSet<_> = triples.iter().flatten().copied().collect();
    let is_absorbed = |it: Value| {
        it.is(Opcode::LLVMPHI) || paired.contains(&it) || is_fused(it) || is_logic(it) && it.users().all(is_logic)
    };
    let (integer, others): (Vec<_>, Vec<_>) =
        block.instructions().filter(|&it| !is_absorbed(it)).partition(|&it| is_logic(it) || is_shift_or_rotation(it));
    (integer.len() + triples.len()).saturating_sub(others.len())
}

/// An instruction has room for a constant or for a uniform register, and the factor needs to be in the latter. From a thread's
/// own register it would be a third operand to fetch, which costs all that is gained.
fn adds_constant(sum: Value) -> bool {
    sum.operands().any(Value::is_constant)
}

fn multiply_by_one<'c>(module: &Module<'c>, function: Value<'c>, sums: &[Value<'c>]) {
    let builder = Builder::new(module.context());
    let word = module.context().integer(32);
    builder.at_entry(function);
    let zero = builder.load(word, module.opaque_zero(), 4);
    let one = builder.binary(Opcode::LLVMXor, zero, word.constant(1));
    for &sum in sums {
        builder.before(sum);
        sum.replace_with(builder.assembly("mad.lo.s32", &[sum.operand(0), one, sum.operand(1)]));
    }
}

fn has_one_user(value: Value) -> bool {
    value.users().nth(1).is_none()
}

fn is_word_operation(value: Value, opcodes: &[Opcode]) -> bool {
    value.type_of().bits() == Some(32) && value.opcode().is_some_and(|opcode| opcodes.contains(&opcode))
}

fn is_sum(value: Value) -> bool {
    is_word_operation(value, &[Opcode::LLVMAdd])
}

fn is_logic(value: Value) -> bool {
    is_word_operation(value, &[Opcode::LLVMAnd, Opcode::LLVMOr, Opcode::LLVMXor])
}

/// The multiplier can shift left.
fn is_shift_or_rotation(value: Value) -> bool {
    let name = value.callee().filter(|callee| callee.is_function()).map(Value::name);
    is_word_operation(value, &[Opcode::LLVMLShr, Opcode::LLVMAShr])
        || matches!(name.as_deref(), Some("llvm.fshl.i32" | "llvm.fshr.i32"))
}

/// A sum that becomes part of the instruction which gives one of its terms.
fn is_fused(value: Value) -> bool {
    let can_add = |term| is_shift_or_rotation(term) || is_word_operation(term, &[Opcode::LLVMShl, Opcode::LLVMMul]);
    is_sum(value) && value.operands().any(|term| can_add(term) && has_one_user(term))
}

/// An access can add a constant by itself, if the code generator sees it.
fn is_index(sum: Value) -> bool {
    use Opcode::{LLVMGetElementPtr, LLVMSExt, LLVMZExt};
    sum.users().any(|user| matches!(user.opcode(), Some(LLVMSExt | LLVMZExt | LLVMGetElementPtr)))
}
