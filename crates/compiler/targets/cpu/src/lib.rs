//! The path to a CPU: prepare, import, vectorize, export, generate code, link.

mod export;
mod image;
mod processor;
mod support;

use weft_abi::{Effort, Variant, cpu::Image};
use weft_import::{Tags, import_kernel};
use weft_llvm::{Context, OptLevel, Output};
use weft_optimizations::Optimization;
use weft_prepare::{Plan, Prepared, prepare, timed};
use weft_program::protocol::{Code, Emit, Generate, Remark, Report};
use weft_program::{ArgumentKind, CpuIsa, CpuTarget, Generated};
use weft_spmd::{Parameter, RemarkKind, Request, Vectorized, vectorize};

use crate::export::{export, fuse_logic, keep_loads_in_loops, shorten_chains, widen_masks};
use crate::processor::Processor;

/// For a kernel that requires none.
const SUB_GROUP_SIZE: u32 = 32;

/// Where work-items are not run across lanes, their own loops and statements may still be.
const WITHIN_A_WORK_ITEM: &str = "function(loop(loop-rotate,indvars),loop-vectorize,instcombine<no-verify-fixpoint>,\
                                  simplifycfg,slp-vectorizer,instcombine<no-verify-fixpoint>,loop-mssa(licm))";

const fn clean_up(effort: Effort) -> &'static str {
    match effort {
        Effort::Quick => {
            "function(sroa,early-cse,instcombine<no-verify-fixpoint>,loop-mssa(licm<allowspeculation>),simplifycfg)"
        }
        Effort::Tuned => {
            "function(sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,\
             loop-mssa(licm<allowspeculation>),gvn<no-pre;no-load-pre>,instcombine<no-verify-fixpoint>,adce,simplifycfg)"
        }
    }
}

pub fn generate(request: &Generate, target: &CpuTarget) -> Result<Generated, String> {
    let effort = request.variant.effort;
    let level =
        if effort == Effort::Quick { OptLevel::LLVMCodeGenLevelLess } else { OptLevel::LLVMCodeGenLevelDefault };
    let mut processor = timed("target", || Processor::get(target, level))?;
    let context = Context::new();
    let plan =
        Plan { variant: &request.variant, sub_group_size: SUB_GROUP_SIZE, has_fma: processor.has_fma, is_gpu: false };
    let prepared = timed("prepare", || prepare(&context, request.bitcode, request.kernel, plan))?;
    context.discard_names();
    let plain = prepared.description.options.opt_disable;
    if plain {
        processor = Processor::get(target, OptLevel::LLVMCodeGenLevelNone)?;
    }

    let imported = timed("import", || import_kernel(&prepared, Tags::WhereAsked))?;
    let source_text = (request.emit == Emit::Ir).then(|| imported.module.to_string());
    let variant = Variant { width: if plain { Some(1) } else { request.variant.width }, ..request.variant.clone() };
    let wanted = Request {
        kernel: imported.kernel,
        parameters: &parameters(&prepared),
        machine: processor.vectors,
        variant: &variant,
        sub_group_size: prepared.sub_group_size,
    };
    let vectorized = timed("vectorize", || vectorize(imported.module, &wanted))?;
    let report = report(&vectorized);
    if let Some(source) = source_text {
        let text = format!("; Before vectorization\n{source}\n; After vectorization\n{}", vectorized.module);
        return Ok(Generated { code: Code::Text(text), report });
    }
    if weft_settings::get().verify {
        weft_ir::verify(&vectorized.module).map_err(|fault| format!("the vectorized IR is wrong: {fault}"))?;
    }

    // The prefix keeps a kernel named `memcpy` apart from LLVM's.
    let symbol = format!("kernel.{}", request.kernel);
    let module = timed("export", || export(&context, &vectorized.module, (vectorized.entry, &symbol), &processor))?;
    if !plain {
        if effort == Effort::Tuned && !processor.vectors.memory_operands {
            keep_loads_in_loops(&context, &module, processor.vectors.registers)?;
        }
        timed("clean-up", || module.run_passes(clean_up(effort), Some(&processor.machine)))?;
        if effort == Effort::Tuned && vectorized.width == 1 && Optimization::VectorizeLoops.fires() {
            timed("loop vectorizer", || module.run_passes(WITHIN_A_WORK_ITEM, Some(&processor.machine)))?;
        }
        if effort == Effort::Tuned {
            shorten_chains(&context, &module)?;
        }
        if effort == Effort::Tuned && processor.x86 == Some(CpuIsa::Avx512) {
            fuse_logic(&context, &module)?;
        }
        if !processor.vectors.mask_registers {
            widen_masks(&context, &module, processor.vectors.register_bits)?;
        }
    }
    let code = match request.emit {
        Emit::Llvm | Emit::Ir => Code::Text(module.to_string()),
        Emit::Assembly => {
            Code::Text(String::from_utf8_lossy(&processor.machine.emit(&module, Output::LLVMAssemblyFile)?).into())
        }
        Emit::Code => {
            let object = timed("code generation", || processor.machine.emit(&module, Output::LLVMObjectFile))?;
            let support = support::objects_for(&object, target)?;
            let objects: Vec<&[u8]> =
                [&object[..]].into_iter().chain(support.iter().map(|object| &object[..])).collect();
            let image::Linked { bytes, relocations, entry, stack_size } =
                image::link(&objects, &symbol, processor.architecture)?;
            Code::Cpu(Image {
                bytes,
                relocations,
                entry,
                stack_size,
                geometry: vectorized.geometry,
                waits: prepared.waits,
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

fn report(vectorized: &Vectorized) -> Report {
    let remarks = vectorized.remarks.iter().map(|remark| {
        let file = vectorized.module.files.get(remark.location.file as usize).filter(|_| remark.location.line != 0);
        let kind = match remark.kind {
            RemarkKind::Gather => "gather",
            RemarkKind::Scatter => "scatter",
            RemarkKind::Scalar => "scalar",
        };
        Remark {
            file: file.cloned().unwrap_or_default(),
            line: remark.location.line,
            column: 0,
            kind: kind.into(),
            reason: remark.reason.clone(),
        }
    });
    Report { width: vectorized.width, width_reason: vectorized.width_reason.clone(), remarks: remarks.collect() }
}
