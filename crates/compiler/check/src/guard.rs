//! Tests an access against its object, and keeps a bad one from being made.
//!
//! ```text
//!                    bad = offset >= size - 3 || offset % 4 != 0
//! x = load p    =>   if bad: tell the driver
//!                    x = load (bad ? zeros : p)
//! ```

use weft_abi::check::{Check, Purpose};
use weft_llvm::{IntPredicate, Opcode, TypeKind, Value};

use crate::access::{self, Access, Marked, bulk_operation};
use crate::emitter::Emitter;
use crate::objects::Place;

/// Returns whether the access is bad. Only the report depends on the choice of checks, since the others need the test.
pub fn check<'c>(emitter: &mut Emitter<'_, 'c>, marked: &Marked<'_, 'c>, place: &Place<'c>) -> Value<'c> {
    let Marked { mark, access } = *marked;
    let Place { object, offset } = *place;
    let builder = &emitter.builder;
    let room = if access.writes() { object.writable } else { object.size };
    let last_byte = builder.binary(Opcode::LLVMSub, marked.size(), emitter.number(1));
    let limit = match room.as_integer().zip(last_byte.as_integer()) {
        Some((room, last_byte)) => emitter.number(room.saturating_sub(last_byte)),
        None => builder.intrinsic(emitter.request.module, "llvm.usub.sat", &[emitter.long], &[room, last_byte]),
    };
    let mut is_bad = builder.compare(IntPredicate::LLVMIntUGE, offset, limit);
    if access.alignment > 1 {
        let excess = builder.binary(Opcode::LLVMAnd, offset, emitter.number(u64::from(access.alignment) - 1));
        is_bad = emitter.or(is_bad, emitter.is_not_zero(excess));
    }
    if access.size.is_none() {
        is_bad = builder.binary(Opcode::LLVMAnd, is_bad, emitter.is_not_zero(marked.size()));
    }
    if emitter.request.checks.has(Check::Bounds) {
        // A read of a write-only buffer does no harm here, so it is made.
        let is_fault = if access.writes() { is_bad } else { emitter.or(is_bad, object.is_write_only) };
        let purpose = Purpose::BadAccess { alignment: access.alignment };
        emitter.call_driver(mark, purpose, access.operation, is_fault, &[offset, object.number, marked.size()]);
    }
    is_bad
}

/// Replaces the mark.
pub fn divert<'c>(emitter: &Emitter<'_, 'c>, marked: &Marked<'_, 'c>, is_bad: Value<'c>) {
    emitter.builder.before(marked.mark);
    if marked.access.size.is_some() {
        return marked.mark.replace_with(emitter.unless_bad(is_bad, marked.pointer(), marked.access.writes()));
    }
    // No sink is large enough for a size that only the run tells.
    for call in marked.mark.users().filter(|&user| bulk_operation(user).is_some()).collect::<Vec<_>>() {
        let size = call.operand(2);
        emitter.builder.before(call);
        call.set_operand(2, emitter.builder.select(is_bad, size.type_of().zero(), size));
    }
    marked.mark.replace_with(marked.pointer());
}

/// Tests the indices of arrays that are only a part of their object: a struct's members, and the rows of a matrix. Such
/// an access may stay in its object, and is then made. It must precede all optimisation, which forgets the types.
pub fn check_indices(emitter: &mut Emitter, accesses: &[Access]) {
    if !emitter.request.checks.has(Check::Bounds) {
        return;
    }
    for Marked { mark, access } in access::marked(emitter.request.kernel, accesses) {
        let mut address = mark.operand(0);
        while address.operator() == Some(Opcode::LLVMGetElementPtr) {
            if let Some((index, length)) = index_of_inner_array(address) {
                emitter.builder.before(mark);
                let index = emitter.builder.cast(Opcode::LLVMSExt, index, emitter.long);
                let is_outside = emitter.builder.compare(IntPredicate::LLVMIntUGE, index, emitter.number(length));
                emitter.call_driver(mark, Purpose::OutsideArray { length }, access.operation, is_outside, &[index]);
            }
            address = address.operand(0);
        }
    }
}

/// Clang spells `a[i]` as `getelementptr [N x T], a, 0, i`.
fn index_of_inner_array(address: Value) -> Option<(Value, u64)> {
    let [base, first, index] = address.operands().collect::<Vec<_>>()[..] else { return None };
    // An array of one element or none at the end of a struct stands for any length.
    let length = address.indexed_type().length().filter(|&length| length > 1 && first.is_zero())?;
    // Inlining drops the step to a first member, whose indices are all zero.
    let is_private = base.operator() == Some(Opcode::LLVMAlloca);
    let whole = if is_private { Some(base.allocated_type()) } else { base.is_variable().then(|| base.value_type()) };
    let is_first_part = whole.is_some_and(|whole| whole != address.indexed_type());
    let is_part = is_first_part || base.operator() == Some(Opcode::LLVMGetElementPtr);
    let is_plain = index.type_of().kind() == TypeKind::LLVMIntegerTypeKind && index.type_of().bits() <= Some(64);
    (is_part && is_plain).then_some((index, length))
}
