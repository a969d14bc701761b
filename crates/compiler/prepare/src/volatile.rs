//! Takes `volatile` from a private integer that is set once. Kernels for GPUs keep an id so, to save a register, and
//! on a CPU that would hide the strides of every address that follows from it.
//!
//! ```text
//! volatile int tid = get_local_id(0);    =>    int tid = get_local_id(0);
//! ```

use weft_llvm::{Opcode, Value};
use weft_optimizations::Optimization;

use crate::Prepared;

/// A variable that is stored to again may be the counter of a loop that is meant to take time.
fn is_set_once(variable: Value) -> bool {
    let sets = |user: Value| user.is(Opcode::LLVMStore) && user.operand(0) != variable;
    let mut others = variable.users().filter(|user| !user.is(Opcode::LLVMLoad));
    others.next().is_some_and(sets) && others.next().is_none()
}

pub fn relax_private_integers(Prepared { module, .. }: &mut Prepared) {
    let is_integer = |value: &Value| value.is(Opcode::LLVMAlloca) && value.allocated_type().bits().is_some();
    for variable in module.instructions().filter(is_integer) {
        if is_set_once(variable) && variable.users().any(Value::is_volatile) && Optimization::PlainIntegers.fires() {
            variable.users().for_each(|access| _ = access.with_volatile(false));
        }
    }
}
