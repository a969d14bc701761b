//! Turns copies and fills of a known size into loads and stores, where they are short or touch a private variable.
//!
//! Those are widened like any others, while a `copy` would run lane by lane and keep its variable from being
//! interleaved.
//!
//! ```text
//! copy to, from, 8    =>    a = load from; b = load from + 4; store to, a; store to + 4, b
//! ```

use rustc_hash::FxHashMap;
use weft_ir::{
    Access, BinaryOp, Builder, CastOp, Edge, Function, Op, Predicate, Slot, Space, Terminator, Type, Value, Values,
};
use weft_optimizations::Optimization;

use super::scalarize::piece_at;
use crate::rewrite::{accessed, instructions, rewrite};

/// Copies of more elements than this become loops.
const MOST_UNROLLED: u64 = 32;

/// The bytes of an element, where no other access to a private variable suggests a size.
const DEFAULT_ELEMENT_SIZE: u32 = 4;

/// The private variable that a pointer is an offset from.
fn root_slot(function: &Function, mut pointer: Value) -> Option<Slot> {
    loop {
        let source = function.defining_inst(pointer)?;
        match source.op {
            Op::Slot(slot) => return (function.slots[slot].space == Space::Private).then_some(slot),
            Op::Offset { .. } | Op::Cast(CastOp::Space, _) => pointer = source.args[0],
            _ => return None,
        }
    }
}

/// A copy or a fill, as `count` elements.
struct Expansion {
    to: Value,
    from: Value,
    /// For a fill, what every element is set to. Then `from` is unused.
    filling: Option<Value>,
    element: Type,
    count: u64,
    access: Access,
}

pub fn expand(function: &mut Function) {
    let mut element_sizes = FxHashMap::<Slot, u32>::default();
    for inst in instructions(function) {
        if let Some((ty, _)) = accessed(function, inst)
            && let Some(slot) = root_slot(function, inst.args[0])
        {
            element_sizes.insert(slot, ty.size().next_power_of_two().min(8));
        }
    }
    rewrite(function, |out, inst| {
        let (Op::Copy(access) | Op::Fill(access)) = inst.op else { return None };
        let size = out.function.bits_of(inst.args[2])? as u64;
        let slot = inst.args[..2].iter().find_map(|&arg| root_slot(&out.function, arg));
        let preferred = slot.and_then(|slot| element_sizes.get(&slot).copied()).unwrap_or(DEFAULT_ELEMENT_SIZE);
        // The largest power of two that divides all three.
        let element_size = 1u32 << (size | u64::from(preferred | access.align)).trailing_zeros();
        let count = size / u64::from(element_size);
        let most = if slot.is_some() { i32::MAX as u64 } else { MOST_UNROLLED };
        if count > most || !Optimization::ExpandCopies.fires() {
            return None;
        }
        let element = Type::int(element_size * 8);
        let filling = matches!(inst.op, Op::Fill(_)).then(|| {
            let byte = out.resize(inst.args[1], element.lane_bits(), false);
            out.immediate(BinaryOp::Mul, byte, 0x0101_0101_0101_0101)
        });
        let expansion = Expansion { to: inst.args[0], from: inst.args[1], filling, element, count, access };
        if count <= MOST_UNROLLED {
            expansion.emit_unrolled(out);
        } else {
            expansion.emit_loop(out);
        }
        Some(Values::new())
    });
}

impl Expansion {
    fn emit_unrolled(&self, out: &mut Builder) {
        let offsets = (0..self.count as u32).map(|index| index * self.element.size());
        let fetch = |offset| {
            self.filling.unwrap_or_else(|| {
                let (from, access) = piece_at(out, self.from, self.access, offset);
                out.value(Op::Load(access), &[from], self.element)
            })
        };
        let values: Vec<Value> = offsets.clone().map(fetch).collect();
        for (offset, value) in offsets.zip(values) {
            let (to, access) = piece_at(out, self.to, self.access, offset);
            out.emit(Op::Store(access), &[to, value], &[]);
        }
    }

    fn emit_loop(&self, out: &mut Builder) {
        let size = self.element.size();
        let access = Access { align: size, ..self.access };
        let body = out.function.add_block();
        let index = out.function.add_param(body, Type::I64);
        let after = out.function.add_block();
        let zero = out.int(Type::I64, 0);
        out.jump(body, &[zero]);

        out.block = body;
        let value = self.filling.unwrap_or_else(|| {
            let from = out.offset(self.from, index, size.into());
            out.value(Op::Load(access), &[from], self.element)
        });
        let to = out.offset(self.to, index, size.into());
        out.emit(Op::Store(access), &[to, value], &[]);
        let next = out.immediate(BinaryOp::Add, index, 1);
        let more = out.compare_immediate(Predicate::Ult, next, self.count as i64);
        out.terminate(Terminator::Branch(more, [Edge { block: body, args: vec![next] }, Edge::to(after)]));
        out.block = after;
    }
}
