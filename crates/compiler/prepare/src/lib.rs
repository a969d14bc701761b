//! Turns portable IR into one optimised kernel that rests only on the library's primitives and LLVM's intrinsics.
//!
//! This serves every target. Afterwards only the kernel itself holds a primitive or a local variable, no program-scope
//! variable is left, only the kernel has `byval` parameters (which it never writes), and every loop is reducible.
//! Floats round in one way only, and a loop that may wait gives way.

mod aliasing;
mod constants;
mod convergence;
mod conversions;
mod division;
mod floats;
mod globals;
mod headroom;
mod inline;
mod lock_step;
mod normalize;
mod optimize;
mod primitive;
mod retry;
mod select;
mod shape;
mod stops;
mod turns;
mod unroll;
mod waiting;

use weft_abi::{Effort, Variant};
use weft_llvm::{Context, Module, Value, space};
use weft_optimizations::{Optimization, count};
use weft_program::Kernel;

pub use self::aliasing::makes_pointer;
pub use self::convergence::erase_marks;
use self::optimize::Numbering;
pub use self::primitive::Primitive;
pub use self::shape::Shape;
pub use self::unroll::streams_wide_vectors;

/// What the library and the optimiser may assume.
#[derive(Clone, Copy, Debug)]
pub struct Plan<'a> {
    pub variant: &'a Variant,
    /// For a kernel that requires none.
    pub sub_group_size: u32,
    /// A fused multiply-add is one instruction.
    pub has_fma: bool,
    pub is_gpu: bool,
}

pub struct Prepared<'c> {
    pub module: Module<'c>,
    pub kernel: Value<'c>,
    /// Its `uses` and sizes are the kernel's before optimisation.
    pub description: Kernel,
    /// The source asks some barrier to order more than local memory.
    pub fences_global_memory: bool,
    pub sub_group_size: u32,
    /// Its work-items take turns, since a loop of theirs may wait for another's.
    pub waits: bool,
}

impl Prepared<'_> {
    /// Makes work-items meet at a barrier or a uniform collective even if they come to it in different rounds of a loop.
    pub fn schedule_meetings(&self) -> Result<(), String> {
        let shape = shape::Shape::of(self.kernel);
        let is_meeting =
            |&call: &Value| matches!(Primitive::called_by(call), Some(Primitive::Barrier | Primitive::Meet));
        let in_loops: Vec<_> = self
            .kernel
            .instructions()
            .filter(is_meeting)
            .filter(|it| shape.loops.of(shape.ids[&it.block()]).is_some())
            .collect();
        turns::take_turns(&self.module, self.kernel, &[], &in_loops)
    }
}

fn fences_global_memory(module: &Module) -> bool {
    const LOCAL_FENCE: u64 = 1;
    module.functions().any(|function| match weft_portable::describe::unmangled(&function.name()) {
        "barrier" | "work_group_barrier" | "sub_group_barrier" => {
            function.users().any(|call| call.operand(0).as_integer() != Some(LOCAL_FENCE))
        }
        name => name == "wait_group_events",
    })
}

fn has_generic_pointers(module: &Module) -> bool {
    let mut instructions = module.functions().flat_map(Value::instructions);
    instructions.any(|instruction| instruction.operands().any(|used| used.type_of().space() == Some(space::GENERIC)))
}

/// `name` is a kernel's, or [`weft_program::INITIALIZER`].
pub fn prepare<'c>(context: &'c Context, bitcode: &'c [u8], name: &str, plan: Plan) -> Result<Prepared<'c>, String> {
    prepare_with(context, bitcode, name, plan, |_, _| Ok(()))
}

/// The same for a target that defines some built-in functions itself, ahead of the library.
pub fn prepare_with<'c>(
    context: &'c Context,
    bitcode: &'c [u8],
    name: &str,
    plan: Plan,
    define: fn(&Module, &Kernel) -> Result<(), String>,
) -> Result<Prepared<'c>, String> {
    let attempt = |numbering| {
        let module = Module::from_bitcode_lazily(context, bitcode)?;
        let layout = weft_portable::describe::globals_layout(&module).0;
        let (kernel, description) = select::keep_one(&module, name, &layout)?;
        let sub_group_size = description.required_sub_group_size.unwrap_or(plan.sub_group_size);
        globals::make_opaque(&layout);
        let fences_global_memory = fences_global_memory(&module);
        define(&module, &description)?;
        let mut prepared = Prepared { module, kernel, description, fences_global_memory, sub_group_size, waits: false };
        finish(&mut prepared, plan, &layout, numbering)?;
        Ok::<_, String>(prepared)
    };
    let (prepared, statistics) = count(|| attempt(Numbering::Global));
    let prepared = prepared?;
    if plan.variant.effort == Effort::Tuned && optimize::has_oversized_integers(&prepared.module) {
        return attempt(Numbering::Local);
    }
    statistics.keep();
    Ok(prepared)
}

