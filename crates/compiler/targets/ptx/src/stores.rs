//! Frees private scalars that are on the stack only because a store chooses among them.
//!
//! An insertion into a short sorted array is unrolled, and the array split, but the last store stays in one place.
//!
//! ```text
//! p = phi [&a, one], [&b, two]          k = phi [0, one], [1, two]
//! *p = x;                         =>    a = k == 0 ? x : a; b = k == 1 ? x : b;
//! ```

use weft_llvm::{Builder, IntPredicate, Opcode, Value};
use weft_optimizations::Optimization;

use crate::Lowered;

/// Beyond this, the selections cost more than the stack.
const MOST_CHOICES: usize = 32;

pub fn select_values(Lowered { module, kernel, .. }: &mut Lowered) -> Result<(), String> {
    let builder = Builder::new(module.context());
    let int = module.context().integer(32);
    let stores: Vec<_> = kernel.instructions().filter(chooses_a_scalar).collect();
    if stores.is_empty() || !Optimization::SelectStores.fires() {
        return Ok(());
    }
    for store in stores {
        let [value, pointer] = [0, 1].map(|at| store.operand(at));
        builder.before(pointer);
        let choice = builder.phi(int);
        let mut scalars = Vec::new();
        for (scalar, from) in pointer.incoming() {
            let known = scalars.iter().position(|&known| known == scalar);
            choice.add_incoming(int.constant(known.unwrap_or(scalars.len()) as u64), from);
            scalars.extend(known.is_none().then_some(scalar));
        }
        builder.before(store);
        for (at, scalar) in (0..).zip(scalars) {
            let is_chosen = builder.compare(IntPredicate::LLVMIntEQ, choice, int.constant(at));
            let old = builder.load(value.type_of(), scalar, scalar.alignment());
            builder.store(scalar, builder.select(is_chosen, value, old), scalar.alignment());
        }
        store.erase();
    }
    module.run_passes("function(dce,sroa,instcombine<no-verify-fixpoint>)", None)
}

fn chooses_a_scalar(store: &Value) -> bool {
    if !store.is(Opcode::LLVMStore) || store.is_volatile() || !store.operand(1).is(Opcode::LLVMPHI) {
        return false;
    }
    let is_scalar = |it: Value| it.is(Opcode::LLVMAlloca) && it.allocated_type() == store.operand(0).type_of();
    store.operand(1).operands().count() <= MOST_CHOICES && store.operand(1).operands().all(is_scalar)
}
