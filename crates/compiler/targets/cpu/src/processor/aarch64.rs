//! Arm's processors: NEON, or SVE where its registers are wider.

use weft_llvm::{OptLevel, TargetMachine};
use weft_program::Architecture;

use super::{GATHER_COST, MOST_REGISTER_BITS, Processor};

/// Also the unit of `vscale`.
const NEON_BITS: u32 = 128;

pub const NEON: weft_spmd::Machine = weft_spmd::Machine {
    register_bits: NEON_BITS,
    registers: 32,
    mask_registers: false,
    masked_access_bits: None,
    gather: None,
    scatter: false,
    permuted_registers: 0,
    memory_operands: false,
};

impl Processor {
    pub(super) fn aarch64(cpu: &str, features: &str, vector_bits: u32, level: OptLevel) -> Result<Self, String> {
        // Windows keeps each thread's own data in x18.
        let features = [features, "+reserve-x18"].join(",");
        let machine = TargetMachine::new("aarch64-unknown-linux-gnu", cpu, features.trim_start_matches(','), level)?;
        let has_sve = machine.has_features("+sve");
        // Between the instructions that take a predicate, LLVM keeps a mask of fixed length in a vector register.
        let sve = weft_spmd::Machine {
            register_bits: vector_bits.min(MOST_REGISTER_BITS),
            masked_access_bits: Some(8),
            gather: Some(GATHER_COST),
            scatter: true,
            ..NEON
        };
        Ok(Self {
            machine,
            architecture: Architecture::Aarch64,
            x86: None,
            vectors: if has_sve && vector_bits > NEON_BITS { sve } else { NEON },
            has_fma: true,
            attributes: Vec::new(),
            vscale: has_sve.then_some([vector_bits.max(NEON_BITS) / NEON_BITS; 2]),
            is_scalar: false,
        })
    }
}
