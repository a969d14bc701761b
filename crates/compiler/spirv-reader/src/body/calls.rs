//! Calls: to the module's functions, and to OpenCL C's built-in ones.

use spirv::Op;

use super::{Body, Definition, Translate, emit};
use crate::{
    error::{Result, refuse},
    mangle::{Argument, mangle},
    types::Type,
    value::{Value, list},
};

pub fn translator(op: Op) -> Option<Translate> {
    (op == Op::FunctionCall).then_some(function_call)
}

fn function_call(body: &mut Body<'_, '_>, Definition { operands, .. }: Definition<'_, '_>) -> Result<Value> {
    let id = operands.word()?;
    let callee = body.module.functions.get(&id).cloned().ok_or_else(|| format!("%{id} is not a function"))?;
    let values = body.remaining(operands)?;
    if values.len() != callee.parameters.len() {
        refuse!("it has {} arguments for {} parameters", values.len(), callee.parameters.len());
    }
    let mut arguments = Vec::new();
    let mut variable = None;
    if let Some(passed_as) = callee.result_passed_as() {
        let variable = variable.insert(body.allocate(&callee.result, callee.result.alignment()));
        arguments.push(format!("{passed_as} {variable:#}"));
    }
    for (value, parameter) in values.into_iter().zip(&callee.parameters) {
        let value = body.coerce(value, &parameter.ty)?;
        let value = if value.ty.is_aggregate() && value.is_constant() { body.spill(&value)? } else { value };
        arguments.push(format!("{} {value:#}", parameter.passed_as));
    }
    if !callee.result.is_void() {
        callee.result.size()?;
    }
    let returned = callee.returned();
    let value = emit!(body, &returned, "call spir_func {returned} {}({})", callee.symbol, list(arguments));
    Ok(Value { ty: callee.result.clone(), ..variable.unwrap_or(value) })
}

impl Body<'_, '_> {
    /// Calls an overloaded built-in function.
    pub(super) fn call(&mut self, name: &str, result: &Type, arguments: &[Argument]) -> Result<Value> {
        if !result.is_void() && (result.size().is_err() || result.is_aggregate()) {
            refuse!("its result cannot have type {result}");
        }
        let values: Vec<_> = arguments.iter().map(|argument| argument.value.clone()).collect();
        Ok(self.call_unmangled(&mangle(name, arguments)?, result, &values))
    }

    pub(super) fn call_unmangled(&mut self, name: &str, result: &Type, arguments: &[Value]) -> Value {
        let symbol = format!("@\"{name}\"");
        self.module.declare(&symbol, || {
            let parameters = list(arguments.iter().map(|argument| &argument.ty));
            format!("declare spir_func {result} {symbol}({parameters}) convergent nounwind")
        });
        emit!(self, result, "call spir_func {result} {symbol}({})", list(arguments))
    }
}
