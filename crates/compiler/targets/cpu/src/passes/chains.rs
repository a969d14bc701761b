//! Reassociates long sums and exclusive ors, so that the operand that is ready last is used last.
//!
//! Hashes and ciphers are written as `a += f(b) + k + w`, where only `b` has to be waited for. LLVM's own pass would
//! also rewrite index arithmetic, and drop the flags that let it be strength-reduced.
//!
//! ```text
//! ((a + f(b)) + k) + w    =>    ((a + k) + w) + f(b)
//! ```

use rustc_hash::FxHashMap;
use weft_ir::Flags;
use weft_llvm::{Block, Builder, Opcode, Value};
use weft_optimizations::Optimization;

use super::Exported;

/// In cycles, on most current processors. Other operations are taken to need one.
const LOAD_LATENCY: u32 = 5;
const MULTIPLY_LATENCY: u32 = 3;

pub fn shorten(Exported { module, .. }: &mut Exported) -> Result<(), String> {
    let builder = Builder::new(module.context());
    module.functions().flat_map(Value::blocks).for_each(|block| reassociate(&builder, block));
    // Terms from outside a loop are now together.
    module.run_passes("function(loop-mssa(licm))", None)
}

/// The operation, if the instruction may be regrouped with others of its kind.
fn associative_operation(value: Value) -> Option<Opcode> {
    let opcode = value.opcode()?;
    let bits = value.type_of().element().bits().filter(|&bits| bits >= 8)?;
    let is_address = bits == 64 && value.type_of().lanes().is_none();
    let is_plain_sum = opcode == Opcode::LLVMAdd && !is_address && value.flags() == Flags::NONE;
    (opcode == Opcode::LLVMXor || is_plain_sum).then_some(opcode)
}

/// Whether its result goes only into the next operation of a chain.
fn is_inner(value: Value) -> bool {
    let Some(operation) = associative_operation(value) else { return false };
    let mut users = value.users();
    let only_user = users.next().filter(|_| users.next().is_none());
    only_user.is_some_and(|user| associative_operation(user) == Some(operation) && user.block() == value.block())
}

fn latency(instruction: Value) -> u32 {
    match instruction.opcode() {
        Some(Opcode::LLVMPHI | Opcode::LLVMGetElementPtr) => 0,
        Some(Opcode::LLVMLoad) => LOAD_LATENCY,
        Some(Opcode::LLVMMul) => MULTIPLY_LATENCY,
        _ => 1,
    }
}

/// The tree of operations of one kind below a root.
struct Chain<'c> {
    /// Each comes before its operands.
    operations: Vec<Value<'c>>,
    terms: Vec<Value<'c>>,
}

impl<'c> Chain<'c> {
    fn below(root: Value<'c>) -> Self {
        let mut chain = Self { operations: vec![root], terms: Vec::new() };
        let mut next = 0;
        while let Some(&operation) = chain.operations.get(next) {
            for operand in operation.operands() {
                if is_inner(operand) { chain.operations.push(operand) } else { chain.terms.push(operand) }
            }
            next += 1;
        }
        chain
    }
}

fn reassociate<'c>(builder: &Builder<'c>, block: Block<'c>) {
    // The cycle in which each of the block's values is ready. Values from other blocks are there from cycle 0.
    let mut ready: FxHashMap<Value, u32> = FxHashMap::default();
    for root in block.instructions().collect::<Vec<_>>() {
        let time = |value: Value<'c>| ready.get(&value).copied().unwrap_or(0);
        let start = if root.is(Opcode::LLVMPHI) { None } else { root.operands().map(time).max() };
        let mut done = start.unwrap_or(1) + latency(root);
        let mut result = root;
        if let Some(opcode) = associative_operation(root).filter(|_| !is_inner(root)) {
            let Chain { operations, mut terms } = Chain::below(root);
            terms.sort_by_key(|&term| time(term));
            let soonest = terms[1..].iter().fold(time(terms[0]), |sum, &term| sum.max(time(term)) + 1);
            if soonest < done && Optimization::ShortenChains.fires() {
                builder.before(root);
                result = terms[1..].iter().fold(terms[0], |sum, &term| builder.binary(opcode, sum, term));
                root.replace_uses_with(result);
                for operation in operations {
                    ready.remove(&operation);
                    operation.erase();
                }
                done = soonest;
            }
        }
        ready.insert(result, done);
    }
}
