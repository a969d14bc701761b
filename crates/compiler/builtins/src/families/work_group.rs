//! The work-group collectives. Each sub-group works on its own values, and their totals meet in local memory.

use super::combine::{self, Operation, Span};
use super::sub_group;
use super::work_item::barrier;
use crate::body::{Body, Value};
use crate::signature::Signature;
use crate::types::{BOOL, Type, UINT, ULONG, space};

/// The totals that local memory holds at once. A group with more sub-groups takes several rounds.
const SLOTS: u32 = 32;

/// A local array, one for each type, so that no target sees memory change its type.
fn slots(b: &Body, of: Type) -> Value {
    let name = match (of.is_float(), of.bits()) {
        (true, 16) => "@__weft_totals_f16",
        (true, 32) => "@__weft_totals_f32",
        (true, _) => "@__weft_totals_f64",
        (false, 64) => "@__weft_totals_i64",
        (false, _) => "@__weft_totals_i32",
    };
    b.declare(format!("{name} = internal addrspace(3) global [{SLOTS} x {of}] undef, align {}", of.bytes()));
    Type::pointer(space::LOCAL).word(name)
}

pub fn define(b: &Body, signature: &Signature, arguments: &[Value]) -> Option<Value> {
    let name = signature.name.strip_prefix("work_group_")?;
    let (&x, rest) = arguments.split_first()?;
    if x.of.is_integer() && x.of.bits() < 32 {
        let widened = [&[b.cast(x, x.of.with_bits(32))], rest].concat();
        return Some(b.cast(define(b, signature, &widened)?, x.of));
    }
    let name = match (name, rest.len()) {
        ("broadcast", 1..=3) => return Some(broadcast(b, x, rest)),
        ("all", 0) => "reduce_logical_and",
        ("any", 0) => "reduce_logical_or",
        (_, 0) => name,
        _ => return None,
    };
    let (span, operation, x) = combine::parse(b, name, x)?;
    if span == Span::All {
        return Some(combine_totals(b, operation, operation.reduce(b, x), sub_group::count(b, "local_size")));
    }
    let inclusive = sub_group::scan(b, operation, x);
    let own = if span == Span::Inclusive { inclusive } else { sub_group::make_exclusive(b, operation, inclusive) };
    Some(operation.apply(b, combine_totals(b, operation, inclusive, sub_group::id(b)), own))
}

fn broadcast(b: &Body, x: Value, source: &[Value]) -> Value {
    let is_source = ["x", "y", "z"].into_iter().zip(source).fold(BOOL.number(1), |all, (axis, &id)| {
        b.and(all, b.eq(b.call(ULONG, &format!("__weft_local_id_{axis}"), &[]), b.cast(id, ULONG)))
    });
    let slot = slots(b, x.of.element());
    b.when(is_source, || b.store(slot, x));
    barrier(b);
    let result = b.load(x.of, slot);
    barrier(b);
    result
}

/// Combines the totals of the first `wanted` sub-groups. A sub-group's last work-item has its total.
fn combine_totals(b: &Body, operation: Operation, total: Value, wanted: Value) -> Value {
    let (of, own) = (total.of, sub_group::id(b));
    let slots = slots(b, of);
    let result = b.variable(of);
    b.store(result, operation.identity);
    let is_last = b.eq(b.add(sub_group::local_id(b), 1), sub_group::size(b));
    b.repeat(UINT.number(0), sub_group::count(b, "local_size"), |first| {
        let slot = |sub_group| b.offset(slots, of, 1, b.sub(sub_group, first));
        let end = b.add(first, SLOTS);
        b.when(b.and(is_last, b.lt(b.sub(own, first), SLOTS)), || b.store(slot(own), total));
        barrier(b);
        b.repeat(first, b.min(end, wanted), |other| {
            b.store(result, operation.apply(b, b.load(of, result), b.load(of, slot(other))));
            b.add(other, 1)
        });
        barrier(b);
        end
    });
    b.load(of, result)
}
