//! Lets the work-items of a group wait for each other, though they share a thread or run in lock-step.
//!
//! From its first waiting loop on, the kernel is cut into pieces, and each work-item keeps the number of its next
//! piece. It runs until it comes to a [stop](super::stops). Then the group votes: all that only gave way go on, or else
//! the barrier opens, or else the kernel ends.
//!
//! ```text
//! while (atomic_xchg(lock, 1));        for (piece = SPIN; vote(piece) != END;)
//! *count += 1;                    =>       if (piece == SPIN && !atomic_xchg(lock, 1)) {
//! atomic_xchg(lock, 0);                        *count += 1; atomic_xchg(lock, 0); piece = END;
//!                                          }
//! ```
//!
//! Between two votes, a sub-group whose work-items have stopped before its own operations runs its lowest piece, which
//! brings them together again after a branch.

use weft_ir::{ReduceOp, SubGroupOp};
use weft_llvm::{AtomicOperation, AtomicOrdering, Block, Builder, IntPredicate, Module, Opcode, Value, space};

use super::stops::{self, END, Pieces, Stop};
use super::{Primitive, convergence};

/// The words of local memory that votes use in turn: one is counted while the last is read and the next is cleared. So
/// a vote needs only one barrier.
const BALLOT_BOXES: u64 = 3;

/// `waiting` are the headers of the loops that must give way, and `meetings` the calls that work-items may come to in
/// different rounds.
pub fn take_turns<'c>(
    module: &Module<'c>,
    kernel: Value<'c>,
    waiting: &[Block<'c>],
    meetings: &[Value<'c>],
) -> Result<(), String> {
    hoist_invariants(module, kernel);
    let pieces = stops::cut(module, kernel, waiting, meetings)?;
    let builder = Builder::new(module.context());
    let word = module.context().integer(32);
    let boxes = module.add_variable(word.array(BALLOT_BOXES), space::LOCAL, 4);
    boxes.set_initializer(word.array(BALLOT_BOXES).poison());
    Scheduler { module, builder, kernel, boxes, pieces }.build();
    module.run_passes("function(sroa,instsimplify,adce)", None)
}

/// Moves integers and addresses that follow from ids and arguments to the entry. They would otherwise be kept from
/// turn to turn, as values of which nothing is known.
fn hoist_invariants<'c>(module: &Module<'c>, kernel: Value<'c>) {
    use Opcode::*;
    let shape = super::shape::Shape::of(kernel);
    let entry = shape.blocks[0];
    let builder = Builder::new(module.context());
    builder.before(entry.terminator());
    for &block in &shape.cfg.order[1..] {
        for instruction in shape.block(block).instructions().collect::<Vec<_>>() {
            let is_arithmetic = matches!(
                instruction.opcode(),
                Some(LLVMAdd | LLVMSub | LLVMMul | LLVMShl | LLVMLShr | LLVMAShr | LLVMAnd | LLVMOr | LLVMXor)
                    | Some(LLVMTrunc | LLVMZExt | LLVMSExt | LLVMICmp | LLVMGetElementPtr | LLVMAddrSpaceCast)
            );
            let is_query = matches!(Primitive::called_by(instruction), Some(Primitive::Query(_)));
            let is_ready = |operand: Value| operand.opcode().is_none() || operand.block() == entry;
            if (is_arithmetic || is_query) && instruction.operands().all(is_ready) {
                builder.take(instruction);
            }
        }
    }
}

struct Scheduler<'m, 'c> {
    module: &'m Module<'c>,
    builder: Builder<'c>,
    kernel: Value<'c>,
    boxes: Value<'c>,
    pieces: Pieces<'c>,
}

