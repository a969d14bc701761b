//! The lowered IR's operations that touch no memory.

use rspirv::spirv::{
    BuiltIn, Capability, Decoration, GlslStd450Op as Glsl, GroupOperation, Op as Spirv, PackedVectorFormat, Scope,
};
use weft_abi::vulkan::constant;
use weft_ir::{BinaryOp, CastOp, ClockScope, InstData, Intrinsic, Op, Predicate, Query, ReduceOp, SubGroupOp, Type};

use super::{Variable, body::Body, writer::Id};

const LOWERED: &str = "lowering leaves no such operation";

/// Matches variants of the Weft IR to SPIR-V's.
macro_rules! translate {
    ($value:expr, $from:ident => $to:ident { $($($weft:ident)|+ => $spirv:ident,)* }) => {{
        #[allow(unreachable_patterns)]
        match $value { $($($from::$weft)|+ => $to::$spirv,)* _ => unreachable!("{LOWERED}") }
    }};
}
pub(super) use translate;

impl Body<'_, '_> {
    pub(super) fn instruction(&mut self, inst: &InstData) {
        if matches!(inst.op, Op::Slot(_) | Op::Offset { .. }) {
            // The access that uses them writes them.
            return;
        }
        let types: Vec<_> = inst.results.iter().map(|&value| self.function.type_of(value)).collect();
        let result = match inst.op {
            Op::Load(_) | Op::Store(_) | Op::Atomic(..) => self.access(inst),
            Op::Fence(_) | Op::GroupFence | Op::Barrier | Op::SubGroup(SubGroupOp::Barrier) => {
                return self.synchronize(&inst.op);
            }
            Op::Call(callee) => {
                let mut operands = vec![self.emitter.functions[callee.as_u32() as usize]];
                operands.extend(inst.args.iter().map(|&value| self.value(value)));
                let ty = self.result_type(&types);
                let all = self.typed(Spirv::FunctionCall, ty, &operands);
                if types.len() > 1 {
                    for (at, (&value, &ty)) in inst.results.iter().zip(&types).enumerate() {
                        let field = self.compute(Spirv::CompositeExtract, ty, &[all, at as u32]);
                        self.define(value, field);
                    }
                    return;
                }
                all
            }
            _ => self.operation(inst, types[0]),
        };
        if let Some(&value) = inst.results.first() {
            self.define(value, result);
        }
    }

