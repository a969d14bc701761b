//! Without `scalarBlockLayout`, a vector in a buffer must be aligned to its whole size. Others are cut until they are.
//!
//! ```text
//! v: i32x4 = load align 8 p    =>    a: i32x2 = load align 8 p; b: i32x2 = load align 8 (p + 8); v = (a, b)
//! ```

use weft_ir::{BinaryOp, Builder, CastOp, Op, Type, Value, Values};

use super::{Emulation, Operation};
use crate::Translation;

pub fn split_vectors(translation: &mut Translation) {
    super::apply(&AlignedVectors, translation.module.to_mut());
}

struct AlignedVectors;

impl Emulation for AlignedVectors {
    fn rewrite(&self, builder: &mut Builder, Operation { inst, args, from, to }: &Operation) -> Option<Values> {
        let (Op::Load(access) | Op::Store(access)) = inst.op else { return None };
        let ty = to.unwrap_or_else(|| from[1]);
        // Lowering aligns every access to an element of an array, and every lane.
        if access.align >= ty.size() {
            return None;
        }
        let start = builder.function.defining_inst(args[0][0]).expect("an address is made from an integer").args[0];
        let lane_size = ty.element().size();
        let piece = ty.with_lanes(access.align / lane_size);
        let mut loaded = Vec::new();
        for first in (0..ty.lanes()).step_by(piece.lanes() as usize) {
            let bits = builder.immediate(BinaryOp::Add, start, (first * lane_size).into());
            let address = builder.cast(CastOp::IntToPtr, bits, from[0]);
            match args.get(1) {
                Some(stored) => {
                    let lanes = lanes_of(builder, stored[0], first, piece);
                    let value = builder.build_vector(&lanes);
                    builder.emit(Op::Store(access), &[address, value], &[]);
                }
                None => {
                    let value = builder.value(Op::Load(access), &[address], piece);
                    loaded.extend(lanes_of(builder, value, 0, piece));
                }
            }
        }
        Some(to.map(|_| builder.build_vector(&loaded)).into_iter().collect())
    }
}

/// As many lanes as a piece has.
fn lanes_of(builder: &mut Builder, vector: Value, first: u32, piece: Type) -> Vec<Value> {
    (first..first + piece.lanes()).map(|lane| builder.extract(vector, lane)).collect()
}
