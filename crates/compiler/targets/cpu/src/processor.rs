//! What is known of each CPU target, and its code generator.

mod aarch64;
mod riscv64;

use std::{cell::RefCell, rc::Rc};

use rustc_hash::FxHashMap;
use weft_abi::Variant;
use weft_llvm::{OptLevel, TargetMachine};
use weft_prepare::{Assumptions, FloatUnit, pipeline::Level};
use weft_program::{Architecture, CpuIsa, CpuModel, CpuTarget};

/// For a kernel that requires none.
const SUB_GROUP_SIZE: u32 = 32;

pub struct Processor {
    pub machine: TargetMachine,
    pub architecture: Architecture,
    /// The instruction set, on x86-64.
    pub x86: Option<CpuIsa>,
    pub vectors: weft_spmd::Machine,
    pub has_fma: bool,
    /// For every function.
    pub attributes: Vec<(&'static str, String)>,
    /// The least and the most that LLVM's `vscale` may be, where registers have no fixed length.
    pub vscale: Option<[u32; 2]>,
    /// It has no vector unit. Only sub-groups get lanes, which LLVM takes apart again.
    pub is_scalar: bool,
}

/// Each level, the processor that stands for it, and the features that make it.
const X86_LEVELS: [(CpuIsa, &str, &str); 4] = [
    (CpuIsa::Avx512, "x86-64-v4", "+avx512f,+avx512bw,+avx512dq,+avx512vl"),
    (CpuIsa::Avx2, "x86-64-v3", "+avx2,+fma,+f16c,+bmi,+bmi2,+lzcnt,+movbe"),
    (CpuIsa::Sse4, "x86-64-v2", "+sse4.2,+popcnt"),
    (CpuIsa::Sse2, "x86-64", "+sse2"),
];

/// For each lane, in the units of [`weft_spmd::Machine::gather`].
const GATHER_COST: u32 = 2;
const SLOW_GATHER_COST: u32 = 6;

/// The widest register that the vectorizer fills. Twice as many lanes, for narrow types, still fit a 64-bit mask.
const MOST_REGISTER_BITS: u32 = 1024;

/// Their gathers are microcoded, or slowed by the mitigation of Gather Data Sampling: scalar loads are quicker.
const SLOW_GATHERS: [&str; 12] = [
    "znver1",
    "znver2",
    "znver3",
    "haswell",
    "skylake",
    "skylake-avx512",
    "cascadelake",
    "cooperlake",
    "icelake-client",
    "icelake-server",
    "tigerlake",
    "rocketlake",
];

impl Processor {
    /// Making one takes about as long as compiling a small kernel, so each is kept.
    pub fn get(target: &CpuTarget, level: Level) -> Result<Rc<Self>, String> {
        thread_local!(static KNOWN: RefCell<FxHashMap<(CpuTarget, u8), Rc<Processor>>> = RefCell::default());
        let key = (target.clone(), level as u8);
        if let Some(known) = KNOWN.with_borrow(|known| known.get(&key).cloned()) {
            return Ok(known);
        }
        let level = match level {
            Level::Unoptimized => OptLevel::LLVMCodeGenLevelNone,
            Level::Quick => OptLevel::LLVMCodeGenLevelLess,
            Level::Tuned => OptLevel::LLVMCodeGenLevelDefault,
        };
        let (cpu, features) = match &target.model {
            CpuModel::Host if target.architecture == Architecture::HOST => TargetMachine::host(),
            CpuModel::Host => return Err(format!("this machine is no {:?} processor", target.architecture)),
            CpuModel::Named { cpu, features } => (cpu.clone(), features.join(",")),
        };
        let processor = Rc::new(match target.architecture {
            Architecture::X86_64 => Self::x86(&cpu, &features, target.isa_cap, level)?,
            Architecture::Aarch64 => Self::aarch64(&cpu, &features, target.vector_bits, level)?,
            Architecture::Riscv64 => Self::riscv64(&cpu, &features, target.vector_bits, level)?,
        });
        processor.machine.record_stack_sizes();
        KNOWN.with_borrow_mut(|known| known.insert(key, processor.clone()));
        Ok(processor)
    }

    pub fn assumptions<'a>(&self, variant: &'a Variant) -> Assumptions<'a> {
        Assumptions {
            variant,
            sub_group_size: SUB_GROUP_SIZE,
            floats: FloatUnit::new(self.has_fma),
            has_dot: true,
            is_gpu: false,
        }
    }

    fn x86(cpu: &str, features: &str, cap: Option<CpuIsa>, level: OptLevel) -> Result<Self, String> {
        const TRIPLE: &str = "x86_64-unknown-linux-gnu";
        // LLVM calls a processor that it does not know "generic", which lacks 64-bit mode.
        let cpu = if cpu == "generic" { "x86-64" } else { cpu };
        // Without this, LLVM makes AVX2's gathers into a branch for each lane.
        let with_gathers = |features: &str| [features, "+fast-gather"].join(",").trim_start_matches(',').to_owned();
        let mut machine = TargetMachine::new(TRIPLE, cpu, &with_gathers(features), level)?;
        let found = X86_LEVELS.iter().find(|(.., needs)| machine.has_features(needs));
        let mut isa = found.map_or(CpuIsa::Sse2, |&(isa, ..)| isa);
        // Without a frame pointer LLVM cannot align the stack, and every spill of a register straddles cache lines.
        let mut attributes = vec![("prefer-vector-width", "512".to_owned()), ("frame-pointer", "all".to_owned())];
        // Newton's step would make x / infinity a NaN. Kernels meet that in a sigmoid, under any math option.
        attributes.push(("reciprocal-estimates", "!vec-divf,!divf".to_owned()));
        if let Some(&(capped, name, _)) = X86_LEVELS.iter().find(|&&(capped, ..)| Some(capped) == cap && capped < isa) {
            isa = capped;
            machine = TargetMachine::new(TRIPLE, name, &with_gathers(""), level)?;
            attributes.push(("tune-cpu", cpu.to_owned()));
        }
        let (register_bits, masked_access_bits) = match isa {
            CpuIsa::Avx512 => (512, Some(8)),
            CpuIsa::Avx2 => (256, Some(32)),
            CpuIsa::Sse4 | CpuIsa::Sse2 => (128, None),
        };
        let has_avx2 = isa >= CpuIsa::Avx2;
        let has_avx512 = isa == CpuIsa::Avx512;
        let vectors = weft_spmd::Machine {
            register_bits,
            registers: if has_avx512 { 32 } else { 16 },
            mask_registers: has_avx512,
            masked_access_bits,
            gather: has_avx2.then_some(if SLOW_GATHERS.contains(&cpu) { SLOW_GATHER_COST } else { GATHER_COST }),
            scatter: has_avx512,
            permuted_registers: u32::from(has_avx2) + u32::from(has_avx512),
            memory_operands: true,
        };
        let has_fma = machine.has_features("+fma");
        let architecture = Architecture::X86_64;
        Ok(Self { machine, architecture, x86: Some(isa), vectors, has_fma, attributes, vscale: None, is_scalar: false })
    }
}
