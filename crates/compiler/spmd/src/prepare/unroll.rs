//! Unrolls loops in which each work-item walks a row of its own.
//!
//! One iteration of such a loop is a gather. Several together read a short vector for each lane, and transpose.
//!
//! ```text
//! do {                              while (n - k >= 8) {
//!     s += a[id * n + k];     =>        s += a[id * n + k]; ...; s += a[id * n + k + 7];
//! } while (++k < n);                    k += 8;
//!                                   }
//!                                   the loop as it was, for the remainder
//! ```

use weft_ir::{BinaryOp, Block, Builder, Edge, Function, Op, Predicate, Terminator, Value};
use weft_optimizations::Optimization;

use super::{
    Prepared,
    induction::{Certainty, Count, DEPTH, RotatedLoop, advance},
};
use crate::{analysis::Analysis, widen::pattern::AccessGroup};

/// The bytes that a lane should read in one unrolled iteration.
const ROW_BYTES: i64 = 32;
const LARGEST_FACTOR: i64 = 16;
/// In instructions, after unrolling.
const LARGEST_BODY: usize = 1200;

/// A loop of one block, with its latch.
pub struct CountedLoop<'a> {
    pub body: RotatedLoop<'a>,
    pub factor: u32,
    count: Count,
}

fn single_block_loop(prepared: &Prepared, header: Block) -> Option<RotatedLoop<'_>> {
    RotatedLoop::at(prepared, header).filter(RotatedLoop::is_single_block)
}

/// The size of the largest element, if the loop only streams through rows, in iterations that do not depend on each
/// other. LLVM can run such a loop across lanes within one work-item.
pub fn streamed_size(prepared: &Prepared, header: Block) -> Option<i64> {
    let body = single_block_loop(prepared, header)?;
    let function = &prepared.function;
    let data = &function.blocks[header];
    let mut largest = 0;
    for &inst in data.insts.iter().filter(|&&inst| !function.insts[inst].op.is_pure()) {
        let access = AccessGroup::starting(function, &[inst])?;
        let step = body.step(function.insts[inst].args[0], Certainty::Guess, DEPTH)?;
        let is_invariant_load = step == 0 && !access.stores;
        if access.volatile || access.element.is_vector() || step != access.size() && !is_invariant_load {
            return None;
        }
        largest = largest.max(step);
    }
    let compared = &function.defining_inst(body.condition())?.args;
    let only_counts =
        data.params.iter().chain(compared).all(|&value| body.step(value, Certainty::Guess, DEPTH).is_some());
    (largest > 0 && only_counts).then_some(largest)
}

/// The loop at this header, if it counts and reads rows.
pub fn find<'a>(prepared: &'a Prepared, analysis: &Analysis, header: Block) -> Option<CountedLoop<'a>> {
    let Prepared { function, lanes, .. } = prepared;
    let body = single_block_loop(prepared, header)?;
    let insts = &function.blocks[header].insts;
    // The bytes by which a load moves along its row.
    let row_step = |&inst| {
        let access = AccessGroup::starting(function, &[inst]).filter(|access| !access.stores && !access.volatile)?;
        let shape = analysis.shape(function, access.base);
        let is_gather = !shape.is_uniform_in_part(*lanes) && !access.is_contiguous(shape, *lanes);
        let bytes = body.step(access.base, Certainty::Guess, DEPTH)?.checked_abs()?;
        (is_gather && (1..=ROW_BYTES / 2).contains(&bytes)).then_some(bytes)
    };
    let least_step = insts.iter().filter_map(row_step).min()?;
    let factor = (ROW_BYTES / least_step).min(LARGEST_FACTOR).min((LARGEST_BODY / insts.len()) as i64);

    let count = body.count()?;
    let is_convergent = function.insts_in(header).any(|inst| matches!(inst.op, Op::Barrier | Op::SubGroup(_)));
    if factor < 2 || is_convergent || !Optimization::UnrollRows.fires() {
        return None;
    }
    let factor = 1 << factor.ilog2();
    Some(CountedLoop { body, factor, count })
}

/// Whether a whole unrolled iteration is left. All but the last of its copies' tests pass if the first does and the
/// bound is far enough.
fn has_whole_iteration(out: &mut Builder, counted: &CountedLoop) -> Value {
    let CountedLoop { count, factor, .. } = *counted;
    let (first_passes, distance) = count.distance(out, count.counter);
    let is_far = out.compare_immediate(Predicate::Ugt, distance, count.step.abs() * i64::from(factor - 2));
    out.binary(BinaryOp::And, first_passes, is_far)
}

/// The header comes to choose between the unrolled body and the epilogue, a copy of the loop. Returns the epilogue.
pub fn unroll(function: &mut Function, counted: &CountedLoop) -> Block {
    let body = &counted.body;
    let RotatedLoop { header, staying_edge, .. } = *body;
    let params = &function.blocks[header].params;
    let mut out = Builder::new(function.clone());
    let unrolled = out.function.add_block();
    let (epilogue, epilogue_params) = out.add_block(&function.types_of(params));

    out.block = header;
    out.location = function.blocks[header].terminator_location;
    out.function.blocks[header].insts.clear();
    let is_whole = has_whole_iteration(&mut out, counted);
    out.terminate(Terminator::Branch(is_whole, [Edge::to(unrolled), Edge { block: epilogue, args: params.clone() }]));

    out.block = epilogue;
    let mut terminator = body.copy(&mut out, &epilogue_params);
    terminator.edges_mut()[staying_edge].block = epilogue;
    out.terminate(terminator);

    out.block = unrolled;
    let mut current = params.clone();
    for copies in 1..=counted.factor {
        let terminator = body.copy(&mut out, &current);
        // Counting from the header's own parameters keeps the constants easy to see.
        let next = |(&param, &next): (&Value, &Value)| match body.basic_step(param) {
            Some(step) => advance(&mut out, param, step.wrapping_mul(copies.into())),
            None => next,
        };
        current = params.iter().zip(&terminator.edges()[staying_edge].args).map(next).collect();
        // Only the last copy's stays.
        out.terminate(terminator);
    }
    *function = out.function;
    epilogue
}
