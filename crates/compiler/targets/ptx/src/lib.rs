//! PTX for NVIDIA's GPUs. A work-item is a thread, a sub-group is a warp or half of one, and a group is a block.
#![forbid(unsafe_code)]

mod arithmetic;
mod convergence;
mod entry;
mod errata;
mod idioms;
mod null;
mod optimize;
mod ordering;
mod overlap;
mod pipes;
mod prefetch;
mod primitives;
mod queries;
mod round;
mod run_ahead;
mod scopes;
mod stack;
mod stores;
mod uniformity;
mod vectors;

use weft_abi::cuda::{Hidden, Ptx};
use weft_abi::{Effort, Multiple, Variant};
use weft_import::Primitive;
use weft_ir::pipeline::{Pass, Subject};
use weft_llvm::{Context, Linkage, Module, OptLevel, Output, TargetMachine, Value};
use weft_prepare::pipeline::{self, timed};
use weft_prepare::{Assumptions, FloatUnit, Prepared, erase_marks, prepare};
use weft_program::{Code, CudaTarget, Emit, Generated, Kernel, Report, protocol::Generate};
use weft_target_gpu::{GpuKernel, alignment, coarsen, offsets, signs};

const WARP_SIZE: u32 = 32;

/// A prepared kernel, as far as the passes have brought it towards PTX.
pub struct Lowered<'c> {
    pub module: Module<'c>,
    /// The kernel's body, and from `wrap-entry` on the function that CUDA launches.
    kernel: Value<'c>,
    description: Kernel,
    variant: &'c Variant,
    sub_group_size: u32,
    target: CudaTarget,
    machine: TargetMachine,
    /// This and those below are found by passes, for [`Ptx`].
    groups_per_block: u32,
    dynamic_local_size: u32,
    may_start_early: bool,
    aligned_if: Vec<Multiple>,
}

impl<'c> Lowered<'c> {
    /// docs/compiler.md says what each does.
    pub const PASSES: &'c [Pass<Self>] = &[
        Pass::fallible("move-to-nvptx", move_to_nvptx),
        Pass::new("limit-alignments", |this| alignment::limit(this.view())),
        Pass::new("find-alignment-conditions", |this| this.aligned_if = alignment::find_conditions(this.view())),
        Pass::new("align-arrays", |this| alignment::align_arrays(this.view())),
        Pass::new("coarsen", |this| this.groups_per_block = coarsen::groups_per_block(this.view())),
        Pass::fallible("pass-masks", convergence::pass_masks),
        Pass::new("lower-queries", queries::lower),
        Pass::new("lower-orderings", ordering::lower),
        Pass::new("guard-null-casts", null::guard_casts),
        Pass::new("round-arguments", round::assume_multiples),
        Pass::fallible("wrap-entry", entry::wrap),
        Pass::fallible("define-primitives", primitives::define),
        Pass::fallible("inline-body", inline_body),
        Pass::fallible("scalarize", vectors::scalarize),
        Pass::fallible("optimize-ptx", optimize::optimize).when(Self::is_optimized),
        Pass::fallible("select-stores", stores::select_values).when(Self::is_optimized),
        Pass::fallible("place-arrays", stack::place_arrays).when(Self::is_optimized),
        Pass::fallible("share-addresses", |this: &mut Self| offsets::share_addresses(this.view()))
            .when(Self::is_optimized),
        Pass::new("prefetch", prefetch::prefetch).when(Self::is_optimized),
        Pass::new("run-ahead", run_ahead::prefetch_rounds).when(Self::is_optimized),
        Pass::fallible("choose-instructions", idioms::choose_instructions).when(Self::is_optimized),
        Pass::new("balance-pipes", pipes::balance).when(Self::is_optimized),
        Pass::new("narrow-scopes", scopes::narrow),
        Pass::new("erase-loop-marks", |lowered| erase_marks(&lowered.module, Primitive::Converge)),
        Pass::new("keep-bits", |this| signs::keep_other_bits(&this.module, arithmetic::apply_mask)),
        Pass::new("finish-approximations", arithmetic::finish_approximations),
        Pass::new("avoid-errata", errata::avoid),
        Pass::new("overlap-launches", overlap::wait_for_previous_launch).when(Self::is_optimized),
    ];

    /// These run before the passes that all targets share.
    pub const FIRST_PASSES: &'c [Pass<Prepared<'c>>] = &[
        Pass::new("size-sub-groups", |this| this.sub_group_size = this.description.sub_group_size_in(WARP_SIZE)),
        Pass::fallible("choose-approximations", arithmetic::choose_approximations),
        Pass::new("keep-fences-convergent", ordering::keep_fences_convergent),
        Pass::new("widen-products", idioms::widen_products),
    ];

    fn view(&self) -> GpuKernel<'_, 'c> {
        GpuKernel { module: &self.module, function: self.kernel, description: &self.description, variant: self.variant }
    }

    fn is_optimized(&self) -> bool {
        !self.description.options.opt_disable
    }

    pub fn new(prepared: Prepared<'c>, target: CudaTarget) -> Result<Self, String> {
        let Prepared { module, kernel, description, sub_group_size, assumptions, .. } = prepared;
        if sub_group_size > WARP_SIZE {
            return Err(format!("a sub-group of {sub_group_size} work-items does not fit in a warp of {WARP_SIZE}"));
        }
        let level = match description.options.opt_disable {
            true => OptLevel::LLVMCodeGenLevelLess,
            false => OptLevel::LLVMCodeGenLevelAggressive,
        };
        let processor = format!("sm_{}", target.sm);
        let ptx_version = if description.uses.assembly { target.newest_ptx_version } else { target.ptx_version };
        let features = format!("+ptx{ptx_version}");
        let machine = TargetMachine::new("nvptx64-nvidia-cuda", &processor, &features, level)?;
        Ok(Self {
            module,
            kernel,
            description,
            variant: assumptions.variant,
            sub_group_size,
            target,
            machine,
            groups_per_block: 1,
            dynamic_local_size: 0,
            may_start_early: false,
            aligned_if: Vec::new(),
        })
    }
}

