//! Where each lane has its own index into a short private array, chooses among all the elements in place of a gather
//! or a scatter. An array that is then indexed only by constants can live in registers.
//!
//! ```text
//! x = a[i]       =>    x = i == 1 ? a[1] : a[0]
//! a[i] = x       =>    a[0] = i == 0 ? x : a[0]; a[1] = i == 1 ? x : a[1]
//! a[i] += x      =>    a[0] = i == 0 ? a[0] + x : a[0]; ...
//! ```

use rustc_hash::FxHashMap;
use weft_ir::{BinaryOp, Builder, Function, InstData, Op, Predicate, Type, Value, Values};
use weft_optimizations::Optimization;

use super::{
    Prepared,
    slots::{SlotAddress, slot_addresses, variable_index},
};
use crate::{
    analysis::Analysis,
    pipeline::{self, FunctionUnit, verify_after},
    rewrite::{accessed, instructions, one, rewrite},
};

/// Of one access.
const MOST_CHOICES: usize = 16;
/// Of all the accesses in a function.
const MOST_IN_ALL: usize = 2048;

/// The elements of an interleaved array that a pointer may name.
struct Choices {
    address: SlotAddress,
    /// The bytes from one element to the next.
    unit: i64,
    elements: Vec<i64>,
}

impl Choices {
    fn of(prepared: &Prepared, address: &SlotAddress, size: u32) -> Option<Self> {
        let unit = i64::from(size * prepared.lanes.width());
        let period = address.period as i64;
        // The stride of a variable that is not interleaved is its whole size.
        let is_interleaved = prepared.slot_strides[address.slot] == size;
        if !is_interleaved || period == 0 || period % unit != 0 || address.bytes % unit != 0 {
            return None;
        }
        let starts = address.bytes.rem_euclid(period)..prepared.function.slots[address.slot].size as i64;
        let elements: Vec<i64> = starts.step_by(period as usize).map(|it| it / unit).take(MOST_CHOICES + 1).collect();
        (1..=MOST_CHOICES).contains(&elements.len()).then(|| Self { address: address.clone(), unit, elements })
    }

    /// For each element, whether `pointer` names it, and its address.
    fn each(&self, out: &mut Builder, pointer: Value) -> Vec<(Value, Value)> {
        let index = variable_index(out, pointer, self.unit, Type::I32);
        let index = out.freeze(index);
        let start = out.value(Op::Slot(self.address.slot), &[], out.type_of(pointer));
        let choice = |&element: &i64| {
            let is_named = out.compare_immediate(Predicate::Eq, index, element - self.address.bytes / self.unit);
            (is_named, out.offset_by(start, element * self.unit))
        };
        self.elements.iter().map(choice).collect()
    }
}

/// For the pointer and the value of each store: the kind of sum, if it adds to what was just loaded from there.
fn updates(function: &Function) -> FxHashMap<(Value, Value), Option<BinaryOp>> {
    let mut found = FxHashMap::default();
    for block in function.blocks.keys() {
        // The pointer of each load since the last instruction that may have changed memory.
        let mut loaded = FxHashMap::default();
        for inst in function.insts_in(block) {
            if let (Op::Store(_), &[pointer, stored]) = (&inst.op, &inst.args[..]) {
                let sum = function.defining_inst(stored).and_then(|sum| match sum.op {
                    Op::Binary(op @ (BinaryOp::Add | BinaryOp::FAdd), _) => Some((op, sum.args[0])),
                    _ => None,
                });
                let update = sum.filter(|(_, old)| loaded.get(old) == Some(&pointer)).map(|(op, _)| op);
                // Of two such stores, the second is none.
                found.entry((pointer, stored)).and_modify(|known| *known = None).or_insert(update);
            }
            match inst.op {
                Op::Load(_) => _ = loaded.insert(inst.results[0], inst.args[0]),
                ref op if op.has_effect() => loaded.clear(),
                _ => {}
            }
        }
    }
    found
}

impl Prepared {
    /// The function with those accesses replaced, if it has any.
    pub fn with_selected_elements(&self, analysis: &Analysis) -> Option<Self> {
        let addresses = slot_addresses(&self.function);
        let choices = |inst: &InstData| {
            let (ty, _) = accessed(&self.function, inst).filter(|(_, access)| !access.volatile)?;
            let pointer = Some(inst.args[0]).filter(|&it| !analysis.shape(&self.function, it).is_affine(self.lanes))?;
            Some((pointer, Choices::of(self, addresses.get(&pointer)?, ty.size())?))
        };
        let accesses: Vec<(Value, Choices)> = instructions(&self.function).filter_map(choices).collect();
        let in_all: usize = accesses.iter().map(|(_, choices)| choices.elements.len()).sum();
        if !(1..=MOST_IN_ALL).contains(&in_all) || !Optimization::SelectElements.fires() {
            return None;
        }

        let pointers: FxHashMap<Value, Choices> = accesses.into_iter().collect();
        let updates = updates(&self.function);
        let mut function = self.without_latches();
        rewrite(&mut function, |out, inst| {
            let (ty, access) = accessed(&out.function, inst).filter(|(_, access)| !access.volatile)?;
            let each = pointers.get(&inst.args[0])?.each(out, inst.args[0]);
            let Some(&stored) = inst.args.get(1) else {
                let first = out.load(ty, each[0].1, access.align);
                return one(each[1..].iter().fold(first, |chosen, &(is_named, address)| {
                    let element = out.load(ty, address, access.align);
                    out.select(is_named, element, chosen)
                }));
            };
            let update =
                updates.get(&(inst.args[0], stored)).and_then(|op| op.zip(out.function.defining_inst(stored).cloned()));
            for (is_named, address) in each {
                let old = out.load(ty, address, access.align);
                let new = update.as_ref().map_or(stored, |(op, sum)| out.binary(*op, old, sum.args[1]));
                let value = out.select(is_named, new, old);
                out.store(address, value, access.align);
            }
            Some(Values::new())
        });
        verify_after("select-elements", &function);
        let mut unit = self.unit(function);
        pipeline::run(&FunctionUnit::AFTER_RESHAPING, &mut unit).ok()?;
        Some(self.rescheduled(unit, self.trip_count_share.clone()))
    }
}
