//! Reorders long sums and exclusive ors, so that the operand that is ready last is used last.
//!
//! Hashes and ciphers are written as `a += f(b) + k + w`, where only `b` has to be waited for. LLVM's own pass would
//! also rewrite index arithmetic, and drop the flags that let it be strength-reduced.

use rustc_hash::FxHashMap;
use weft_ir::Flags;
use weft_llvm::{Block, Builder, Context, Module, Opcode, Value};
use weft_optimizations::Optimization;

/// The operation, if the instruction may be regrouped with others of its kind.
fn link(value: Value) -> Option<Opcode> {
    let (opcode, ty) = (value.opcode()?, value.type_of());
    let bits = ty.element().bits().filter(|&bits| bits >= 8)?;
    let is_address = bits == 64 && ty.lanes().is_none();
    (opcode == Opcode::LLVMXor || opcode == Opcode::LLVMAdd && !is_address && value.flags() == Flags::NONE)
        .then_some(opcode)
}

/// Whether its result goes only into the next link of a chain.
fn is_inner(value: Value) -> bool {
    let mut users = value.users();
    let only = users.next().filter(|_| users.next().is_none());
    link(value).is_some() && only.is_some_and(|user| link(user) == link(value) && user.block() == value.block())
}

fn latency(instruction: Value) -> u32 {
    match instruction.opcode() {
        Some(Opcode::LLVMPHI | Opcode::LLVMGetElementPtr) => 0,
        Some(Opcode::LLVMLoad) => 5,
        Some(Opcode::LLVMMul) => 3,
        _ => 1,
    }
}

fn reorder<'c>(builder: &Builder<'c>, block: Block<'c>) {
    // The cycle in which each of the block's values is ready. Values from other blocks are there from cycle 0.
    let mut ready: FxHashMap<Value, u32> = FxHashMap::default();
    for root in block.instructions().collect::<Vec<_>>() {
        let time = |value: Value<'c>| ready.get(&value).copied().unwrap_or(0);
        let waits = if root.opcode() == Some(Opcode::LLVMPHI) { None } else { root.operands().map(time).max() };
        let mut done = waits.unwrap_or(1) + latency(root);
        let mut result = root;
        if let Some(opcode) = link(root).filter(|_| !is_inner(root)) {
            let (mut links, mut terms) = (vec![root], Vec::new());
            let mut next = 0;
            while let Some(&current) = links.get(next) {
                for operand in current.operands() {
                    if is_inner(operand) { links.push(operand) } else { terms.push(operand) }
                }
                next += 1;
            }
            terms.sort_by_key(|&term| time(term));
            let soonest = terms[1..].iter().fold(time(terms[0]), |sum, &term| sum.max(time(term)) + 1);
            if soonest < done && Optimization::ShortenChains.fires() {
                builder.before(root);
                result = terms[1..].iter().fold(terms[0], |sum, &term| builder.binary(opcode, sum, term));
                root.replace_uses_with(result);
                for erased in links {
                    ready.remove(&erased);
                    erased.erase();
                }
                done = soonest;
            }
        }
        ready.insert(result, done);
    }
}

pub fn shorten_chains<'c>(context: &'c Context, module: &Module<'c>) -> Result<(), String> {
    let builder = Builder::new(context);
    module.functions().flat_map(Value::blocks).for_each(|block| reorder(&builder, block));
    // Terms from outside a loop are now together.
    module.run_passes("function(loop-mssa(licm))", None)
}
