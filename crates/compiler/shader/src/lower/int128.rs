//! Integers of 128 bits, as pairs. They come from full 64-bit products and from LLVM's view of short vectors.

use weft_ir::BinaryOp::{self, *};
use weft_ir::{Builder, CastOp, InstData, Op, Predicate, Type, Value, Values};

use super::function::{Lowerer, one};
use crate::pair::{self, Pair};

impl Lowerer<'_, '_> {
    pub(super) fn int128_operation(&mut self, inst: &InstData) -> Result<Values, String> {
        let from = self.source.type_of(inst.args[0]);
        let to = self.source.type_of(inst.results[0]);
        let args: Vec<_> = inst.args.iter().map(|&value| self.get(value)).collect();
        let words = args[0].len() / from.lanes() as usize;
        let mut parts = Values::new();
        for lane in 0..from.lanes() as usize {
            let args: Vec<Pair> =
                args.iter().map(|parts| [parts[lane * words], parts[lane * words + words - 1]]).collect();
            let result = self.int128_lane(&inst.op, &args, from.element(), to.element());
            parts.extend(
                result.ok_or_else(|| format!("`{}` from {from} to {to} cannot be translated for Vulkan", inst.op))?,
            );
        }
        Ok(parts)
    }

    fn int128_lane(&mut self, op: &Op, args: &[Pair], from: Type, to: Type) -> Option<Values> {
        let [low, high] = args[0];
        let from_bits = from.lane_bits();
        let to_bits = to.lane_bits();
        let [low, high] = match *op {
            Op::Cast(CastOp::Trunc, _) if to_bits <= 64 => return Some(one(self.narrow(low, to_bits))),
            Op::Cast(CastOp::Trunc | CastOp::ZExt, _) if from_bits > 64 => [low, high],
            Op::Cast(op @ (CastOp::ZExt | CastOp::SExt), _) if from_bits <= 64 => {
                let low = self.extend(low, from_bits, op == CastOp::SExt, 64);
                let sign = self.builder.immediate(AShr, low, 63);
                [low, if op == CastOp::SExt { sign } else { self.builder.int(Type::I64, 0) }]
            }
            Op::Compare(Predicate::Slt | Predicate::Sle | Predicate::Sgt | Predicate::Sge, _) | Op::Binary(AShr, _)
                if from_bits != 128 =>
            {
                return None;
            }
            Op::Compare(predicate, _) => {
                return Some(one(pair::compare(&mut self.builder, predicate, args[0], args[1])));
            }
            Op::Binary(op, _) => combine(&mut self.builder, op, args[0], args[1])?,
            _ => return None,
        };
        let high = self.builder.immediate(And, high, (u64::MAX >> (128 - to_bits)) as i64);
        Some(Values::from_slice(&[low, high]))
    }
}

fn combine(builder: &mut Builder, op: BinaryOp, a: Pair, b: Pair) -> Option<Pair> {
    Some(match op {
        And | Or | Xor => pair::word_by_word(builder, op, a, b),
        Add | Sub => pair::add_or_subtract(builder, op, a, b),
        Mul => pair::multiply(builder, a, b, high_product),
        Shl | LShr | AShr => pair::shift(builder, op, a, b[0]),
        _ => return None,
    })
}

fn high_product(builder: &mut Builder, a: Value, b: Value) -> Value {
    let mut halves = |x| [builder.immediate(And, x, 0xffff_ffff), builder.immediate(LShr, x, 32)];
    let a = halves(a);
    let b = halves(b);
    let [lowest, left, right, highest] = [(0, 0), (1, 0), (0, 1), (1, 1)].map(|(x, y)| builder.binary(Mul, a[x], b[y]));
    let mut add_part = |sum, op, part, by| {
        let part = builder.immediate(op, part, by);
        builder.binary(Add, sum, part)
    };
    let first = add_part(left, LShr, lowest, 32);
    let second = add_part(right, And, first, 0xffff_ffff);
    let most = add_part(highest, LShr, first, 32);
    add_part(most, LShr, second, 32)
}
