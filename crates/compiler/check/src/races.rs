//! Tells the driver of the accesses that may race, and of all that orders them.
//!
//! ```text
//! store p, x                        access(offset, object, hash of x); store p, x
//! atomic store release flag   =>    release(flag); atomic store release flag
//! barrier(flags)                    arrival(flags); barrier(flags)
//! ```

use std::iter::successors;

use weft_abi::check::{self, Operation, Purpose, Usage};
use weft_llvm::{AtomicOrdering, Opcode, Value};

use crate::access::{Access, Data, Marked, bulk_operation};
use crate::conflicts::Plan;
use crate::emitter::Emitter;
use crate::marks::Arrival;
use crate::objects::Place;

/// The most bytes that one cell of the driver's shadow stands for.
const LARGEST_GRANULE: u32 = 64;
/// A larger copy gets no hash, and so is never taken for a write of the same value.
const LARGEST_HASHED_COPY: u64 = 128;

fn releases(ordering: AtomicOrdering) -> bool {
    use AtomicOrdering::*;
    matches!(
        ordering,
        LLVMAtomicOrderingRelease | LLVMAtomicOrderingAcquireRelease | LLVMAtomicOrderingSequentiallyConsistent
    )
}

fn acquires(ordering: AtomicOrdering) -> bool {
    use AtomicOrdering::*;
    matches!(
        ordering,
        LLVMAtomicOrderingAcquire | LLVMAtomicOrderingAcquireRelease | LLVMAtomicOrderingSequentiallyConsistent
    )
}

/// Barriers, collectives and fences.
pub fn lower_synchronization<'c>(emitter: &mut Emitter<'_, 'c>, plan: &Plan<'c>) {
    let always = emitter.truth(true);
    for instruction in emitter.request.kernel.instructions().collect::<Vec<_>>() {
        if let Some(Arrival { operation, flags }) = Arrival::of(instruction) {
            emitter.builder.before(instruction);
            emitter.call_driver(instruction, Purpose::Arrival, operation, always, &[flags]);
            instruction.erase();
        } else if instruction.is(Opcode::LLVMFence) && !plan.synchronizing.is_empty() {
            emitter.builder.before(instruction);
            let acquires = emitter.truth(acquires(instruction.ordering()));
            let releases = emitter.truth(releases(instruction.ordering()));
            emitter.call_driver(instruction, Purpose::Acquire { is_ordered: true }, Operation::Fence, acquires, &[]);
            emitter.call_driver(instruction, Purpose::Release { is_ordered: true }, Operation::Fence, releases, &[]);
        }
    }
}

/// `numbers` are those of the objects that it may touch, with `None` for one that is looked up.
pub fn observe<'c>(
    emitter: &mut Emitter<'_, 'c>,
    marked: &Marked<'_, 'c>,
    place: &Place<'c>,
    plan: &Plan<'c>,
    numbers: &[Option<u64>],
) {
    let Marked { mark, access } = *marked;
    let is_watched = plan.watched.contains(&mark);
    let synchronizes = plan.synchronizing.contains(&mark);
    if !is_watched && !synchronizes {
        return;
    }
    let parts = parts_of(mark);
    let location = [place.offset, place.object.number];
    let always = emitter.truth(true);
    let last = parts.last().copied().unwrap_or(mark);
    // Others may see a write at once, so the driver hears of it first. Only a read that is done can acquire.
    emitter.builder.before(last);
    if is_watched {
        watch(emitter, marked, place, &parts);
        numbers.iter().for_each(|&number| note_usage(emitter, number, access));
    }
    if synchronizes && access.writes() {
        let purpose = Purpose::Release { is_ordered: releases(access.ordering) };
        emitter.call_driver(mark, purpose, access.operation, always, &location);
    }
    if synchronizes && !last.is(Opcode::LLVMStore) {
        emitter.builder.after(last);
        let purpose = Purpose::Acquire { is_ordered: acquires(access.ordering) };
        emitter.call_driver(mark, purpose, access.operation, always, &location);
    }
}

/// The instructions that make the access, in order. There are several where SROA has split a copy.
fn parts_of(mark: Value) -> Vec<Value> {
    let mut parts = Vec::new();
    let mut pointers = vec![mark];
    while let Some(pointer) = pointers.pop() {
        for user in pointer.users() {
            if user.is(Opcode::LLVMGetElementPtr) { pointers.push(user) } else { parts.push(user) }
        }
    }
    let mut left = parts.len();
    let following = successors(mark.next(), |instruction| instruction.next());
    let until_last = following.take_while(|instruction| {
        let goes_on = left > 0;
        left -= usize::from(goes_on && parts.contains(instruction));
        goes_on
    });
    until_last.filter(|instruction| parts.contains(instruction)).collect()
}

