//! Turns source, SPIR-V and binaries into portable IR, and links them.

mod clang;
mod executable;
mod source;

use weft_program::{
    Description, Failure, Kind,
    protocol::{FileState, Translate, Translated, Unit},
};

use self::{clang::Record, source::Source};
use crate::{
    describe,
    llvm::{Context, Module},
};

pub fn translate(request: &Translate<'_>) -> Result<Translated, Failure> {
    let context = Context::new();
    let mut record = Record::default();
    let made = link(&context, request, &mut record).and_then(|module| finish(&module, request));
    let (bitcode, description) = made.map_err(|failure| Failure { log: record.log.clone() + &failure.log })?;
    let files = record.files.into_iter().map(|(path, digest)| FileState { path, digest }).collect();
    Ok(Translated { bitcode, description, log: record.log, files, volatile: record.used_clock })
}

fn link<'c>(context: &'c Context, request: &Translate<'_>, record: &mut Record) -> Result<Module<'c>, Failure> {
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
    unit: &Unit<'_>,
    request: &Translate<'_>,
    record: &mut Record,
) -> Result<Module<'c>, Failure> {
    match unit {
        Unit::Source { name, text, headers } => {
            let (options, capabilities) = (&request.options, &request.capabilities);
            Source { name, text, headers, options, capabilities }.compile(context, record)
        }
        Unit::Spirv { module, specializations } => {
            crate::spirv::read(context, module, specializations, &request.capabilities)
        }
        Unit::Bitcode(bitcode) => Module::from_bitcode(context, bitcode)
            .and_then(|module| module.verify().map(|()| module))
            .map_err(|reason| Failure::new(format!("the binary's code cannot be read: {reason}"))),
    }
}

fn finish(module: &Module<'_>, request: &Translate<'_>) -> Result<(Vec<u8>, Description), Failure> {
    describe::record_options(module, &request.options);
    let mut description = Description::default();
    if request.output == Kind::Executable {
        executable::seal(module)?;
        description = describe::program(module);
        executable::check_kernels(module, &description)?;
    }
    Ok((module.to_bitcode(), description))
}