    fn operation(&mut self, inst: &InstData, ty: Type) -> Id {
        let args: Vec<_> = inst.args.iter().map(|&value| self.value(value)).collect();
        let on_bools = inst.args.first().is_some_and(|&value| self.function.type_of(value).is_bool());
        let lane = |at: usize| self.function.bits_of(inst.args[at]).expect(LOWERED) as u32;
        let is_long = |value| self.function.type_of(value) == Type::I64;
        let has_long = inst.args.iter().chain(&inst.results).copied().any(is_long);
        let features = self.emitter.request.features;
        let on_pairs = has_long && !features.int64;
        let op = match inst.op {
            Op::Cast(CastOp::Bitcast, _) if on_pairs => return args[0],
            Op::Cast(CastOp::ZExt, _) if on_pairs => return self.widen(args[0]),
            Op::Binary(BinaryOp::Mul, _) if on_pairs => return self.full_product([args[0], args[1]]),
            Op::Binary(op, _) if on_bools => {
                translate!(op, BinaryOp => Spirv { And => LogicalAnd, Or => LogicalOr, Xor => LogicalNotEqual, })
            }
            Op::Binary(op, _) if op.is_float() => {
                let op = translate!(op, BinaryOp => Spirv { FAdd => FAdd, FSub => FSub, FMul => FMul, FDiv => FDiv, });
                let result = self.compute(op, ty, &args);
                return self.no_contraction(result);
            }
            Op::Binary(op, _) => translate!(op, BinaryOp => Spirv {
                Add => IAdd, Sub => ISub, Mul => IMul, UDiv => UDiv, SDiv => SDiv, URem => UMod,
                Shl => ShiftLeftLogical, LShr => ShiftRightLogical, AShr => ShiftRightArithmetic,
                And => BitwiseAnd, Or => BitwiseOr, Xor => BitwiseXor,
            }),
            Op::Compare(op, _) if on_bools => {
                translate!(op, Predicate => Spirv { Eq => LogicalEqual, Ne => LogicalNotEqual, })
            }
            Op::Compare(op @ (Predicate::FOrd | Predicate::FUno), _) => {
                let nans = [args[0], args[1]].map(|value| self.compute(Spirv::IsNan, ty, &[value]));
                let either = self.compute(Spirv::LogicalOr, ty, &nans);
                return if op == Predicate::FUno { either } else { self.compute(Spirv::LogicalNot, ty, &[either]) };
            }
            Op::Compare(op, _) => translate!(op, Predicate => Spirv {
                Eq => IEqual, Ne => INotEqual, Ult => ULessThan, Ule => ULessThanEqual, Ugt => UGreaterThan,
                Uge => UGreaterThanEqual, Slt => SLessThan, Sle => SLessThanEqual, Sgt => SGreaterThan,
                Sge => SGreaterThanEqual, FOeq => FOrdEqual, FOne => FOrdNotEqual, FOlt => FOrdLessThan,
                FOle => FOrdLessThanEqual, FOgt => FOrdGreaterThan, FOge => FOrdGreaterThanEqual,
                FUeq => FUnordEqual, FUne => FUnordNotEqual, FUlt => FUnordLessThan, FUle => FUnordLessThanEqual,
                FUgt => FUnordGreaterThan, FUge => FUnordGreaterThanEqual,
            }),
            Op::Cast(CastOp::IntToPtr, _) => return args[0],
            Op::Cast(op @ (CastOp::Trunc | CastOp::ZExt | CastOp::SExt | CastOp::Bitcast), _) => {
                translate!(op, CastOp => Spirv { Trunc | ZExt => UConvert, SExt => SConvert, Bitcast => Bitcast, })
            }
            Op::Cast(CastOp::UiToFp, _) if ty == Type::F32 && !features.rounds_unsigned && !has_long => {
                return self.unsigned_to_single(args[0]);
            }
            // A driver would otherwise drop a conversion there and back, and its rounding with it.
            Op::Cast(op, _) => {
                let op = translate!(op, CastOp => Spirv {
                    FpTrunc | FpExt => FConvert, FpToUi => ConvertFToU, FpToSi => ConvertFToS, UiToFp => ConvertUToF,
                    SiToFp => ConvertSToF,
                });
                let result = self.compute(op, ty, &args);
                return self.no_contraction(result);
            }
            Op::Select => Spirv::Select,
            Op::Intrinsic(op, _) => return self.intrinsic(op, ty, &args),
            Op::Extract => return self.compute(Spirv::CompositeExtract, ty, &[args[0], lane(1)]),
            Op::Insert => return self.compute(Spirv::CompositeInsert, ty, &[args[1], args[0], lane(2)]),
            Op::Query(query) => {
                let word = self.query(query);
                return self.widen(word);
            }
            Op::Clock(scope) => {
                self.emitter.writer.extend("SPV_KHR_shader_clock", Capability::ShaderClockKHR);
                let scope = if scope == ClockScope::SubGroup { Scope::Subgroup } else { Scope::Device };
                let scope = self.word(scope as u32);
                return self.compute(Spirv::ReadClockKHR, ty, &[scope]);
            }
            Op::SubGroup(op) => return self.sub_group(op, ty, &args),
            _ => unreachable!("{LOWERED}"),
        };
        self.compute(op, ty, &args)
    }

    /// A word as an `i64`.
    fn widen(&mut self, word: Id) -> Id {
        if self.emitter.request.features.int64 {
            return self.compute(Spirv::UConvert, Type::I64, &[word]);
        }
        let words = [word, self.word(0)];
        self.compute(Spirv::CompositeConstruct, Type::I64, &words)
    }

