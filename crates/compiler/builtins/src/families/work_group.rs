//! The work-group collectives. Each sub-group works on its own values, and their totals meet in local memory.
//!
//! ```text
//! work_group_reduce_add(x)   =>   totals[sub-group id] = sub_group_reduce_add(x);
//!                                 barrier();
//!                                 the sum of totals
//! ```

use super::reduction::{self, Collective, Reduction};
use super::sub_group;
use super::work_item::barrier;
use crate::builder::{Builder, Value};
use crate::signature::Signature;
use crate::types::{BOOL, Type, UINT, ULONG, space};

/// The totals that local memory holds at once. A group with more sub-groups takes several rounds.
const SLOTS: u32 = 32;

/// A local array, one for each type, so that no target sees memory change its type.
fn slots(b: &Builder, ty: Type) -> Value {
    let name = match (ty.is_float(), ty.bits()) {
        (true, 16) => "@__weft_totals_f16",
        (true, 32) => "@__weft_totals_f32",
        (true, _) => "@__weft_totals_f64",
        (false, 64) => "@__weft_totals_i64",
        (false, _) => "@__weft_totals_i32",
    };
    b.declare(format!("{name} = internal addrspace(3) global [{SLOTS} x {ty}] undef, align {}", ty.bytes()));
    Type::pointer(space::LOCAL).named(name)
}

pub fn define(b: &Builder, signature: &Signature, arguments: &[Value]) -> Option<Value> {
    let name = signature.name.strip_prefix("work_group_")?;
    let (&x, rest) = arguments.split_first()?;
    let wide = if x.ty.is_integer() { x.ty.with_bits(x.ty.bits().max(32)) } else { x.ty };
    let name = match (name, rest.len()) {
        ("broadcast", 1..=3) => return Some(b.cast(broadcast(b, b.cast(x, wide), rest), x.ty)),
        ("all", 0) => "reduce_logical_and",
        ("any", 0) => "reduce_logical_or",
        (_, 0) => name,
        _ => return None,
    };
    let (collective, mut reduction, x) = reduction::parse(b, name, x)?;
    reduction.identity = b.cast(reduction.identity, wide);
    Some(b.cast(combine(b, collective, reduction, b.cast(x, wide)), x.ty))
}

fn combine(b: &Builder, collective: Collective, reduction: Reduction, x: Value) -> Value {
    if collective == Collective::Reduce {
        let total = reduction.reduce(b, x);
        return combine_totals(b, reduction, total, sub_group::count(b, "local_size"));
    }
    let inclusive = sub_group::scan(b, reduction, x);
    let own = if collective == Collective::InclusiveScan {
        inclusive
    } else {
        sub_group::make_exclusive(b, reduction, inclusive)
    };
    let earlier = combine_totals(b, reduction, inclusive, sub_group::id(b));
    reduction.apply(b, earlier, own)
}

fn broadcast(b: &Builder, x: Value, source: &[Value]) -> Value {
    let is_source = ["x", "y", "z"].into_iter().zip(source).fold(BOOL.constant(1), |all, (axis, &id)| {
        let own = b.call(ULONG, &format!("__weft_local_id_{axis}"), &[]);
        b.and(all, b.eq(own, b.cast(id, ULONG)))
    });
    let slot = slots(b, x.ty.element());
    b.if_then(is_source, || b.store(slot, x));
    barrier(b);
    let result = b.load(x.ty, slot);
    barrier(b);
    result
}

/// Combines the totals of the first `wanted` sub-groups. A sub-group's last work-item has its total.
fn combine_totals(b: &Builder, reduction: Reduction, total: Value, wanted: Value) -> Value {
    let ty = total.ty;
    let own = sub_group::id(b);
    let slots = slots(b, ty);
    let result = b.alloca(ty);
    b.store(result, reduction.identity);
    let is_last = b.eq(b.add(sub_group::local_id(b), 1), sub_group::size(b));
    b.for_loop(UINT.constant(0), sub_group::count(b, "local_size"), |first| {
        let slot = |sub_group| b.element_address(slots, ty, 1, b.sub(sub_group, first));
        let end = b.add(first, SLOTS);
        let is_in_round = b.lt(b.sub(own, first), SLOTS);
        b.if_then(b.and(is_last, is_in_round), || b.store(slot(own), total));
        barrier(b);
        b.for_loop(first, b.min(end, wanted), |other| {
            let so_far = b.load(ty, result);
            let next = b.load(ty, slot(other));
            b.store(result, reduction.apply(b, so_far, next));
            b.add(other, 1)
        });
        barrier(b);
        end
    });
    b.load(ty, result)
}
