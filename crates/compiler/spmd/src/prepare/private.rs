//! Lays out the lanes' copies of each private variable.
//!
//! Where all accesses to a variable have one size, its elements are interleaved by lane, so that a uniform index reads
//! one contiguous vector. Otherwise each lane's copy is contiguous, as code that sees the address expects.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use weft_ir::{
    Access, BinaryOp, Builder, CastOp, Constant, Edge, Function, InstData, Op, Predicate, Slot, Space, Terminator,
    Type, Value, ValueDef, Values, cfg::Cfg,
};
use weft_optimizations::Optimization;

use crate::{
    classes::Classes,
    lanes::Lanes,
    prepare::scalarize::piece_at,
    rewrite::{instructions, rewrite},
};

/// Copies of more elements than this become loops.
const UNROLLED: u64 = 32;

/// The most bytes that the lanes' copies of one variable may take together.
const LIMIT: u64 = 1 << 30;

fn root_slot(function: &Function, mut pointer: Value) -> Option<Slot> {
    loop {
        let source = function.source(pointer)?;
        match source.op {
            Op::Slot(slot) => return (function.slots[slot].space == Space::Private).then_some(slot),
            Op::Offset { .. } | Op::Cast(CastOp::Space, _) => pointer = source.args[0],
            _ => return None,
        }
    }
}

/// The type that a load or a store moves, and how.
fn accessed(function: &Function, inst: &InstData) -> Option<(Type, Access)> {
    match inst.op {
        Op::Load(access) => Some((function.type_of(inst.results[0]), access)),
        Op::Store(access) => Some((function.type_of(inst.args[1]), access)),
        _ => None,
    }
}

/// Turns copies and fills of a known size into loads and stores, where they are short or touch a private variable.
pub fn expand_copies(function: Function) -> Function {
    let mut units = FxHashMap::<Slot, u32>::default();
    for inst in instructions(&function) {
        if let Some((ty, _)) = accessed(&function, inst)
            && let Some(slot) = root_slot(&function, inst.args[0])
        {
            units.insert(slot, ty.size().next_power_of_two().min(8));
        }
    }
    rewrite(function, |out, inst| {
        let (Op::Copy(access) | Op::Fill(access)) = inst.op else { return None };
        let size = out.function.bits_of(inst.args[2])? as u64;
        let slot = inst.args[..2].iter().find_map(|&arg| root_slot(&out.function, arg));
        let wished = slot.and_then(|slot| units.get(&slot)).map_or(4, |&unit| u64::from(unit));
        let unit = 1u32 << (wished | size | u64::from(access.align)).trailing_zeros();
        let (count, ty) = (size / u64::from(unit), Type::int(unit * 8));
        if count > UNROLLED && (slot.is_none() || count > i32::MAX as u64) || !Optimization::ExpandCopies.fires() {
            return None;
        }
        let filling = matches!(inst.op, Op::Fill(_)).then(|| {
            let byte = out.resize(inst.args[1], unit * 8, false);
            out.immediate(BinaryOp::Mul, byte, 0x0101_0101_0101_0101)
        });
        let read = |out: &mut Builder, from: Value, access| out.value(Op::Load(access), &[from], ty);
        if count <= UNROLLED {
            let offsets = (0..count as u32).map(|index| index * unit);
            let fetch = |offset| {
                filling.unwrap_or_else(|| {
                    let (from, access) = piece_at(out, inst.args[1], access, offset);
                    read(out, from, access)
                })
            };
            let values: Vec<Value> = offsets.clone().map(fetch).collect();
            for (offset, value) in offsets.zip(values) {
                let (to, access) = piece_at(out, inst.args[0], access, offset);
                out.emit(Op::Store(access), &[to, value], &[]);
            }
            return Some(Values::new());
        }
        let access = Access { align: unit, ..access };
        let ((body, index), (after, _)) = (out.add_block(&[Type::I64]), out.add_block(&[]));
        let zero = out.int(Type::I64, 0);
        out.jump(body, &[zero]);
        out.block = body;
        let value = filling.unwrap_or_else(|| {
            let from = out.offset(inst.args[1], index[0], unit.into());
            read(out, from, access)
        });
        let to = out.offset(inst.args[0], index[0], unit.into());
        out.emit(Op::Store(access), &[to, value], &[]);
        let next = out.immediate(BinaryOp::Add, index[0], 1);
        let more = out.compare_with(Predicate::Ult, next, count as i64);
        out.terminate(Terminator::Branch(more, [Edge { block: body, args: vec![next] }, Edge::to(after)]));
        out.block = after;
        Some(Values::new())
    })
}

