//! LLVM's own passes, which every target's kernels get. The list is short, and leaves out what would make control flow
//! harder to vectorize: jump threading, unswitching, and the widening of induction variables.

use weft_llvm::Module;
use weft_optimizations::Optimization;

use crate::{Level, Prepared, optimize_in_pieces, unroll};

const COMBINE: &str = "instcombine<no-verify-fixpoint>";
const LICM: &str = "loop-mssa(loop-rotate,licm<allowspeculation>)";
const UNROLL: &str = "loop-unroll<O3;no-partial;no-peeling;no-runtime;no-upperbound;no-profile-peeling>";
/// Takes arithmetic on bytes and shorts back out of the `int` that C promotes it to.
const NARROW: &str = "aggressive-instcombine,instcombine<no-verify-fixpoint>";

/// The Weft IR has no wider integer.
const WIDEST_INTEGER: u32 = 128;

/// GVN takes a load out of a wider load, store or fill by way of an integer as large as that, which may be too large.
pub fn has_oversized_integers(module: &Module) -> bool {
    module.instructions().any(|value| value.type_of().bits() > Some(WIDEST_INTEGER))
}

/// Puts variables in registers and folds constants.
pub fn simplify(prepared: &mut Prepared) -> Result<(), String> {
    let passes = match prepared.level() {
        Level::Unoptimized => "function(sroa,instsimplify,simplifycfg)",
        Level::Quick | Level::Tuned => "function(lower-expect,sroa,early-cse,simplifycfg)",
    };
    prepared.module.run_passes(passes, None)
}

pub fn optimize(prepared: &mut Prepared) -> Result<(), String> {
    if !Optimization::ScalarPasses.fires() {
        return Ok(());
    }
    let loops = unroll::choose(prepared);
    let module = &prepared.module;
    let run = |loops| {
        let is_tuned = prepared.level() == Level::Tuned;
        let passes = if is_tuned { tuned_passes(loops, prepared.may_use_gvn) } else { quick_passes(loops) };
        module.run_passes(&format!("function({passes})"), None)
    };
    let was_in_pieces = optimize_in_pieces(module, prepared.kernel, || run(loops))?;
    if was_in_pieces {
        module.run_passes("function(sroa)", None)?;
        run(unroll::Found::NoLoop)?;
    }
    Ok(())
}

fn quick_passes(loops: unroll::Found) -> String {
    match loops {
        unroll::Found::NoLoop => format!("{COMBINE},simplifycfg,adce"),
        unroll::Found::Loops => format!("{COMBINE},simplifycfg,{LICM},instsimplify,simplifycfg,adce"),
        unroll::Found::LoopsToUnroll => {
            format!("{COMBINE},simplifycfg,{LICM},{UNROLL},simplifycfg,sroa,early-cse,{COMBINE},simplifycfg,adce")
        }
    }
}

fn tuned_passes(loops: unroll::Found, may_use_gvn: bool) -> String {
    let uses_gvn = may_use_gvn && Optimization::GlobalValueNumbering.fires();
    let numbering = if uses_gvn { "gvn<no-pre;no-load-pre>" } else { "early-cse<memssa>" };
    if loops == unroll::Found::NoLoop {
        return format!("{COMBINE},simplifycfg,{numbering},dse,{NARROW},adce");
    }
    format!(
        "{COMBINE},simplifycfg,{LICM},{UNROLL},simplifycfg,sroa,early-cse<memssa>,{COMBINE},simplifycfg,\
         {LICM},{UNROLL},sroa,{numbering},dse,{NARROW},simplifycfg,adce"
    )
}