    /// The product of two widened words, on a GPU without 64-bit integers.
    fn full_product(&mut self, factors: [Id; 2]) -> Id {
        let words = factors.map(|factor| self.compute(Spirv::CompositeExtract, Type::I32, &[factor, 0]));
        let both = self.result_type(&[Type::I32; 2]);
        let product = self.typed(Spirv::UMulExtended, both, &words);
        let words = [0, 1].map(|at| self.compute(Spirv::CompositeExtract, Type::I32, &[product, at]));
        self.compute(Spirv::CompositeConstruct, Type::I64, &words)
    }

    /// By halves, which are exact, so that only their sum is rounded.
    fn unsigned_to_single(&mut self, word: Id) -> Id {
        let operands = [word, self.word(0xffff_0000)];
        let high = self.compute(Spirv::BitwiseAnd, Type::I32, &operands);
        let low = self.compute(Spirv::BitwiseXor, Type::I32, &[word, high]);
        let halves = [high, low].map(|half| self.compute(Spirv::ConvertUToF, Type::F32, &[half]));
        let sum = self.compute(Spirv::FAdd, Type::F32, &halves);
        self.no_contraction(sum)
    }

    /// The bits of the subgroup, or of the half of it that this work-item is in.
    fn ballot(&mut self, scope: Id, condition: Id) -> Id {
        const TWO_WORDS: Type = Type::I32.with_lanes(2);
        let features = self.emitter.request.features;
        self.emitter.writer.require(Capability::GroupNonUniformBallot);
        let all = self.compute(Spirv::GroupNonUniformBallot, Type::I32.with_lanes(4), &[scope, condition]);
        let words = if features.sub_group_size <= 64 {
            self.compute(Spirv::VectorShuffle, TWO_WORDS, &[all, all, 0, 1])
        } else {
            let operands = [self.query(Query::SubGroupLocalId), self.word(64)];
            let is_first = self.compute(Spirv::ULessThan, Type::BOOL, &operands);
            let words = [[0, 2], [1, 3]].map(|places| {
                let [first, second] = places.map(|at| self.compute(Spirv::CompositeExtract, Type::I32, &[all, at]));
                self.compute(Spirv::Select, Type::I32, &[is_first, first, second])
            });
            self.compute(Spirv::CompositeConstruct, TWO_WORDS, &words)
        };
        if features.int64 { self.compute(Spirv::Bitcast, Type::I64, &[words]) } else { words }
    }

    /// Keeps the driver from fusing or reordering an operation, which the library's exact arithmetic would not survive.
    fn no_contraction(&mut self, result: Id) -> Id {
        self.emitter.writer.decorate(result, Decoration::NoContraction, &[]);
        result
    }

    fn glsl(&mut self, op: Glsl, ty: Type, args: &[Id]) -> Id {
        self.compute(Spirv::ExtInst, ty, &[&[self.emitter.glsl, op as u32], args].concat())
    }

