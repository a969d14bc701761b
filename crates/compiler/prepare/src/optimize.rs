//! The passes that every target's kernels get. The list is short, and leaves out what would make control flow harder
//! to vectorize: jump threading, unswitching, and the widening of counters.

use weft_abi::Effort;
use weft_llvm::{Module, Value};
use weft_optimizations::Optimization;

use super::unroll;

const COMBINE: &str = "instcombine<no-verify-fixpoint>";
const HOIST: &str = "loop-mssa(loop-rotate,licm<allowspeculation>)";
const UNROLL: &str = "loop-unroll<O3;no-partial;no-peeling;no-runtime;no-upperbound;no-profile-peeling>";
/// Takes arithmetic on bytes and shorts back out of the `int` that C promotes it to.
const NARROW: &str = "aggressive-instcombine,instcombine<no-verify-fixpoint>";

/// How tuned code finds values that it has already.
#[derive(Clone, Copy)]
pub enum Numbering {
    /// Also takes a load out of a wider load, store or fill, by way of an integer as large as that.
    Global,
    Local,
}

/// Whether there is an integer that the Weft IR has no type for, as [`Numbering::Global`] can leave.
pub fn has_oversized_integers(module: &Module) -> bool {
    module.functions().flat_map(Value::instructions).any(|value| value.type_of().bits() > Some(128))
}

pub fn optimize(module: &Module, effort: Effort, is_gpu: bool, numbering: Numbering) -> Result<(), String> {
    let loops = unroll::choose(module, effort, is_gpu);
    let number = match numbering {
        Numbering::Global if effort == Effort::Tuned && Optimization::GlobalValueNumbering.fires() => {
            "gvn<no-pre;no-load-pre>,dse"
        }
        _ => "early-cse<memssa>,dse",
    };
    let passes = match effort {
        Effort::Quick if !loops.any => format!("{COMBINE},simplifycfg,adce"),
        Effort::Quick if !loops.any_chosen => format!("{COMBINE},simplifycfg,{HOIST},instsimplify,simplifycfg,adce"),
        Effort::Quick => {
            format!("{COMBINE},simplifycfg,{HOIST},{UNROLL},simplifycfg,sroa,early-cse,{COMBINE},simplifycfg,adce")
        }
        Effort::Tuned if !loops.any => format!("{COMBINE},simplifycfg,{number},{NARROW},adce"),
        Effort::Tuned => format!(
            "{COMBINE},simplifycfg,{HOIST},{UNROLL},simplifycfg,sroa,early-cse<memssa>,{COMBINE},simplifycfg,\
             {HOIST},{UNROLL},sroa,{number},{NARROW},simplifycfg,adce"
        ),
    };
    module.run_passes(&format!("function({passes})"), None)
}
