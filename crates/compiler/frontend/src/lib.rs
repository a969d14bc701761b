//! Turns source, SPIR-V and binaries into portable IR, and links them.
//!
//! ```text
//! OpenCL C --clang---+
//! SPIR-V ---reader---+--> link --> an object or a library
//! bitcode -----------+        +--> check, internalize, describe --> an executable
//! ```

mod clang;
mod executable;
mod initializers;
mod source;
mod spirv;

use weft_llvm::{Context, Module};
use weft_portable::describe;
use weft_program::{
    Description, Failure, Kind,
    protocol::{FileState, Translate, Translated, Unit},
};

pub use self::spirv::inspect;
use self::{clang::Report, source::Source};

pub fn translate(request: &Translate<'_>) -> Result<Translated, Failure> {
    let context = Context::new();
    let mut report = Report::default();
    let linked = link(&context, request, &mut report);
    let finished = linked.and_then(|module| finish(&module, request));
    let (bitcode, description) = finished.map_err(|failure| Failure { log: report.log.clone() + &failure.log })?;
    let files = report.files.into_iter().map(|(path, digest)| FileState { path, digest }).collect();
    Ok(Translated { bitcode, description, log: report.log, files, volatile: report.used_clock })
}

fn link<'c>(context: &'c Context, request: &Translate<'c>, report: &mut Report) -> Result<Module<'c>, Failure> {
    let mut modules = request.units.iter().map(|unit| read(context, unit, request, report));
    let linked = modules.next().ok_or_else(|| Failure::new("there is nothing to link"))??;
    for module in modules {
        linked.link(module?).map_err(|reason| link_failure(&linked, reason))?;
    }
    Ok(linked)
}

/// Gives a clash of names its place in the source.
fn link_failure(linked: &Module<'_>, reason: String) -> Failure {
    match reason.split('\'').nth(1) {
        Some(name) if reason.contains("multiply defined") => {
            let location = linked.function(name).and_then(|function| function.location());
            executable::error_at(location, format!("'{name}' is defined in more than one of the linked programs"))
        }
        _ => Failure::new(reason),
    }
}

fn read<'c>(
    context: &'c Context,
    unit: &Unit<'c>,
    request: &Translate<'_>,
    report: &mut Report,
) -> Result<Module<'c>, Failure> {
    match unit {
        Unit::Source { name, text, headers } => {
            let source = Source { name, text, headers, options: &request.options, capabilities: &request.capabilities };
            source.compile(context, report)
        }
        Unit::Spirv { module, specializations } => spirv::read(context, module, specializations, &request.capabilities),
        Unit::Bitcode(bitcode) => {
            // Most of a lone object may be functions that no kernel calls.
            let is_alone = request.units.len() == 1 && request.output == Kind::Executable;
            let read = if is_alone { Module::from_bitcode_lazily } else { Module::from_bitcode };
            read(context, bitcode).map_err(unreadable)
        }
    }
}

fn unreadable(reason: String) -> Failure {
    Failure::new(format!("the binary's code cannot be read: {reason}"))
}

fn finish(module: &Module<'_>, request: &Translate<'_>) -> Result<(Vec<u8>, Description), Failure> {
    describe::record_options(module, &request.options);
    let has_source = request.units.iter().any(|unit| matches!(unit, Unit::Source { .. }));
    let is_version_1 = has_source && request.options.standard.is_none_or(|version| version < 200);
    if request.output == Kind::Object && (is_version_1 || request.options.uniform_groups) {
        describe::demand_uniform_groups(module);
    } else if request.units.len() > 1 {
        describe::spread_uniform_groups(module);
    }
    let description = match request.output {
        Kind::Executable => make_executable(module, request)?,
        _ => Description::default(),
    };
    Ok((module.to_bitcode(), description))
}

fn make_executable(module: &Module<'_>, request: &Translate<'_>) -> Result<Description, Failure> {
    executable::internalize(module)?;
    if request.units.iter().any(|unit| matches!(unit, Unit::Bitcode(_))) {
        if !module.materialize() {
            return Err(unreadable("it is damaged".into()));
        }
        module.verify().map_err(unreadable)?;
    }
    initializers::lower_locals(module, request.options.fill)?;
    if let Some(byte) = request.options.fill {
        initializers::fill_private(module, byte);
    }
    let description = describe::program(module);
    executable::check_kernels(module, &description)?;
    Ok(description)
}
