//! Null pointers to local memory. The hardware takes 0 for the first byte of shared memory, and converts it as such.
//!
//! ```text
//! (generic int *)p    =>    p == NULL ? NULL : (generic int *)p
//! ```

use weft_llvm::{Builder, IntPredicate, Module, Opcode, Value, space};

use crate::Lowered;

fn is_local(value: Value) -> bool {
    value.type_of().space() == Some(space::LOCAL)
}

fn is_in_a_variable(pointer: Value) -> bool {
    match pointer.operator() {
        Some(Opcode::LLVMGetElementPtr | Opcode::LLVMAddrSpaceCast) => is_in_a_variable(pointer.operand(0)),
        _ => pointer.is_variable(),
    }
}

/// Makes a null pointer stay null on its way between the local and the generic space.
pub fn guard_casts(Lowered { module, .. }: &mut Lowered) {
    let builder = Builder::new(module.context());
    let is_unsafe = |cast: &Value| {
        cast.is(Opcode::LLVMAddrSpaceCast)
            && (is_local(*cast) || is_local(cast.operand(0)))
            && !is_in_a_variable(cast.operand(0))
    };
    for cast in module.instructions().filter(is_unsafe).collect::<Vec<_>>() {
        builder.before(cast);
        let from = cast.operand(0);
        let to = cast.type_of();
        let is_null = builder.compare(IntPredicate::LLVMIntEQ, from, from.type_of().zero());
        let converted = builder.cast(Opcode::LLVMAddrSpaceCast, from, to);
        cast.replace_with(builder.select(is_null, to.zero(), converted));
    }
}

/// Whether the code can tell that something lies at 0 in shared memory.
pub fn is_mentioned(module: &Module) -> bool {
    let mut operands = module.instructions().flat_map(Value::operands);
    operands.any(|operand| is_local(operand) && operand.is_constant() && operand.is_zero())
}
