//! The steps from source to machine code.

use serde_bytes::{ByteBuf, Bytes};
use weft_abi::{Effort, Variant};

use crate::{
    AnyTarget, Capabilities, Code, Emit, Failure, Generated, Header, Kind, Options, Program, SpecializationConstant,
    Target, TargetKernel, client,
    protocol::{Generate, Reply, Request, Translate, Unit},
};

/// What a program object was created from.
#[derive(Clone, Copy, Debug)]
pub enum Input<'a> {
    Source(&'a [u8]),
    /// Source whose messages carry a file's name, and whose includes are also sought beside that file.
    File {
        name: &'a str,
        text: &'a [u8],
    },
    /// SPIR-V, with the id and the bits of each specialization constant that was set.
    Il {
        module: &'a [u8],
        specializations: &'a [(u32, u64)],
    },
    /// From [`Program::from_binary`].
    Binary(&'a Program),
}

#[derive(Clone, Debug)]
pub struct Built {
    pub program: Program,
    /// The warnings.
    pub log: String,
}

impl<'a> Input<'a> {
    fn unit(self, headers: &[Header<'a>]) -> Unit<'a> {
        match self {
            Self::Source(text) => Self::File { name: "<source>", text }.unit(headers),
            Self::File { name, text } => Unit::Source { name, text: Bytes::new(text), headers: headers.to_vec() },
            Self::Il { module, specializations } => {
                Unit::Spirv { module: Bytes::new(module), specializations: specializations.to_vec() }
            }
            Self::Binary(program) => Unit::Bitcode(Bytes::new(program.bitcode())),
        }
    }
}

/// clBuildProgram: makes an executable, and reports every fault in the program.
pub fn build(input: Input<'_>, options: &Options, capabilities: &Capabilities) -> Result<Built, Failure> {
    match input {
        Input::Binary(saved) if saved.kind() == Kind::Executable => {
            let program = load(saved, options.uniform_groups, capabilities)?;
            Ok(Built { program, log: options.notes(capabilities) })
        }
        _ => translate(vec![input.unit(&[])], options, capabilities, Kind::Executable),
    }
}

/// Describes a saved executable. Only the wish for uniform groups can still change it.
fn load(saved: &Program, uniform_groups: bool, capabilities: &Capabilities) -> Result<Program, Failure> {
    let unit = Unit::Executable(Bytes::new(saved.bitcode()));
    let options = Options { uniform_groups, ..Options::default() };
    let described = translate(vec![unit], &options, capabilities, Kind::Executable)?.program;
    if uniform_groups {
        return Ok(described);
    }
    // It keeps its bytes, and so the machine code that the cache has for it.
    Ok(Program::new(saved.kind(), saved.bitcode().to_vec(), described.description().clone()))
}

/// clCompileProgram: makes an object.
pub fn compile(
    input: Input<'_>,
    headers: &[Header<'_>],
    options: &Options,
    capabilities: &Capabilities,
) -> Result<Built, Failure> {
    translate(vec![input.unit(headers)], options, capabilities, Kind::Object)
}

/// clLinkProgram: makes an executable, or a library if the options ask for one.
pub fn link(inputs: &[Program], options: &Options, capabilities: &Capabilities) -> Result<Built, Failure> {
    let units = inputs.iter().map(|program| Input::Binary(program).unit(&[])).collect();
    translate(units, options, capabilities, if options.create_library { Kind::Library } else { Kind::Executable })
}

/// clCreateProgramWithIL: checks a SPIR-V module and lists its specialization constants.
pub fn inspect_il(module: &[u8]) -> Result<Vec<SpecializationConstant>, Failure> {
    let request = Request::Inspect(Bytes::new(module));
    match client::ask(&request, &request)? {
        Reply::Inspected(constants) => Ok(constants),
        other => Err(failure(other)),
    }
}

/// Makes one variant of one of an executable's kernels.
pub fn generate<T: Target>(
    program: &Program,
    kernel: &str,
    target: &T,
    variant: &Variant,
) -> Result<Generated<T::Code>, Failure> {
    let kernel = TargetKernel::new(program, kernel, target);
    let deferred = (variant.effort == Effort::Tuned).then(|| kernel.deferred(variant)).flatten();
    let request = deferred.map_or_else(|| Request::Generate(kernel.request(variant)), Request::Tune);
    let generated = ask_for_code(&request, &kernel.stand_in(variant))?;
    decode::<T>(generated).ok_or_else(|| Failure::new(format!("the compiler's answer is no code for '{}'", T::NAME)))
}

/// What [`generate`] would return, if the cache has it. It starts no compiler.
pub fn generated_earlier<T: Target>(
    program: &Program,
    kernel: &str,
    target: &T,
    variant: &Variant,
) -> Option<Generated<T::Code>> {
    let kernel = TargetKernel::new(program, kernel, target);
    let Reply::Generated(generated) = client::recall(&kernel.stand_in(variant))? else { return None };
    decode::<T>(generated)
}

/// As [`generate`], for a tool that shows code and does not run it.
pub fn generate_as(
    program: &Program,
    kernel: &str,
    target: &AnyTarget,
    variant: &Variant,
    emit: Emit,
) -> Result<Generated<Code<ByteBuf>>, Failure> {
    let request = |bitcode| Request::Generate(generation(bitcode, kernel, target, variant, emit));
    ask_for_code(&request(program.bitcode()), &request(program.digest()))
}

fn ask_for_code(request: &Request<'_>, stand_in: &Request<'_>) -> Result<Generated<Code<ByteBuf>>, Failure> {
    match client::ask(request, stand_in)? {
        Reply::Generated(generated) => Ok(generated),
        other => Err(failure(other)),
    }
}

fn decode<T: Target>(generated: Generated<Code<ByteBuf>>) -> Option<Generated<T::Code>> {
    let Code::Machine(encoded) = generated.code else { return None };
    Some(Generated { code: postcard::from_bytes(&encoded).ok()?, report: generated.report })
}

pub(crate) fn generation<'a>(
    bitcode: &'a [u8],
    kernel: &'a str,
    target: &AnyTarget,
    variant: &Variant,
    emit: Emit,
) -> Generate<'a> {
    let disabled = weft_settings::get().disabled;
    Generate { bitcode, kernel, target: target.clone(), variant: variant.clone(), disabled, emit }
}

/// A hint that a build is likely soon, to be given when a context is created. It returns at once, and starts a
/// compiler only if this application is new to the cache.
pub fn warm_up() {
    client::warm_up();
}

fn translate(
    units: Vec<Unit<'_>>,
    options: &Options,
    capabilities: &Capabilities,
    output: Kind,
) -> Result<Built, Failure> {
    let options = Options { embed_source: weft_settings::get().wants_lines(), ..options.clone() };
    let capabilities = capabilities.clone();
    let request = Request::Translate(Translate { units, options, capabilities, output });
    match client::ask(&request, &request)? {
        Reply::Translated(done) => {
            Ok(Built { program: Program::new(output, done.bitcode, done.description), log: done.log })
        }
        other => Err(failure(other)),
    }
}

fn failure(reply: Reply) -> Failure {
    match reply {
        Reply::Failed(failure) => failure,
        _ => Failure::new("the compiler answered another question than the one asked"),
    }
}
