//! The path to a Vulkan GPU: prepare, tune, import, and translate to SPIR-V.
#![forbid(unsafe_code)]

mod addresses;
mod approximations;
mod coarsen;
mod idioms;
mod invariance;
mod optimize;

use weft_abi::vulkan::{Features, Shader};
use weft_abi::{Effort, Multiple, Variant};
use weft_import::{Primitive, Purpose, import};
use weft_ir::Query;
use weft_ir::pipeline::{Pass, Subject};
use weft_llvm::{Builder, Context, Module, Opcode, Value};
use weft_prepare::pipeline::{self, timed};
use weft_prepare::{Assumptions, FloatUnit, Fma, Prepared, prepare};
use weft_program::protocol::{Code, Emit, Generate, Report};
use weft_program::{Argument, ArgumentKind, Generated, Kernel};
use weft_shader::{Parameter, Request};
use weft_target_gpu::{GpuKernel, alignment, buffers, offsets, private, signs};

/// The local memory that each thread of a large GPU can have while it still runs 1,024 in a unit.
const LOCAL_BYTES_PER_THREAD: u64 = 64;

/// A prepared kernel, as far as the passes have brought it towards a shader.
pub struct Lowered<'c> {
    pub module: Module<'c>,
    kernel: Value<'c>,
    description: Kernel,
    /// As it was asked for. The shared passes treat quick code as tuned.
    variant: &'c Variant,
    features: Features,
    /// This and the one below are found by passes, for [`Shader`].
    groups_per_block: u32,
    aligned_if: Vec<Multiple>,
}

impl<'c> Lowered<'c> {
    /// docs/compiler.md says what each does.
    pub const PASSES: &'c [Pass<Self>] = &[
        Pass::new("limit-alignments", |this| alignment::limit(this.view())),
        Pass::new("find-alignment-conditions", |this| this.aligned_if = alignment::find_conditions(this.view())),
        Pass::new("align-arrays", |this| alignment::align_arrays(this.view())),
        Pass::fallible("mark-buffers", |this: &mut Self| buffers::mark_separate(this.view())).when(Self::is_tuned),
        Pass::new("coarsen", coarsen::repeat_body).when(Self::is_tuned),
        Pass::fallible("flatten-branches", optimize::flatten_branches).when(Self::is_tuned),
        Pass::fallible("unroll", optimize::unroll).when(Self::is_tuned),
        Pass::fallible("place-arrays", place_arrays).when(|this| this.is_tuned() && this.features.is_large),
        Pass::fallible("share-addresses", |this: &mut Self| offsets::share_addresses(this.view())).when(Self::is_tuned),
        Pass::fallible("merge-accesses", optimize::merge_accesses).when(Self::is_tuned),
        Pass::fallible("choose-instructions", idioms::choose_instructions).when(Self::is_tuned),
        Pass::new("mark-invariant-loads", invariance::mark_loads).when(Self::is_optimized),
        Pass::fallible("narrow-offsets", addresses::narrow_offsets)
            .when(|this| this.is_tuned() && !this.variant.large && this.features.adds_word_offsets),
        Pass::new("reveal-operands", approximations::reveal_operands),
        Pass::new("keep-bits", |this| signs::keep_other_bits(&this.module, Builder::binary)),
    ];

    pub fn new(
        Prepared { module, kernel, description, .. }: Prepared<'c>,
        variant: &'c Variant,
        features: Features,
    ) -> Self {
        Self { module, kernel, description, variant, features, groups_per_block: 1, aligned_if: Vec::new() }
    }

    fn view(&self) -> GpuKernel<'_, 'c> {
        GpuKernel { module: &self.module, function: self.kernel, description: &self.description, variant: self.variant }
    }

    fn is_optimized(&self) -> bool {
        !self.description.options.opt_disable
    }

    fn is_tuned(&self) -> bool {
        self.is_optimized() && self.variant.effort == Effort::Tuned
    }

    fn parameter(&self, &Argument { kind, offset, size, .. }: &Argument, at: u32) -> Parameter {
        match self.kernel.by_value_type(at) {
            Some(ty) => {
                let declared = self.kernel.parameter_attribute(at, "align").unwrap_or(1) as u32;
                Parameter::Copy { offset, size, align: self.module.alignment_of(ty).max(declared) }
            }
            None if matches!(kind, ArgumentKind::Image(..)) => Parameter::Image { offset },
            None => Parameter::Value { offset },
        }
    }
}

