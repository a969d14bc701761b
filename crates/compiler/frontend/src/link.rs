//! Links the units of a program, each with its own `inline` functions.
//!
//! ```text
//! inline int size() { return 3; }          inline int size() { return 3; }
//! ---- another unit ----            =>
//! inline int size() { return 4; }          static int size.1() { return 4; }
//! ```
//!
//! In C99 such a body is no external definition, so two of one name may differ. A unit that only declares the function
//! gets its external definition, or else the first `inline` one.

use rustc_hash::FxHashSet;
use weft_llvm::{Linkage, Module, Value};
use weft_program::Failure;

use crate::executable::error_at;

pub fn link(modules: Vec<Module<'_>>) -> Result<Module<'_>, Failure> {
    if modules.len() > 1 {
        separate_inline_functions(&modules);
    }
    let mut modules = modules.into_iter();
    let linked = modules.next().ok_or_else(|| Failure::new("there is nothing to link"))?;
    for module in modules {
        linked.link(module).map_err(|reason| failure(&linked, reason))?;
    }
    Ok(linked)
}

fn separate_inline_functions(modules: &[Module<'_>]) {
    let with_linkage = |linkage| {
        let definitions = modules.iter().flat_map(Module::definitions);
        definitions.filter(move |function| function.linkage() == linkage)
    };
    let mut exported: FxHashSet<_> = with_linkage(Linkage::LLVMExternalLinkage).map(Value::name).collect();
    for function in with_linkage(Linkage::LLVMLinkOnceODRLinkage).filter(|function| !function.is_kernel()) {
        if !exported.insert(function.name()) {
            function.set_linkage(Linkage::LLVMInternalLinkage);
        }
    }
}

/// Gives a clash of names its place in the source.
fn failure(linked: &Module<'_>, reason: String) -> Failure {
    match reason.split('\'').nth(1) {
        Some(name) if reason.contains("multiply defined") => {
            let location = linked.function(name).and_then(Value::location);
            let name = crate::legalize::demangle(name).unwrap_or(name.into());
            error_at(location, format!("'{name}' is defined in more than one of the linked programs"))
        }
        _ => Failure::new(reason),
    }
}
