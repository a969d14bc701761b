//! The allocations, variables and atomic operations that a target has no place or instruction for.

use rustc_hash::FxHashSet;
use weft_llvm::{AtomicOperation, AtomicOrdering, Block, Builder, IntPredicate, Module, Opcode, Value, space};

use super::check::holds_global_address;

/// Makes an `alloca` of a constant size into a private array. One in a loop would need new memory in each round.
///
/// ```text
/// p = __builtin_alloca(16);    =>    char array[16];  p = array;
/// ```
pub fn hoist_alloca<'c>(builder: &Builder<'c>, alloca: Value<'c>) -> Option<()> {
    let count = alloca.operand(0).as_integer().filter(|&count| count != 1)?;
    if is_in_cycle(alloca.block()) {
        return None;
    }
    builder.at_entry(alloca.block().function());
    let array = builder.allocate(alloca.allocated_type().array(count), alloca.alignment());
    alloca.replace_with(array);
    Some(())
}

fn is_in_cycle(block: Block<'_>) -> bool {
    let mut reached = FxHashSet::default();
    let mut pending = vec![block];
    while let Some(from) = pending.pop() {
        pending.extend(from.successors().filter(|&to| reached.insert(to)));
    }
    reached.contains(&block)
}

/// Moves a constant that holds the address of a program-scope variable beside that variable. Clang makes one for the
/// initializer of a private array, too. On every target, `constant` and `global` pointers are the same addresses.
///
/// ```text
/// global int *constant table[] = {&a, &b};    =>    global int *global table[] = {&a, &b};
/// ```
pub fn move_to_global<'c>(module: &Module<'c>, builder: &Builder<'c>, constant: Value<'c>) -> Option<()> {
    if !holds_global_address(constant) {
        return None;
    }
    let variable = module.add_variable(constant.value_type(), space::GLOBAL, constant.alignment());
    variable.set_initializer(constant.initializer()?);
    let address = builder.cast(Opcode::LLVMPtrToInt, variable, module.context().integer(64));
    constant.replace_with(builder.cast(Opcode::LLVMIntToPtr, address, constant.type_of()));
    Some(())
}

/// ```text
/// old = atomicrmw nand p, x    =>    do old = *p; while (!compare_exchange(p, old, ~(old & x)));
/// ```
pub fn expand_nand<'c>(module: &Module<'c>, builder: &Builder<'c>, update: Value<'c>) -> Option<()> {
    if update.atomic_operation() != AtomicOperation::LLVMAtomicRMWBinOpNand {
        return None;
    }
    let address = update.operand(0);
    let operand = update.operand(1);
    let ty = update.type_of();
    let name = format!("weft.nand.i{}.p{}", ty.bits()?, address.type_of().space()?);
    let nand = module.declare_function(&name, ty.function(&[address.type_of(), ty]));
    if nand.is_declaration() {
        define_nand(module, nand);
    }
    update.replace_with(builder.call(nand, &[address, operand]));
    Some(())
}

fn define_nand<'c>(module: &Module<'c>, function: Value<'c>) {
    let builder = Builder::new(module.context());
    let parameters: Vec<_> = function.parameters().collect();
    let address = parameters[0];
    let operand = parameters[1];
    let ty = operand.type_of();
    let [entry, retry, done] = [(); 3].map(|()| builder.add_block(function));

    builder.at_end(entry);
    let first = builder.load(ty, address, module.size_of(ty) as u32);
    first.with_ordering(AtomicOrdering::LLVMAtomicOrderingMonotonic);
    builder.jump(retry);

    builder.at_end(retry);
    let old = builder.phi(ty);
    let both = builder.binary(Opcode::LLVMAnd, old, operand);
    let new = builder.binary(Opcode::LLVMXor, both, ty.all_ones());
    let orderings = [AtomicOrdering::LLVMAtomicOrderingSequentiallyConsistent; 2];
    let outcome = builder.compare_exchange(address, [old, new], orderings);
    let found = builder.extract_field(outcome, 0);
    old.add_incoming(first, entry);
    old.add_incoming(found, retry);
    builder.branch(builder.compare(IntPredicate::LLVMIntEQ, found, old), done, retry);

    builder.at_end(done);
    builder.ret(Some(old));
    function.add_attribute("alwaysinline");
}