impl Subject for Lowered<'_> {
    fn verify(&self) -> Result<(), String> {
        self.module.verify()
    }
}

fn place_arrays(lowered: &mut Lowered) -> Result<(), String> {
    let budget = |threads: u64| (threads * LOCAL_BYTES_PER_THREAD).min(lowered.features.local_memory_size.into());
    private::move_arrays(lowered.view(), budget, |builder, axis| local_id(&lowered.module, builder, axis))
}

/// The answer to a query of a launch that is not large, in 32 bits.
fn query<'c>(module: &Module<'c>, builder: &Builder<'c>, query: Query, name: &str) -> Value<'c> {
    let context = module.context();
    let function =
        Primitive::Query(query).declare(module, &format!("__weft_{name}"), context.integer(64).function(&[]));
    builder.cast(Opcode::LLVMTrunc, builder.call(function, &[]), context.integer(32))
}

fn local_id<'c>(module: &Module<'c>, builder: &Builder<'c>, axis: u8) -> Value<'c> {
    query(module, builder, Query::LocalId(axis), &format!("local_id_{}", char::from(b'x' + axis)))
}

fn float_unit(features: &Features) -> FloatUnit {
    let [_, exact_floats, exact_doubles] = features.exact_fma;
    let fma = if features.fused_multiply_add {
        Fma::Fast
    } else if exact_floats && (exact_doubles || !features.float64) {
        Fma::Slow
    } else {
        Fma::Emulated
    };
    let flushes_floats = !features.preserves_denormals[1];
    FloatUnit { fma, flushes_halves: features.flushes_halves(), flushes_floats, approximates: true }
}

pub fn generate(request: &Generate, features: &Features) -> Result<Generated<Code<Shader>>, String> {
    let context = Context::new();
    let sub_group_size = features.default_sub_group_size().max(1);
    // What a quick build saves there is little beside the driver's compiler.
    let variant = Variant { effort: Effort::Tuned, ..request.variant.clone() };
    let assumptions = Assumptions {
        variant: &variant,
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
    let Prepared { fences_global_memory, sub_group_size, waits, .. } = prepared;
    let mut lowered = Lowered::new(prepared, &request.variant, *features);
    pipeline::run(Lowered::PASSES, &mut lowered)?;

    let imported = timed("import", || import(&lowered.module, lowered.kernel, Purpose::SeparateSpaces))?;
    let arguments = lowered.description.arguments.iter().zip(0..);
    let wanted = Request {
        module: &imported.module,
        kernel: imported.kernel,
        parameters: &arguments.map(|(argument, at)| lowered.parameter(argument, at)).collect::<Vec<_>>(),
        arguments_size: lowered.description.arguments_size,
        fences_global_memory,
        sub_group_size,
        features,
        variant: &request.variant,
    };
    let code = match request.emit {
        Emit::Llvm => Code::Text(lowered.module.to_string()),
        Emit::Ir => {
            let source = wanted.module;
            let lowered = weft_shader::lowered(&wanted)?;
            Code::Text(format!("; Before lowering\n{source}\n; After lowering\n{lowered}"))
        }
        Emit::Assembly => Code::Text(weft_shader::disassemble(&weft_shader::compile(&wanted)?)?),
        Emit::Code => {
            let shader = timed("shader", || weft_shader::compile(&wanted))?;
            let Lowered { groups_per_block, aligned_if, .. } = lowered;
            Code::Machine(Shader { waits, groups_per_block, aligned_if, ..shader })
        }
    };
    let width_reason = "the GPU runs each work-item as a thread".into();
    Ok(Generated { code, report: Report { width: 1, width_reason, remarks: Vec::new() } })
}
