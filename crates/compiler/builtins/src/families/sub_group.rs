//! The sub-group functions and their extensions, from three primitives: ballot, shuffle and reduce.
//!
//! ```text
//! sub_group_any(x)              =>   ballot(x != 0) != 0
//! sub_group_shuffle_xor(x, m)   =>   shuffle(x, sub-group local id ^ m)
//! ```

use super::integer::low_bits;
use super::reduction::{self, Collective, Reduction};
use super::work_item::{group_size, scoped_barrier};
use crate::builder::{Builder, IntoValue, Value};
use crate::signature::Signature;
use crate::types::{BOOL, INT, UINT, ULONG, VOID};

/// A scan doubles its reach at each step, and no sub-group has more than 64 work-items.
const DISTANCES: [u32; 6] = [1, 2, 4, 8, 16, 32];

pub fn max_size(b: &Builder) -> Value {
    b.call(UINT, "__weft_sub_group_size", &[])
}

pub fn id(b: &Builder) -> Value {
    b.cast(b.call(ULONG, "__weft_sub_group_id", &[]), UINT)
}

pub fn local_id(b: &Builder) -> Value {
    b.cast(b.call(ULONG, "__weft_sub_group_local_id", &[]), UINT)
}

pub fn size(b: &Builder) -> Value {
    let items = b.cast(group_size(b, "local_size"), UINT);
    let first = b.mul(id(b), max_size(b));
    b.min(b.sub(items, first), max_size(b))
}

/// The sub-groups in a group, by `local_size` or `enqueued_local_size`.
pub fn count(b: &Builder, query: &str) -> Value {
    let items = b.cast(group_size(b, query), UINT);
    let rounded_up = b.add(items, b.sub(max_size(b), 1));
    b.div(rounded_up, max_size(b))
}

fn ballot(b: &Builder, condition: Value) -> Value {
    b.call(ULONG, "__weft_ballot", &[condition])
}

fn active_mask(b: &Builder) -> Value {
    ballot(b, BOOL.constant(1))
}

pub fn shuffle(b: &Builder, x: Value, index: Value) -> Value {
    let symbol = format!("__weft_shuffle_{}", x.ty.element().suffix());
    let index = b.cast(index, UINT);
    b.build_vector(x.ty.lanes, |lane| b.call(x.ty.element(), &symbol, &[b.extract_lane(x, lane), index]))
}

/// Indexes the sub-group's first values, followed by its second ones.
fn shuffle_pair(b: &Builder, [first, second]: [Value; 2], index: Value) -> Value {
    let is_first = b.lt(index, max_size(b));
    b.select(is_first, shuffle(b, first, index), shuffle(b, second, index))
}

fn lowest_bit(b: &Builder, mask: Value) -> Value {
    b.cast(b.intrinsic_without_poison("cttz", mask), UINT)
}

/// The index of the highest bit, or -1.
fn highest_bit(b: &Builder, mask: Value) -> Value {
    b.sub(INT.constant(63), b.cast(b.intrinsic_without_poison("ctlz", mask), INT))
}

/// A bit for each work-item before this one.
fn lt_mask(b: &Builder) -> Value {
    let own_bit = b.shl(ULONG.constant(1), b.cast(local_id(b), ULONG));
    b.sub(own_bit, 1)
}

/// The same with this work-item's bit.
fn le_mask(b: &Builder) -> Value {
    let next_bit = b.shl(ULONG.constant(2), b.cast(local_id(b), ULONG));
    b.sub(next_bit, 1)
}

fn member_mask(b: &Builder) -> Value {
    low_bits(b, ULONG, size(b))
}

/// A ballot as programs hold it.
fn to_words(b: &Builder, mask: Value) -> Value {
    b.build_vector(4, |word| if word < 2 { b.cast(b.shr(mask, 32 * word), UINT) } else { UINT.constant(0) })
}

fn from_words(b: &Builder, words: Value) -> Value {
    let [low, high] = [0, 1].map(|word| b.cast(b.extract_lane(words, word), ULONG));
    b.or(low, b.shl(high, 32))
}

fn has_bit(b: &Builder, words: Value, index: Value) -> Value {
    let mask = from_words(b, words);
    let index = b.cast(b.and(index, 63), ULONG);
    let shifted = b.cast(b.shr(mask, index), INT);
    b.and(shifted, 1)
}

