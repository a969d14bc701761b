//! Compiles checks into a kernel. docs/checker.md describes the whole.
//!
//! The checks are plain code, which goes into LLVM's IR before anything is optimised. So LLVM can remove a check only
//! by proving that it passes, and what it hoists or speculates has been checked where the source has it.
//!
//! The program's functions are inlined into the kernel, and each access gets a [`marks`] call, which keeps it while
//! variables move to registers. Then each pointer is traced to its [`origin`], and its mark becomes a [`guard`], the
//! upkeep of a [`shadow`], and for [`races`] a call of the driver. After optimisation, [`fast_path`] gives the
//! vectorizer code without guards for the steps in which no check fails.
#![forbid(unsafe_code)]

mod access;
mod conflicts;
mod copies;
mod emitter;
mod fast_path;
mod guard;
mod image;
mod inline;
mod marks;
mod objects;
mod origin;
mod provenance;
mod races;
mod shadow;
mod variables;

use weft_abi::check::{Check, Checks, Instrumentation};
use weft_llvm::{Module, Value};
use weft_program::Argument;

use self::access::{Access, Marked};
use self::emitter::Emitter;
pub use self::fast_path::lower;
pub use self::marks::{mark_divisions, mark_program};
use self::origin::{Origin, Origins};
use self::provenance::Provenance;
use self::variables::Reach;

/// A kernel that [`mark_program`] has seen, with its built-ins linked.
#[derive(Clone, Copy)]
pub struct Request<'a, 'c> {
    pub module: &'a Module<'c>,
    pub kernel: Value<'c>,
    pub arguments: &'a [Argument],
    pub checks: Checks,
    /// As [`weft_abi::Variant::separate_buffers`].
    pub separate_buffers: bool,
}

pub fn instrument(request: Request) -> Result<Instrumentation, String> {
    inline::inline_program(request);
    let accesses = access::mark_all(request);
    let mut emitter = Emitter::new(request, &accesses);
    marks::lower_divisions(&mut emitter);
    guard::check_indices(&mut emitter, &accesses);
    request.module.run_passes("function(sroa)", None)?;
    while free_pointer_variables(&mut emitter, &accesses) {
        request.module.run_passes("function(sroa)", None)?;
    }
    // The library's atomic functions have a branch for each ordering.
    request.module.run_passes("function(instsimplify,simplifycfg)", None)?;

    let marked = access::marked(request.kernel, &accesses);
    let mut origins = Origins::new(request);
    let plan = conflicts::analyse(request, &marked, &mut origins);
    races::lower_synchronization(&mut emitter, &plan);
    if request.checks.has(Check::Bounds) {
        image::check_all(&mut emitter);
    }
    let mut provenance = Provenance::new(&emitter, origins);
    copies::lower(&mut emitter, &mut provenance);
    lower_accesses(&mut emitter, &mut provenance, &marked, &plan);
    Ok(emitter.finish())
}

/// Lowers the marks of the private variables that hold pointers, and whose accesses are all in sight. Those can then go
/// to registers, where their pointers can be traced. Returns whether there were any.
fn free_pointer_variables<'c>(emitter: &mut Emitter<'_, 'c>, accesses: &[Access]) -> bool {
    let request = emitter.request;
    let mut origins = Origins::new(request);
    let mut verdicts = rustc_hash::FxHashMap::default();
    let mut marked = access::marked(request.kernel, accesses);
    marked.retain(|marked| match origins.of(marked.pointer())[..] {
        [Origin::Private(variable)] => *verdicts.entry(variable).or_insert_with(|| {
            variable.allocated_type().may_hold_pointer() && variables::reach(variable) == Reach::Direct
        }),
        _ => false,
    });
    let mut provenance = Provenance::new(emitter, origins);
    lower_accesses(emitter, &mut provenance, &marked, &conflicts::Plan::default());
    !marked.is_empty()
}

fn lower_accesses<'c>(
    emitter: &mut Emitter<'_, 'c>,
    provenance: &mut Provenance<'_, 'c>,
    marked: &[Marked<'_, 'c>],
    plan: &conflicts::Plan<'c>,
) {
    // From the last to the first, so that splitting a block moves few instructions.
    for marked in marked.iter().rev() {
        let Some(place) = provenance.place(emitter, marked.pointer()) else {
            marked.mark.replace_with(marked.pointer());
            continue;
        };
        emitter.builder.before(marked.mark);
        let is_bad = guard::check(emitter, marked, &place);
        shadow::maintain(emitter, marked, &place, is_bad);
        let numbers = provenance.numbers(emitter, marked.pointer());
        races::observe(emitter, marked, &place, plan, &numbers);
        guard::divert(emitter, marked, is_bad);
    }
}
