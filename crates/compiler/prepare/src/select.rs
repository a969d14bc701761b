//! Keeps one kernel of a program, and reads no function that it does not reach.

use rustc_hash::FxHashSet;
use weft_llvm::{Module, Value};
use weft_program::INITIALIZER;

use super::globals;

pub fn keep_kernel<'c>(module: &Module<'c>, name: &str, layout: &[(Value<'c>, u64)]) -> Result<Value<'c>, String> {
    let kernel = if name == INITIALIZER {
        globals::add_initializer(module, layout)
    } else {
        let found = module.function(name).filter(|function| function.is_kernel() && !function.is_declaration());
        found.ok_or_else(|| format!("the program has no kernel named '{name}'"))?
    };
    keep_reachable(module, kernel)?;
    Ok(kernel)
}

pub fn keep_reachable<'c>(module: &Module<'c>, root: Value<'c>) -> Result<(), String> {
    let damaged = || Err("the program's bitcode is damaged".to_owned());
    let mut reached = FxHashSet::from_iter([root]);
    let mut pending = vec![root];
    while let Some(function) = pending.pop() {
        if !function.materialize() {
            return damaged();
        }
        let callees = function.instructions().filter_map(Value::callee);
        pending.extend(callees.filter(|&callee| callee.is_function() && reached.insert(callee)));
    }
    let others: Vec<_> = module.functions().filter(|function| !reached.contains(function)).collect();
    others.iter().for_each(|function| function.delete_body());
    if !module.materialize() {
        return damaged();
    }
    // Finishing may have replaced intrinsics, so the list is made anew.
    let unused = module.functions().filter(|&function| function != root && function.users().next().is_none());
    unused.collect::<Vec<_>>().into_iter().for_each(Value::erase);
    Ok(())
}
