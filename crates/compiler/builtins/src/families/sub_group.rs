//! The sub-group functions and their extensions, from three primitives: ballot, shuffle and reduce.

use super::combine::{self, Operation, Span};
use super::integer::low_bits;
use super::work_item::{group_size, scoped_barrier};
use crate::body::{Body, Like, Value};
use crate::signature::Signature;
use crate::types::{BOOL, INT, UINT, ULONG, VOID};

/// A scan doubles its reach at each step, and no sub-group has more than 64 work-items.
const DISTANCES: [u32; 6] = [1, 2, 4, 8, 16, 32];

pub fn max_size(b: &Body) -> Value {
    b.call(UINT, "__weft_sub_group_size", &[])
}

pub fn id(b: &Body) -> Value {
    b.cast(b.call(ULONG, "__weft_sub_group_id", &[]), UINT)
}

pub fn local_id(b: &Body) -> Value {
    b.cast(b.call(ULONG, "__weft_sub_group_local_id", &[]), UINT)
}

pub fn size(b: &Body) -> Value {
    let rest = b.sub(b.cast(group_size(b, "local_size"), UINT), b.mul(id(b), max_size(b)));
    b.min(rest, max_size(b))
}

/// The sub-groups in a group, by `local_size` or `enqueued_local_size`.
pub fn count(b: &Body, query: &str) -> Value {
    b.div(b.add(b.cast(group_size(b, query), UINT), b.sub(max_size(b), 1)), max_size(b))
}

fn ballot(b: &Body, condition: Value) -> Value {
    b.call(ULONG, "__weft_ballot", &[condition])
}

fn active(b: &Body) -> Value {
    ballot(b, BOOL.number(1))
}

fn shuffle(b: &Body, x: Value, index: Value) -> Value {
    let (symbol, index) = (format!("__weft_shuffle_{}", x.of.element().suffix()), b.cast(index, UINT));
    b.assemble(x.of.lanes, |lane| b.call(x.of.element(), &symbol, &[b.lane(x, lane), index]))
}

fn lowest(b: &Body, mask: Value) -> Value {
    b.cast(b.total("cttz", mask), UINT)
}

/// The index of the highest bit, or -1.
fn highest(b: &Body, mask: Value) -> Value {
    b.sub(INT.number(63), b.cast(b.total("ctlz", mask), INT))
}

/// A bit for each work-item whose index is under this work-item's plus `more`.
fn before(b: &Body, more: u32) -> Value {
    b.sub(b.shl(ULONG.number(1 + more), b.cast(local_id(b), ULONG)), 1)
}

fn members(b: &Body) -> Value {
    low_bits(b, ULONG, size(b))
}

/// A ballot as programs hold it.
fn to_words(b: &Body, mask: Value) -> Value {
    b.assemble(4, |word| if word < 2 { b.cast(b.shr(mask, 32 * word), UINT) } else { UINT.number(0) })
}

fn from_words(b: &Body, words: Value) -> Value {
    let [low, high] = [0, 1].map(|word| b.cast(b.lane(words, word), ULONG));
    b.or(low, b.shl(high, 32))
}

fn has_bit(b: &Body, words: Value, index: Value) -> Value {
    b.and(b.cast(b.shr(from_words(b, words), b.cast(b.and(index, 63), ULONG)), INT), 1)
}

pub fn define(b: &Body, signature: &Signature, arguments: &[Value]) -> Option<Value> {
    match arguments {
        [] => query(b, signature.name),
        _ if arguments.iter().any(|argument| argument.of.space().is_some()) => None,
        _ => {
            let name = signature.name.strip_prefix("sub_group_")?;
            exchange(b, name, arguments).or_else(|| vote(b, name, arguments)).or_else(|| arithmetic(b, name, arguments))
        }
    }
}

fn query(b: &Body, name: &str) -> Option<Value> {
    Some(match name {
        "get_sub_group_size" => size(b),
        "get_max_sub_group_size" => max_size(b),
        "get_num_sub_groups" => count(b, "local_size"),
        "get_enqueued_num_sub_groups" => count(b, "enqueued_local_size"),
        "get_sub_group_id" => id(b),
        "get_sub_group_local_id" => local_id(b),
        "get_sub_group_eq_mask" => to_words(b, b.add(before(b, 0), 1)),
        "get_sub_group_lt_mask" => to_words(b, before(b, 0)),
        "get_sub_group_le_mask" => to_words(b, before(b, 1)),
        "get_sub_group_ge_mask" => to_words(b, b.xor(members(b), before(b, 0))),
        "get_sub_group_gt_mask" => to_words(b, b.xor(members(b), before(b, 1))),
        "sub_group_elect" => b.cast(b.eq(lowest(b, active(b)), local_id(b)), INT),
        _ => return None,
    })
}

