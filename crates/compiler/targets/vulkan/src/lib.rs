//! The path to a Vulkan GPU: prepare, import, and translate to SPIR-V.
#![forbid(unsafe_code)]

use weft_abi::vulkan::{Features, Shader};
use weft_import::{Purpose, import};
use weft_llvm::Context;
use weft_prepare::{Assumptions, FloatUnit, Fma, pipeline::timed, prepare};
use weft_program::protocol::{Code, Emit, Generate, Report};
use weft_program::{Argument, ArgumentKind, Generated};
use weft_shader::{Parameter, Request};

fn float_unit(features: &Features) -> FloatUnit {
    let [_, exact_floats, exact_doubles] = features.exact_fma;
    let fma = if features.fused_multiply_add {
        Fma::Fast
    } else if exact_floats && (exact_doubles || !features.float64) {
        Fma::Slow
    } else {
        Fma::Emulated
    };
    FloatUnit { fma, flushes_halves: features.flushes_halves(), flushes_floats: !features.preserves_denormals[1] }
}

pub fn generate(request: &Generate, features: &Features) -> Result<Generated<Code<Shader>>, String> {
    let context = Context::new();
    let sub_group_size = features.default_sub_group_size().max(1);
    let assumptions = Assumptions {
        variant: &request.variant,
        sub_group_size,
        floats: float_unit(features),
        has_dot: features.dot_product,
        is_gpu: true,
    };
    let prepared = timed("prepare", || prepare(&context, request.bitcode, request.kernel, assumptions, &[]))?;
    if prepared.sub_group_size > sub_group_size {
        let required = prepared.sub_group_size;
        let place = prepared.kernel.location().map_or(String::new(), |place| format!("{place}: "));
        return Err(format!("{place}it requires sub-groups of {required}, and this GPU's are of {sub_group_size}"));
    }
    let imported = timed("import", || import(&prepared.module, prepared.kernel, Purpose::SeparateSpaces))?;
    let place = |(&Argument { kind, offset, size, .. }, at): (&Argument, u32)| match prepared.kernel.by_value_type(at) {
        Some(ty) => {
            let declared = prepared.kernel.parameter_attribute(at, "align").unwrap_or(1) as u32;
            Parameter::Copy { offset, size, align: prepared.module.alignment_of(ty).max(declared) }
        }
        None if matches!(kind, ArgumentKind::Image(..)) => Parameter::Image { offset },
        None => Parameter::Value { offset },
    };
    let wanted = Request {
        module: &imported.module,
        kernel: imported.kernel,
        parameters: &prepared.description.arguments.iter().zip(0..).map(place).collect::<Vec<_>>(),
        arguments_size: prepared.description.arguments_size,
        fences_global_memory: prepared.fences_global_memory,
        sub_group_size: prepared.sub_group_size,
        features,
        variant: &request.variant,
    };
    let code = match request.emit {
        Emit::Llvm => Code::Text(prepared.module.to_string()),
        Emit::Ir => {
            let source = wanted.module;
            let lowered = weft_shader::lowered(&wanted)?;
            Code::Text(format!("; Before lowering\n{source}\n; After lowering\n{lowered}"))
        }
        Emit::Assembly => Code::Text(weft_shader::disassemble(&weft_shader::compile(&wanted)?)?),
        Emit::Code => {
            let shader = timed("shader", || weft_shader::compile(&wanted))?;
            Code::Machine(Shader { waits: prepared.waits, ..shader })
        }
    };
    let width_reason = "the GPU runs each work-item as a thread".into();
    Ok(Generated { code, report: Report { width: 1, width_reason, remarks: Vec::new() } })
}
