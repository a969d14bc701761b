//! Inlines the functions that must be in the kernel, and those that are small or seldom called.
//!
//! ```text
//! int id() { return get_global_id(0); }          void large(int i) { ... }
//! void large(int i) { ... }                =>    kernel k() { large(get_global_id(0)); ...; large(0); }
//! kernel k() { large(id()); ...; large(0); }
//! ```

use rustc_hash::{FxHashMap, FxHashSet};
use weft_import::Primitive;
use weft_llvm::{Opcode, Value, space};
use weft_optimizations::Optimization;

use crate::{Level, Prepared};

/// A function of at most this many instructions costs little more than its call.
const SMALL: usize = 40;

/// The instructions that the extra copies of one function may add, in quick and in tuned code.
const QUICK_GROWTH: usize = 1500;
const TUNED_GROWTH: usize = 8000;

#[derive(Clone, Copy, Default)]
struct Decision {
    /// Instructions, with those of the callees that are inlined.
    size: usize,
    /// It reaches something that only the kernel may hold.
    needs_kernel: bool,
    inlined: bool,
}

struct Inliner<'c> {
    level: Level,
    /// The functions that name a local or a program-scope variable.
    variable_users: FxHashSet<Value<'c>>,
    /// `None` while a function's callees are being decided.
    decisions: FxHashMap<Value<'c>, Option<Decision>>,
    recursive: Option<Value<'c>>,
}

pub fn inline(prepared: &mut Prepared) -> Result<(), String> {
    let module = &prepared.module;
    let mut inliner = Inliner {
        level: prepared.level(),
        variable_users: FxHashSet::default(),
        decisions: FxHashMap::default(),
        recursive: None,
    };
    for variable in module.variables() {
        if matches!(variable.type_of().space(), Some(space::LOCAL | space::GLOBAL)) {
            inliner.note_users(variable);
        }
    }
    for function in module.definitions().filter(|&function| function != prepared.kernel) {
        if inliner.decide(function).inlined {
            function.remove_attribute("noinline");
            function.add_attribute("alwaysinline");
        } else {
            function.remove_attribute("alwaysinline");
            function.add_attribute("noinline");
        }
    }
    // The front end refuses recursion, but a damaged binary may have it.
    if let Some(function) = inliner.recursive {
        return Err(format!("'{}' calls itself", function.name()));
    }
    module.inline_marked(prepared.kernel);
    Ok(())
}

impl<'c> Inliner<'c> {
    fn note_users(&mut self, constant: Value<'c>) {
        for user in constant.users() {
            if user.opcode().is_some() {
                self.variable_users.insert(user.block().function());
            } else if !user.is_variable() {
                self.note_users(user);
            }
        }
    }

    /// Decides on its callees first.
    fn decide(&mut self, function: Value<'c>) -> Decision {
        if let Some(&known) = self.decisions.get(&function) {
            if known.is_none() {
                self.recursive = Some(function);
            }
            return known.unwrap_or_default();
        }
        let mut decision = Decision { needs_kernel: self.variable_users.contains(&function), ..Decision::default() };
        if function.is_declaration() {
            decision.needs_kernel = Primitive::named(&function.name()).is_some_and(Primitive::needs_kernel);
            self.decisions.insert(function, Some(decision));
            return decision;
        }
        self.decisions.insert(function, None);
        for instruction in function.instructions() {
            let callee = instruction.callee().filter(|callee| callee.is_function());
            let of_callee = callee.map(|callee| self.decide(callee)).unwrap_or_default();
            let size = match instruction.opcode() {
                _ if of_callee.inlined => of_callee.size,
                Some(Opcode::LLVMPHI | Opcode::LLVMRet) => 0,
                _ => 1,
            };
            decision.size = decision.size.saturating_add(size);
            decision.needs_kernel |= of_callee.needs_kernel;
            // A call is not convergent, and what PTX does may be.
            decision.needs_kernel |= instruction.calls_assembly();
        }
        let is_forced = decision.needs_kernel || function.has_attribute("alwaysinline");
        decision.inlined = is_forced || self.is_worthwhile(function, decision.size) && Optimization::Inline.fires();
        self.decisions.insert(function, Some(decision));
        decision
    }

    fn is_worthwhile(&self, function: Value<'c>, size: usize) -> bool {
        let growth_limit = match self.level {
            Level::Unoptimized => return false,
            Level::Quick => QUICK_GROWTH,
            Level::Tuned => TUNED_GROWTH,
        };
        let extra_copies = function.users().count().saturating_sub(1);
        !function.has_attribute("noinline") && (size <= SMALL || size.saturating_mul(extra_copies) <= growth_limit)
    }
}
