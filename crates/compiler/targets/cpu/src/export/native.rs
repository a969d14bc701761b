//! Operations that LLVM has only as a particular processor's intrinsics.

use weft_ir::Intrinsic;
use weft_llvm::{Opcode, RealPredicate, Value};
use weft_program::CpuIsa;

use super::Exporter;

/// The floats in a register of each size.
const XMM_LANES: u32 = 4;
const YMM_LANES: u32 = 8;
const ZMM_LANES: u32 = 16;
const ZMM_BITS: u32 = 512;

impl<'c> Exporter<'_, 'c> {
    pub(super) fn has(&self, isa: CpuIsa) -> bool {
        self.processor.x86.is_some_and(|level| level >= isa)
    }

    /// Applies `apply` to each run of `lanes` lanes of a vector whose length is a power of two.
    fn in_pieces(&self, vector: Value<'c>, lanes: u32, apply: &impl Fn(Value<'c>) -> Value<'c>) -> Value<'c> {
        let ty = vector.type_of();
        let all = ty.lanes().unwrap_or(1) as i32;
        if all == lanes as i32 {
            return apply(vector);
        }
        let half = |range| self.in_pieces(self.builder.shuffle(vector, ty.poison(), range), lanes, apply);
        let low = half(0..all / 2);
        let high = half(all / 2..all);
        self.builder.shuffle(low, high, 0..all)
    }

    /// x86's estimate by the instruction `rcp` or `rsqrt`. A scalar gets the same as a lane of any vector.
    fn estimate(&self, mnemonic: &str, x: Value<'c>) -> Value<'c> {
        let builder = &self.builder;
        let Some(all) = x.type_of().lanes() else {
            let estimates = self.estimate(mnemonic, builder.splat(x, XMM_LANES));
            return builder.extract(estimates, self.int(32, 0));
        };
        let whole = all.next_power_of_two().max(XMM_LANES);
        if all != whole {
            let padded = builder.shuffle(x, x.type_of().poison(), (0..whole).map(|lane| (lane % all) as i32));
            let estimates = self.estimate(mnemonic, padded);
            return builder.shuffle(estimates, padded, 0..all as i32);
        }
        if self.has(CpuIsa::Avx512) {
            let lanes = all.min(ZMM_LANES);
            let name = format!("x86.avx512.{mnemonic}14.ps.{}", lanes * 32);
            let mask = self.int(lanes.max(8), u64::MAX);
            self.in_pieces(x, lanes, &|x| self.intrinsic(&name, &[], &[x, x.type_of().zero(), mask]))
        } else if self.has(CpuIsa::Avx2) && all >= YMM_LANES {
            self.in_pieces(x, YMM_LANES, &|x| self.intrinsic(&format!("x86.avx.{mnemonic}.ps.256"), &[], &[x]))
        } else {
            self.in_pieces(x, XMM_LANES, &|x| self.intrinsic(&format!("x86.sse.{mnemonic}.ps"), &[], &[x]))
        }
    }

    pub(super) fn reciprocal(&self, op: Intrinsic, x: Value<'c>) -> Value<'c> {
        let ty = x.type_of();
        let is_x86 = self.processor.x86.is_some();
        let inverse = |divisor| self.builder.binary(Opcode::LLVMFDiv, ty.real(1.0), divisor);
        match op {
            Intrinsic::RecipEstimate if is_x86 => self.estimate("rcp", x),
            Intrinsic::RecipEstimate => inverse(x),
            Intrinsic::RsqrtEstimate if is_x86 => self.estimate("rsqrt", x),
            // Only AVX-512's estimate is close enough for one step of Newton's method, and takes subnormal numbers.
            Intrinsic::Rsqrt if self.has(CpuIsa::Avx512) => self.refined_rsqrt(x),
            _ => inverse(self.intrinsic("sqrt", &[ty], &[x])),
        }
    }

    fn refined_rsqrt(&self, x: Value<'c>) -> Value<'c> {
        let builder = &self.builder;
        let ty = x.type_of();
        let estimate = self.estimate("rsqrt", x);
        let root = builder.binary(Opcode::LLVMFMul, x, estimate);
        let error = self.intrinsic("fma", &[ty], &[builder.negate_float(root), estimate, ty.real(1.0)]);
        let half = builder.binary(Opcode::LLVMFMul, estimate, ty.real(0.5));
        let refined = self.intrinsic("fma", &[ty], &[half, error, estimate]);
        // At zero and infinity the step makes a NaN, and the estimate is exact.
        let is_number = builder.compare_floats(RealPredicate::LLVMRealORD, root, root);
        builder.select(is_number, refined, estimate)
    }

    pub(super) fn permute(&self, table: Value<'c>, indices: Value<'c>) -> Value<'c> {
        let builder = &self.builder;
        let ty = table.type_of();
        let lanes = ty.lanes().unwrap_or(1);
        let bits = ty.element().bits().or(ty.element().float_bits()).unwrap_or(0);
        let name = match (bits, lanes) {
            (32, 8) if self.has(CpuIsa::Avx2) => "x86.avx2.permd",
            (32, 16) if self.has(CpuIsa::Avx512) => "x86.avx512.permvar.si.512",
            (32, 32) if self.has(CpuIsa::Avx512) => "x86.avx512.vpermi2var.d.512",
            (64, 8) if self.has(CpuIsa::Avx512) => "x86.avx512.permvar.di.512",
            (64, 16) if self.has(CpuIsa::Avx512) => "x86.avx512.vpermi2var.q.512",
            _ => return self.permute_lane_by_lane(table, indices, lanes),
        };
        let words = self.context.integer(bits).vector(lanes);
        let ty = ty.element().with_lanes_of(indices.type_of());
        let table = builder.cast(Opcode::LLVMBitCast, table, words);
        let indices = builder.cast(Opcode::LLVMZExt, indices, words.element().with_lanes_of(ty));
        let result = if bits * lanes <= ZMM_BITS {
            self.intrinsic(name, &[], &[table, indices])
        } else {
            let half = lanes as i32 / 2;
            let low = builder.shuffle(table, words.poison(), 0..half);
            let high = builder.shuffle(table, words.poison(), half..2 * half);
            self.in_pieces(indices, lanes / 2, &|indices| self.intrinsic(name, &[], &[low, indices, high]))
        };
        builder.cast(Opcode::LLVMBitCast, result, ty)
    }

    fn permute_lane_by_lane(&self, table: Value<'c>, indices: Value<'c>, lanes: u32) -> Value<'c> {
        let builder = &self.builder;
        let wrapped = builder.binary(Opcode::LLVMAnd, indices, indices.type_of().with_bits((lanes - 1).into()));
        let wrapped = builder.freeze(wrapped);
        let mut result = table.type_of().element().with_lanes_of(indices.type_of()).poison();
        for lane in (0..indices.type_of().lanes().unwrap_or(1)).map(|lane| self.int(32, lane.into())) {
            let index = builder.extract(wrapped, lane);
            let entry = builder.extract(table, index);
            result = builder.insert(result, entry, lane);
        }
        result
    }
}
