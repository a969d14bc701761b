//! The passes between export and LLVM's code generator.

mod bounds;
mod byte_shuffles;
mod chains;
mod hoisting;
mod masks;
mod ternary_logic;
mod words;

use weft_ir::pipeline::{Pass, Subject};
use weft_llvm::Module;
use weft_optimizations::Optimization;
use weft_prepare::{keep_signs_of_zeros, pipeline::Level};
use weft_program::Architecture;

pub use self::bounds::plus_hidden_zero;
use crate::Processor;

/// A vectorized kernel, back in LLVM's IR.
pub struct Exported<'c> {
    pub module: Module<'c>,
    pub processor: &'c Processor,
    pub level: Level,
    /// The work-items in one vector.
    pub width: u32,
}

impl<'c> Exported<'c> {
    /// docs/compiler.md says what each does.
    pub const PASSES: &'c [Pass<Self>] = &[
        Pass::fallible("keep-loads-in-loops", hoisting::keep_loads_in_loops).when(Self::is_tuned),
        Pass::fallible("clean-up", clean_up).when(Self::is_optimized),
        Pass::fallible("vectorize-loops", vectorize_loops).when(Self::is_tuned),
        Pass::fallible("promote-to-words", words::promote).when(Self::is_tuned),
        Pass::fallible("shorten-chains", chains::shorten).when(Self::is_tuned),
        Pass::fallible("ternary-logic", ternary_logic::fuse).when(Self::is_tuned),
        Pass::fallible("widen-masks", masks::widen).when(Self::is_optimized),
        Pass::fallible("widen-byte-shuffles", byte_shuffles::widen).when(Self::has_riscv_vectors),
        Pass::new("hide-bounds", bounds::hide).when(|this| this.processor.architecture == Architecture::Aarch64),
        Pass::new("keep-zeros", |this: &mut Self| keep_signs_of_zeros(&this.module))
            .when(|this| this.processor.architecture == Architecture::Riscv64),
    ];

    fn is_optimized(&self) -> bool {
        self.level > Level::Unoptimized
    }

    fn is_tuned(&self) -> bool {
        self.level == Level::Tuned
    }

    fn has_riscv_vectors(&self) -> bool {
        self.processor.architecture == Architecture::Riscv64 && !self.processor.is_scalar
    }
}

impl Subject for Exported<'_> {
    fn verify(&self) -> Result<(), String> {
        self.module.verify()
    }
}

fn clean_up(Exported { module, processor, level, .. }: &mut Exported) -> Result<(), String> {
    let passes = if *level == Level::Tuned {
        "function(sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,\
         loop-mssa(licm<allowspeculation>),gvn<no-pre;no-load-pre>,instcombine<no-verify-fixpoint>,adce,simplifycfg)"
    } else {
        "function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg)"
    };
    module.run_passes(passes, Some(&processor.machine))
}

/// Where work-items are not run across lanes, their own loops and statements may still be.
fn vectorize_loops(Exported { module, processor, width, .. }: &mut Exported) -> Result<(), String> {
    if *width > 1 || !Optimization::VectorizeLoops.fires() {
        return Ok(());
    }
    let passes = "function(loop(loop-rotate,indvars),loop-vectorize,instcombine<no-verify-fixpoint>,\
                  simplifycfg,slp-vectorizer,instcombine<no-verify-fixpoint>,loop-mssa(licm))";
    module.run_passes(passes, Some(&processor.machine))
}
