//! PTX for NVIDIA's GPUs. A work-item is a thread, a sub-group is a warp or half of one, and a group is a block.

mod alignment;
mod arithmetic;
mod convergence;
mod entry;
mod errata;
mod meetings;
mod null;
mod ordering;
mod primitives;
mod queries;
mod uniformity;
mod vectors;

use weft_abi::{
    Effort, Variant,
    cuda::{Hidden, Ptx},
};
use weft_llvm::{Context, Linkage, Machine, Module, OptLevel, Output};
use weft_optimizations::Optimization;
use weft_prepare::{Plan, Prepared, Primitive, erase_marks, prepare, prepare_with};
use weft_program::{Code, CudaTarget, Emit, Generated, Report, protocol::Generate};

const WARP_SIZE: u32 = 32;
/// A loop's counter and branch take issue slots from its work, and its loads overlap only within one pass of its body.
const UNROLLED_SIZE: i32 = 512;

pub fn generate(request: &Generate<'_>, target: CudaTarget) -> Result<Generated, String> {
    if request.emit == Emit::Ir {
        return Err("PTX is made without the Weft IR: emit llvm or asm".into());
    }
    let (context, variant) = (Context::new(), &request.variant);
    // What a quick build saves is little beside NVIDIA's assembler.
    let thorough = Variant { effort: Effort::Tuned, ..variant.clone() };
    let plan = Plan { variant: &thorough, sub_group_size: WARP_SIZE, has_fma: true, is_gpu: true };
    let prepared = prepare_with(&context, request.bitcode, request.kernel, plan, arithmetic::choose_instructions)?;
    meetings::schedule(&prepared, || prepare(&context, request.bitcode, request.kernel, plan))?;
    erase_marks(&prepared.module, Primitive::Meet);
    let Prepared { module, kernel, description, sub_group_size, .. } = prepared;
    if sub_group_size > WARP_SIZE {
        return Err(format!("a sub-group of {sub_group_size} work-items does not fit in a warp of {WARP_SIZE}"));
    }
    let plain = description.options.opt_disable;
    let level = if plain { OptLevel::LLVMCodeGenLevelLess } else { OptLevel::LLVMCodeGenLevelAggressive };
    let (processor, features) = (format!("sm_{}", target.sm), format!("+ptx{}", target.ptx_version));
    let machine = Machine::new("nvptx64-nvidia-cuda", &processor, &features, level)?;

    let words = size_of::<Hidden>() / size_of::<u64>();
    let body = module.move_to_nvptx(kernel, context.integer(64).array(words as u64));
    machine.adopt(&module);
    hide_all_but(&module, &body.name());
    module.run_passes("globaldce", None)?;
    if variant.misaligned {
        alignment::assume_only_elements(&module);
    }
    alignment::heed_constant_offsets(&module);
    let aligned_if = alignment::conditions(&module, body);
    alignment::align_arrays(&module);
    let groups_per_block = entry::groups_per_block(&module, body, &description, variant);
    module.verify_after("the settling of alignments")?;
    convergence::pass_masks(&module, body, variant, sub_group_size)?;
    module.verify_after("the passing of masks")?;
    queries::lower(&module, body, variant, sub_group_size, groups_per_block);
    ordering::lower(&module);
    null::guard_casts(&module);
    module.verify_after("the lowering of queries, orderings and casts")?;
    let entry = entry::wrap(&module, body, &description, variant, groups_per_block)?;
    primitives::define(&module, sub_group_size)?;
    hide_all_but(&module, &entry.name);
    arithmetic::set_modes(&module);
    vectors::inline_where_two_bytes_pass(&module);
    module.run_passes("always-inline,globaldce", Some(&machine))?;
    vectors::split(&module)?;
    if !plain && Optimization::PtxPasses.fires() {
        module.run_passes("function(early-cse,instcombine<no-verify-fixpoint>)", Some(&machine))?;
        module.unroll_loops(&machine, UNROLLED_SIZE);
        module.run_passes("default<O3>", Some(&machine))?;
        vectors::split(&module)?;
    }
    erase_marks(&module, Primitive::Converge);
    arithmetic::finish_approximations(&module, &entry.name, description.options);
    module.verify_after("the finishing of approximations")?;
    errata::avoid(&module);
    module.verify_after("the avoiding of errata")?;

    let code = if request.emit == Emit::Llvm {
        Code::Text(module.to_string())
    } else {
        let text = String::from_utf8_lossy(&machine.emit(&module, Output::LLVMAssemblyFile)?).into_owned();
        match request.emit {
            Emit::Code => Code::Ptx(Ptx {
                text,
                entry: entry.name,
                dynamic_local_size: entry.dynamic_local_size,
                groups_per_block,
                aligned_if,
            }),
            _ => Code::Text(text),
        }
    };
    let report = Report { width: WARP_SIZE, width_reason: "that is a warp".into(), ..Report::default() };
    Ok(Generated { code, report })
}

/// PTX allows few characters in a name, and reserves some names.
fn hide_all_but(module: &Module, entry: &str) {
    let defined = module.functions().chain(module.variables()).filter(|symbol| !symbol.is_declaration());
    for symbol in defined.filter(|symbol| symbol.name() != entry) {
        symbol.set_linkage(Linkage::LLVMInternalLinkage);
        symbol.set_name(&identifier(&format!("_{}", symbol.name())));
    }
}

fn identifier(name: &str) -> String {
    name.chars().take(200).map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '_' }).collect()
}
