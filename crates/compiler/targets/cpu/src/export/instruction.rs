//! Instructions, as LLVM has them on every target.

use weft_import::operations::{
    ATOMICS, BINARY, CASTS, FLOAT_PREDICATES, INTEGER_PREDICATES, INTRINSICS, ORDERINGS, REDUCTIONS, to_llvm,
};
use weft_ir::{Access, AtomicOp, CastOp, Flags, Function, InstData, Intrinsic, Op, Ordering, ReduceOp};
use weft_llvm::{AtomicOrdering, Opcode, RealPredicate, Type, Value};
use weft_program::Architecture;

use super::Exporter;
use crate::passes::plus_hidden_zero;

const LISTED: &str = "the table has every operation that gets here";

/// Up to this many bytes are copied or filled by straight code. More may become a call.
const INLINE_BYTES: u64 = 512;

/// An application may lend memory that is less aligned than its vectors, and an aligned move would fault.
const TRUSTED_ALIGNMENT: u32 = 8;

impl<'c> Exporter<'_, 'c> {
    /// Several results come as a struct.
    pub(super) fn instruction(
        &mut self,
        source: &Function,
        inst: &InstData,
        args: &[Value<'c>],
    ) -> Result<Value<'c>, String> {
        if let Op::Call(callee) = inst.op {
            let callee = self.function(callee);
            return Ok(self.builder.call(callee, args));
        }
        let ty = inst.results.first().map_or(self.context.void(), |&result| self.ty(source.type_of(result)));
        let builder = &self.builder;
        Ok(match inst.op {
            Op::Binary(op, flags) => {
                builder.binary(to_llvm(BINARY, op).expect(LISTED), args[0], args[1]).with_flags(flags)
            }
            Op::Compare(predicate, flags) => match to_llvm(INTEGER_PREDICATES, predicate) {
                Some(predicate) => builder.compare(predicate, args[0], args[1]),
                None => {
                    let predicate = to_llvm(FLOAT_PREDICATES, predicate).expect(LISTED);
                    builder.compare_floats(predicate, args[0], args[1]).with_flags(flags)
                }
            },
            Op::Cast(..) if args[0].type_of() == ty => args[0],
            Op::Cast(CastOp::FpToSiSat, _) => self.intrinsic("fptosi.sat", &[ty, args[0].type_of()], args),
            Op::Cast(CastOp::FpToUiSat, _) => self.intrinsic("fptoui.sat", &[ty, args[0].type_of()], args),
            Op::Cast(op, flags) => builder.cast(to_llvm(CASTS, op).expect(LISTED), args[0], ty).with_flags(flags),
            Op::Select => builder.select(args[0], args[1], args[2]),
            Op::Freeze => builder.freeze(args[0]),
            Op::Intrinsic(op, flags) => self.lane_function(op, flags, args),
            Op::Extract => builder.extract(args[0], args[1]),
            Op::Insert => builder.insert(args[0], args[1], args[2]),
            Op::Shuffle(ref lanes) => builder.shuffle(args[0], args[1], lanes.iter().copied()),
            Op::Splat => builder.splat(args[0], ty.lanes().unwrap_or(1)),
            Op::Permute => self.permute(args[0], args[1]),
            Op::Reduce(op) => self.reduce(op, args[0]),
            Op::Offset { scale, in_bounds } => self.offset(args[0], args[1], scale, in_bounds),
            Op::Atomic(op, ordering) => self.atomic(op, ordering, args, ty),
            Op::Fence(ordering) => builder.fence(to_llvm(ORDERINGS, ordering).expect(LISTED)),
            // Linux denies a process RISC-V's count of cycles. The others' is the same steady one on every core.
            Op::Clock(_) if self.processor.architecture == Architecture::Riscv64 => {
                self.intrinsic("readsteadycounter", &[], &[])
            }
            Op::Clock(_) => self.intrinsic("readcyclecounter", &[], &[]),
            Op::CallAddress => builder.call_address(args[0], &args[1..]),
            Op::Prefetch => {
                // For reading, into every cache, as data.
                let [read, locality, data] = [0, 3, 1].map(|bits| self.context.integer(32).constant(bits));
                self.intrinsic("prefetch", &[args[0].type_of()], &[args[0], read, locality, data])
            }
            ref op => match op.access() {
                Some(access) => self.access(op, access, args, ty),
                None => return Err(format!("`{op}` is left in {} after vectorization", source.name)),
            },
        })
    }

    fn lane_function(&self, op: Intrinsic, flags: Flags, args: &[Value<'c>]) -> Value<'c> {
        let ty = args[0].type_of();
        let name = || to_llvm(INTRINSICS, op).expect(LISTED);
        match op {
            Intrinsic::FNeg => self.builder.negate_float(args[0]).with_flags(flags),
            Intrinsic::Rsqrt | Intrinsic::RsqrtEstimate | Intrinsic::RecipEstimate => self.reciprocal(op, args[0]),
            Intrinsic::SDot | Intrinsic::UDot | Intrinsic::SUDot => self.dot(op, args[0], args[1]),
            Intrinsic::UMulHigh => self.high_product(args[0], args[1]),
            Intrinsic::Abs | Intrinsic::Ctlz | Intrinsic::Cttz => {
                self.intrinsic(name(), &[ty], &[args[0], self.int(1, 0)])
            }
            // For x86, LLVM would call the C library in each lane.
            Intrinsic::MinNum | Intrinsic::MaxNum
                if ty.element().float_bits() == Some(16) && self.processor.x86.is_some() =>
            {
                self.extremum_by_comparison(op, args[0], args[1])
            }
            // Arm's instructions pass over a quiet NaN, but not a signalling one.
            Intrinsic::MinNum | Intrinsic::MaxNum
                if self.processor.architecture == Architecture::Aarch64 && !flags.has(Flags::NO_NANS) =>
            {
                self.intrinsic(name(), &[ty], &[self.quiet(args[0]), self.quiet(args[1])]).with_flags(flags)
            }
            _ => self.intrinsic(name(), &[ty], args).with_flags(flags),
        }
    }

    fn high_product(&self, a: Value<'c>, b: Value<'c>) -> Value<'c> {
        let builder = &self.builder;
        let wide = self.context.integer(128);
        let [x, y] = [a, b].map(|factor| builder.cast(Opcode::LLVMZExt, factor, wide));
        let product = builder.binary(Opcode::LLVMMul, x, y);
        let high = builder.binary(Opcode::LLVMLShr, product, wide.with_bits(64));
        builder.cast(Opcode::LLVMTrunc, high, a.type_of())
    }

    fn extremum_by_comparison(&self, op: Intrinsic, a: Value<'c>, b: Value<'c>) -> Value<'c> {
        let builder = &self.builder;
        let is_less = |low, high| builder.compare_floats(RealPredicate::LLVMRealOLT, low, high);
        let a_wins = if op == Intrinsic::MinNum { is_less(a, b) } else { is_less(b, a) };
        let b_is_nan = builder.compare_floats(RealPredicate::LLVMRealUNO, b, b);
        let takes_a = builder.binary(Opcode::LLVMOr, a_wins, b_is_nan);
        builder.select(takes_a, a, b)
    }

    /// Makes a signalling NaN quiet.
    fn quiet(&self, value: Value<'c>) -> Value<'c> {
        if value.is_constant() { value } else { plus_hidden_zero(&self.builder, &self.module, value) }
    }

    fn reduce(&self, op: ReduceOp, vector: Value<'c>) -> Value<'c> {
        let name = format!("vector.reduce.{}", to_llvm(REDUCTIONS, op).expect(LISTED));
        let ty = vector.type_of();
        let start = match op {
            ReduceOp::FAdd => -0.0,
            ReduceOp::FMul => 1.0,
            _ => return self.intrinsic(&name, &[ty], &[vector]),
        };
        self.intrinsic(&name, &[ty], &[ty.element().real(start), vector]).with_flags(Flags::REASSOCIATE)
    }

    fn offset(&self, base: Value<'c>, mut index: Value<'c>, mut scale: i64, in_bounds: bool) -> Value<'c> {
        let byte = self.context.integer(8);
        if scale <= 0 {
            let wide = self.context.integer(64).with_lanes_of(index.type_of());
            index = self.builder.cast(Opcode::LLVMSExt, index, wide);
            index = self.builder.binary(Opcode::LLVMMul, index, wide.with_bits(scale as u128));
            scale = 1;
        }
        let element = if scale == 1 { byte } else { byte.array(scale as u64) };
        self.builder.element_pointer(element, base, &[index], in_bounds)
    }

    fn access(&self, op: &Op, access: Access, args: &[Value<'c>], ty: Type<'c>) -> Value<'c> {
        let access = Access { align: access.align.min(TRUSTED_ALIGNMENT), ..access };
        let align = self.int(32, access.align.into());
        let read = |name| self.intrinsic(name, &[ty, args[0].type_of()], &[args[0], align, args[1], ty.zero()]);
        let write =
            |name| self.intrinsic(name, &[args[1].type_of(), args[0].type_of()], &[args[1], args[0], align, args[2]]);
        // LLVM's masked accesses cannot be volatile, so this keeps one from leaving its loop or merging with the next.
        if access.volatile && matches!(op, Op::MaskedLoad(_) | Op::Gather(_) | Op::MaskedStore(_) | Op::Scatter(_)) {
            self.builder.compiler_fence();
        }
        match op {
            Op::Load(_) => self.builder.load(ty, args[0], access.align).with_volatile(access.volatile),
            Op::Store(_) => self.builder.store(args[0], args[1], access.align).with_volatile(access.volatile),
            Op::MaskedLoad(_) => read("masked.load"),
            Op::Gather(_) => read("masked.gather"),
            Op::MaskedStore(_) => write("masked.store"),
            Op::Scatter(_) => write("masked.scatter"),
            _ => self.bulk_access(op, access, args),
        }
    }

    fn bulk_access(&self, op: &Op, access: Access, args: &[Value<'c>]) -> Value<'c> {
        let pointer = args[0].type_of();
        let size = args[2].type_of();
        let is_short = args[2].as_integer().is_some_and(|bytes| bytes <= INLINE_BYTES);
        let name = match op {
            Op::Copy(_) if is_short => "memcpy.inline",
            Op::Copy(_) => "memcpy",
            Op::Move(_) => "memmove",
            _ if is_short => "memset.inline",
            _ => "memset",
        };
        let pointers = if matches!(op, Op::Fill(_)) { 1 } else { 2 };
        let types = [&[pointer; 2][..pointers], &[size]].concat();
        let volatile = self.int(1, access.volatile.into());
        let call = self.intrinsic(name, &types, &[args[0], args[1], args[2], volatile]);
        (0..pointers as u32).for_each(|at| call.put_attribute(Some(at), "align", access.align.into()));
        call
    }

    fn atomic(&self, op: AtomicOp, ordering: Ordering, args: &[Value<'c>], ty: Type<'c>) -> Value<'c> {
        let exact = |ordering| to_llvm(ORDERINGS, ordering).expect(LISTED);
        let reading = match ordering {
            Ordering::Release => AtomicOrdering::LLVMAtomicOrderingMonotonic,
            Ordering::AcqRel => AtomicOrdering::LLVMAtomicOrderingAcquire,
            _ => exact(ordering),
        };
        let size = |ty| self.module.size_of(ty) as u32;
        match op {
            AtomicOp::Load => self.builder.load(ty, args[0], size(ty)).with_ordering(reading),
            AtomicOp::Store => {
                let ordering =
                    if matches!(ordering, Ordering::Acquire | Ordering::AcqRel) { Ordering::Release } else { ordering };
                self.builder.store(args[0], args[1], size(args[1].type_of())).with_ordering(exact(ordering))
            }
            AtomicOp::CompareExchange => {
                self.builder.compare_exchange(args[0], [args[1], args[2]], [exact(ordering), reading])
            }
            _ => self.builder.atomic(to_llvm(ATOMICS, op).expect(LISTED), args[0], args[1], exact(ordering)),
        }
    }
}