fn exchange(b: &Body, name: &str, arguments: &[Value]) -> Option<Value> {
    let barrier = || b.call(VOID, "__weft_sub_group_barrier", &[]);
    let index = match (name, &arguments[1..]) {
        ("barrier", []) => return Some(barrier()),
        ("barrier", &[scope]) => return Some(scoped_barrier(b, arguments[0], scope, barrier)),
        ("broadcast" | "non_uniform_broadcast" | "shuffle", &[index]) => index,
        ("broadcast_first", []) => lowest(b, active(b)),
        ("shuffle_xor", &[mask]) => b.xor(local_id(b), mask),
        ("shuffle_up", &[distance]) => b.sub(local_id(b), distance),
        ("shuffle_down" | "rotate", &[distance]) => b.add(local_id(b), distance),
        ("clustered_rotate", &[distance, cluster]) => {
            let (own, within) = (local_id(b), b.sub(cluster, 1));
            b.or(b.and(own, b.not(within)), b.and(b.add(own, distance), within))
        }
        _ => return None,
    };
    Some(shuffle(b, arguments[0], index))
}

fn vote(b: &Body, name: &str, arguments: &[Value]) -> Option<Value> {
    let nobody = |condition| b.cast(b.eq(ballot(b, condition), 0), INT);
    let masked = |words, mask| b.and(from_words(b, words), mask);
    let possible = || low_bits(b, ULONG, max_size(b));
    let ones = |words, mask| b.cast(b.intrinsic("ctpop", &[masked(words, mask)]), UINT);
    Some(match (name, arguments) {
        ("all" | "non_uniform_all", &[x]) => nobody(b.eq(x, 0)),
        ("any" | "non_uniform_any", &[x]) => b.xor(nobody(b.ne(x, 0)), 1),
        ("non_uniform_all_equal", &[x]) => {
            let differs = b.ne(x, shuffle(b, x, lowest(b, active(b))));
            nobody((0..x.of.lanes).map(|lane| b.lane(differs, lane)).reduce(|any, next| b.or(any, next))?)
        }
        ("ballot", &[x]) => to_words(b, ballot(b, b.ne(x, 0))),
        ("inverse_ballot", &[words]) => has_bit(b, words, local_id(b)),
        ("ballot_bit_extract", &[words, index]) => has_bit(b, words, index),
        ("ballot_bit_count", &[words]) => ones(words, possible()),
        ("ballot_inclusive_scan", &[words]) => ones(words, before(b, 1)),
        ("ballot_exclusive_scan", &[words]) => ones(words, before(b, 0)),
        ("ballot_find_lsb", &[words]) => lowest(b, masked(words, possible())),
        ("ballot_find_msb", &[words]) => highest(b, masked(words, possible())),
        _ => return None,
    })
}

fn arithmetic(b: &Body, name: &str, arguments: &[Value]) -> Option<Value> {
    if let (Some(name), &[x, cluster]) = (name.strip_prefix("clustered_"), arguments) {
        let (Span::All, operation, x) = combine::parse(b, name, x)? else { return None };
        let start = b.and(local_id(b), b.not(b.sub(cluster, 1)));
        let peers = b.and(active(b), b.shl(low_bits(b, ULONG, cluster), b.cast(start, ULONG)));
        return Some(shuffle(b, scan_among(b, operation, x, peers, cluster), highest(b, peers)));
    }
    let &[x] = arguments else { return None };
    let non_uniform = name.strip_prefix("non_uniform_");
    let (span, operation, x) = combine::parse(b, non_uniform.unwrap_or(name), x)?;
    Some(match span {
        Span::All => operation.reduce(b, x),
        Span::Inclusive if non_uniform.is_none() => scan(b, operation, x),
        Span::Exclusive if non_uniform.is_none() => make_exclusive(b, operation, scan(b, operation, x)),
        _ => {
            let peers = active(b);
            let inclusive = scan_among(b, operation, x, peers, max_size(b));
            let previous = highest(b, b.and(peers, before(b, 0)));
            let exclusive = || b.select(b.ge(previous, 0), shuffle(b, inclusive, previous), operation.identity);
            if span == Span::Inclusive { inclusive } else { exclusive() }
        }
    })
}

/// Does a step of a scan unless the constant `reach` makes it needless.
fn step(b: &Body, distance: impl Like, reach: Value, old: Value, new: impl FnOnce() -> Value) -> Value {
    b.either(b.gt(reach, distance), new, || old)
}

/// An inclusive scan by a whole sub-group.
pub fn scan(b: &Body, operation: Operation, x: Value) -> Value {
    let (own, reach) = (local_id(b), max_size(b));
    DISTANCES.into_iter().fold(x, |x, distance| {
        step(b, distance, reach, x, || {
            b.select(b.ge(own, distance), operation.apply(b, shuffle(b, x, b.sub(own, distance)), x), x)
        })
    })
}

/// From the result of [`scan`].
pub fn make_exclusive(b: &Body, operation: Operation, inclusive: Value) -> Value {
    let own = local_id(b);
    b.select(b.gt(own, 0), shuffle(b, inclusive, b.sub(own, 1)), operation.identity)
}

/// An inclusive scan among at most `reach` peers. Each points at the last peer that its value does not yet cover, and
/// takes over that one's value and pointer.
fn scan_among(b: &Body, operation: Operation, x: Value, peers: Value, reach: Value) -> Value {
    let mut previous = highest(b, b.and(peers, before(b, 0)));
    DISTANCES.into_iter().fold(x, |x, distance| {
        let (from, more) = (previous, b.ge(previous, 0));
        previous = step(b, 2 * distance, reach, from, || b.select(more, shuffle(b, from, from), from));
        step(b, distance, reach, x, || b.select(more, operation.apply(b, shuffle(b, x, from), x), x))
    })
}
