//! Chooses the functions to inline.

use rustc_hash::FxHashMap;
use weft_abi::Effort;
use weft_llvm::{Module, Opcode, Value, space};
use weft_optimizations::Optimization;

use super::Primitive;

/// A function of at most this many instructions costs little more than its call.
const SMALL: usize = 40;

/// The instructions that the extra copies of one function may add.
const fn growth_limit(effort: Effort) -> usize {
    match effort {
        Effort::Quick => 1500,
        Effort::Tuned => 8000,
    }
}

#[derive(Clone, Copy, Default)]
struct Summary {
    /// Instructions, with those of the callees that are inlined.
    size: usize,
    /// It reaches something that only the kernel may hold.
    needs_kernel: bool,
    inlined: bool,
}

struct Chooser<'c> {
    effort: Option<Effort>,
    known: FxHashMap<Value<'c>, Summary>,
}

/// Marks functions `alwaysinline`. Without an effort, only those that must be.
pub fn choose<'c>(module: &Module<'c>, kernel: Value<'c>, effort: Option<Effort>) {
    let mut chooser = Chooser { effort, known: FxHashMap::default() };
    for variable in module.variables() {
        if matches!(variable.type_of().space(), Some(space::LOCAL | space::GLOBAL)) {
            chooser.note_users(variable);
        }
    }
    let holders: Vec<_> = chooser.known.drain().map(|(function, _)| function).collect();
    for function in module.functions().filter(|&function| function != kernel && !function.is_declaration()) {
        let (wanted, unwanted) = match chooser.summary(function, &holders).inlined {
            true => ("alwaysinline", "noinline"),
            false => ("noinline", "alwaysinline"),
        };
        function.remove_attribute(unwanted);
        function.add_attribute(wanted);
    }
}

impl<'c> Chooser<'c> {
    /// Enters each function that names this constant.
    fn note_users(&mut self, constant: Value<'c>) {
        for user in constant.users() {
            if user.opcode().is_some() {
                self.known.entry(user.block().function()).or_default();
            } else if !user.is_variable() {
                self.note_users(user);
            }
        }
    }

    fn summary(&mut self, function: Value<'c>, holders: &[Value<'c>]) -> Summary {
        if let Some(&known) = self.known.get(&function) {
            return known;
        }
        let mut summary = Summary { needs_kernel: holders.contains(&function), ..Summary::default() };
        if function.is_declaration() {
            summary.needs_kernel = Primitive::named(&function.name()).is_some_and(Primitive::needs_kernel);
            self.known.insert(function, summary);
            return summary;
        }
        // The front end refuses recursion, but a damaged binary must not overflow the stack.
        self.known.insert(function, summary);
        for instruction in function.instructions() {
            let callee = instruction.callee().filter(|callee| callee.is_function());
            let inner = callee.map(|callee| self.summary(callee, holders)).unwrap_or_default();
            let is_free = matches!(instruction.opcode(), Some(Opcode::LLVMPHI | Opcode::LLVMRet));
            summary.size = summary.size.saturating_add(if inner.inlined { inner.size } else { usize::from(!is_free) });
            summary.needs_kernel |= inner.needs_kernel;
        }
        let growth = summary.size.saturating_mul(function.users().count().saturating_sub(1));
        let worthwhile = self.effort.is_some_and(|effort| summary.size <= SMALL || growth <= growth_limit(effort));
        summary.inlined = summary.needs_kernel
            || function.has_attribute("alwaysinline")
            || (worthwhile && !function.has_attribute("noinline") && Optimization::Inline.fires());
        self.known.insert(function, summary);
        summary
    }
}
