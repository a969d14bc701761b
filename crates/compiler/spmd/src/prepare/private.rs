//! Lays out the lanes' copies of each private variable.
//!
//! Where all accesses to a variable have one size, its elements are interleaved by lane, so that a uniform index reads
//! one contiguous vector. Otherwise each lane's copy is contiguous, as code that sees the address expects.
//!
//! ```text
//! int a[2], in 4 lanes    interleaved    a[0] a[0] a[0] a[0] a[1] a[1] a[1] a[1]    a[i] is at 4 * lane + 16 * i
//!                         contiguous     a[0] a[1] a[0] a[1] a[0] a[1] a[0] a[1]    a[i] is at 8 * lane + 4 * i
//! ```

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use weft_ir::{CastOp, Constant, Function, Op, Slot, Space, Value, ValueDef, cfg::Cfg};
use weft_optimizations::Optimization;

use crate::{
    lanes::{Inner, Lanes},
    rewrite::{accessed, instructions},
    union_find::UnionFind,
};

/// The most bytes that the lanes' copies of one variable may take together.
const LIMIT: u64 = 1 << 30;

/// That of the widest vector register.
const INTERLEAVED_ALIGNMENT: u32 = 64;

/// Gives every lane a copy of each private slot, and fills `strides` with the bytes between neighbouring lanes'
/// addresses.
pub fn replicate(function: &mut Function, lanes: Lanes, strides: &mut SecondaryMap<Slot, u32>) -> Result<(), String> {
    let has_private = function.slots.values().any(|slot| slot.space == Space::Private);
    let holds_items = lanes.vector() > 1 && lanes.inner == Inner::None;
    if holds_items && has_private && Optimization::InterleavePrivate.is_enabled() {
        interleave(function, lanes, strides);
    }
    for (slot, data) in function.slots.iter_mut().filter(|(_, data)| data.space == Space::Private) {
        let size = data.size.max(1).next_multiple_of(data.align.into());
        if lanes.items() > 1 && size > LIMIT / u64::from(lanes.items()) {
            return Err(format!("a private variable of {size} bytes is too large for {} lanes", lanes.items()));
        }
        data.size = size * u64::from(lanes.items());
        if strides[slot] == 0 {
            strides[slot] = size as u32;
        } else {
            Optimization::InterleavePrivate.record();
            data.align = data.align.max(INTERLEAVED_ALIGNMENT);
        }
    }
    Ok(())
}

/// Scales the offsets into the variables that can be interleaved, and gives only those a stride.
fn interleave(function: &mut Function, lanes: Lanes, strides: &mut SecondaryMap<Slot, u32>) {
    let mut sizes = ElementSizes::of(function);
    for block in Cfg::new(function).order {
        for &inst in &function.blocks[block].insts {
            let inst = &mut function.insts[inst];
            match &mut inst.op {
                Op::Slot(slot) => strides[*slot] = sizes.through(inst.results[0]).unwrap_or(0),
                Op::Offset { scale, .. } if sizes.through(inst.args[0]).is_some() => *scale *= i64::from(lanes.width()),
                Op::Load(access) | Op::Store(access) => {
                    access.align = sizes.through(inst.args[0]).unwrap_or(access.align);
                }
                _ => {}
            }
        }
    }
}

/// A unification-based points-to analysis: pointers that may point into the same variable are in one class.
struct ElementSizes {
    classes: UnionFind,
    /// For each class, the size of all its accesses. `None` if they differ, or if a pointer escapes or has an unknown
    /// origin.
    sizes: FxHashMap<Value, Option<u32>>,
}

impl ElementSizes {
    fn of(function: &Function) -> Self {
        let is_pointer = |value: Value| function.type_of(value).space().is_some();
        let is_defined = |value: Value| function.def(value) != &ValueDef::Constant(Constant::Undefined);
        let mut classes = UnionFind::default();
        classes.union_parameters(function, |arg| is_pointer(arg) && is_defined(arg));
        let mut accesses = Vec::new();
        let mut opaque = function.params().to_vec();
        let mut addresses = FxHashMap::<Slot, Value>::default();
        for inst in instructions(function) {
            let mut pointers = inst.args.iter().chain(&inst.results).copied().filter(|&value| is_pointer(value));
            if let Op::Slot(slot) = inst.op {
                let first = *addresses.entry(slot).or_insert(inst.results[0]);
                classes.union(first, inst.results[0]);
            }
            match (&inst.op, accessed(function, inst)) {
                (Op::Offset { .. } | Op::Select | Op::Freeze | Op::Compare(..) | Op::Cast(CastOp::Space, _), _) => {
                    let Some(first) = pointers.next() else { continue };
                    pointers.for_each(|other| classes.union(first, other));
                }
                (&Op::Slot(slot), _) if function.slots[slot].space == Space::Private => {}
                (_, Some((ty, access))) if ty.size().is_power_of_two() && access.align >= ty.size() => {
                    accesses.push((inst.args[0], ty.size()));
                    opaque.extend(pointers.skip(1));
                }
                _ => opaque.extend(pointers),
            }
            opaque.extend(inst.args.iter().filter(|&&arg| function.is_constant(arg)));
        }
        for block in Cfg::new(function).order {
            let terminator = &function.blocks[block].terminator;
            opaque.extend(terminator.operands());
            opaque.extend(terminator.uses().filter(|&used| function.is_constant(used)));
        }

        let mut sizes = FxHashMap::default();
        for (pointer, size) in accesses {
            let common = sizes.entry(classes.find(pointer)).or_insert(Some(size));
            if *common != Some(size) {
                *common = None;
            }
        }
        for value in opaque {
            sizes.insert(classes.find(value), None);
        }
        Self { classes, sizes }
    }

    /// The size of every access to what this pointer may point into, if that can be interleaved.
    fn through(&mut self, pointer: Value) -> Option<u32> {
        *self.sizes.get(&self.classes.find(pointer))?
    }
}