    fn intrinsic(&mut self, op: Intrinsic, ty: Type, args: &[Id]) -> Id {
        match op {
            Intrinsic::FNeg => self.compute(Spirv::FNegate, ty, args),
            Intrinsic::Ctpop => self.compute(Spirv::BitCount, ty, args),
            Intrinsic::BitReverse => self.compute(Spirv::BitReverse, ty, args),
            Intrinsic::SDot | Intrinsic::UDot | Intrinsic::SUDot => {
                self.emitter.writer.extend("SPV_KHR_integer_dot_product", Capability::DotProduct);
                self.emitter.writer.require(Capability::DotProductInput4x8BitPacked);
                let op = translate!(op, Intrinsic => Spirv { SDot => SDot, UDot => UDot, SUDot => SUDot, });
                self.compute(op, ty, &[args[0], args[1], PackedVectorFormat::PackedVectorFormat4x8Bit as u32])
            }
            // Both searches give -1 for zero.
            Intrinsic::Ctlz => {
                let operands = [self.word(31), self.glsl(Glsl::FindUMsb, ty, args)];
                self.compute(Spirv::ISub, ty, &operands)
            }
            Intrinsic::Cttz => {
                let operands = [self.word(32), self.glsl(Glsl::FindILsb, ty, args)];
                self.glsl(Glsl::UMin, ty, &operands)
            }
            // The driver may split GLSL's, but not regroup its terms with others.
            Intrinsic::Fma | Intrinsic::FMulAdd => {
                let has_exact = self.emitter.request.features.exact_fma[ty.element().size().ilog2() as usize - 1];
                let result = if op == Intrinsic::Fma && has_exact {
                    self.emitter.writer.extend("SPV_KHR_fma", Capability::FMAKHR);
                    self.compute(Spirv::FmaKHR, ty, args)
                } else {
                    self.glsl(Glsl::Fma, ty, args)
                };
                self.no_contraction(result)
            }
            _ => {
                let op = translate!(op, Intrinsic => Glsl {
                    FAbs => FAbs, Sqrt => Sqrt, Floor => Floor, Ceil => Ceil, FTrunc => Trunc,
                    RoundEven => RoundEven, MinNum => NMin, MaxNum => NMax, Rsqrt | RsqrtEstimate => InverseSqrt,
                    Abs => SAbs, SMin => SMin, SMax => SMax, UMin => UMin, UMax => UMax,
                });
                self.glsl(op, ty, args)
            }
        }
    }

    pub(super) fn query(&mut self, query: Query) -> Id {
        let specialized = |first: u32, axis: u8| self.emitter.specialized[first as usize + usize::from(axis)];
        let (which, axis) = match query {
            Query::LocalSize(axis) => return specialized(constant::GROUP_SIZE, axis),
            Query::EnqueuedLocalSize(axis) => return specialized(constant::ENQUEUED_SIZE, axis),
            Query::LocalId(axis) => (BuiltIn::LocalInvocationId, Some(axis)),
            Query::GroupId(axis) => (BuiltIn::WorkgroupId, Some(axis)),
            Query::SubGroupId => (BuiltIn::SubgroupId, None),
            Query::SubGroupLocalId => (BuiltIn::SubgroupLocalInvocationId, None),
            _ => unreachable!("{LOWERED}"),
        };
        let variable = self.emitter.variable(Variable::BuiltIn(which));
        let Some(axis) = axis else {
            self.emitter.writer.require(Capability::GroupNonUniform);
            return self.compute(Spirv::Load, Type::I32, &[variable]);
        };
        let all = self.compute(Spirv::Load, Type::I32.with_lanes(3), &[variable]);
        self.compute(Spirv::CompositeExtract, Type::I32, &[all, axis.into()])
    }

    fn sub_group(&mut self, op: SubGroupOp, ty: Type, args: &[Id]) -> Id {
        let scope = self.word(Scope::Subgroup as u32);
        match op {
            SubGroupOp::Ballot => self.ballot(scope, args[0]),
            SubGroupOp::Reduce(op) => {
                self.emitter.writer.require(Capability::GroupNonUniformArithmetic);
                let op = translate!(op, ReduceOp => Spirv {
                    Add => GroupNonUniformIAdd, Mul => GroupNonUniformIMul, And => GroupNonUniformBitwiseAnd,
                    Or => GroupNonUniformBitwiseOr, Xor => GroupNonUniformBitwiseXor, SMin => GroupNonUniformSMin,
                    SMax => GroupNonUniformSMax, UMin => GroupNonUniformUMin, UMax => GroupNonUniformUMax,
                    FAdd => GroupNonUniformFAdd, FMul => GroupNonUniformFMul, FMin => GroupNonUniformFMin,
                    FMax => GroupNonUniformFMax,
                });
                self.compute(op, ty, &[scope, GroupOperation::Reduce as u32, args[0]])
            }
            _ => {
                self.emitter.writer.require(Capability::GroupNonUniformShuffle);
                self.compute(Spirv::GroupNonUniformShuffle, ty, &[scope, args[0], args[1]])
            }
        }
    }
}