/// Prepares a function of the library as if it were a kernel.
pub fn prepare_function<'c>(module: Module<'c>, name: &str, plan: Plan) -> Result<Prepared<'c>, String> {
    let kernel = module.function(name).ok_or_else(|| format!("there is no function '{name}'"))?;
    select::keep_reachable(&module, kernel)?;
    let mut prepared = Prepared {
        module,
        kernel,
        description: Kernel::default(),
        fences_global_memory: false,
        sub_group_size: plan.sub_group_size,
        waits: false,
    };
    finish(&mut prepared, plan, &[], Numbering::Global)?;
    Ok(prepared)
}

fn finish<'c>(
    prepared: &mut Prepared<'c>,
    plan: Plan,
    layout: &[(Value<'c>, u64)],
    numbering: Numbering,
) -> Result<(), String> {
    let Prepared { module, kernel, description, .. } = &*prepared;
    let plain = description.options.opt_disable;
    let simplify = if plain { "sroa,instsimplify,simplifycfg" } else { "lower-expect,sroa,early-cse,simplifycfg" };
    let simplify = format!("function({simplify})");

    division::guard(module);
    conversions::guard(module);
    module.verify_after("the guarding of divisions and conversions")?;
    headroom::widen_local_arrays(prepared);
    aliasing::limit_restrict(prepared);
    normalize::copy_by_value_parameters(module, *kernel);
    module.verify_after("the copying of parameters")?;
    convergence::mark_loops(module)?;
    convergence::mark_uniform_calls(module);
    floats::use_permissions(module)?;
    floats::fix_meanings(module, plan);
    constants::fix_arguments(prepared, plan.variant);
    module.verify_after("the settling of floats and arguments")?;
    // The library is already simplified, so this comes first. It also drops calls that are never made.
    module.run_passes(&simplify, None)?;

    weft_portable::builtins::link(module)?;
    normalize::reset_attributes(module, *kernel);
    floats::fix_meanings(module, plan);
    constants::fold_primitives(prepared, plan);
    module.verify_after("the linking of the library")?;
    inline::choose(module, *kernel, if plain { None } else { Some(plan.variant.effort) });
    module.run_passes("always-inline", None)?;
    constants::fix_image_formats(prepared, plan.variant);
    module.run_passes(&simplify, None)?;

    if has_generic_pointers(module) && Optimization::InferAddressSpaces.fires() {
        module.infer_address_spaces();
        constants::fold_space_tests(module);
        module.verify_after("the inference of address spaces")?;
    }
    if description.uses.sub_groups {
        lock_step::keep_order(*kernel);
    }
    if !plain && Optimization::ScalarPasses.fires() {
        if plan.variant.separate_buffers {
            aliasing::restrict_buffers(prepared);
        }
        optimize::optimize(module, plan.variant.effort, plan.is_gpu, numbering)?;
    }
    globals::move_to_block(module, layout)?;
    module.verify_after("the moving of program-scope variables")?;
    if unroll::is_irreducible(module) {
        module.run_passes("function(lower-switch,fix-irreducible)", None)?;
    }
    let waiting = waiting::gather_in_kernel(module, *kernel)?;
    if !waiting.is_empty() {
        turns::take_turns(module, *kernel, &waiting, &convergence::skippable_collectives(*kernel))?;
        prepared.waits = true;
        prepared.description.uses.barriers = true;
    }
    Ok(())
}

/// Runs one stage, and logs how long it took.
pub fn timed<T>(stage: &str, run: impl FnOnce() -> T) -> T {
    let start = std::time::Instant::now();
    let result = run();
    tracing::trace!("{stage} took {:.2?}", start.elapsed());
    result
}
