//! Turns portable IR into one optimised kernel that rests only on the library's primitives and LLVM's intrinsics.
//!
//! This serves every target. Afterwards only the kernel itself holds a primitive or a local variable, no program-scope
//! variable is left, only the kernel has `byval` parameters (which it never writes), and every loop is reducible.
//! Floats round in one way only, and a loop that may wait yields.
#![forbid(unsafe_code)]

mod aliasing;
mod approximations;
mod blocks;
mod checks;
mod convergence;
mod conversions;
mod coroutine;
mod division;
mod exchange;
mod float_retry;
mod floats;
mod globals;
mod headroom;
mod inline;
mod lock_step;
mod normalize;
mod optimize;
mod pieces;
pub mod pipeline;
mod products;
mod reroll;
mod select;
mod shuffled;
mod spaces;
mod specialize;
mod unroll;
mod variables;
mod volatile;
mod zeros;

use weft_abi::{Variant, check::Instrumentation};
use weft_import::Primitive;
use weft_ir::pipeline::{Pass, Subject};
use weft_llvm::{Context, ControlFlow, Module, Value};
use weft_optimizations::count;
use weft_portable::{builtins, describe};
use weft_program::Kernel;

pub use self::aliasing::makes_pointer;
pub use self::approximations::{OPAQUE, is_approximate};
pub use self::convergence::{erase_marks, mark as keep_from_threading};
pub use self::floats::{FloatUnit, Fma, expect_flushing};
pub use self::pieces::optimize_in_pieces;
use self::pipeline::Level;
pub use self::unroll::{limit_unrolling, streams_wide_vectors};
pub use self::zeros::keep_signs_of_zeros;

/// What the library and the optimiser may assume of the device and the launch.
#[derive(Clone, Copy, Debug)]
pub struct Assumptions<'a> {
    pub variant: &'a Variant,
    /// For a kernel that neither requires nor assumes another.
    pub sub_group_size: u32,
    pub floats: FloatUnit,
    /// Its code generator takes dot products of bytes.
    pub has_dot: bool,
    pub is_gpu: bool,
}

/// One kernel in a module of its own, as far as the passes have brought it.
pub struct Prepared<'c> {
    pub module: Module<'c>,
    pub kernel: Value<'c>,
    /// Its `uses` and sizes are the kernel's before optimisation.
    pub description: Kernel,
    pub assumptions: Assumptions<'c>,
    /// The source asks some barrier to order more than local memory.
    pub fences_global_memory: bool,
    pub sub_group_size: u32,
    /// It has become a coroutine, since a loop of one work-item may wait for another's.
    pub waits: bool,
    /// The checks that it has been given, if the variant asks for any.
    pub instrumentation: Option<Instrumentation>,
    /// Each program-scope variable, and its offset in their block.
    globals: Vec<(Value<'c>, u64)>,
    may_use_gvn: bool,
}

