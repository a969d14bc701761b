//! Turns source, SPIR-V and binaries into portable IR, and links them.
//!
//! ```text
//! C, C++ ---clang----+
//! SPIR-V ---reader---+--> link --> an object or a library
//! bitcode -----------+        +--> internalize, legalize, describe --> an executable
//! ```

mod clang;
mod executable;
mod extensions;
mod initializers;
mod legalize;
mod link;
mod source;
mod spirv;
mod statics;

use weft_llvm::{Context, Module};
use weft_portable::describe;
use weft_program::{
    Description, Failure, Kind,
    protocol::{FileState, Translate, Translated, Unit},
};

use self::{clang::Report, source::Source};
pub use self::{clang::anticipate, spirv::inspect};

pub fn translate(request: &Translate<'_>) -> Result<Translated, Failure> {
    let context = Context::new();
    let mut report = Report { log: request.options.notes(&request.capabilities), ..Report::default() };
    let modules: Result<_, _> = request.units.iter().map(|unit| read(&context, unit, request, &mut report)).collect();
    let finished = modules.and_then(link::link).and_then(|module| finish(&module, request));
    let (bitcode, description) = finished.map_err(|failure| Failure { log: report.log.clone() + &failure.log })?;
    let files = report.files.into_iter().map(|(path, digest)| FileState { path, digest }).collect();
    Ok(Translated { bitcode, description, log: report.log, files, volatile: report.used_clock })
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
        Unit::Bitcode(bitcode) | Unit::Executable(bitcode) => {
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
    legalize::resolve_aliases(module);
    statics::lower(module)?;
    executable::internalize(module)?;
    if request.units.iter().any(|unit| matches!(unit, Unit::Bitcode(_) | Unit::Executable(_))) {
        if !module.materialize() {
            return Err(unreadable("it is damaged".into()));
        }
        module.verify().map_err(unreadable)?;
    }
    match request.units[..] {
        [Unit::Executable(_)] => legalize::check_linkage(module, &request.capabilities)?,
        _ => legalize::legalize(module, &request.capabilities)?,
    }
    initializers::lower_locals(module, request.options.fill)?;
    if let Some(byte) = request.options.fill {
        initializers::fill_private(module, byte);
    }
    let description = describe::program(module);
    executable::check_kernels(module, &description)?;
    Ok(description)
}
