//! RISC-V's processors, with the vector extension or without.

use weft_llvm::{OptLevel, TargetMachine};
use weft_program::Architecture;

use super::{GATHER_COST, MOST_REGISTER_BITS, Processor, aarch64::NEON};

/// The shortest register that the vector extension allows.
const LEAST_VECTOR_BITS: u32 = 128;
const VSCALE_BITS: u32 = 64;
const REGISTERS: u32 = 32;

impl Processor {
    pub(super) fn riscv64(cpu: &str, features: &str, vector_bits: u32, level: OptLevel) -> Result<Self, String> {
        let features = format!("+m,+a,+f,+d,{features}");
        let machine = TargetMachine::new("riscv64-unknown-linux-gnu", cpu, features.trim_end_matches(','), level)?;
        let has_vectors = machine.has_features("+v");
        let vector_bits = vector_bits.max(LEAST_VECTOR_BITS);
        // One instruction works on a pair of registers, which halves the instructions that a core must issue.
        let register_bits = (2 * vector_bits).min(MOST_REGISTER_BITS);
        let vectors = weft_spmd::Machine {
            register_bits,
            registers: REGISTERS / register_bits.div_ceil(vector_bits),
            mask_registers: true,
            masked_access_bits: Some(8),
            gather: Some(GATHER_COST),
            scatter: true,
            ..NEON
        };
        let vscale = vector_bits / VSCALE_BITS;
        Ok(Self {
            machine,
            architecture: Architecture::Riscv64,
            x86: None,
            vectors: if has_vectors { vectors } else { NEON },
            has_fma: true,
            attributes: Vec::new(),
            // Told an exact length, LLVM 19 takes paths that its users seldom do. The upper bound only sizes the stack.
            vscale: has_vectors.then_some([vscale, 2 * vscale]),
            is_scalar: !has_vectors,
        })
    }
}
