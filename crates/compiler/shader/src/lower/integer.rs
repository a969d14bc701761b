//! Integers of up to 64 bits. A shader has four widths, no arithmetic on `bool`, and bit counts only for 32 bits.
//!
//! ```text
//! x: i24 = add a, b    =>    x: i32 = and (add a, b), 0xffffff
//! ```

use weft_ir::BinaryOp::*;
use weft_ir::{CastOp, Intrinsic, Op, Predicate, Type, Value};

use super::function::Lowerer;

impl Lowerer<'_, '_> {
    pub(super) fn bits_in(&self, value: Value) -> u32 {
        self.builder.type_of(value).lane_bits()
    }

    /// An integer of `bits` bits, extended or cut to `width` bits, which is a width that a shader has.
    pub(super) fn extend(&mut self, value: Value, bits: u32, signed: bool, width: u32) -> Value {
        let builder = &mut self.builder;
        if bits == 1 {
            let [set, clear] = [if signed { -1 } else { 1 }, 0].map(|value| builder.int(Type::int(width), value));
            return builder.select(value, set, clear);
        }
        let unused = i64::from(builder.type_of(value).lane_bits() - bits);
        let top = builder.immediate(Shl, value, if signed { unused } else { 0 });
        let filled = builder.immediate(AShr, top, if signed { unused } else { 0 });
        builder.resize(filled, width, signed)
    }

    /// The low `bits` bits of a value, in their legal type.
    pub(super) fn narrow(&mut self, value: Value, bits: u32) -> Value {
        if bits == 1 {
            let low = self.builder.immediate(And, value, 1);
            return self.builder.compare_immediate(Predicate::Ne, low, 0);
        }
        let resized = self.builder.resize(value, self.legal_type(Type::int(bits)).lane_bits(), false);
        self.builder.immediate(And, resized, (u64::MAX >> (64 - bits)) as i64)
    }

    pub(super) fn integer_operation(&mut self, op: &Op, args: &[Value], bits: u32, to: Type) -> Value {
        use Predicate::{Eq, Ne, Sge, Sgt, Sle, Slt};
        let width = self.bits_in(args[0]).max(8);
        let mut both = |signed| [args[0], args[1]].map(|value| self.extend(value, bits, signed, width));
        let result = match *op {
            Op::Binary(op @ (And | Or | Xor), _) => return self.builder.binary(op, args[0], args[1]),
            Op::Compare(predicate @ (Eq | Ne), _) => return self.builder.compare(predicate, args[0], args[1]),
            Op::Compare(predicate, _) => {
                let [a, b] = both(matches!(predicate, Slt | Sle | Sgt | Sge));
                return self.builder.compare(predicate, a, b);
            }
            // Vulkan leaves the remainder of a negative number undefined.
            Op::Binary(SRem, _) => {
                let [a, b] = both(true);
                let quotient = self.builder.binary(SDiv, a, b);
                let product = self.builder.binary(Mul, quotient, b);
                self.builder.binary(Sub, a, product)
            }
            Op::Binary(op, _) => {
                let [a, b] = both(matches!(op, SDiv | AShr));
                self.builder.binary(op, a, b)
            }
            Op::Cast(op, _) => self.extend(args[0], bits, op == CastOp::SExt, self.legal_type(to).lane_bits().max(8)),
            Op::Intrinsic(op, _) => self.integer_function(op, args, bits),
            _ => unreachable!("`{op}` is no arithmetic"),
        };
        self.narrow(result, to.lane_bits())
    }

