//! Half precision. Where the GPU lacks it, or need not round it as OpenCL says, a half is held as its bits and computed
//! with as a float. Where it may flush subnormal halves, its arithmetic is taken as it is, and its conversions are mended.

use weft_ir::BinaryOp::*;
use weft_ir::{CastOp, Intrinsic, Op, Predicate, Type, Value, Values};

use super::function::Lowerer;

/// The difference between the exponent biases of float and half, in a float's exponent field.
const REBIAS: i64 = (127 - 15) << 23;

impl Lowerer<'_, '_> {
    fn is_native(&self, op: &Op) -> bool {
        let is_simple =
            matches!(op, Op::Binary(FAdd | FSub | FMul, _) | Op::Intrinsic(Intrinsic::Fma | Intrinsic::FMulAdd, _));
        is_simple && self.features.has_native_half()
    }

    /// Most GPUs compute with two halves in one instruction, but not all their drivers find the pairs among scalars.
    pub(super) fn in_pairs(&mut self, op: &Op, args: &[Values], ty: Type) -> Option<Values> {
        if ty.element() != Type::F16 || !ty.lanes().is_multiple_of(2) || !self.is_native(op) {
            return None;
        }
        let mut results = Values::new();
        for start in (0..ty.lanes() as usize).step_by(2) {
            let pairs: Values = args.iter().map(|lanes| self.builder.build_vector(&lanes[start..][..2])).collect();
            let result = self.builder.value(op.clone(), &pairs, Type::F16.with_lanes(2));
            results.extend((0..2).map(|lane| self.builder.extract(result, lane)));
        }
        Some(results)
    }

    pub(super) fn half_operation(&mut self, op: &Op, args: &[Value], from: Type, to: Type) -> Value {
        match *op {
            _ if self.is_native(op) => return self.builder.value(op.clone(), args, to),
            Op::Intrinsic(Intrinsic::CopySign, _) => return self.copy_sign(args[0], args[1]),
            Op::Intrinsic(op @ (Intrinsic::FNeg | Intrinsic::FAbs), _) => {
                let bits = self.as_integer(args[0]);
                let (op, mask) = if op == Intrinsic::FNeg { (Xor, 0x8000) } else { (And, 0x7fff) };
                let bits = self.builder.immediate(op, bits, mask);
                return self.builder.cast(CastOp::Bitcast, bits, self.legal_type(to));
            }
            _ => {}
        }
        let args: Vec<_> = args.iter().map(|&x| if from == Type::F16 { self.half_to_float(x) } else { x }).collect();
        let [wide_from, wide_to] = [from, to].map(|ty| if ty == Type::F16 { Type::F32 } else { ty });
        let result = match *op {
            Op::Cast(..) if wide_from == wide_to => args[0],
            Op::Cast(CastOp::FpTrunc, _) => self.round_to_odd(args[0]),
            _ => self.float_operation(op, &args, wide_from, wide_to),
        };
        if to == Type::F16 { self.float_to_half(result) } else { result }
    }

    /// The float from which a second rounding gives what one rounding of the double would.
    fn round_to_odd(&mut self, x: Value) -> Value {
        const DROPPED: i64 = (1 << 29) - 1;
        let bits = self.as_integer(x);
        let builder = &mut self.builder;
        let dropped = builder.immediate(And, bits, DROPPED);
        let sticky = builder.immediate(Add, dropped, DROPPED);
        let merged = builder.binary(Or, bits, sticky);
        let short = builder.immediate(And, merged, !DROPPED);
        let short = builder.cast(CastOp::Bitcast, short, Type::F64);
        builder.cast(CastOp::FpTrunc, short, Type::F32)
    }