pub fn define(b: &Builder, signature: &Signature, arguments: &[Value]) -> Option<Value> {
    match arguments {
        [] => query(b, signature.name),
        _ if arguments.iter().any(|argument| argument.ty.space().is_some()) => None,
        _ => {
            let name = signature.name.trim_start_matches("intel_").strip_prefix("sub_group_")?;
            exchange(b, name, arguments).or_else(|| vote(b, name, arguments)).or_else(|| arithmetic(b, name, arguments))
        }
    }
}

fn query(b: &Builder, name: &str) -> Option<Value> {
    Some(match name {
        "get_sub_group_size" => size(b),
        "get_max_sub_group_size" => max_size(b),
        "get_num_sub_groups" => count(b, "local_size"),
        "get_enqueued_num_sub_groups" => count(b, "enqueued_local_size"),
        "get_sub_group_id" => id(b),
        "get_sub_group_local_id" => local_id(b),
        "get_sub_group_eq_mask" => to_words(b, b.add(lt_mask(b), 1)),
        "get_sub_group_lt_mask" => to_words(b, lt_mask(b)),
        "get_sub_group_le_mask" => to_words(b, le_mask(b)),
        "get_sub_group_ge_mask" => to_words(b, b.xor(member_mask(b), lt_mask(b))),
        "get_sub_group_gt_mask" => to_words(b, b.xor(member_mask(b), le_mask(b))),
        "sub_group_elect" => b.cast(b.eq(lowest_bit(b, active_mask(b)), local_id(b)), INT),
        _ => return None,
    })
}

fn exchange(b: &Builder, name: &str, arguments: &[Value]) -> Option<Value> {
    let barrier = || b.call(VOID, "__weft_sub_group_barrier", &[]);
    let index = match (name, &arguments[1..]) {
        ("barrier", []) => return Some(barrier()),
        ("barrier", &[scope]) => return Some(scoped_barrier(b, arguments[0], scope, barrier)),
        ("broadcast" | "non_uniform_broadcast" | "shuffle", &[index]) => index,
        ("broadcast_first", []) => lowest_bit(b, active_mask(b)),
        ("shuffle_xor", &[mask]) => b.xor(local_id(b), mask),
        ("shuffle_up", &[distance]) => b.sub(local_id(b), distance),
        ("shuffle_down" | "rotate", &[distance]) => b.add(local_id(b), distance),
        ("shuffle_up", &[current, distance]) if current.ty == arguments[0].ty => {
            let index = b.sub(b.add(local_id(b), max_size(b)), distance);
            return Some(shuffle_pair(b, [arguments[0], current], index));
        }
        ("shuffle_down", &[next, distance]) if next.ty == arguments[0].ty => {
            return Some(shuffle_pair(b, [arguments[0], next], b.add(local_id(b), distance)));
        }
        ("clustered_rotate", &[distance, cluster]) => {
            let own = local_id(b);
            let within = b.sub(cluster, 1);
            let cluster_start = b.and(own, b.not(within));
            let rotated = b.and(b.add(own, distance), within);
            b.or(cluster_start, rotated)
        }
        _ => return None,
    };
    Some(shuffle(b, arguments[0], index))
}

fn vote(b: &Builder, name: &str, arguments: &[Value]) -> Option<Value> {
    let nobody = |condition| b.cast(b.eq(ballot(b, condition), 0), INT);
    let masked = |words, mask| b.and(from_words(b, words), mask);
    let possible = || low_bits(b, ULONG, max_size(b));
    let ones = |words, mask| b.cast(b.intrinsic("ctpop", &[masked(words, mask)]), UINT);
    Some(match (name, arguments) {
        ("all" | "non_uniform_all", &[x]) => nobody(b.eq(x, 0)),
        ("any" | "non_uniform_any", &[x]) => b.xor(nobody(b.ne(x, 0)), 1),
        ("non_uniform_all_equal", &[x]) => {
            let first = shuffle(b, x, lowest_bit(b, active_mask(b)));
            let differs = b.ne(x, first);
            let lanes = (0..x.ty.lanes).map(|lane| b.extract_lane(differs, lane));
            nobody(lanes.reduce(|any, next| b.or(any, next))?)
        }
        ("ballot", &[x]) => to_words(b, ballot(b, b.ne(x, 0))),
        ("inverse_ballot", &[words]) => has_bit(b, words, local_id(b)),
        ("ballot_bit_extract", &[words, index]) => has_bit(b, words, index),
        ("ballot_bit_count", &[words]) => ones(words, possible()),
        ("ballot_inclusive_scan", &[words]) => ones(words, le_mask(b)),
        ("ballot_exclusive_scan", &[words]) => ones(words, lt_mask(b)),
        ("ballot_find_lsb", &[words]) => lowest_bit(b, masked(words, possible())),
        ("ballot_find_msb", &[words]) => highest_bit(b, masked(words, possible())),
        _ => return None,
    })
}

