//! Makes a linked module into an executable: only what its kernels reach is left, and only they can be seen.
//!
//! ```text
//! int helper(int x) { ... }             static int helper(int x) { ... }
//! int unused(int x) { ... }      =>
//! kernel void k() { helper(1); }        kernel void k() { helper(1); }
//! ```

use std::fmt::Display;

use rustc_hash::FxHashSet;
use weft_llvm::{Linkage, Location, Module, Value, space};
use weft_portable::describe::{self, references};
use weft_program::{Description, Failure};

pub fn error_at(location: Option<Location>, sentence: impl Display) -> Failure {
    match location {
        Some(location) => Failure { log: format!("{location}: error: {sentence}\n") },
        None => Failure::new(sentence),
    }
}

/// The name in the source, without the mangled types of an overloaded function.
pub fn source_name(value: Value<'_>) -> String {
    let symbol = value.name();
    crate::legalize::demangle(&symbol).unwrap_or(symbol)
}

/// Erases what no kernel reaches, and hides all but the kernels.
pub fn internalize(module: &Module<'_>) -> Result<(), Failure> {
    let reached = reachable(module)?;
    for value in module.functions().chain(module.variables()).collect::<Vec<_>>() {
        if !reached.contains(&value) {
            value.replace_with(value.type_of().poison());
        } else if value.is_declaration() {
            continue;
        } else if value.is_function() && value.is_kernel() {
            value.set_linkage(Linkage::LLVMExternalLinkage);
        } else {
            value.set_linkage(Linkage::LLVMInternalLinkage);
        }
    }
    Ok(())
}

/// It reads the bodies of those functions alone.
fn reachable<'c>(module: &Module<'c>) -> Result<FxHashSet<Value<'c>>, Failure> {
    // Unused program-scope variables still count towards the size that the API reports.
    let variables = module.variables().filter(is_program_scope_variable);
    let mut pending: Vec<_> = describe::kernels(module).chain(variables).collect();
    let mut reached = FxHashSet::from_iter(pending.iter().copied());
    while let Some(value) = pending.pop() {
        if value.is_function() && !value.materialize() {
            return Err(Failure::new(format!("the binary's function '{}' is damaged", source_name(value))));
        }
        let used = references(value).into_iter().map(|(_, used)| used).filter(|used| !used.is_inline_assembly());
        pending.extend(used.filter(|&used| reached.insert(used)));
    }
    Ok(reached)
}

fn is_program_scope_variable(variable: &Value<'_>) -> bool {
    let is_global = variable.type_of().space() == Some(space::GLOBAL);
    is_global && !variable.is_declaration() && !variable.name().starts_with("llvm.")
}

/// Refuses the attributes that no device can honour.
pub fn check_kernels(module: &Module<'_>, description: &Description) -> Result<(), Failure> {
    for kernel in &description.kernels {
        if let Some(size) = kernel.required_sub_group_size.filter(|size| ![8, 16, 32, 64].contains(size)) {
            let location = module.function(&kernel.name).and_then(Value::location);
            let sentence = format!("'{}' asks for sub-groups of {size}: the sizes are 8, 16, 32 and 64", kernel.name);
            return Err(error_at(location, sentence));
        }
    }
    Ok(())
}
