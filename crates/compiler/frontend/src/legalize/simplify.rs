//! Optimises faults away, as drivers do that optimise a program before they check it.
//!
//! ```text
//! int gcd(a, b) { return b ? gcd(b, a % b) : a; }      int gcd(a, b) { while (b) ...; return a; }
//! void f(bool on) { if (on) undefined(); }         =>
//! kernel void k() { f(false); }                        kernel void k() {}
//! ```
//!
//! Each step simplifies the functions that hold a fault. Once that has not helped, it inlines them into their callers,
//! and their small callees into them, since either may know a constant. That also unrolls a recursion of constant depth.

use rustc_hash::FxHashSet;
use weft_llvm::{Module, Value};
use weft_program::Failure;

use super::check::Fault;
use super::transforms::{inline, run_passes};

/// These come before `weft-prepare` guards divisions and marks the loops around barriers, so they only fold constants
/// and drop what is dead.
const FOLDING: &str = "sroa,instsimplify,sccp,dce";
/// The elimination of tail calls sees only a call that a return follows directly.
const FOLDING_RECURSION: &str = "sroa,instsimplify,sccp,dce,simplifycfg,tailcallelim";

/// What inlining may add, in instructions, and the most steps. They bound the time that a failing build loses here.
const GROWTH_LIMIT: usize = 50_000;
const STEP_LIMIT: u32 = 64;
/// A callee that only answers a question, such as whether tracing is on, has fewer instructions.
const SMALL: usize = 100;

#[derive(Default)]
pub struct Simplifier {
    /// By name, since a function may be erased between steps.
    simplified: FxHashSet<String>,
    growth: usize,
    steps: u32,
}

impl Simplifier {
    /// Returns whether it has changed anything.
    pub fn step<'c>(&mut self, module: &Module<'c>, faults: &[Fault<'c>]) -> Result<bool, Failure> {
        self.steps += 1;
        if self.steps > STEP_LIMIT {
            return Ok(false);
        }
        let instructions = faults.iter().flat_map(Fault::instructions);
        let holders: FxHashSet<_> = instructions.map(|instruction| instruction.block().function()).collect();
        let holders: Vec<_> = module.definitions().filter(|function| holders.contains(function)).collect();

        let mut changed: FxHashSet<_> =
            holders.iter().copied().filter(|it| self.simplified.insert(it.name())).collect();
        if changed.is_empty() {
            for &holder in &holders {
                let small_calls = holder.instructions().filter(|call| call.callee().is_some_and(is_small));
                let calls: Vec<_> = holder.users().chain(small_calls).filter(is_inlinable).collect();
                changed.extend(calls.into_iter().filter_map(|call| self.inline(call)));
            }
        }
        for &function in &changed {
            let is_recursive = function.instructions().any(|call| call.callee() == Some(function));
            // A recursion with no way out is better refused than made into a loop.
            let may_end = function.blocks().any(|block| block.successors().nth(1).is_some());
            run_passes(function, if is_recursive && may_end { FOLDING_RECURSION } else { FOLDING });
        }
        module.verify_after("the simplifying of faults").map_err(Failure::new)?;
        Ok(!changed.is_empty())
    }

    /// Returns the caller, if it has changed.
    fn inline<'c>(&mut self, call: Value<'c>) -> Option<Value<'c>> {
        let caller = call.block().function();
        let callee = call.callee()?;
        if self.growth > GROWTH_LIMIT {
            return None;
        }
        self.growth += callee.instructions().count();
        // The inliner would record `restrict` on each access, where it can no longer be dropped for a barrier.
        for index in 0..callee.parameters().count() as u32 {
            callee.drop_attribute(Some(index), "noalias");
        }
        inline(call).then_some(caller)
    }
}

fn is_small(callee: Value<'_>) -> bool {
    callee.is_function() && !callee.is_declaration() && callee.instructions().nth(SMALL).is_none()
}

/// A call of a function other than the one that it is in.
fn is_inlinable(call: &Value<'_>) -> bool {
    call.callee().is_some_and(|callee| callee.is_function() && callee != call.block().function())
}
