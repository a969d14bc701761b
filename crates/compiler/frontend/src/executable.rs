//! What makes a linked module an executable: all that its kernels reach is defined, and nothing else is left.
//!
//! ```text
//! int helper(int x) { ... }             static int helper(int x) { ... }
//! int unused(int x) { ... }      =>
//! kernel void k() { helper(1); }        kernel void k() { helper(1); }
//! ```

use std::fmt::Display;

use rustc_hash::{FxHashMap, FxHashSet};
use weft_llvm::{Linkage, Location, Module, Value, space};
use weft_portable::builtins::is_provided;
use weft_portable::describe::{self, references};
use weft_program::{Description, Failure};

/// As many as clang reports.
const ERROR_LIMIT: usize = 20;

pub fn error_at(location: Option<Location>, sentence: impl Display) -> Failure {
    match location {
        Some(location) => Failure { log: format!("{location}: error: {sentence}\n") },
        None => Failure::new(sentence),
    }
}

/// The name in the source, without the mangled types of an overloaded function.
fn source_name(value: Value<'_>) -> String {
    describe::unmangled(&value.name()).to_owned()
}

/// A depth-first walk over what the kernels refer to.
#[derive(Default)]
struct Walk<'c> {
    reached: FxHashSet<Value<'c>>,
    /// The calls that lead to the current function, and each one's place in that stack.
    stack: Vec<Value<'c>>,
    depths: FxHashMap<Value<'c>, usize>,
    errors: Vec<Failure>,
}

impl<'c> Walk<'c> {
    /// `user` is the instruction that led here.
    fn visit(&mut self, value: Value<'c>, user: Option<Value<'c>>) {
        if let Some(&depth) = self.depths.get(&value) {
            let cycle: Vec<_> =
                self.stack[depth..].iter().chain([&value]).map(|&function| source_name(function)).collect();
            return self.report(user, format!("OpenCL C does not allow recursion: {}", cycle.join(" calls ")));
        }
        if value.is_inline_assembly() {
            return self.report(user, "inline assembly is not supported");
        }
        if !self.reached.insert(value) {
            return;
        }
        if value.is_declaration() {
            self.visit_declaration(value, user);
        } else if value.is_function() {
            self.visit_function(value);
        } else {
            references(value).into_iter().for_each(|(_, used)| self.visit(used, user));
        }
    }

    fn visit_declaration(&mut self, declaration: Value<'c>, user: Option<Value<'c>>) {
        if declaration.is_function() && is_provided(&declaration.name()) {
            return;
        }
        let kind = if declaration.is_function() { "function" } else { "variable" };
        self.report(user, format!("the {kind} '{}' is used but not defined", source_name(declaration)));
    }

    fn visit_function(&mut self, function: Value<'c>) {
        if !function.materialize() {
            return self.report(None, format!("the binary's function '{}' is damaged", source_name(function)));
        }
        self.depths.insert(function, self.stack.len());
        self.stack.push(function);
        for (user, used) in references(function) {
            self.visit(used, Some(user));
        }
        self.stack.pop();
        self.depths.remove(&function);
    }

    fn report(&mut self, user: Option<Value<'c>>, sentence: impl Display) {
        self.errors.push(error_at(user.and_then(Value::location), sentence));
    }
}

/// Reports undefined names and recursion, erases what no kernel reaches, and hides all but the kernels.
pub fn internalize(module: &Module<'_>) -> Result<(), Failure> {
    let mut walk = Walk::default();
    describe::kernels(module).for_each(|kernel| walk.visit(kernel, None));
    // Unused program-scope variables still count towards the size that the API reports.
    module.variables().filter(is_program_scope_variable).for_each(|variable| walk.visit(variable, None));
    if !walk.errors.is_empty() {
        let log = walk.errors.into_iter().take(ERROR_LIMIT).map(|error| error.log).collect();
        return Err(Failure { log });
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
