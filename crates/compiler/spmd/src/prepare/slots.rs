//! Addresses that are plain offsets from a local or private variable.

use rustc_hash::FxHashMap;
use weft_ir::{BinaryOp, Builder, Function, Op, Slot, Type, Value};

use super::address::gcd;
use crate::rewrite::instructions;

/// `slot + bytes + Σ index * scale`
#[derive(Clone)]
pub struct SlotAddress {
    pub slot: Slot,
    pub bytes: i64,
    /// The greatest common divisor of the scales, or 0 if it has no index.
    pub period: u64,
}

pub fn slot_addresses(function: &Function) -> FxHashMap<Value, SlotAddress> {
    let mut found = FxHashMap::<Value, SlotAddress>::default();
    for inst in instructions(function) {
        let address = match inst.op {
            Op::Slot(slot) => SlotAddress { slot, bytes: 0, period: 0 },
            Op::Offset { scale, .. } => {
                let Some(mut address) = found.get(&inst.args[0]).cloned() else { continue };
                match function.signed_of(inst.args[1]) {
                    Some(index) => address.bytes = address.bytes.wrapping_add(index.wrapping_mul(scale)),
                    None => address.period = gcd(address.period, scale.unsigned_abs()),
                }
                address
            }
            _ => continue,
        };
        found.insert(inst.results[0], address);
    }
    found
}

/// Builds the sum of such a pointer's indices, in a unit that divides its period.
pub fn variable_index(out: &mut Builder, mut pointer: Value, unit: i64, ty: Type) -> Value {
    let mut index = out.int(ty, 0);
    while let Some(offset) = out.function.defining_inst(pointer).cloned()
        && let Op::Offset { scale, .. } = offset.op
    {
        pointer = offset.args[0];
        if out.function.signed_of(offset.args[1]).is_none() {
            let term = out.resize(offset.args[1], ty.lane_bits(), true);
            let term = out.immediate(BinaryOp::Mul, term, scale / unit);
            index = out.binary(BinaryOp::Add, index, term);
        }
    }
    index
}
