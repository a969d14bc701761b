//! The passes between export and LLVM's code generator.

mod chains;
mod hoisting;
mod masks;
mod ternary_logic;

use weft_llvm::Module;
use weft_optimizations::Optimization;
use weft_prepare::pipeline::{self, Level, Outcome, Unit};

use crate::Processor;

pub type Pass = pipeline::Pass<fn(&mut Exported) -> Outcome>;

/// docs/compiler.md says what each does.
pub const PASSES: &[Pass] = &[
    Pass::when_tuned("keep-loads-in-loops", hoisting::keep_loads_in_loops),
    Pass::when_optimized("clean-up", clean_up),
    Pass::when_tuned("vectorize-loops", vectorize_loops),
    Pass::when_tuned("shorten-chains", chains::shorten),
    Pass::when_tuned("ternary-logic", ternary_logic::fuse),
    Pass::when_optimized("widen-masks", masks::widen),
];

/// A vectorized kernel, back in LLVM's IR.
pub struct Exported<'c> {
    pub module: Module<'c>,
    pub processor: &'c Processor,
    pub level: Level,
    /// The work-items in one vector.
    pub width: u32,
}

impl Unit for Exported<'_> {
    fn module(&self) -> &Module<'_> {
        &self.module
    }

    fn level(&self) -> Level {
        self.level
    }
}

fn clean_up(Exported { module, processor, level, .. }: &mut Exported) -> Outcome {
    let passes = if *level == Level::Tuned {
        "function(sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,\
         loop-mssa(licm<allowspeculation>),gvn<no-pre;no-load-pre>,instcombine<no-verify-fixpoint>,adce,simplifycfg)"
    } else {
        "function(sroa,early-cse,instcombine<no-verify-fixpoint>,loop-mssa(licm<allowspeculation>),simplifycfg)"
    };
    module.run_passes(passes, Some(&processor.machine))
}

/// Where work-items are not run across lanes, their own loops and statements may still be.
fn vectorize_loops(Exported { module, processor, width, .. }: &mut Exported) -> Outcome {
    if *width > 1 || !Optimization::VectorizeLoops.fires() {
        return Ok(());
    }
    let passes = "function(loop(loop-rotate,indvars),loop-vectorize,instcombine<no-verify-fixpoint>,\
                  simplifycfg,slp-vectorizer,instcombine<no-verify-fixpoint>,loop-mssa(licm))";
    module.run_passes(passes, Some(&processor.machine))
}
