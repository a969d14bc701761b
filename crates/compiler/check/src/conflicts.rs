//! Finds the accesses that may take part in a race. The others cost nothing when the kernel runs.
//!
//! An access to global memory may race if the kernel has any that conflicts with it, to an object that may be the same.
//! In local memory the two must also lie in one barrier interval: each can be reached from one barrier, or from the
//! start, without passing another.
//!
//! ```text
//! tile[id] = in[id];       in is only read, so its reads are left alone
//! barrier();
//! out[id] = tile[7];       nothing writes tile in this interval, so this read is too
//! ```

use rustc_hash::{FxHashMap, FxHashSet};
use weft_abi::check::{Check, Class};
use weft_llvm::{AtomicOrdering, Opcode, Value, space};

use crate::Request;
use crate::access::{Data, Marked};
use crate::marks::Arrival;
use crate::origin::{Origin, Origins};

#[derive(Default)]
pub struct Plan<'c> {
    /// The marks of the accesses that the driver must see.
    pub watched: FxHashSet<Value<'c>>,
    /// Those of the accesses through which work-items may synchronise.
    pub synchronizing: FxHashSet<Value<'c>>,
}

/// Accesses with different ones touch different memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum AliasClass<'c> {
    Local(Origin<'c>),
    Global(Origin<'c>),
    /// All the memory that the host has given, where the arguments may overlap or are not all there is.
    Buffers,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Use<'c> {
    memory: AliasClass<'c>,
    class: Class,
}

/// What each mark touches of the memory that work-items share.
type Uses<'c> = FxHashMap<Value<'c>, Vec<Use<'c>>>;

pub fn analyse<'c>(request: Request<'_, 'c>, marked: &[Marked<'_, 'c>], origins: &mut Origins<'_, 'c>) -> Plan<'c> {
    let mut plan = Plan::default();
    if !request.checks.has(Check::Races) {
        return plan;
    }
    let is_looked_up = |origin: &Origin| matches!(origin, Origin::LookedUp(_));
    let looks_up = marked.iter().any(|marked| origins.of(marked.pointer()).iter().any(is_looked_up));
    let are_apart = request.separate_buffers && !looks_up;
    let mut local = Uses::default();
    let mut global = Uses::default();
    for marked in marked.iter().filter(|marked| !matches!(marked.access.data, Data::Components { used: 0, .. })) {
        for memory in origins.of(marked.pointer()).iter().filter_map(|&origin| alias_class(origin, are_apart)) {
            let uses = if matches!(memory, AliasClass::Local(_)) { &mut local } else { &mut global };
            uses.entry(marked.mark).or_default().push(Use { memory, class: marked.access.class() });
        }
    }
    watch_conflicts(&global.keys().copied().collect::<Vec<_>>(), &global, &mut plan);
    let instructions = || request.kernel.instructions();
    let barriers = instructions().filter(|&it| Arrival::of(it).is_some_and(Arrival::orders_local_memory));
    for start in instructions().take(1).chain(barriers.filter_map(Value::next)).filter(|_| !local.is_empty()) {
        watch_conflicts(&interval(start, &local), &local, &mut plan);
    }
    if plan.watched.is_empty() {
        return plan;
    }

    let is_ordered = |marked: &Marked| {
        marked.access.is_atomic() && marked.access.ordering != AtomicOrdering::LLVMAtomicOrderingMonotonic
    };
    let has_fences = instructions().any(|it| it.is(Opcode::LLVMFence)) || marked.iter().any(is_ordered);
    // A barrier is a fence too, but within a group there is nothing that it does not order already.
    let has_barriers = instructions().any(|it| Arrival::of(it).is_some());
    let synchronizes = |marked: &&Marked<'_, 'c>| {
        let is_fenced = global.contains_key(&marked.mark) && (has_fences || has_barriers)
            || local.contains_key(&marked.mark) && has_fences;
        is_fenced && (marked.access.is_atomic() || marked.access.is_volatile)
    };
    plan.synchronizing = marked.iter().filter(synchronizes).map(|marked| marked.mark).collect();
    plan
}

fn alias_class(origin: Origin, are_buffers_apart: bool) -> Option<AliasClass> {
    match origin {
        Origin::LocalArgument(_) => Some(AliasClass::Local(origin)),
        Origin::Variable(variable) => match variable.type_of().space() {
            Some(space::LOCAL) => Some(AliasClass::Local(origin)),
            Some(space::GLOBAL) => Some(AliasClass::Global(origin)),
            _ => None,
        },
        Origin::Argument(_) if are_buffers_apart => Some(AliasClass::Global(origin)),
        Origin::Argument(_) | Origin::LookedUp(_) => Some(AliasClass::Buffers),
        Origin::Private(_) | Origin::Null | Origin::Unknown(_) => None,
    }
}

/// Watches those of the marks that conflict with one of them. A write conflicts with itself, in another work-item.
fn watch_conflicts<'c>(marks: &[Value<'c>], uses: &Uses<'c>, plan: &mut Plan<'c>) {
    let present: FxHashSet<Use> = marks.iter().flat_map(|mark| &uses[mark]).copied().collect();
    let conflicts = |own: &Use<'c>| {
        let mut rivals = Class::ALL.into_iter().filter(|other| other.conflicts_with(own.class));
        rivals.any(|other| present.contains(&Use { class: other, ..*own }))
    };
    plan.watched.extend(marks.iter().filter(|mark| uses[mark].iter().any(conflicts)));
}

/// The marks that can be reached from an instruction before the next barrier that orders local memory.
fn interval<'c>(start: Value<'c>, uses: &Uses<'c>) -> Vec<Value<'c>> {
    let mut marks = Vec::new();
    let mut seen = FxHashSet::default();
    let mut pending = vec![start];
    while let Some(instruction) = pending.pop() {
        if uses.contains_key(&instruction) {
            marks.push(instruction);
        }
        if Arrival::of(instruction).is_some_and(Arrival::orders_local_memory) {
            continue;
        }
        match instruction.next() {
            Some(next) => pending.push(next),
            None => {
                let successors = instruction.block().successors().filter(|&block| seen.insert(block));
                pending.extend(successors.filter_map(|block| block.instructions().next()));
            }
        }
    }
    marks
}