impl<'c> Scheduler<'_, 'c> {
    fn build(&self) {
        let (builder, pieces, context) = (&self.builder, &self.pieces, self.module.context());
        // Sub-groups make different numbers of turns in a round, so those are a loop of their own, with no barrier.
        let [round, turn, dispatch, vote, end] = [(); 5].map(|()| builder.add_block(self.kernel));
        builder.at_entry(self.kernel);
        let runs = builder.allocate(context.integer(1), 1);
        let current_box = builder.allocate(context.integer(32), 4);
        builder.store(current_box, self.number(0), 4);
        self.clear_box(self.number(0));
        self.barrier();

        builder.at_end(pieces.start);
        builder.store(runs, builder.compare(IntPredicate::LLVMIntNE, self.own_piece(), self.number(END)), 1);
        builder.jump(round);
        builder.at_end(round);
        builder.jump(turn);

        builder.at_end(turn);
        builder.store(pieces.spins, self.number(0), 4);
        builder.branch(builder.load(context.integer(1), runs, 1), dispatch, pieces.stopped);
        builder.at_end(dispatch);
        builder.switch(self.own_piece(), &pieces.starts, pieces.stopped);

        builder.at_end(pieces.stopped);
        if pieces.gathers {
            let lowest = self.lowest_piece();
            builder.store(runs, self.equal(self.own_piece(), lowest), 1);
            builder.branch(self.equal(self.stop_of(lowest), self.number(Stop::Gather as u64)), turn, vote);
        } else {
            builder.jump(vote);
        }

        builder.at_end(vote);
        let stop = self.stop_of(self.own_piece());
        let weakest = self.vote(stop, current_box);
        builder.store(runs, self.equal(stop, weakest), 1);
        builder.branch(self.equal(weakest, self.number(Stop::End as u64)), end, round);
        builder.at_end(end);
        builder.leave(None);
        [round, turn, pieces.stopped].into_iter().for_each(|block| convergence::mark(self.module, block));
    }

    fn number(&self, value: u64) -> Value<'c> {
        self.module.context().integer(32).constant(value)
    }

    fn equal(&self, a: Value<'c>, b: Value<'c>) -> Value<'c> {
        self.builder.compare(IntPredicate::LLVMIntEQ, a, b)
    }

    fn own_piece(&self) -> Value<'c> {
        self.builder.load(self.module.context().integer(32), self.pieces.next, 4)
    }

    fn stop_of(&self, piece: Value<'c>) -> Value<'c> {
        self.builder.binary(Opcode::LLVMAnd, piece, self.number(Stop::End as u64))
    }

    /// In the sub-group. Nobody waits for a work-item that is at a barrier.
    fn lowest_piece(&self) -> Value<'c> {
        let (builder, own) = (&self.builder, self.own_piece());
        let is_held = builder.compare(IntPredicate::LLVMIntUGE, self.stop_of(own), self.number(Stop::Barrier as u64));
        let counted = builder.select(is_held, self.number(END), own);
        let least = Primitive::SubGroup(SubGroupOp::Reduce(ReduceOp::UMin));
        let least = least.declare(self.module, "__weft_reduce_umin_i32", own.type_of().function(&[own.type_of()]));
        builder.call(least, &[counted])
    }

    /// The weakest stop in the group. A work-item that still waits to gather is behind one that gave way.
    fn vote(&self, stop: Value<'c>, current_box: Value<'c>) -> Value<'c> {
        let (builder, word) = (&self.builder, stop.type_of());
        let ballot = builder.intrinsic(self.module, "llvm.umax", &[word], &[stop, self.number(Stop::GiveWay as u64)]);
        let index = builder.load(word, current_box, 4);
        let following = builder.binary(Opcode::LLVMAdd, index, self.number(1));
        let following = builder.select(self.equal(following, self.number(BALLOT_BOXES)), self.number(0), following);
        builder.store(current_box, following, 4);
        let least = AtomicOperation::LLVMAtomicRMWBinOpUMin;
        builder.atomic(least, self.ballot_box(index), ballot, AtomicOrdering::LLVMAtomicOrderingMonotonic);
        self.clear_box(following);
        self.barrier();
        builder.load(word, self.ballot_box(index), 4)
    }

    fn ballot_box(&self, index: Value<'c>) -> Value<'c> {
        self.builder.address(index.type_of(), self.boxes, &[index], true)
    }

    fn clear_box(&self, index: Value<'c>) {
        self.builder.store(self.ballot_box(index), self.number(Stop::End as u64), 4);
    }

    fn barrier(&self) {
        let signature = self.module.context().void().function(&[]);
        self.builder.call(Primitive::Barrier.declare(self.module, "__weft_barrier", signature), &[]);
    }
}
