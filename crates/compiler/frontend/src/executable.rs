//! What makes a linked module an executable: all that its kernels reach is defined, and nothing else is left.

use std::fmt::Display;

use rustc_hash::{FxHashMap, FxHashSet};
use weft_llvm::{Linkage, Location, Module, Value, space};
use weft_portable::builtins::is_provided;
use weft_portable::describe::{self, references};
use weft_program::{Description, Failure};

/// As many as clang reports.
const ERROR_LIMIT: usize = 20;

pub fn error_at(place: Option<Location>, sentence: impl Display) -> Failure {
    match place {
        Some(place) => Failure { log: format!("{place}: error: {sentence}\n") },
        None => Failure::new(sentence),
    }
}

/// The name in the source, without the mangled types of an overloaded function.
fn shown(value: Value<'_>) -> String {
    describe::unmangled(&value.name()).to_owned()
}

#[derive(Default)]
struct Walk<'c> {
    reached: FxHashSet<Value<'c>>,
    /// The calls that lead to the current function, and each one's place in that chain.
    chain: Vec<Value<'c>>,
    depths: FxHashMap<Value<'c>, usize>,
    errors: Vec<Failure>,
}

impl<'c> Walk<'c> {
    fn visit(&mut self, value: Value<'c>, from: Option<Value<'c>>) {
        let place = || from.and_then(Value::location);
        if let Some(&depth) = self.depths.get(&value) {
            let cycle: Vec<_> = self.chain[depth..].iter().chain([&value]).map(|&function| shown(function)).collect();
            let sentence = format!("OpenCL C does not allow recursion: {}", cycle.join(" calls "));
            self.errors.push(error_at(place(), sentence));
        } else if value.is_inline_assembly() {
            self.errors.push(error_at(place(), "inline assembly is not supported"));
        } else if !self.reached.insert(value) {
        } else if value.is_declaration() {
            if !(value.is_function() && is_provided(&value.name())) {
                let kind = if value.is_function() { "function" } else { "variable" };
                self.errors.push(error_at(place(), format!("the {kind} '{}' is used but not defined", shown(value))));
            }
        } else if value.is_function() {
            if !value.materialize() {
                return self.errors.push(Failure::new(format!("the binary's function '{}' is damaged", shown(value))));
            }
            self.depths.insert(value, self.chain.len());
            self.chain.push(value);
            references(value).into_iter().for_each(|(user, used)| self.visit(used, Some(user)));
            self.chain.pop();
            self.depths.remove(&value);
        } else {
            references(value).into_iter().for_each(|(_, used)| self.visit(used, from));
        }
    }
}

/// Reports undefined names and recursion, erases what no kernel reaches, and hides all but the kernels.
pub fn seal(module: &Module<'_>) -> Result<(), Failure> {
    let mut walk = Walk::default();
    describe::kernels(module).for_each(|kernel| walk.visit(kernel, None));
    // Unused program-scope variables still count towards the size that the API reports.
    let kept = |variable: &Value<'_>| variable.type_of().space() == Some(space::GLOBAL) && !variable.is_declaration();
    let is_llvms = |variable: &Value<'_>| variable.name().starts_with("llvm.");
    module.variables().filter(|v| kept(v) && !is_llvms(v)).for_each(|variable| walk.visit(variable, None));
    if !walk.errors.is_empty() {
        return Err(Failure { log: walk.errors.into_iter().take(ERROR_LIMIT).map(|error| error.log).collect() });
    }
    for value in module.functions().chain(module.variables()).collect::<Vec<_>>() {
        if !walk.reached.contains(&value) {
            value.replace_uses_with(value.type_of().poison());
            value.erase();
        } else if !value.is_declaration() {
            let is_kernel = value.is_function() && value.is_kernel();
            value.set_linkage(if is_kernel { Linkage::LLVMExternalLinkage } else { Linkage::LLVMInternalLinkage });
        }
    }
    Ok(())
}

/// Refuses the attributes that no device can honour.
pub fn check_kernels(module: &Module<'_>, description: &Description) -> Result<(), Failure> {
    for kernel in &description.kernels {
        if let Some(size) = kernel.required_sub_group_size.filter(|size| ![8, 16, 32, 64].contains(size)) {
            let place = module.function(&kernel.name).and_then(Value::location);
            let sentence = format!("'{}' asks for sub-groups of {size}: the sizes are 8, 16, 32 and 64", kernel.name);
            return Err(error_at(place, sentence));
        }
    }
    Ok(())
}
