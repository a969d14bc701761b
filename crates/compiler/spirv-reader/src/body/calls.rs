//! Calls: to the module's functions, and to OpenCL C's built-in ones.

use spirv::Op;

use super::{Body, Definition, Translate, emit};
use crate::{
    error::{Step, refuse},
    mangle::{Argument, mangle},
    types::Type,
    value::{Value, list},
};

pub fn family(op: Op) -> Option<Translate> {
    (op == Op::FunctionCall).then_some(function_call)
}

fn function_call(body: &mut Body<'_, '_>, Definition { operands, .. }: Definition<'_, '_>) -> Step<Value> {
    let id = operands.word()?;
    let callee = body.module.functions.get(&id).cloned().ok_or_else(|| format!("%{id} is not a function"))?;
    let values = body.remaining(operands)?;
    if values.len() != callee.parameters.len() {
        refuse!("it has {} arguments for {} parameters", values.len(), callee.parameters.len());
    }
    let mut arguments = Vec::new();
    let mut home = None;
    if let Some(passed_as) = callee.result_passed_as() {
        let home = home.insert(body.allocate(&callee.result, callee.result.alignment()));
        arguments.push(format!("{passed_as} {home:#}"));
    }
    for (value, parameter) in values.into_iter().zip(&callee.parameters) {
        let value = body.fit(value, &parameter.ty)?;
        let value = if value.ty.is_aggregate() && value.is_constant() { body.spill(&value)? } else { value };
        arguments.push(format!("{} {value:#}", parameter.passed_as));
    }
    if !callee.result.is_void() {
        callee.result.sized()?;
    }
    let returned = callee.returned();
    let value = emit!(body, &returned, "call spir_func {returned} {}({})", callee.symbol, list(arguments));
    Ok(Value { ty: callee.result.clone(), ..home.unwrap_or(value) })
}

impl Body<'_, '_> {
    /// Calls an overloaded built-in function.
    pub(super) fn call(&mut self, name: &str, result: &Type, arguments: &[Argument]) -> Step<Value> {
        if !result.is_void() && (result.sized().is_err() || result.is_aggregate()) {
            refuse!("its result cannot have type {result}");
        }
        let values: Vec<_> = arguments.iter().map(|argument| argument.value.clone()).collect();
        Ok(self.call_unmangled(&mangle(name, arguments)?, result, &values))
    }

    pub(super) fn call_unmangled(&mut self, name: &str, result: &Type, arguments: &[Value]) -> Value {
        let symbol = format!("@\"{name}\"");
        self.module.declare(&symbol, || {
            format!(
                "declare spir_func {result} {symbol}({}) convergent nounwind",
                list(arguments.iter().map(|a| &a.ty))
            )
        });
        emit!(self, result, "call spir_func {result} {symbol}({})", list(arguments))
    }
}
