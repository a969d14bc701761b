//! Prefetches into the second-level cache for a short loop that strides through a buffer, with one load in flight.
//!
//! ```text
//! for (; i < n; i += step)          for (; i < n; i += step) {
//!     s += a[i];              =>        s += a[i]; prefetch &a[i + 4 * step < n ? i + 4 * step : i];
//!                                   }
//! ```
//!
//! LLVM cannot unroll it, since it does not know the step. A prefetch changes no result and never faults, but one beyond
//! the buffer takes microseconds.

use weft_ir::cfg::Loop;
use weft_llvm::{Assembly, Builder, ControlFlow, IntPredicate, Module, Opcode, Value, space};
use weft_optimizations::Optimization;
use weft_target_gpu::linear::{Form, Forms};

use crate::Lowered;

/// Only on these has a prefetch been seen to ignore an address that is not mapped.
pub const FIRST_SM: u32 = 90;
/// The unit in which the cache is filled.
const SECTOR: i32 = 32;
/// A longer loop hides its loads behind other work.
const SHORT_LOOP: usize = 48;
const ROUNDS_AHEAD: i32 = 4;
const PREFETCH: &str = "prefetch.global.L2 [$0];";

/// A loop that goes on while `counter + step < bound`.
struct Counted<'c> {
    id: Loop,
    counter: Value<'c>,
    start: Form<'c>,
    step: Form<'c>,
    bound: Value<'c>,
}

struct Prefetcher<'a, 'c> {
    module: &'a Module<'c>,
    builder: Builder<'c>,
    flow: &'a ControlFlow<'c>,
    forms: Forms<'a, 'c>,
    /// The axes along which the kernel reads the block's id.
    axes: Vec<usize>,
}

/// The axis of a read of `tid` or `ctaid`.
fn axis(value: Value, register: &str) -> Option<usize> {
    let name = value.callee()?.name();
    let letter = name.strip_prefix("llvm.nvvm.read.ptx.sreg.")?.strip_prefix(register)?;
    [".x", ".y", ".z"].iter().position(|&it| it == letter)
}

fn coefficient<'c>(form: &Form<'c>, is_wanted: impl Fn(Value<'c>) -> bool) -> i32 {
    form.terms.iter().find(|&&(value, _)| is_wanted(value)).map_or(0, |&(_, coefficient)| coefficient)
}

pub fn prefetch(&mut Lowered { ref module, kernel, variant, target, .. }: &mut Lowered) {
    if variant.group.is_none() || variant.large || target.sm < FIRST_SM {
        return;
    }
    let axes = (0..3).filter(|&wanted| kernel.instructions().any(|it| axis(it, "ctaid") == Some(wanted))).collect();
    let flow = &ControlFlow::of(kernel);
    let mut prefetcher =
        Prefetcher { module, builder: Builder::new(module.context()), flow, forms: Forms::new(module), axes };
    for id in flow.loops.loops.keys().filter(|&id| flow.instructions(id).nth(SHORT_LOOP).is_none()) {
        let Some(counted) = prefetcher.counted(id) else { continue };
        let mut streams: Vec<Form> = Vec::new();
        for load in flow.instructions(id).filter(is_plain_load).collect::<Vec<_>>() {
            let address = prefetcher.forms.of(load.operand(0));
            if !streams.iter().any(|known| are_near(known, &address))
                && prefetcher.is_stream(&address, &counted)
                && Optimization::PrefetchRounds.fires()
            {
                prefetcher.emit(load, coefficient(&address, |value| value == counted.counter), &counted);
                streams.push(address);
            }
        }
    }
}

/// Whether one prefetch is likely to serve both addresses.
pub fn are_near<'c>(first: &Form<'c>, second: &Form<'c>) -> bool {
    first.terms == second.terms && first.constant.abs_diff(second.constant) < SECTOR as u32
}

pub fn emit<'c>(module: &Module<'c>, builder: &Builder<'c>, address: Value<'c>) {
    let prefetch = Assembly { text: PREFETCH.into(), constraints: "l".into(), has_effects: true, is_convergent: false };
    builder.call_assembly(&prefetch, module.context().void(), &[address]).touch_no_reachable_memory();
}

