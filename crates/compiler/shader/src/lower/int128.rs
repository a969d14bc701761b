//! Integers of 128 bits, as pairs. They come from full 64-bit products and from LLVM's view of short vectors.
//!
//! ```text
//! x: i128 = add a, b    =>    low = add a.low, b.low; high = add (add a.high, b.high), (low < a.low)
//! ```

use weft_ir::BinaryOp::{self, *};
use weft_ir::{CastOp, InstData, Op, Predicate, Type, Value, Values};

use super::function::{Lowerer, one};

/// The low half, then the high half.
type Pair = [Value; 2];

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
            Op::Compare(predicate, _) => return Some(one(self.compare_pairs(predicate, args[0], args[1]))),
            Op::Binary(op, _) => self.combine_pairs(op, args[0], args[1])?,
            _ => return None,
        };
        let high = self.builder.immediate(And, high, (u64::MAX >> (128 - to_bits)) as i64);
        Some(Values::from_slice(&[low, high]))
    }

    fn compare_pairs(&mut self, predicate: Predicate, a: Pair, b: Pair) -> Value {
        let unsigned = match predicate {
            Predicate::Slt => Predicate::Ult,
            Predicate::Sle => Predicate::Ule,
            Predicate::Sgt => Predicate::Ugt,
            Predicate::Sge => Predicate::Uge,
            other => other,
        };
        let builder = &mut self.builder;
        let tie = builder.compare(Predicate::Eq, a[1], b[1]);
        let by_low = builder.compare(unsigned, a[0], b[0]);
        let by_high = builder.compare(predicate, a[1], b[1]);
        builder.select(tie, by_low, by_high)
    }

    fn combine_pairs(&mut self, op: BinaryOp, a: Pair, b: Pair) -> Option<Pair> {
        let builder = &mut self.builder;
        Some(match op {
            And | Or | Xor => [0, 1].map(|half| builder.binary(op, a[half], b[half])),
            Add | Sub => {
                let [low, high] = [0, 1].map(|half| builder.binary(op, a[half], b[half]));
                let carried = builder.compare(if op == Add { Predicate::Ult } else { Predicate::Ugt }, low, a[0]);
                let carry = self.extend(carried, 1, false, 64);
                [low, self.builder.binary(op, high, carry)]
            }
            Mul => {
                let [low, left, right] = [(0, 0), (0, 1), (1, 0)].map(|(x, y)| builder.binary(Mul, a[x], b[y]));
                let cross = builder.binary(Add, left, right);
                let high = self.high_product(a[0], b[0]);
                [low, self.builder.binary(Add, high, cross)]
            }
            Shl | LShr | AShr => self.shift_pair(op, a, b[0]),
            _ => return None,
        })
    }

    fn high_product(&mut self, a: Value, b: Value) -> Value {
        let builder = &mut self.builder;
        let mut halves = |x| [builder.immediate(And, x, 0xffff_ffff), builder.immediate(LShr, x, 32)];
        let a = halves(a);
        let b = halves(b);
        let [lowest, left, right, highest] =
            [(0, 0), (1, 0), (0, 1), (1, 1)].map(|(x, y)| builder.binary(Mul, a[x], b[y]));
        let mut add_part = |sum, op, part, by| {
            let part = builder.immediate(op, part, by);
            builder.binary(Add, sum, part)
        };
        let first = add_part(left, LShr, lowest, 32);
        let second = add_part(right, And, first, 0xffff_ffff);
        let most = add_part(highest, LShr, first, 32);
        add_part(most, LShr, second, 32)
    }

    fn shift_pair(&mut self, op: BinaryOp, [low, high]: Pair, amount: Value) -> Pair {
        let builder = &mut self.builder;
        // Bits move from the giver into the taker.
        let [giver, taker] = if op == Shl { [low, high] } else { [high, low] };
        let [forward, back] = if op == Shl { [Shl, LShr] } else { [LShr, Shl] };
        let within = builder.immediate(And, amount, 63);
        let given = builder.binary(op, giver, within);
        let kept = builder.binary(forward, taker, within);
        let once = builder.immediate(back, giver, 1);
        let further = builder.immediate(Xor, within, 63);
        let moved = builder.binary(back, once, further);
        let taken = builder.binary(Or, kept, moved);
        let filler = if op == AShr { builder.immediate(AShr, high, 63) } else { builder.int(Type::I64, 0) };
        let is_far = builder.compare_immediate(Predicate::Uge, amount, 64);
        let giver = builder.select(is_far, filler, given);
        let taker = builder.select(is_far, given, taken);
        if op == Shl { [giver, taker] } else { [taker, giver] }
    }
}