impl<'c> Prepared<'c> {
    /// docs/compiler.md says what each does.
    pub const PASSES: &'c [Pass<Self>] = &[
        Pass::new("keep-variables", variables::keep).when(Self::has_variables),
        // These give the source its meaning, so they precede all optimisation.
        Pass::new("mark-divisions", checks::mark_divisions).when(Self::is_checked),
        Pass::new("guard-division", division::guard),
        Pass::new("guard-conversions", conversions::guard),
        Pass::new("headroom", headroom::widen_local_arrays).when(Self::is_unchecked),
        Pass::new("limit-restrict", aliasing::limit_restrict),
        Pass::new("copy-byval", normalize::copy_by_value_parameters),
        Pass::fallible("mark-loops", convergence::mark_loops),
        Pass::new("mark-meetings", convergence::mark_meetings),
        Pass::new("share-block-addresses", blocks::share_addresses)
            .when(|this| this.is_unchecked() && !this.assumptions.is_gpu),
        Pass::fallible("use-fast-math", floats::use_fast_math).when(Self::is_unchecked),
        Pass::new("pin-floats", floats::pin),
        Pass::new("hide-operands", approximations::hide_operands).when(Self::approximates),
        Pass::fallible("instrument", checks::instrument).when(Self::is_checked),
        Pass::new("specialize-arguments", specialize::arguments),
        Pass::new("keep-products", products::keep_whole).when(Self::is_optimized_for_cpu),
        Pass::new("relax-volatile", volatile::relax_private_integers).when(Self::is_optimized_for_cpu),
        // The library is simplified already, so this comes before it. It also drops calls that are never made.
        Pass::fallible("simplify", optimize::simplify),
        Pass::fallible("link-builtins", |prepared| builtins::link(&prepared.module)),
        Pass::new("reset-attributes", normalize::reset_attributes),
        Pass::new("pin-floats", floats::pin),
        Pass::new("hide-operands", approximations::hide_operands).when(Self::approximates),
        Pass::new("fence-halves", floats::fence_halves).when(|this| this.assumptions.floats.flushes_halves),
        Pass::new("specialize-queries", specialize::queries),
        Pass::fallible("inline", inline::inline),
        Pass::new("specialize-image-formats", specialize::image_formats),
        Pass::fallible("simplify", optimize::simplify),
        Pass::fallible("reroll-retries", reroll::reroll).when(Self::is_optimized_for_cpu),
        Pass::new("infer-address-spaces", spaces::infer),
        Pass::new("lock-step", lock_step::keep_order).when(Self::is_unchecked),
        Pass::new("restrict-buffers", aliasing::restrict_buffers).when(Self::is_optimized),
        Pass::new("hold-shuffled", shuffled::hold).when(Self::is_optimized_for_cpu),
        Pass::fallible("optimize", optimize::optimize).when(Self::is_optimized),
        Pass::new("erase-holds", |prepared: &mut Self| erase_marks(&prepared.module, Primitive::Hold))
            .when(Self::is_optimized_for_cpu),
        Pass::fallible("float-retries", float_retry::make_additions).when(Self::is_optimized_for_cpu),
        Pass::new("move-globals", globals::move_to_block),
        Pass::fallible("fix-irreducible", normalize::fix_irreducible),
        Pass::fallible("inline-waiting-loops", coroutine::inline_waiting_loops),
        Pass::fallible("coroutine", coroutine::convert),
        Pass::new("erase-meeting-marks", |prepared| erase_marks(&prepared.module, Primitive::Meet)),
    ];

    pub fn level(&self) -> Level {
        Level::new(self.assumptions.variant.effort, self.description.options.opt_disable)
    }

    /// Whether it keeps its variables for a debugger.
    pub fn has_variables(&self) -> bool {
        self.description.options.has_variables() && !self.assumptions.is_gpu
    }

    fn is_optimized(&self) -> bool {
        self.level() > Level::Unoptimized
    }

    fn is_optimized_for_cpu(&self) -> bool {
        self.is_optimized() && !self.assumptions.is_gpu
    }

    fn approximates(&self) -> bool {
        self.assumptions.floats.approximates
    }

    fn is_checked(&self) -> bool {
        !self.is_unchecked()
    }

    fn is_unchecked(&self) -> bool {
        self.assumptions.variant.checks.is_empty()
    }

    /// Keeps one kernel of a program, and runs no pass. `name` is a kernel's, or [`weft_program::INITIALIZER`].
    pub fn select(module: Module<'c>, name: &str, assumptions: Assumptions<'c>) -> Result<Self, String> {
        let (globals, _) = describe::globals_layout(&module);
        let kernel = select::keep_kernel(&module, name, &globals)?;
        let description = describe::kernel(&module, kernel);
        globals::make_opaque(&globals);
        Ok(Self { globals, ..Self::new(module, kernel, description, assumptions) })
    }

    fn new(module: Module<'c>, kernel: Value<'c>, description: Kernel, assumptions: Assumptions<'c>) -> Self {
        Self {
            fences_global_memory: fences_global_memory(&module),
            sub_group_size: description.sub_group_size(assumptions.sub_group_size),
            waits: false,
            instrumentation: None,
            globals: Vec::new(),
            may_use_gvn: true,
            module,
            kernel,
            description,
            assumptions,
        }
    }
}

impl Subject for Prepared<'_> {
    fn verify(&self) -> Result<(), String> {
        self.module.verify()
    }
}

fn fences_global_memory(module: &Module) -> bool {
    const CLK_LOCAL_MEM_FENCE: u64 = 1;
    module.functions().any(|function| match describe::unmangled(&function.name()) {
        "barrier" | "work_group_barrier" | "sub_group_barrier" => {
            function.users().any(|call| call.operand(0).as_integer() != Some(CLK_LOCAL_MEM_FENCE))
        }
        name => name == "wait_group_events",
    })
}

/// Selects a kernel, and runs the target's own `first_passes` and then [`Prepared::PASSES`].
pub fn prepare<'c>(
    context: &'c Context,
    bitcode: &'c [u8],
    name: &str,
    assumptions: Assumptions<'c>,
    first_passes: &[Pass<Prepared<'c>>],
) -> Result<Prepared<'c>, String> {
    let attempt = |may_use_gvn| {
        let module = Module::from_bitcode_lazily(context, bitcode)?;
        let mut prepared = Prepared::select(module, name, assumptions)?;
        prepared.may_use_gvn = may_use_gvn;
        pipeline::run(first_passes, &mut prepared)?;
        pipeline::run(Prepared::PASSES, &mut prepared)?;
        Ok(prepared)
    };
    let (prepared, statistics) = count(|| attempt(true));
    let prepared = prepared?;
    if prepared.level() == Level::Tuned && optimize::has_oversized_integers(&prepared.module) {
        return attempt(false);
    }
    statistics.keep();
    Ok(prepared)
}

/// Prepares a function of the library as if it were a kernel.
pub fn prepare_function<'c>(
    module: Module<'c>,
    name: &str,
    assumptions: Assumptions<'c>,
) -> Result<Prepared<'c>, String> {
    let function = module.function(name).ok_or_else(|| format!("there is no function '{name}'"))?;
    select::keep_reachable(&module, function)?;
    let mut prepared = Prepared::new(module, function, Kernel::default(), assumptions);
    pipeline::run(Prepared::PASSES, &mut prepared)?;
    Ok(prepared)
}
