//! Notes which bytes have been written, and tests those that are read.
//!
//! A component counts as written if any of its bytes is. So does a struct, whose padding never is.
//!
//! ```text
//! store p, x          store shadow + offset, 0xffffffff
//! y = load q     =>   if load (shadow + offset) == 0: tell the driver
//! ```

use weft_abi::check::{Check, Purpose};
use weft_llvm::{IntPredicate, Opcode, Value};

use crate::access::{Data, Marked};
use crate::emitter::Emitter;
use crate::objects::Place;

/// The reading of a larger struct or array is not tested.
const LARGEST_BLOCK: u64 = 64;
/// The most bytes of a block's shadow that one load takes.
const WORD: u32 = 4;

pub fn maintain<'c>(emitter: &mut Emitter<'_, 'c>, marked: &Marked<'_, 'c>, place: &Place<'c>, is_bad: Value<'c>) {
    if !emitter.request.checks.has(Check::Uninitialized) {
        return;
    }
    let access = marked.access;
    emitter.only_if(marked.mark, place.object.has_shadow, |emitter| {
        let shadow = emitter.advance(place.object.shadow, place.offset);
        if !access.writes() || access.also_reads {
            let is_unwritten = is_unwritten(emitter, marked, emitter.unless_bad(is_bad, shadow, false));
            // The driver passes over the bad accesses, whose sink is all zeros.
            let purpose = Purpose::Uninitialized { alignment: access.alignment };
            let values = [place.offset, place.object.number, marked.size()];
            emitter.call_driver(marked.mark, purpose, access.operation, is_unwritten, &values);
        }
        if access.writes() {
            note_written(emitter, marked, shadow, is_bad);
        }
    });
}

fn is_unwritten<'c>(emitter: &Emitter<'_, 'c>, marked: &Marked<'_, 'c>, shadow: Value<'c>) -> Value<'c> {
    let builder = &emitter.builder;
    let context = emitter.request.module.context();
    let access = marked.access;
    let is_zero = |value: Value<'c>| builder.compare(IntPredicate::LLVMIntEQ, value, value.type_of().zero());
    match (access.data, access.size) {
        (Data::Components { count: 1, size, .. }, _) => {
            is_zero(builder.load(context.integer(8 * size), shadow, access.alignment))
        }
        (Data::Components { count, size, used }, _) => {
            let vector = builder.load(context.integer(8 * size).vector(count), shadow, access.alignment);
            let components = (0..count).filter(|lane| used >> lane & 1 == 1);
            let each = components.map(|lane| is_zero(builder.extract(vector, emitter.number(lane.into()))));
            each.fold(emitter.truth(false), |any, next| emitter.or(next, any))
        }
        (Data::Block, Some(size @ ..=LARGEST_BLOCK)) => {
            let step = 1 << (size as u32 | access.alignment | WORD).trailing_zeros();
            let word = context.integer(8 * step);
            let load = |offset| builder.load(word, emitter.advance(shadow, emitter.number(offset)), step);
            let words = (0..size).step_by(step as usize).map(load);
            is_zero(words.fold(word.zero(), |all, next| builder.binary(Opcode::LLVMOr, all, next)))
        }
        (Data::Block, _) => emitter.truth(false),
    }
}

fn note_written<'c>(emitter: &Emitter<'_, 'c>, marked: &Marked<'_, 'c>, shadow: Value<'c>, is_bad: Value<'c>) {
    let builder = &emitter.builder;
    let context = emitter.request.module.context();
    let access = marked.access;
    let written = context.integer(8).all_ones();
    if access.size.is_none() {
        builder.fill(shadow, written, builder.select(is_bad, emitter.number(0), marked.size()), 1);
        return;
    }
    let shadow = emitter.unless_bad(is_bad, shadow, true);
    match access.data {
        Data::Block => _ = builder.fill(shadow, written, marked.size(), access.alignment),
        Data::Components { count, size, used } if count > 1 && used.count_ones() == count => {
            builder.store(shadow, context.integer(8 * size).vector(count).all_ones(), access.alignment);
        }
        Data::Components { count, size, used } => {
            for lane in (0..count).filter(|lane| used >> lane & 1 == 1) {
                let address = emitter.advance(shadow, emitter.number((lane * size).into()));
                builder.store(address, context.integer(8 * size).all_ones(), access.alignment.min(size));
            }
        }
    }
}