impl Subject for Lowered<'_> {
    fn verify(&self) -> Result<(), String> {
        self.module.verify()
    }
}

pub fn generate(request: &Generate<'_>, target: &CudaTarget) -> Result<Generated<Code<Ptx>>, String> {
    if request.emit == Emit::Ir {
        return Err("PTX is made without the Weft IR: emit llvm or asm".into());
    }
    let context = Context::new();
    // What a quick build saves is little beside NVIDIA's assembler.
    let variant = Variant { effort: Effort::Tuned, ..request.variant.clone() };
    let assumptions = Assumptions {
        variant: &variant,
        sub_group_size: WARP_SIZE,
        floats: FloatUnit::new(true),
        has_dot: target.has_dot(),
        is_gpu: true,
    };
    let prepared =
        timed("prepare", || prepare(&context, request.bitcode, request.kernel, assumptions, Lowered::FIRST_PASSES))?;
    let mut lowered = Lowered::new(prepared, *target)?;
    pipeline::run(Lowered::PASSES, &mut lowered)?;

    let Lowered { module, kernel, machine, groups_per_block, dynamic_local_size, may_start_early, aligned_if, .. } =
        lowered;
    let assembly = || {
        let bytes = timed("code generation", || machine.emit(&module, Output::LLVMAssemblyFile));
        bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    };
    let code = match request.emit {
        Emit::Llvm | Emit::Ir => Code::Text(module.to_string()),
        Emit::Assembly => Code::Text(assembly()?),
        Emit::Code => Code::Machine(Ptx {
            entry: kernel.name(),
            text: assembly()?,
            dynamic_local_size,
            groups_per_block,
            may_start_early,
            aligned_if,
        }),
    };
    let report = Report { width: WARP_SIZE, width_reason: "that is a warp".into(), ..Report::default() };
    Ok(Generated { code, report })
}

/// Renumbers the address spaces, and gives the kernel its [`Hidden`] parameter.
fn move_to_nvptx(Lowered { module, kernel, machine, .. }: &mut Lowered) -> Result<(), String> {
    let words = size_of::<Hidden>() / size_of::<u64>();
    let hidden = module.context().integer(64).array(words as u64);
    *kernel = module.move_to_nvptx(*kernel, hidden);
    machine.adopt(module);
    hide_all_but(module, *kernel);
    module.run_passes("globaldce", None)
}

/// Puts the body and the primitives into the entry.
fn inline_body(Lowered { module, kernel, machine, .. }: &mut Lowered) -> Result<(), String> {
    hide_all_but(module, *kernel);
    arithmetic::keep_subnormals(module);
    vectors::inline_where_two_bytes_pass(module);
    module.run_passes("always-inline,globaldce", Some(machine))
}

/// PTX allows few characters in a name, and reserves some names.
fn hide_all_but<'c>(module: &Module<'c>, entry: Value<'c>) {
    let defined = module.functions().chain(module.variables()).filter(|symbol| !symbol.is_declaration());
    for symbol in defined.filter(|&symbol| symbol != entry) {
        symbol.set_linkage(Linkage::LLVMInternalLinkage);
        symbol.set_name(&identifier(&format!("_{}", symbol.name())));
    }
}

fn identifier(name: &str) -> String {
    const LONGEST: usize = 200;
    name.chars().take(LONGEST).map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '_' }).collect()
}
