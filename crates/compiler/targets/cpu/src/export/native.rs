//! Operations that LLVM has only as a particular processor's intrinsics.

use weft_ir::Intrinsic;
use weft_llvm::{Opcode, RealPredicate, Value};
use weft_program::CpuIsa;

use super::Exporter;

impl<'c> Exporter<'_, 'c> {
    fn has(&self, isa: CpuIsa) -> bool {
        self.processor.x86.is_some_and(|level| level >= isa)
    }

    /// Applies `apply` to each run of `lanes` lanes of a vector whose length is a power of two.
    fn in_pieces(&self, vector: Value<'c>, lanes: u32, apply: &impl Fn(Value<'c>) -> Value<'c>) -> Value<'c> {
        let (ty, builder) = (vector.type_of(), &self.builder);
        let all = ty.lanes().unwrap_or(1) as i32;
        if all == lanes as i32 {
            return apply(vector);
        }
        let half = |range| self.in_pieces(builder.shuffle(vector, ty.poison(), range), lanes, apply);
        builder.shuffle(half(0..all / 2), half(all / 2..all), 0..all)
    }

    /// The processor's estimate, if it has one. A scalar gets the same as a lane of any vector.
    fn estimate(&self, of_root: bool, x: Value<'c>) -> Option<Value<'c>> {
        let (ty, builder) = (x.type_of(), &self.builder);
        self.processor.x86?;
        let Some(all) = ty.lanes() else {
            return Some(builder.extract(self.estimate(of_root, builder.splat(x, 4))?, self.int(32, 0)));
        };
        let whole = all.next_power_of_two().max(4);
        if all != whole {
            let padded = builder.shuffle(x, ty.poison(), (0..whole).map(|lane| (lane % all) as i32));
            return Some(builder.shuffle(self.estimate(of_root, padded)?, padded, 0..all as i32));
        }
        let name = if of_root { "rsqrt" } else { "rcp" };
        if self.has(CpuIsa::Avx512) {
            let lanes = all.min(16);
            let (name, mask) = (format!("x86.avx512.{name}14.ps.{}", lanes * 32), self.int(lanes.max(8), u64::MAX));
            return Some(self.in_pieces(x, lanes, &|x| self.intrinsic(&name, &[], &[x, x.type_of().zero(), mask])));
        }
        let (name, lanes) = match self.processor.x86? {
            CpuIsa::Avx2 if all >= 8 => (format!("x86.avx.{name}.ps.256"), 8),
            _ => (format!("x86.sse.{name}.ps"), 4),
        };
        Some(self.in_pieces(x, lanes, &|x| self.intrinsic(&name, &[], &[x])))
    }

    pub(super) fn reciprocal(&self, op: Intrinsic, x: Value<'c>) -> Value<'c> {
        let (ty, builder) = (x.type_of(), &self.builder);
        let of_root = op != Intrinsic::RecipEstimate;
        // Only AVX-512's estimate is close enough for one step of Newton's method, and takes subnormal numbers.
        let usable = op != Intrinsic::Rsqrt || self.has(CpuIsa::Avx512);
        let Some(estimate) = usable.then(|| self.estimate(of_root, x)).flatten() else {
            let divisor = if of_root { self.intrinsic("sqrt", &[ty], &[x]) } else { x };
            return builder.binary(Opcode::LLVMFDiv, ty.real(1.0), divisor);
        };
        if op != Intrinsic::Rsqrt {
            return estimate;
        }
        let root = builder.binary(Opcode::LLVMFMul, x, estimate);
        let error = self.intrinsic("fma", &[ty], &[builder.negate_float(root), estimate, ty.real(1.0)]);
        let half = builder.binary(Opcode::LLVMFMul, estimate, ty.real(0.5));
        let refined = self.intrinsic("fma", &[ty], &[half, error, estimate]);
        // At zero and infinity the step makes a NaN, and the estimate is exact.
        builder.select(builder.compare_floats(RealPredicate::LLVMRealORD, root, root), refined, estimate)
    }

    pub(super) fn permute(&self, table: Value<'c>, indices: Value<'c>) -> Value<'c> {
        let (ty, builder) = (table.type_of(), &self.builder);
        let lanes = ty.lanes().unwrap_or(1);
        let bits = ty.element().bits().or(ty.element().float_bits()).unwrap_or(0);
        let name = match (bits, lanes) {
            (32, 8) if self.has(CpuIsa::Avx2) => "x86.avx2.permd",
            (32, 16) if self.has(CpuIsa::Avx512) => "x86.avx512.permvar.si.512",
            (32, 32) if self.has(CpuIsa::Avx512) => "x86.avx512.vpermi2var.d.512",
            (64, 8) if self.has(CpuIsa::Avx512) => "x86.avx512.permvar.di.512",
            (64, 16) if self.has(CpuIsa::Avx512) => "x86.avx512.vpermi2var.q.512",
            _ => {
                let within = builder.binary(Opcode::LLVMAnd, indices, indices.type_of().with_bits((lanes - 1).into()));
                let within = builder.freeze(within);
                return (0..lanes).map(|lane| self.int(32, lane.into())).fold(ty.poison(), |result, lane| {
                    builder.insert(result, builder.extract(table, builder.extract(within, lane)), lane)
                });
            }
        };
        let words = self.context.integer(bits).vector(lanes);
        let (table, indices) =
            (builder.cast(Opcode::LLVMBitCast, table, words), builder.cast(Opcode::LLVMZExt, indices, words));
        let result = if bits * lanes <= 512 {
            self.intrinsic(name, &[], &[table, indices])
        } else {
            let half = lanes as i32 / 2;
            let [low, high] = [0..half, half..2 * half].map(|range| builder.shuffle(table, words.poison(), range));
            self.in_pieces(indices, lanes / 2, &|indices| self.intrinsic(name, &[], &[low, indices, high]))
        };
        builder.cast(Opcode::LLVMBitCast, result, ty)
    }
}
