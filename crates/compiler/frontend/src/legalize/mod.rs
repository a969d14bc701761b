//! Keeps the promise of a build that succeeds: every kernel can be launched.
//!
//! Clang accepts far more than OpenCL C, and targets take only part of LLVM's IR. `check` finds what lies outside that
//! part. Each such fault is lowered, or optimised away, or else fails the build at its line.
//!
//! ```text
//! y = __builtin_sinf(x);                 y = sin(x);                               lowered
//! if (is_traced) trace(y);       =>                                                optimised away
//! __asm__("nop");                        error: inline assembly is not supported   refused
//! ```
//!
//! A program without a fault is only read.

mod assembly;
mod calls;
mod check;
mod intrinsics;
mod math;
mod memory;
mod ptx;
mod simplify;
mod transforms;

use rustc_hash::FxHashSet;
use weft_llvm::{Builder, Module, Opcode, Value};
use weft_program::{Capabilities, Failure};

pub use self::transforms::{demangle, resolve_aliases};
use self::{check::Fault, simplify::Simplifier};
use crate::executable::{error_at, internalize};

/// As many as clang reports.
const ERROR_LIMIT: usize = 20;

/// The module is internalized, before and after.
pub fn legalize(module: &Module<'_>, capabilities: &Capabilities) -> Result<(), Failure> {
    let takes_ptx = capabilities.takes_ptx();
    calls::keep_own_functions(module);
    let mut faults = lower_faults(module, takes_ptx)?;
    let first_errors = errors(&faults);
    let mut simplifier = Simplifier::default();
    while !faults.is_empty() {
        if !simplifier.step(module, &faults)? {
            return Err(failure(remaining(first_errors, errors(&faults))));
        }
        internalize(module)?;
        faults = lower_faults(module, takes_ptx)?;
    }
    Ok(())
}

/// For an executable's binary, which must load even if an earlier release let a fault into one of its kernels.
pub fn check_linkage(module: &Module<'_>, capabilities: &Capabilities) -> Result<(), Failure> {
    let faults = check::linkage_faults(module, capabilities.takes_ptx());
    if faults.is_empty() { Ok(()) } else { Err(failure(errors(&faults))) }
}

/// Returns the faults that no rule lowers.
fn lower_faults<'c>(module: &Module<'c>, takes_ptx: bool) -> Result<Vec<Fault<'c>>, Failure> {
    let builder = Builder::new(module.context());
    loop {
        let faults = check::faults(module, takes_ptx);
        let mut has_changed = false;
        for fault in &faults {
            has_changed |= lower(module, &builder, fault.site, takes_ptx).is_some();
        }
        if !has_changed {
            return Ok(faults);
        }
        internalize(module)?;
    }
}

/// Replaces the site of a fault, and erases no other. `None` means that no rule applies, and nothing has changed.
fn lower<'c>(module: &Module<'c>, builder: &Builder<'c>, site: Value<'c>, takes_ptx: bool) -> Option<()> {
    if site.is_function() {
        return calls::forget_block_address(site);
    }
    if site.is_variable() {
        return memory::move_to_global(module, builder, site);
    }
    builder.before(site);
    match site.opcode()? {
        Opcode::LLVMAlloca => memory::hoist_alloca(builder, site),
        Opcode::LLVMAtomicRMW => memory::expand_nand(module, builder, site),
        Opcode::LLVMFRem => math::call_builtin(module, builder, site),
        Opcode::LLVMCall if site.calls_assembly() => {
            assembly::remove_empty(builder, site).or_else(|| takes_ptx.then(|| ptx::adopt(module, builder, site))?)
        }
        Opcode::LLVMCall => calls::coerce_arguments(builder, site)
            .or_else(|| intrinsics::expand(module, builder, site))
            .or_else(|| math::call_builtin(module, builder, site)),
        _ => None,
    }
}

/// A fault as the user reads it, which outlives its instruction.
#[derive(Clone)]
struct Error {
    location: Option<weft_llvm::Location>,
    sentence: String,
}

fn errors(faults: &[Fault<'_>]) -> Vec<Error> {
    faults.iter().map(|fault| Error { location: fault.location(), sentence: fault.sentence.clone() }).collect()
}

/// Prefers the first wording of each, which names the functions as they were before any was inlined.
fn remaining(first: Vec<Error>, last: Vec<Error>) -> Vec<Error> {
    let place = |error: &Error| error.location.as_ref().map(ToString::to_string);
    let places: FxHashSet<_> = last.iter().map(place).collect();
    let kept: Vec<_> = first.into_iter().filter(|error| places.contains(&place(error))).collect();
    if kept.is_empty() { last } else { kept }
}

/// Each sentence comes once, at the first place that it is true of.
fn failure(mut errors: Vec<Error>) -> Failure {
    errors.sort_by_key(|error| error.location.as_ref().map(|location| (location.line, location.column)));
    let mut said = FxHashSet::default();
    errors.retain(|error| said.insert(error.sentence.clone()));
    let lines = errors.into_iter().take(ERROR_LIMIT).map(|error| error_at(error.location, error.sentence).log);
    Failure { log: lines.collect() }
}
