//! Turns source, SPIR-V and binaries into portable IR, and links them.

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
use self::{clang::Record, source::Source};

pub fn translate(request: &Translate<'_>) -> Result<Translated, Failure> {
    let context = Context::new();
    let mut record = Record::default();
    let made = link(&context, request, &mut record).and_then(|module| finish(&module, request));
    let (bitcode, description) = made.map_err(|failure| Failure { log: record.log.clone() + &failure.log })?;
    let files = record.files.into_iter().map(|(path, digest)| FileState { path, digest }).collect();
    Ok(Translated { bitcode, description, log: record.log, files, volatile: record.used_clock })
}

fn link<'c>(context: &'c Context, request: &Translate<'c>, record: &mut Record) -> Result<Module<'c>, Failure> {
    let mut modules = request.units.iter().map(|unit| read(context, unit, request, record));
    let linked = modules.next().ok_or_else(|| Failure::new("there is nothing to link"))??;
    for module in modules {
        linked.link(module?).map_err(|reason| match reason.split('\'').nth(1) {
            Some(name) if reason.contains("multiply defined") => {
                let place = linked.function(name).and_then(|function| function.location());
                executable::error_at(place, format!("'{name}' is defined in more than one of the linked programs"))
            }
            _ => Failure::new(reason),
        })?;
    }
    Ok(linked)
}

fn read<'c>(
    context: &'c Context,
    unit: &Unit<'c>,
    request: &Translate<'_>,
    record: &mut Record,
) -> Result<Module<'c>, Failure> {
    match unit {
        Unit::Source { name, text, headers } => {
            let (options, capabilities) = (&request.options, &request.capabilities);
            Source { name, text, headers, options, capabilities }.compile(context, record)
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
    let mut description = Description::default();
    if request.output == Kind::Executable {
        executable::seal(module)?;
        if request.units.iter().any(|unit| matches!(unit, Unit::Bitcode(_))) {
            module.materialize().then_some(()).ok_or_else(|| unreadable("it is damaged".into()))?;
            module.verify().map_err(unreadable)?;
        }
        initializers::lower_locals(module, request.options.fill)?;
        request.options.fill.into_iter().for_each(|byte| initializers::fill_private(module, byte));
        description = describe::program(module);
        executable::check_kernels(module, &description)?;
    }
    Ok((module.to_bitcode(), description))
}
