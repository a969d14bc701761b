//! Splits a local or private array of records into an array for each field, so that a loop over the records accesses
//! consecutive elements.
//!
//! ```text
//! struct { float x, y; } a[32];         float x[32], y[32];
//! a[j].y += a[j].x;               =>    y[j] += x[j];
//! ```

use rustc_hash::{FxHashMap, FxHashSet};
use weft_ir::{Access, BinaryOp, Function, Op, Slot, SlotData, Type, Value, cfg::Cfg};
use weft_optimizations::Optimization;

use super::{
    address::gcd,
    slots::{SlotAddress, slot_addresses, variable_index},
};
use crate::rewrite::{accessed, instructions, rewrite};

/// In bytes. With a longer stride it is more likely the row of a matrix.
const LARGEST_RECORD: i64 = 128;
/// That of the widest vector register.
const FIELD_ALIGNMENT: u32 = 64;

/// The size of a record, for each slot that is only accessed by whole fields of one.
fn record_sizes(function: &Function, addresses: &FxHashMap<Value, SlotAddress>) -> FxHashMap<Slot, i64> {
    let mut escaping = FxHashSet::default();
    let mut accesses = FxHashMap::<Slot, Vec<(&SlotAddress, i64)>>::default();
    let slots_of = |values: &[Value]| values.iter().filter_map(|it| Some(addresses.get(it)?.slot)).collect::<Vec<_>>();
    for inst in instructions(function) {
        let access = accessed(function, inst);
        if let Some(((ty, _), address)) = access.zip(inst.args.first().and_then(|it| addresses.get(it))) {
            accesses.entry(address.slot).or_default().push((address, ty.size().into()));
        }
        let followed = access.is_some() || matches!(inst.op, Op::Offset { .. });
        escaping.extend(slots_of(&inst.args[usize::from(followed)..]));
    }
    for block in Cfg::new(function).order {
        escaping.extend(slots_of(&function.blocks[block].terminator.uses().collect::<Vec<_>>()));
    }
    let size_of = |(&slot, accesses): (&Slot, &Vec<_>)| Some((slot, record_size(accesses, function.slots[slot].size)?));
    accesses.iter().filter(|(slot, _)| !escaping.contains(slot)).filter_map(size_of).collect()
}

fn record_size(accesses: &[(&SlotAddress, i64)], total: u64) -> Option<i64> {
    let record = accesses.iter().fold(0, |unit, (address, _)| gcd(unit, address.period)) as i64;
    if !(1..=LARGEST_RECORD).contains(&record) || !total.is_multiple_of(record as u64) {
        return None;
    }
    let mut fields: Vec<_> = accesses.iter().map(|&(address, size)| (address.bytes.rem_euclid(record), size)).collect();
    fields.sort_unstable();
    fields.dedup();
    let is_aligned = |&(start, size): &(i64, i64)| size.count_ones() == 1 && start % size == 0 && record % size == 0;
    let are_disjoint = fields.windows(2).all(|pair| pair[0].0 + pair[0].1 <= pair[1].0);
    (fields.iter().all(is_aligned) && are_disjoint && fields[0].1 < record).then_some(record)
}

pub fn split(function: &mut Function) {
    let addresses = slot_addresses(function);
    let mut records = record_sizes(function, &addresses);
    records.retain(|_, _| Optimization::SplitRecords.fires());
    let mut fields = FxHashMap::<(Slot, i64), Slot>::default();
    rewrite(function, |out, inst| {
        let (ty, access) = accessed(&out.function, inst)?;
        let slot = addresses.get(&inst.args[0])?.slot;
        let record = *records.get(&slot)?;
        let size = i64::from(ty.size());
        let pointer = inst.args[0];
        let bytes = addresses[&pointer].bytes;
        let index = variable_index(out, pointer, record, Type::I64);
        let field = *fields.entry((slot, bytes.rem_euclid(record))).or_insert_with(|| {
            let whole = out.function.slots[slot];
            let size = whole.size / record as u64 * size as u64;
            out.function.slots.push(SlotData { size, align: FIELD_ALIGNMENT, ..whole })
        });
        let start = out.value(Op::Slot(field), &[], out.type_of(pointer));
        let index = out.immediate(BinaryOp::Add, index, bytes.div_euclid(record));
        let mut args = inst.args.clone();
        args[0] = out.offset(start, index, size);
        let access = Access { align: access.align.min(ty.size()), ..access };
        let op = if inst.results.is_empty() { Op::Store(access) } else { Op::Load(access) };
        Some(out.emit(op, &args, &out.function.types_of(&inst.results)))
    });
    records.keys().for_each(|&slot| function.slots[slot].size = 0);
}