/// Gives every lane a copy of each private slot, and returns the bytes between neighbouring lanes' addresses.
pub fn replicate(function: &mut Function, lanes: Lanes) -> Result<SecondaryMap<Slot, u32>, String> {
    let mut strides = SecondaryMap::new();
    let has_private = function.slots.values().any(|slot| slot.space == Space::Private);
    if lanes.vector() > 1 && has_private && Optimization::InterleavePrivate.is_enabled() {
        interleave(function, lanes, &mut strides);
    }
    for (slot, data) in function.slots.iter_mut().filter(|(_, data)| data.space == Space::Private) {
        let size = data.size.max(1).next_multiple_of(data.align.into());
        if lanes.width() > 1 && size > LIMIT / u64::from(lanes.width()) {
            return Err(format!("a private variable of {size} bytes is too large for {} lanes", lanes.width()));
        }
        data.size = size * u64::from(lanes.width());
        if strides[slot] == 0 {
            strides[slot] = size as u32;
        } else {
            Optimization::InterleavePrivate.record();
            data.align = data.align.max(64);
        }
    }
    Ok(strides)
}

fn interleave(function: &mut Function, lanes: Lanes, strides: &mut SecondaryMap<Slot, u32>) {
    const MIXED: u32 = 0;
    let is_pointer = |value: Value| function.type_of(value).space().is_some();
    let is_defined = |value: Value| function.def(value) != &ValueDef::Constant(Constant::Undefined);
    let mut classes = Classes::default();
    classes.join_parameters(function, |arg| is_pointer(arg) && is_defined(arg));
    let mut uses: Vec<(Value, u32)> = function.params().iter().map(|&param| (param, MIXED)).collect();
    for inst in instructions(function) {
        let mut pointers = inst.args.iter().chain(&inst.results).copied().filter(|&value| is_pointer(value));
        match (&inst.op, accessed(function, inst)) {
            (Op::Offset { .. } | Op::Select | Op::Freeze | Op::Compare(..) | Op::Cast(CastOp::Space, _), _) => {
                let Some(first) = pointers.next() else { continue };
                pointers.for_each(|other| classes.join(first, other));
            }
            (&Op::Slot(slot), _) if function.slots[slot].space == Space::Private => {}
            (_, Some((ty, access))) if ty.size().is_power_of_two() && access.align >= ty.size() => {
                uses.push((inst.args[0], ty.size()));
                uses.extend(pointers.skip(1).map(|pointer| (pointer, MIXED)));
            }
            _ => uses.extend(pointers.map(|pointer| (pointer, MIXED))),
        }
        uses.extend(inst.args.iter().filter(|&&arg| function.is_constant(arg)).map(|&arg| (arg, MIXED)));
    }
    let order = Cfg::new(function).order;
    for terminator in order.iter().map(|&block| &function.blocks[block].terminator) {
        uses.extend(terminator.operands().iter().map(|&operand| (operand, MIXED)));
        uses.extend(terminator.uses().filter(|&used| function.is_constant(used)).map(|used| (used, MIXED)));
    }
    let mut addresses = FxHashMap::<Slot, Value>::default();
    for inst in instructions(function) {
        if let Op::Slot(slot) = inst.op {
            classes.join(*addresses.entry(slot).or_insert(inst.results[0]), inst.results[0]);
        }
    }
    let mut units = FxHashMap::<Value, u32>::default();
    for (pointer, size) in uses {
        units.entry(classes.find(pointer)).and_modify(|unit| *unit *= u32::from(*unit == size)).or_insert(size);
    }
    let mut unit_of = |pointer: Value| units.get(&classes.find(pointer)).copied().filter(|&unit| unit != MIXED);
    for inst in order.iter().flat_map(|&block| &function.blocks[block].insts) {
        let inst = &mut function.insts[*inst];
        match &mut inst.op {
            Op::Slot(slot) => strides[*slot] = unit_of(inst.results[0]).unwrap_or(0),
            Op::Offset { scale, .. } if unit_of(inst.args[0]).is_some() => *scale *= i64::from(lanes.width()),
            Op::Load(access) | Op::Store(access) => access.align = unit_of(inst.args[0]).unwrap_or(access.align),
            _ => {}
        }
    }
}
