//! Dot products of the four bytes in each word, by the processor's best instructions.
//!
//! ```text
//! sudot a, b    =>    vpdpbusd 0, b, a                                           with VNNI
//!                     pmaddwd(even bytes of a and b) + pmaddwd(odd bytes)        on any other x86
//!                     sdot(0, a, b ^ 0x80808080) - sdot(0, a, 0x80808080)        with Arm's dotprod, but no i8mm
//! ```

use weft_ir::Intrinsic;
use weft_llvm::{Opcode, Value};
use weft_program::{Architecture, CpuIsa};

use super::Exporter;

/// The top bit of each byte.
const SIGN_BITS: u128 = 0x8080_8080;
/// The words in the least vector that has such instructions.
const LEAST_LANES: u32 = 4;

/// Words of four bytes.
#[derive(Clone, Copy)]
struct Factor<'c> {
    words: Value<'c>,
    is_signed: bool,
}

impl<'c> Exporter<'_, 'c> {
    pub(super) fn dot(&self, op: Intrinsic, a: Value<'c>, b: Value<'c>) -> Value<'c> {
        let a = Factor { words: a, is_signed: op != Intrinsic::UDot };
        let b = Factor { words: b, is_signed: op == Intrinsic::SDot };
        let lanes = a.words.type_of().lanes().unwrap_or(1);
        let has = |features| self.processor.machine.has_features(features);
        match self.processor.architecture {
            // LLVM's loop vectorizer can widen plain arithmetic.
            _ if lanes < LEAST_LANES || !lanes.is_power_of_two() => self.dot_by_products(a, b),
            Architecture::X86_64 => {
                let has_vnni = has(if self.has(CpuIsa::Avx512) { "+avx512vnni" } else { "+avxvnni" });
                let by = if has_vnni { Self::dot_by_vnni } else { Self::dot_by_pairs };
                self.dot_in_pieces(a, b, self.processor.vectors.register_bits / 32, by)
            }
            Architecture::Aarch64 if has("+dotprod") => self.dot_in_pieces(a, b, LEAST_LANES, Self::dot_by_neon),
            _ => self.dot_by_products(a, b),
        }
    }

    fn dot_in_pieces(
        &self,
        a: Factor<'c>,
        b: Factor<'c>,
        most_lanes: u32,
        by: fn(&Self, Factor<'c>, Factor<'c>) -> Value<'c>,
    ) -> Value<'c> {
        let lanes = a.words.type_of().lanes().unwrap_or(1) as i32;
        if lanes <= most_lanes as i32 {
            return by(self, a, b);
        }
        let [low, high] = [0..lanes / 2, lanes / 2..lanes].map(|range| {
            let half = |of: Factor<'c>| Factor { words: self.builder.shuffle(of.words, of.words, range.clone()), ..of };
            self.dot_in_pieces(half(a), half(b), most_lanes, by)
        });
        self.builder.shuffle(low, high, 0..lanes)
    }

    /// By an instruction that takes `b` with the other sign. Flipping a byte's top bit adds 0x80, read with that sign.
    fn dot_flipped(
        &self,
        a: Factor<'c>,
        b: Factor<'c>,
        by: fn(&Self, Factor<'c>, Factor<'c>) -> Value<'c>,
    ) -> Value<'c> {
        let bias = Factor { words: b.words.type_of().with_bits(SIGN_BITS), is_signed: !b.is_signed };
        let flipped = Factor { words: self.builder.binary(Opcode::LLVMXor, b.words, bias.words), ..bias };
        let biased = by(self, a, flipped);
        let excess = by(self, a, bias);
        self.builder.binary(Opcode::LLVMSub, biased, excess)
    }

    fn dot_by_vnni(&self, a: Factor<'c>, b: Factor<'c>) -> Value<'c> {
        if a.is_signed == b.is_signed {
            // The excess depends on the factor that is not flipped. Of a uniform one, it can often leave a loop.
            let is_splat = b.words.is_constant() || b.words.is(Opcode::LLVMShuffleVector);
            let [kept, flipped] = if is_splat { [b, a] } else { [a, b] };
            return self.dot_flipped(kept, flipped, Self::dot_by_vnni);
        }
        let [signed, unsigned] = if a.is_signed { [a.words, b.words] } else { [b.words, a.words] };
        let ty = signed.type_of();
        let name = format!("x86.avx512.vpdpbusd.{}", 32 * ty.lanes().unwrap_or(1));
        self.intrinsic(&name, &[], &[ty.zero(), unsigned, signed])
    }

    fn dot_by_pairs(&self, a: Factor<'c>, b: Factor<'c>) -> Value<'c> {
        let lanes = a.words.type_of().lanes().unwrap_or(1);
        let name = match lanes {
            4 => "x86.sse2.pmadd.wd",
            8 => "x86.avx2.pmadd.wd",
            _ => "x86.avx512.pmaddw.d.512",
        };
        let shorts = self.context.integer(16).vector(2 * lanes);
        let as_shorts =
            |of: Factor<'c>| Factor { words: self.builder.cast(Opcode::LLVMBitCast, of.words, shorts), ..of };
        let [even, odd] = [0, 1].map(|at| self.intrinsic(name, &[], &[a, b].map(|of| self.byte(as_shorts(of), at))));
        self.builder.binary(Opcode::LLVMAdd, even, odd)
    }

    fn dot_by_neon(&self, a: Factor<'c>, b: Factor<'c>) -> Value<'c> {
        let (mnemonic, factors) = match (a.is_signed, b.is_signed) {
            (true, true) => ("sdot", [a, b]),
            (false, false) => ("udot", [a, b]),
            _ if self.processor.machine.has_features("+i8mm") => ("usdot", [b, a]),
            _ => return self.dot_flipped(a, b, Self::dot_by_neon),
        };
        let words = a.words.type_of();
        let bytes = self.context.integer(8).vector(4 * LEAST_LANES);
        let [first, second] = factors.map(|factor| self.builder.cast(Opcode::LLVMBitCast, factor.words, bytes));
        self.intrinsic(&format!("aarch64.neon.{mnemonic}"), &[words, bytes], &[words.zero(), first, second])
    }

    fn dot_by_products(&self, a: Factor<'c>, b: Factor<'c>) -> Value<'c> {
        let product = |at| self.builder.binary(Opcode::LLVMMul, self.byte(a, at), self.byte(b, at));
        (1..4).fold(product(0), |sum, at| self.builder.binary(Opcode::LLVMAdd, sum, product(at)))
    }

    /// One byte of each lane, extended to the whole lane.
    fn byte(&self, Factor { words, is_signed }: Factor<'c>, at: u32) -> Value<'c> {
        let ty = words.type_of();
        let spare = ty.element().bits().unwrap_or(8) - 8;
        let raised = self.builder.binary(Opcode::LLVMShl, words, ty.with_bits((spare - 8 * at).into()));
        let lower = if is_signed { Opcode::LLVMAShr } else { Opcode::LLVMLShr };
        self.builder.binary(lower, raised, ty.with_bits(spare.into()))
    }
}
