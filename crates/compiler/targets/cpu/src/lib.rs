//! The path to a CPU: prepare, import, vectorize, export, clean up, generate code, link.
#![forbid(unsafe_code)]

mod export;
mod image;
mod passes;
mod processor;
mod sources;
mod support;

use weft_abi::{Variant, cpu::Image};
use weft_import::{Purpose, import};
use weft_llvm::{Context, Output};
use weft_prepare::pipeline::{self, Level, timed};
use weft_prepare::{Prepared, expect_flushing, prepare};
use weft_program::protocol::{Code, Emit, Generate, Remark, Report};
use weft_program::{ArgumentKind, CpuTarget, Generated};
use weft_spmd::{Parameter, RemarkKind, Request, Vectorized, outline, vectorize};

use self::export::{DebugInformation, Variables, export};
pub use self::passes::Exported;
pub use self::processor::Processor;
use self::sources::Sources;

pub fn generate(request: &Generate, target: &CpuTarget) -> Result<Generated<Code<Image>>, String> {
    let context = Context::new();
    let mut processor = timed("target", || Processor::get(target, Level::new(request.variant.effort, false)))?;
    let assumptions = processor.assumptions(&request.variant);
    let prepared = timed("prepare", || prepare(&context, request.bitcode, request.kernel, assumptions, &[]))?;
    context.discard_value_names();
    let level = prepared.level();
    if level == Level::Unoptimized {
        processor = Processor::get(target, level)?;
    }

    let mut imported = timed("import", || import(&prepared.module, prepared.kernel, Purpose::FlatMemory))?;
    if let Some(instrumentation) = &prepared.instrumentation {
        timed("fast paths", || weft_check::lower(&mut imported.module.functions[imported.kernel], instrumentation));
    }
    let work_items = if prepared.has_variables() { imported.record_work_item() } else { Vec::new() };
    let source_text = (request.emit == Emit::Ir).then(|| imported.module.to_string());
    let width = if level == Level::Unoptimized { Some(1) } else { request.variant.width };
    let width = width.or(processor.is_scalar.then_some(1));
    let variant = Variant { width, ..request.variant.clone() };
    let wanted = Request {
        kernel: imported.kernel,
        parameters: &parameters(&prepared),
        scalar_names: &scalar_names(&prepared),
        machine: processor.vectors,
        variant: &variant,
        sub_group_size: prepared.sub_group_size,
        is_for_debugger: prepared.has_variables(),
    };
    let mut vectorized = timed("vectorize", || vectorize(imported.module, &wanted))?;
    if level > Level::Unoptimized {
        timed("outline", || outline(&mut vectorized.module, vectorized.entry));
    }
    let report = report(&vectorized);
    if let Some(source) = source_text {
        let text = format!("; Before vectorization\n{source}\n; After vectorization\n{}", vectorized.module);
        return Ok(Generated { code: Code::Text(text), report });
    }

    // The prefix keeps a kernel named `memcpy` apart from LLVM's.
    let symbol = format!("kernel.{}", request.kernel);
    let has_lines = prepared.description.options.debug || target.line_tables;
    let sources = if has_lines { Sources::new(&context, &imported.files, target) } else { Sources::default() };
    let variables = prepared.has_variables().then_some(Variables {
        of_source: &imported.variables,
        work_items: &work_items,
        entry: vectorized.entry,
        barrier_frame: vectorized.barrier_frame.as_ref(),
        width: vectorized.width,
    });
    let debug = DebugInformation { files: &sources.paths, variables };
    let module =
        timed("export", || export(&context, &vectorized.module, vectorized.entry, &symbol, &processor, debug))?;
    if prepared.description.options.flush_denormals {
        expect_flushing(&module);
    }
    let mut exported = Exported { module, processor: &processor, level, width: vectorized.width };
    pipeline::run(Exported::PASSES, &mut exported)?;
    let module = &exported.module;
    let code = match request.emit {
        Emit::Llvm | Emit::Ir => Code::Text(module.to_string()),
        Emit::Assembly => {
            let assembly = processor.machine.emit(module, Output::LLVMAssemblyFile)?;
            Code::Text(String::from_utf8_lossy(&assembly).into())
        }
        Emit::Code if target.stops_at_llvm => {
            module.function(&symbol).ok_or("the kernel has no entry")?.set_name(weft_abi::cpu::ENTRY_IN_BITCODE);
            module.forget_target();
            Code::Machine(Image::of_bitcode(module.to_bitcode(), vectorized.geometry, prepared.waits))
        }
        Emit::Code => {
            let object = timed("code generation", || processor.machine.emit(module, Output::LLVMObjectFile))?;
            let support = support::objects_for(&object, target)?;
            let objects: Vec<&[u8]> =
                [&object[..]].into_iter().chain(support.iter().map(|object| &object[..])).collect();
            let image::Linked { bytes, code_size, relocations, entry, stack_size } =
                image::link(&objects, &symbol, processor.architecture)?;
            Code::Machine(Image {
                bytes,
                code_size,
                sources: sources.copies,
                relocations,
                entry,
                stack_size,
                geometry: vectorized.geometry,
                waits: prepared.waits,
                rivals: vectorized.rivals,
                instrumentation: prepared.instrumentation.clone(),
            })
        }
    };
    Ok(Generated { code, report })
}

fn parameters(prepared: &Prepared) -> Vec<Parameter> {
    let place = |(argument, at): (&weft_program::Argument, u32)| match argument.kind {
        ArgumentKind::Local => Parameter::Local(argument.offset),
        _ if prepared.kernel.by_value_type(at).is_some() => Parameter::Address(argument.offset),
        _ => Parameter::Value(argument.offset),
    };
    prepared.description.arguments.iter().zip(0..).map(place).collect()
}

fn scalar_names<'a>(prepared: &'a Prepared) -> Vec<(u32, &'a str)> {
    let arguments = prepared.description.arguments.iter();
    let scalars = arguments.filter(|argument| argument.is_integer && !argument.name.is_empty());
    scalars.map(|argument| (argument.offset, argument.name.as_str())).collect()
}

fn report(vectorized: &Vectorized) -> Report {
    // A line has each remark once, whatever its columns and the calls that lead to it.
    let mut remarks: Vec<_> = vectorized.remarks.iter().collect();
    remarks.sort_by_key(|remark| (remark.location.file, remark.location.line, remark.kind, &remark.reason));
    remarks.dedup_by_key(|remark| (remark.location.file, remark.location.line, remark.kind, &remark.reason));
    let remarks = remarks.into_iter().map(|remark| {
        let file = vectorized.module.files.get(remark.location.file as usize).filter(|_| remark.location.is_known());
        let kind = match remark.kind {
            RemarkKind::Gather => "gather",
            RemarkKind::Scatter => "scatter",
            RemarkKind::Scalar => "scalar",
            RemarkKind::Stride => "stride",
        };
        Remark {
            file: file.cloned().unwrap_or_default(),
            line: remark.location.line,
            column: remark.location.column,
            kind: kind.into(),
            reason: remark.reason.clone(),
        }
    });
    Report { width: vectorized.width, width_reason: vectorized.width_reason.clone(), remarks: remarks.collect() }
}
