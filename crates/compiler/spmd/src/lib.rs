//! The vectorizer, which runs work-items across SIMD lanes. docs/vectorizer.md describes the whole.
//!
//! `plan` chooses a `layout` by its `cost`. For each, `prepare` rewrites the scalar kernel and `analysis` finds how its
//! values and branches differ between lanes. `widen` then builds the code of one step, and `entry` the loops and the
//! barrier regions around it.
#![forbid(unsafe_code)]

mod analysis;
mod classes;
mod clean;
mod cost;
mod entry;
#[cfg(test)]
mod file_tests;
mod lanes;
mod layout;
mod meetings;
mod plan;
mod prepare;
mod reduction;
mod request;
mod rewrite;
mod verify;
mod widen;

pub use meetings::may_miss_a_meeting;
pub use request::{Machine, Parameter, Remark, RemarkKind, Request, Vectorized};
use weft_abi::Effort;
use weft_ir::{Function, Module, Value};
use weft_optimizations::count;

use crate::verify::verify;

/// Builds the entry of a kernel. An error is a sentence on what in the kernel cannot be done.
pub fn vectorize(mut whole: Module, request: &Request) -> Result<Vectorized, String> {
    prepare::lone::dissolve(&mut whole, request);
    whole.functions.values().for_each(|function| verify("dissolve", function));
    whole.functions.values_mut().for_each(clean::clean);
    let split = |function: &Function| {
        let mut function = prepare::scalarize(function);
        verify("scalarize", &function);
        if request.variant.effort == Effort::Tuned {
            function = prepare::shorten(function);
            verify("shorten", &function);
        }
        function
    };
    let (functions, splitting) = count(|| whole.functions.values().map(split).collect());
    let split = Module { functions, ..Module::default() };
    let plan = plan::choose(&plan::Sources { whole: &whole, split: &split }, request)?;
    let (lanes, width_reason) = (plan.layout.lanes, plan.reason.to_owned());
    let mut parameters = request.parameters.to_vec();
    if lanes.vector() > 1 {
        parameters = split_parameters(&whole.functions[request.kernel], request.parameters);
        whole.functions = split.functions;
        splitting.keep();
    }
    let mut program = widen::Program::new(whole, request.machine, request.variant.effort);
    let (function, geometry) = entry::build(&mut program, plan, &Request { parameters: &parameters, ..*request })?;
    let widen::Program { mut module, mut remarks, .. } = program;
    module.functions[request.kernel] = function;
    remarks.sort();
    remarks.dedup();
    Ok(Vectorized { module, entry: request.kernel, geometry, width: lanes.width(), width_reason, remarks })
}

/// A parameter for each component of the kernel's own.
fn split_parameters(kernel: &Function, parameters: &[Parameter]) -> Vec<Parameter> {
    let components = |(&param, &parameter): (&Value, &Parameter)| {
        let ty = kernel.type_of(param);
        (0..ty.lanes()).map(move |lane| match parameter {
            Parameter::Value(offset) => Parameter::Value(offset + lane * ty.element().size()),
            other => other,
        })
    };
    kernel.params().iter().zip(parameters).flat_map(components).collect()
}
