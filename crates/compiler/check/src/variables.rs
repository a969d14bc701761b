//! What can be seen of the ways in which a variable is reached.

use rustc_hash::{FxHashMap, FxHashSet};
use weft_llvm::{ControlFlow, Module, Opcode, Value};

use crate::{access::stored_size, marks};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    /// Only through offsets from its own address.
    Direct,
    /// Also through pointers that may be another object's.
    Merged,
    /// Its address goes where it cannot be followed.
    Escaped,
}

/// For a variable whose accesses are marked.
pub fn reach(variable: Value) -> Reach {
    use Opcode::*;
    let mut reach = Reach::Direct;
    let mut seen = FxHashSet::default();
    let mut pending = vec![variable];
    while let Some(pointer) = pending.pop() {
        for user in pointer.users().filter(|&user| seen.insert(user)) {
            match user.operator() {
                Some(LLVMGetElementPtr | LLVMAddrSpaceCast | LLVMBitCast) => pending.push(user),
                Some(LLVMPHI | LLVMSelect | LLVMFreeze) => {
                    reach = Reach::Merged;
                    pending.push(user);
                }
                Some(LLVMICmp) => {}
                _ if marks::is_call(user, marks::PREFIX) => {}
                _ => return Reach::Escaped,
            }
        }
    }
    reach
}

/// The private variables that need no check: most of those that clang makes. Each is only loaded and stored at its
/// start, within its size, and if `must_be_written`, one store comes before every load.
pub fn safe_variables<'c>(module: &Module<'c>, kernel: Value<'c>, must_be_written: bool) -> FxHashSet<Value<'c>> {
    let flow = ControlFlow::of(kernel);
    let positions: FxHashMap<Value, usize> = kernel.instructions().zip(0..).collect();
    let size = |access: Value<'c>| {
        let value = if access.is(Opcode::LLVMLoad) { access } else { access.operand(0) };
        stored_size(module, value.type_of())
    };
    let precedes = |store: Value<'c>, load: Value<'c>| {
        let [from, to] = [store, load].map(|access| flow.block_of(access));
        let dominates =
            if from == to { positions[&store] < positions[&load] } else { flow.dominators.dominates(from, to) };
        !flow.cfg.is_reachable(to) || flow.cfg.is_reachable(from) && dominates
    };
    let is_safe = |&variable: &Value<'c>| {
        let is_plain = |user: Value<'c>| {
            let stores_address = user.is(Opcode::LLVMStore) && user.operand(0) == variable;
            let room = module.size_of(variable.allocated_type());
            user.accessed_address() == Some(variable) && !stores_address && size(user) <= room
        };
        if !variable.users().all(is_plain) {
            return false;
        }
        let first_store =
            variable.users().filter(|user| user.is(Opcode::LLVMStore)).min_by_key(|store| positions[store]);
        let is_written = |load| first_store.is_some_and(|store| size(store) >= size(load) && precedes(store, load));
        !must_be_written || variable.users().filter(|user| user.is(Opcode::LLVMLoad)).all(is_written)
    };
    kernel.instructions().filter(|instruction| instruction.is(Opcode::LLVMAlloca)).filter(is_safe).collect()
}