fn watch<'c>(emitter: &mut Emitter<'_, 'c>, marked: &Marked<'_, 'c>, place: &Place<'c>, parts: &[Value<'c>]) {
    let access = marked.access;
    let is_hashed = access.operation == Operation::Write && access.size.is_some();
    let hash = is_hashed.then(|| hash_of_stores(emitter, parts)).flatten();
    let picked = match access.data {
        Data::Components { count, size, used } if used.count_ones() < count => {
            (0..count).filter(|lane| used >> lane & 1 == 1).map(|lane| lane * size..(lane + 1) * size).collect()
        }
        _ => Vec::new(),
    };
    let purpose = Purpose::Access(check::Access {
        alignment: access.alignment,
        size: access.size,
        parts: picked,
        class: access.class(),
        has_value: hash.is_some(),
    });
    let values = [place.offset, place.object.number, hash.unwrap_or(marked.size())];
    emitter.call_driver(marked.mark, purpose, access.operation, place.object.may_race, &values);
}

fn note_usage(emitter: &mut Emitter, number: Option<u64>, access: &Access) {
    let unit = match access.data {
        Data::Components { count, size, used } if used.count_ones() < count => size.into(),
        _ => access.size.unwrap_or(1),
    };
    let granule = 1 << (unit | u64::from(access.alignment | LARGEST_GRANULE)).trailing_zeros();
    let own =
        Usage { granule: Some(granule), is_written: access.writes(), is_shared: access.operation != Operation::Write };
    let output = &mut emitter.output;
    let usage = match number {
        None => Some(&mut output.looked_up),
        Some(number) => {
            let variables = output.variables.iter_mut().map(|variable| &mut variable.usage);
            output.arguments.iter_mut().chain(variables).nth(number as usize)
        }
    };
    if let Some(usage) = usage {
        *usage = usage.union(own);
    }
}

fn hash_of_stores<'c>(emitter: &Emitter<'_, 'c>, parts: &[Value<'c>]) -> Option<Value<'c>> {
    let mut words = Vec::new();
    for &part in parts {
        if part.is(Opcode::LLVMStore) {
            add_words(emitter, part.operand(0), &mut words);
        } else if bulk_operation(part)?.starts_with("llvm.memset") {
            add_words(emitter, part.operand(1), &mut words);
        } else {
            let size = part.operand(2).as_integer().filter(|&size| size <= LARGEST_HASHED_COPY)?;
            let step = 1 << (size | u64::from(part.argument_alignment(1)) | 8).trailing_zeros();
            let word = emitter.request.module.context().integer(8 * step);
            for offset in (0..size).step_by(step as usize) {
                let address = emitter.advance(part.operand(1), emitter.number(offset));
                add_words(emitter, emitter.builder.load(word, address, step), &mut words);
            }
        }
    }
    emitter.hash(words)
}

/// Adds the bits of a value, in pieces of at most 64.
fn add_words<'c>(emitter: &Emitter<'_, 'c>, value: Value<'c>, words: &mut Vec<Value<'c>>) {
    let builder = &emitter.builder;
    let ty = value.type_of();
    if let Some(lanes) = ty.lanes() {
        let is_padding =
            |lane: usize| value.is(Opcode::LLVMShuffleVector) && value.shuffle_lanes().nth(lane) == Some(-1);
        for lane in (0..lanes).filter(|&lane| !is_padding(lane as usize)) {
            add_words(emitter, builder.extract(value, emitter.number(lane.into())), words);
        }
    } else if ty.space().is_some() {
        words.push(builder.cast(Opcode::LLVMPtrToInt, value, emitter.long));
    } else if let Some(bits) = ty.bits().or(ty.float_bits()) {
        let integer = builder.cast(Opcode::LLVMBitCast, value, emitter.request.module.context().integer(bits));
        words.push(builder.cast(if bits > 64 { Opcode::LLVMTrunc } else { Opcode::LLVMZExt }, integer, emitter.long));
    } else {
        let fields = ty.length().unwrap_or(ty.parts().len() as u64);
        (0..fields as u32).for_each(|field| add_words(emitter, builder.extract_field(value, field), words));
    }
}
