//! The vectorizer, which runs work-items across SIMD lanes. docs/vectorizer.md describes the whole, and its terms.
//!
//! `plan` chooses a `layout` by its `cost`. For each, the passes that `pipeline` lists rewrite the scalar kernel, and
//! `analysis` finds how its values and branches differ between lanes. `widen` then builds the code of one step, and
//! `entry` the loops and the barrier regions around it.
#![forbid(unsafe_code)]

mod analysis;
mod clean;
mod cost;
mod entry;
#[cfg(test)]
mod file_tests;
mod lanes;
mod layout;
mod outline;
mod pipeline;
mod plan;
mod prepare;
mod range;
mod reconvergence;
mod reduction;
mod request;
mod rewrite;
mod strides;
mod union_find;

mod widen;

pub use outline::{outline, single_entry_regions};
pub use reconvergence::may_miss_reconvergence;
pub use request::{BarrierFrame, Machine, Parameter, Remark, RemarkKind, Request, Vectorized};

use weft_ir::{Function, Module, Value};

use crate::pipeline::ModuleUnit;

/// Builds the entry of a kernel. An error is a sentence on what in the kernel cannot be done.
pub fn vectorize(mut module: Module, request: &Request) -> Result<Vectorized, String> {
    let mut whole = ModuleUnit { functions: std::mem::take(&mut module.functions), request: *request };
    pipeline::run(&ModuleUnit::PREPARE, &mut whole)?;
    let sources = plan::Sources::new(whole, &module.globals)?;
    let plan = plan::choose(&sources, request)?;
    let lanes = plan.layout.lanes;
    let width_reason = plan.reason.to_owned();
    let rivals = plan.rivals;
    let kernel = &sources.whole.functions[request.kernel];
    // A lone work-item may well walk along a row of its own.
    let far_accesses = if lanes.items() > 1 { strides::find(kernel, request) } else { Vec::new() };
    let parameters = match lanes.vector() {
        1 => request.parameters.to_vec(),
        _ => scalarize_parameters(kernel, request.parameters),
    };
    module.functions = sources.of(lanes).functions.clone();

    let mut context = widen::Context::new(module, request.machine, request.variant.effort);
    let (function, geometry, barrier_frame) =
        entry::build(&mut context, plan, &Request { parameters: &parameters, ..*request })?;
    let widen::Context { mut module, mut remarks, .. } = context;
    module.functions[request.kernel] = function;
    if weft_settings::get().verify {
        weft_ir::verify(&module).map_err(|fault| format!("the vectorized IR is wrong: {fault}"))?;
    }
    strides::merge(far_accesses, &mut remarks);
    remarks.sort();
    remarks.dedup();
    let width = lanes.items();
    Ok(Vectorized { module, entry: request.kernel, geometry, width, width_reason, rivals, remarks, barrier_frame })
}

/// A parameter for each component of the kernel's own.
fn scalarize_parameters(kernel: &Function, parameters: &[Parameter]) -> Vec<Parameter> {
    let components = |(&param, &parameter): (&Value, &Parameter)| {
        let ty = kernel.type_of(param);
        (0..ty.lanes()).map(move |lane| match parameter {
            Parameter::Value(offset) => Parameter::Value(offset + lane * ty.element().size()),
            other => other,
        })
    };
    kernel.params().iter().zip(parameters).flat_map(components).collect()
}