    pub(super) fn half_to_float(&mut self, x: Value) -> Value {
        let is_native = self.features.has_native_half();
        if is_native && !self.features.flushes_halves() {
            return self.builder.cast(CastOp::FpExt, x, Type::F32);
        }
        let unit = self.float_constant(Type::F32, 2f64.powi(-24));
        let bits = self.as_integer(x);
        let builder = &mut self.builder;
        let bits = builder.resize(bits, 32, false);
        let size = builder.immediate(And, bits, 0x7fff);
        // This is right for a subnormal half, and never too large.
        let units = builder.cast(CastOp::UiToFp, size, Type::F32);
        let small = builder.binary(FMul, units, unit);
        let mut result = builder.cast(CastOp::Bitcast, small, Type::I32);
        if is_native {
            let wide = builder.cast(CastOp::FpExt, x, Type::F32);
            let wide = builder.cast(CastOp::Bitcast, wide, Type::I32);
            let wide = builder.immediate(And, wide, 0x7fff_ffff);
            result = builder.intrinsic(Intrinsic::UMax, &[wide, result]);
        } else {
            let moved = builder.immediate(Shl, size, 13);
            for (start, bias) in [(0x400, REBIAS), (0x7c00, 2 * REBIAS)] {
                let form = builder.immediate(Add, moved, bias);
                let applies = builder.compare_immediate(Predicate::Uge, size, start);
                result = builder.select(applies, form, result);
            }
        }
        let sign = builder.binary(Xor, bits, size);
        let sign = builder.immediate(Shl, sign, 16);
        let result = builder.binary(Or, result, sign);
        builder.cast(CastOp::Bitcast, result, Type::F32)
    }

    /// NVIDIA's driver drops a conversion to half and back, rounding and all, unless it cannot see that the bits stay.
    fn hide_origin(&mut self, half: Value) -> Value {
        let bits = self.as_integer(half);
        let bits = self.make_opaque(bits);
        self.builder.cast(CastOp::Bitcast, bits, Type::F16)
    }

    pub(super) fn float_to_half(&mut self, x: Value) -> Value {
        let is_native = self.features.has_native_half();
        if is_native && !self.features.flushes_halves() {
            let half = self.builder.cast(CastOp::FpTrunc, x, Type::F16);
            return self.hide_origin(half);
        }
        // The last place of 0.5 is that of a subnormal half.
        let bits = self.as_integer(x);
        let half = self.float_constant(Type::F32, 0.5);
        let builder = &mut self.builder;
        let size = builder.immediate(And, bits, 0x7fff_ffff);
        let magnitude = builder.cast(CastOp::Bitcast, size, Type::F32);
        let small = builder.binary(FAdd, magnitude, half);
        let small = builder.cast(CastOp::Bitcast, small, Type::I32);
        let small = builder.immediate(And, small, 0x7ff);

        let normal = if is_native {
            let normal = builder.cast(CastOp::FpTrunc, magnitude, Type::F16);
            let normal = builder.cast(CastOp::Bitcast, normal, Type::I16);
            builder.resize(normal, 32, false)
        } else {
            self.round_to_normal_half(size)
        };
        let builder = &mut self.builder;
        let is_normal = builder.compare_immediate(Predicate::Uge, size, 0x3880_0000);
        let result = builder.select(is_normal, normal, small);
        let sign = builder.binary(Xor, bits, size);
        let sign = builder.immediate(LShr, sign, 16);
        let result = builder.binary(Or, result, sign);
        let result = builder.resize(result, 16, false);
        if is_native { builder.cast(CastOp::Bitcast, result, Type::F16) } else { result }
    }

    /// The bits of a half from those of a float of at least 2^-14, both in 32 bits.
    fn round_to_normal_half(&mut self, size: Value) -> Value {
        let builder = &mut self.builder;
        let kept = builder.immediate(LShr, size, 13);
        let odd = builder.immediate(And, kept, 1);
        let rounded = builder.immediate(Add, size, 0xfff - REBIAS);
        let rounded = builder.binary(Add, rounded, odd);
        let unlimited = builder.immediate(LShr, rounded, 13);
        let [infinity, nan] = [0x7c00, 0x7e00].map(|bits| builder.int(Type::I32, bits));
        let number = builder.intrinsic(Intrinsic::UMin, &[unlimited, infinity]);
        let is_nan = builder.compare_immediate(Predicate::Ugt, size, 0x7f80_0000);
        builder.select(is_nan, nan, number)
    }
}