fn arithmetic(b: &Builder, name: &str, arguments: &[Value]) -> Option<Value> {
    if let Some(name) = name.strip_prefix("clustered_") {
        let &[x, cluster] = arguments else { return None };
        let (Collective::Reduce, reduction, x) = reduction::parse(b, name, x)? else { return None };
        let start = b.and(local_id(b), b.not(b.sub(cluster, 1)));
        let active = active_mask(b);
        let cluster_mask = b.shl(low_bits(b, ULONG, cluster), b.cast(start, ULONG));
        let peers = b.and(active, cluster_mask);
        let scanned = scan_among(b, reduction, x, peers, cluster);
        return Some(shuffle(b, scanned, highest_bit(b, peers)));
    }
    let &[x] = arguments else { return None };
    let non_uniform = name.strip_prefix("non_uniform_");
    let (collective, reduction, x) = reduction::parse(b, non_uniform.unwrap_or(name), x)?;
    Some(match collective {
        Collective::Reduce => reduction.reduce(b, x),
        Collective::InclusiveScan if non_uniform.is_none() => scan(b, reduction, x),
        Collective::ExclusiveScan if non_uniform.is_none() => make_exclusive(b, reduction, scan(b, reduction, x)),
        _ => {
            let peers = active_mask(b);
            let inclusive = scan_among(b, reduction, x, peers, max_size(b));
            let previous = highest_bit(b, b.and(peers, lt_mask(b)));
            let exclusive = || b.select(b.ge(previous, 0), shuffle(b, inclusive, previous), reduction.identity);
            if collective == Collective::InclusiveScan { inclusive } else { exclusive() }
        }
    })
}

/// Does a step of a scan unless the constant `reach` makes it needless.
fn scan_step(b: &Builder, distance: impl IntoValue, reach: Value, old: Value, new: impl FnOnce() -> Value) -> Value {
    b.if_else(b.gt(reach, distance), new, || old)
}

/// An inclusive scan by a whole sub-group, as Hillis and Steele's.
pub fn scan(b: &Builder, reduction: Reduction, x: Value) -> Value {
    let own = local_id(b);
    let reach = max_size(b);
    DISTANCES.into_iter().fold(x, |x, distance| {
        scan_step(b, distance, reach, x, || {
            let has_partner = b.ge(own, distance);
            let partner = shuffle(b, x, b.sub(own, distance));
            b.select(has_partner, reduction.apply(b, partner, x), x)
        })
    })
}

/// From the result of [`scan`].
pub fn make_exclusive(b: &Builder, reduction: Reduction, inclusive: Value) -> Value {
    let own = local_id(b);
    b.select(b.gt(own, 0), shuffle(b, inclusive, b.sub(own, 1)), reduction.identity)
}

/// An inclusive scan among at most `reach` peers, by pointer jumping. Each points at the last peer that its value does
/// not yet cover, and takes over that one's value and pointer.
fn scan_among(b: &Builder, reduction: Reduction, x: Value, peers: Value, reach: Value) -> Value {
    let mut previous = highest_bit(b, b.and(peers, lt_mask(b)));
    DISTANCES.into_iter().fold(x, |x, distance| {
        let from = previous;
        let more = b.ge(from, 0);
        previous = scan_step(b, 2 * distance, reach, from, || b.select(more, shuffle(b, from, from), from));
        scan_step(b, distance, reach, x, || b.select(more, reduction.apply(b, shuffle(b, x, from), x), x))
    })
}
