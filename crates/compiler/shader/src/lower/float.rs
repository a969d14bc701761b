//! Single and double precision, where a shader has no such operation or promises less of it than OpenCL.

use weft_ir::{BinaryOp, CastOp, Constant, Flags, Intrinsic, Op, Predicate, Type, Value};

use super::function::Lowerer;

impl Lowerer<'_, '_> {
    /// A constant of type `f32` or `f64`.
    pub(super) fn float_constant(&mut self, ty: Type, value: f64) -> Value {
        let bits = if ty == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits() };
        self.builder.function.constant(ty, Constant::Bits(bits.into()))
    }

    /// A scalar's bits as an integer.
    pub(super) fn as_integer(&mut self, value: Value) -> Value {
        self.builder.cast(CastOp::Bitcast, value, Type::int(self.bits_in(value)))
    }

    pub(super) fn copy_sign(&mut self, size: Value, sign: Value) -> Value {
        let ty = self.builder.type_of(size);
        let mask = -1 << (self.bits_in(size) - 1);
        let [size, sign] = [(size, !mask), (sign, mask)].map(|(value, mask)| {
            let bits = self.as_integer(value);
            self.builder.immediate(BinaryOp::And, bits, mask)
        });
        let bits = self.builder.binary(BinaryOp::Or, size, sign);
        self.builder.cast(CastOp::Bitcast, bits, ty)
    }

    pub(super) fn float_operation(&mut self, op: &Op, args: &[Value], from: Type, to: Type) -> Value {
        let x = args[0];
        match *op {
            Op::Cast(op @ (CastOp::UiToFp | CastOp::SiToFp), _) => {
                let whole = self.extend(x, from.lane_bits(), op == CastOp::SiToFp, self.bits_in(x).max(32));
                self.builder.cast(op, whole, to)
            }
            Op::Cast(op @ (CastOp::FpToUi | CastOp::FpToSi), _) => {
                let whole = self.builder.cast(op, x, Type::int(self.legal_type(to).lane_bits().max(32)));
                self.narrow(whole, to.lane_bits())
            }
            Op::Cast(op @ (CastOp::FpToUiSat | CastOp::FpToSiSat), _) => {
                self.saturate_float(op == CastOp::FpToSiSat, x, to)
            }
            Op::Binary(BinaryOp::FDiv, flags) if to == Type::F32 && !flags.has(Flags::APPROXIMATE) => {
                self.divide(x, args[1])
            }
            Op::Binary(BinaryOp::FDiv, flags) if self.must_correct(to, flags) => self.divide_doubles(x, args[1]),
            Op::Intrinsic(Intrinsic::Sqrt, flags) if self.must_correct(to, flags) => self.square_root_of_double(x),
            Op::Intrinsic(Intrinsic::CopySign, _) => self.copy_sign(x, args[1]),
            Op::Intrinsic(Intrinsic::RecipEstimate, _) => {
                let one = self.float_constant(to, 1.0);
                self.builder.binary(BinaryOp::FDiv, one, x)
            }
            Op::Intrinsic(op @ (Intrinsic::RoundEven | Intrinsic::Floor | Intrinsic::Ceil | Intrinsic::FTrunc), _) => {
                self.round(op, x)
            }
            // A shader's own rounding may break ties either way.
            Op::Intrinsic(Intrinsic::Round, _) => {
                let under_half = self
                    .float_constant(to, if to == Type::F32 { 0.5f32.next_down().into() } else { 0.5f64.next_down() });
                let nudge = self.copy_sign(under_half, x);
                let sum = self.builder.binary(BinaryOp::FAdd, x, nudge);
                self.round(Intrinsic::FTrunc, sum)
            }
            _ => self.builder.value(op.clone(), args, to),
        }
    }

    fn must_correct(&self, ty: Type, flags: Flags) -> bool {
        ty == Type::F64 && !self.features.divides_doubles && !flags.has(Flags::APPROXIMATE)
    }

    fn round(&mut self, op: Intrinsic, x: Value) -> Value {
        if self.features.rounds_doubles || self.builder.type_of(x) != Type::F64 {
            return self.builder.intrinsic(op, &[x]);
        }
        // From `whole` on, every double is an integer. Each result has the sign of `x`.
        let [whole, one] = [2f64.powi(52), 1.0].map(|value| self.float_constant(Type::F64, value));
        let size = self.builder.intrinsic(Intrinsic::FAbs, &[x]);
        let sum = self.builder.binary(BinaryOp::FAdd, size, whole);
        let mut result = self.builder.binary(BinaryOp::FSub, sum, whole);
        if op != Intrinsic::RoundEven {
            let (nearest, exact) =
                if op == Intrinsic::FTrunc { (result, size) } else { (self.copy_sign(result, x), x) };
            let (overshoots, step) = if op == Intrinsic::Ceil {
                (Predicate::FOlt, BinaryOp::FAdd)
            } else {
                (Predicate::FOgt, BinaryOp::FSub)
            };
            let is_past = self.builder.compare(overshoots, nearest, exact);
            let back = self.builder.binary(step, nearest, one);
            result = self.builder.select(is_past, back, nearest);
        }
        let has_fraction = self.builder.compare(Predicate::FOlt, size, whole);
        let result = self.copy_sign(result, x);
        self.builder.select(has_fraction, result, x)
    }

    /// A shader's division holds only while the divisor and its reciprocal are normal, so both operands are scaled.
    fn divide(&mut self, x: Value, y: Value) -> Value {
        let least = f32::MIN_POSITIVE;
        let most = f32::MIN_POSITIVE.recip();
        let known = self.builder.function.bits_of(y).map(|bits| f32::from_bits(bits as u32).abs());
        if known.is_some_and(|size| (least..=most).contains(&size)) {
            return self.builder.binary(BinaryOp::FDiv, x, y);
        }
        let small = self.features.preserves_denormals[1].then_some((Predicate::FOlt, least, 16_777_216.0));
        let size = self.builder.intrinsic(Intrinsic::FAbs, &[y]);
        let mut scale = self.float_constant(Type::F32, 1.0);
        for (predicate, bound, factor) in small.into_iter().chain([(Predicate::FOgt, most, 0.25)]) {
            let [bound, factor] = [bound.into(), factor].map(|value| self.float_constant(Type::F32, value));
            let is_beyond = self.builder.compare(predicate, size, bound);
            scale = self.builder.select(is_beyond, factor, scale);
        }
        let [x, y] = [x, y].map(|value| self.builder.binary(BinaryOp::FMul, value, scale));
        self.builder.binary(BinaryOp::FDiv, x, y)
    }

    fn saturate_float(&mut self, signed: bool, x: Value, to: Type) -> Value {
        let from = self.builder.type_of(x);
        let legal = Type::int(self.legal_type(to).lane_bits().max(32));
        let end = 1i128 << (to.lane_bits() - u32::from(signed));
        let least = if signed { -end } else { 0 };
        let mut result = self.builder.cast(if signed { CastOp::FpToSi } else { CastOp::FpToUi }, x, legal);
        for (predicate, bound, limit) in
            [(Predicate::FOle, least, least), (Predicate::FOge, end, end - 1), (Predicate::FUno, 0, 0)]
        {
            let bound = self.float_constant(from, bound as f64);
            let beyond = self.builder.compare(predicate, x, bound);
            let limit = self.builder.int(legal, limit as i64);
            result = self.builder.select(beyond, limit, result);
        }
        self.narrow(result, to.lane_bits())
    }
}