pub fn is_prefetch(instruction: Value) -> bool {
    instruction.assembly().is_some_and(|assembly| assembly.text == PREFETCH)
}

pub fn is_plain_load(value: &Value) -> bool {
    value.is(Opcode::LLVMLoad) && !value.is_volatile() && value.operand(0).type_of().space() == Some(space::GLOBAL)
}

impl<'c> Prefetcher<'_, 'c> {
    fn counted(&mut self, id: Loop) -> Option<Counted<'c>> {
        let flow = self.flow;
        let &[latch] = flow.latches(id) else { return None };
        let test = flow.block(latch).terminator().operand(0);
        let repeats_if_true = flow.block(latch).successors().next() == Some(flow.block(flow.header(id)));
        let is_less = || matches!(test.integer_predicate(), IntPredicate::LLVMIntULT | IntPredicate::LLVMIntSLT);
        if !repeats_if_true || !test.is(Opcode::LLVMICmp) || !is_less() {
            return None;
        }
        let [next, bound] = [0, 1].map(|at| test.operand(at));
        let next = self.forms.of(next);
        let is_counter = |value: &Value<'c>| value.is(Opcode::LLVMPHI) && flow.block_of(*value) == flow.header(id);
        let counter = next.terms.iter().map(|&(value, _)| value).find(is_counter)?;
        let (start, _) = counter.incoming().find(|&(_, from)| flow.id(from) != latch)?;
        let step = self.forms.add(next, -1, &Form::of_leaf(counter));
        let is_fixed = |value: Value<'c>| value.type_of().bits() >= Some(32) && !flow.is_inside(id, value);
        let is_counted = is_fixed(bound) && step.terms.iter().all(|&(value, _)| is_fixed(value));
        (is_counted && counter.type_of().bits() >= Some(32)).then(|| Counted {
            id,
            counter,
            start: self.forms.of(start),
            step,
            bound,
        })
    }

    /// Whether a warp reads neighbouring bytes, and each block and round others. Data that is shared is in a cache.
    fn is_stream(&mut self, address: &Form<'c>, counted: &Counted<'c>) -> bool {
        let scale = coefficient(address, |value| value == counted.counter);
        let start = self.forms.add(address.clone(), scale, &counted.start);
        let along = |register, at| coefficient(&start, |value| axis(value, register) == Some(at));
        let is_affine =
            address.terms.iter().all(|&(it, _)| it == counted.counter || !self.flow.is_inside(counted.id, it));
        let is_far = !counted.step.terms.is_empty() || counted.step.constant >= SECTOR;
        let is_own = self.axes.iter().all(|&at| along("ctaid", at) != 0);
        scale > 0 && is_affine && is_far && is_own && (1..=SECTOR).contains(&along("tid", 0))
    }

    /// `scale` is the bytes by which the address goes on as the counter does by 1.
    fn emit(&self, load: Value<'c>, scale: i32, Counted { counter, step, bound, .. }: &Counted<'c>) {
        let Self { module, builder, .. } = self;
        let context = module.context();
        let int = context.integer(32);
        let low = |value| builder.cast(Opcode::LLVMTrunc, value, int);
        let times = |value, factor: i32| builder.binary(Opcode::LLVMMul, low(value), int.constant(factor as u64));
        builder.after(load);
        let step = step.terms.iter().fold(int.constant(step.constant as u64), |sum, &(value, coefficient)| {
            builder.binary(Opcode::LLVMAdd, times(value, coefficient), sum)
        });
        let lead = times(step, ROUNDS_AHEAD);
        let left = builder.binary(Opcode::LLVMSub, low(*bound), low(*counter));
        let is_reached = builder.compare(IntPredicate::LLVMIntSLT, lead, left);
        let bytes = builder.select(is_reached, times(lead, scale), int.zero());
        let address = builder.element_pointer(context.integer(8), load.operand(0), &[bytes], false);
        emit(module, builder, address);
    }
}