    /// The result may have more bits than it needs.
    fn integer_function(&mut self, op: Intrinsic, args: &[Value], bits: u32) -> Value {
        use Intrinsic::*;
        let width = self.bits_in(args[0]).max(32);
        let signed = matches!(op, Abs | SMin | SMax | SAddSat | SSubSat);
        let args: Vec<_> = args.iter().map(|&value| self.extend(value, bits, signed, width)).collect();
        let x = args[0];
        let unused = i64::from(width - bits);
        match op {
            Ctpop | Ctlz | Cttz => {
                let count = self.count_bits(op, x);
                let limit = self.builder.int(Type::I32, bits.into());
                match op {
                    Ctlz => self.builder.immediate(Sub, count, unused),
                    Cttz => self.builder.intrinsic(UMin, &[count, limit]),
                    _ => count,
                }
            }
            Bswap => {
                let mut bytes = self.regroup(&[x], bits, 8);
                bytes.reverse();
                self.regroup(&bytes, 8, bits)[0]
            }
            BitReverse => {
                let words = self.regroup(&[x], width, 32);
                let words: Vec<_> = words.iter().rev().map(|&word| self.builder.intrinsic(op, &[word])).collect();
                let reversed = self.regroup(&words, 32, width)[0];
                self.builder.immediate(LShr, reversed, unused)
            }
            Fshl | Fshr => self.funnel_shift(op == Fshl, &args, bits),
            SAddSat | SSubSat | UAddSat | USubSat => {
                let [a, b] = [x, args[1]].map(|value| self.builder.immediate(Shl, value, unused));
                let result = self.saturate(op, a, b);
                self.builder.immediate(LShr, result, unused)
            }
            _ => self.builder.intrinsic(op, &args),
        }
    }

    /// Of 32 or 64 bits, as an `i32`.
    fn count_bits(&mut self, op: Intrinsic, x: Value) -> Value {
        let words = self.regroup(&[x], self.bits_in(x), 32);
        let builder = &mut self.builder;
        let counts: Vec<_> = words.iter().map(|&word| builder.intrinsic(op, &[word])).collect();
        let [low, high] = counts[..] else { return counts[0] };
        let sum = builder.binary(Add, low, high);
        if op == Intrinsic::Ctpop {
            return sum;
        }
        let first = if op == Intrinsic::Ctlz { high } else { low };
        let goes_on = builder.compare_immediate(Predicate::Eq, first, 32);
        builder.select(goes_on, sum, first)
    }

    /// One operand is shifted by the amount, and the other the opposite way to fill the bits that it leaves.
    fn funnel_shift(&mut self, left: bool, args: &[Value], bits: u32) -> Value {
        let builder = &mut self.builder;
        let ty = builder.type_of(args[0]);
        let [shifted, filler] = if left { [args[0], args[1]] } else { [args[1], args[0]] };
        let [forward, back] = if left { [Shl, LShr] } else { [LShr, Shl] };
        let amount;
        let filling;
        if let Some(known) = builder.function.bits_of(args[2]) {
            let known = (known % u128::from(bits)) as i64;
            if known == 0 {
                return shifted;
            }
            amount = builder.int(ty, known);
            filling = builder.immediate(back, filler, i64::from(bits) - known);
        } else {
            // Two shifts, since one by the whole width is undefined.
            amount = builder.immediate(URem, args[2], bits.into());
            let last = builder.int(ty, (bits - 1).into());
            let once = builder.immediate(back, filler, 1);
            let further = builder.binary(Sub, last, amount);
            filling = builder.binary(back, once, further);
        }
        let moved = builder.binary(forward, shifted, amount);
        // A short's amount may become 8 once the driver has unrolled a loop.
        let moved = if self.features.misfolds_idioms && bits == 16 { self.make_opaque(moved) } else { moved };
        self.builder.binary(Or, moved, filling)
    }

    fn saturate(&mut self, op: Intrinsic, a: Value, b: Value) -> Value {
        let builder = &mut self.builder;
        let adds = matches!(op, Intrinsic::SAddSat | Intrinsic::UAddSat);
        let step = if adds { Add } else { Sub };
        if matches!(op, Intrinsic::UAddSat | Intrinsic::USubSat) {
            let room = if adds { builder.not(a) } else { a };
            let limited = builder.intrinsic(Intrinsic::UMin, &[b, room]);
            return builder.binary(step, a, limited);
        }
        let result = builder.binary(step, a, b);
        let fell = builder.compare(Predicate::Slt, result, a);
        let should_fall = builder.compare_immediate(if adds { Predicate::Slt } else { Predicate::Sgt }, b, 0);
        let overflowed = builder.binary(Xor, fell, should_fall);
        let top = i64::from(builder.type_of(a).lane_bits() - 1);
        let sign = builder.immediate(AShr, a, top);
        let limit = builder.immediate(Xor, sign, !(-1 << top));
        builder.select(overflowed, limit, result)
    }
}
