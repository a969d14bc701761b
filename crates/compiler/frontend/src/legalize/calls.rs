//! Calls that disagree with their function, blocks, and functions that LLVM would take for the C library's.

use weft_llvm::{Builder, Module, Opcode, Type, TypeKind, Value, space};

use super::check::matches_signature;

/// Keeps LLVM from folding a call of the program's own `sqrtf` or `strlen` as if it were the C library's. On the
/// function, the attribute would also keep LLVM from learning what it does to memory.
pub fn keep_own_functions(module: &Module<'_>) {
    for function in module.definitions() {
        let calls = function.users().filter(|user| user.callee() == Some(function));
        calls.for_each(|call| call.put_attribute(None, "nobuiltin", 0));
    }
}

/// A block's literal holds the address of its function, which nothing reads: OpenCL C allows only direct calls.
///
/// ```text
/// literal = {size, align, &invoke, captures};          literal = {size, align, null, captures};
/// invoke(&literal, x);                           =>    invoke(&literal, x);
/// ```
pub fn forget_block_address(function: Value<'_>) -> Option<()> {
    if !function.name().contains("_block_invoke") {
        return None;
    }
    let calls: Vec<_> = function.users().filter(|user| user.callee() == Some(function)).collect();
    function.replace_uses_with(function.type_of().zero());
    for call in calls {
        let callee_index = call.operands().count() as u32 - 1;
        call.set_operand(callee_index, function);
    }
    Some(())
}

/// Mends a call whose prototype differs from the definition in another unit, where a processor's registers would hide
/// that: by an ignored result, spare arguments, the width of an integer or a generic pointer.
///
/// ```text
/// void put(generic int *p, long n);
/// int put(global int *p, int n) { ... }      =>
/// put(p, n);                                       put((global int *)p, (int)n);
/// ```
pub fn coerce_arguments<'c>(builder: &Builder<'c>, call: Value<'c>) -> Option<()> {
    let callee = call.callee().filter(|callee| callee.is_function() && !callee.is_declaration())?;
    let signature = callee.value_type().parts();
    let (&result, parameters) = signature.split_first()?;
    if matches_signature(call, callee) || call.arguments().count() < parameters.len() {
        return None;
    }
    let is_result_used = call.users().next().is_some();
    let result_cast = if is_result_used { Some(coercion(result, call.type_of())?) } else { None };
    let pairs = || call.arguments().zip(parameters.iter().copied());
    let casts: Vec<_> = pairs().map(|(argument, to)| coercion(argument.type_of(), to)).collect::<Option<_>>()?;

    let arguments: Vec<_> = pairs().zip(casts).map(|((argument, to), cast)| builder.cast(cast, argument, to)).collect();
    let coerced = builder.call(callee, &arguments);
    if let Some(cast) = result_cast {
        call.replace_uses_with(builder.cast(cast, coerced, call.type_of()));
    }
    call.erase();
    Some(())
}

/// The cast that keeps a value's meaning. There is none to a wider integer, whose sign is not known.
pub fn coercion<'c>(from: Type<'c>, to: Type<'c>) -> Option<Opcode> {
    match (from.kind(), to.kind()) {
        _ if from == to => Some(Opcode::LLVMBitCast),
        (TypeKind::LLVMIntegerTypeKind, TypeKind::LLVMIntegerTypeKind) if from.bits() > to.bits() => {
            Some(Opcode::LLVMTrunc)
        }
        (TypeKind::LLVMPointerTypeKind, TypeKind::LLVMPointerTypeKind) => {
            let spaces = [from.space()?, to.space()?];
            let is_allowed = spaces.contains(&space::GENERIC) && !spaces.contains(&space::CONSTANT);
            is_allowed.then_some(Opcode::LLVMAddrSpaceCast)
        }
        _ => None,
    }
}
