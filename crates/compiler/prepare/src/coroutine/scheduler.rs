//! The loop around a coroutine, which chooses the work-items that run next.
//!
//! Each work-item runs until it is suspended. Then the group votes: all that only yielded are resumed, or else the
//! barrier opens, or else the kernel ends. Between two votes, a sub-group whose work-items wait to reconverge resumes
//! those in its lowest state, which brings them together again after a branch.
//!
//! ```text
//! do {
//!     do {
//!         if (runs) switch (state) { ... }
//!         lowest = sub_group_reduce_min(state);
//!         runs = state == lowest;
//!     } while (reason(lowest) == RECONVERGE);
//!     weakest = work_group_reduce_min(reason(state));
//!     runs = reason(state) == weakest;
//! } while (weakest != END);
//! ```

use weft_import::Primitive;
use weft_ir::{ReduceOp, SubGroupOp};
use weft_llvm::{AtomicOperation, AtomicOrdering, Builder, IntPredicate, Module, Opcode, Type, Value, space};

use super::split::{Coroutine, END, REASON_MASK, Reason, WORD_ALIGNMENT};
use crate::convergence;

/// The words of local memory that votes use in rotation: one is counted while the last is read and the next is
/// cleared. So a vote needs only one barrier.
const TALLIES: u64 = 3;

pub fn build<'c>(module: &Module<'c>, kernel: Value<'c>, coroutine: Coroutine<'c>) {
    let word = module.context().integer(32);
    let tallies = module.add_variable(word.array(TALLIES), space::LOCAL, WORD_ALIGNMENT);
    tallies.set_initializer(word.array(TALLIES).poison());
    let builder = Builder::new(module.context());
    Scheduler { module, builder, kernel, word, tallies, coroutine }.build();
}

struct Scheduler<'m, 'c> {
    module: &'m Module<'c>,
    builder: Builder<'c>,
    kernel: Value<'c>,
    word: Type<'c>,
    tallies: Value<'c>,
    coroutine: Coroutine<'c>,
}

impl<'c> Scheduler<'_, 'c> {
    fn build(&self) {
        let Self { builder, coroutine, .. } = self;
        let boolean = self.module.context().integer(1);
        // Sub-groups resume different numbers of times between two votes, so that is a loop of its own, with no barrier.
        let [group_loop, sub_group_loop, dispatch, vote, end] = [(); 5].map(|()| builder.add_block(self.kernel));
        builder.at_entry(self.kernel);
        let runs = builder.allocate(boolean, 1);
        let tally_index = builder.allocate(self.word, WORD_ALIGNMENT);
        builder.store(tally_index, self.number(0), WORD_ALIGNMENT);
        self.clear_tally(self.number(0));
        self.barrier();

        builder.at_end(coroutine.start);
        let is_alive = builder.compare(IntPredicate::LLVMIntNE, self.state(), self.number(END));
        builder.store(runs, is_alive, 1);
        builder.jump(group_loop);
        builder.at_end(group_loop);
        builder.jump(sub_group_loop);

        builder.at_end(sub_group_loop);
        builder.store(coroutine.spins, self.number(0), WORD_ALIGNMENT);
        let is_resumed = builder.load(boolean, runs, 1);
        builder.branch(is_resumed, dispatch, coroutine.suspended);
        builder.at_end(dispatch);
        builder.switch(self.state(), &coroutine.resume_points, coroutine.suspended);

        builder.at_end(coroutine.suspended);
        if coroutine.reconverges {
            let lowest = self.lowest_state();
            builder.store(runs, self.equal(self.state(), lowest), 1);
            let reconverges = self.equal(self.reason_of(lowest), self.reason(Reason::Reconverge));
            builder.branch(reconverges, sub_group_loop, vote);
        } else {
            builder.jump(vote);
        }

        builder.at_end(vote);
        let reason = self.reason_of(self.state());
        let weakest = self.vote(reason, tally_index);
        builder.store(runs, self.equal(reason, weakest), 1);
        let all_have_ended = self.equal(weakest, self.reason(Reason::End));
        builder.branch(all_have_ended, end, group_loop);
        builder.at_end(end);
        builder.ret(None);
        for block in [group_loop, sub_group_loop, coroutine.suspended] {
            convergence::mark(self.module, block);
        }
    }

    fn number(&self, value: u64) -> Value<'c> {
        self.word.constant(value)
    }

    fn reason(&self, reason: Reason) -> Value<'c> {
        self.number(reason as u64)
    }

    fn equal(&self, a: Value<'c>, b: Value<'c>) -> Value<'c> {
        self.builder.compare(IntPredicate::LLVMIntEQ, a, b)
    }

    fn state(&self) -> Value<'c> {
        self.builder.load(self.word, self.coroutine.state, WORD_ALIGNMENT)
    }

    fn reason_of(&self, state: Value<'c>) -> Value<'c> {
        self.builder.binary(Opcode::LLVMAnd, state, self.number(REASON_MASK))
    }

    /// In the sub-group. Nobody waits for a work-item that is at a barrier.
    fn lowest_state(&self) -> Value<'c> {
        let state = self.state();
        let is_held =
            self.builder.compare(IntPredicate::LLVMIntUGE, self.reason_of(state), self.reason(Reason::Barrier));
        let counted = self.builder.select(is_held, self.number(END), state);
        let minimum = Primitive::SubGroup(SubGroupOp::Reduce(ReduceOp::UMin));
        let minimum = minimum.declare(self.module, "__weft_reduce_umin_i32", self.word.function(&[self.word]));
        self.builder.call(minimum, &[counted])
    }

    /// The weakest reason in the group. A work-item that still waits to reconverge is behind one that yielded.
    fn vote(&self, reason: Value<'c>, tally_index: Value<'c>) -> Value<'c> {
        let builder = &self.builder;
        let ballot = builder.intrinsic(self.module, "llvm.umax", &[self.word], &[reason, self.reason(Reason::Yield)]);
        let index = builder.load(self.word, tally_index, WORD_ALIGNMENT);
        let successor = builder.binary(Opcode::LLVMAdd, index, self.number(1));
        let wraps = self.equal(successor, self.number(TALLIES));
        let next_index = builder.select(wraps, self.number(0), successor);
        builder.store(tally_index, next_index, WORD_ALIGNMENT);
        let minimum = AtomicOperation::LLVMAtomicRMWBinOpUMin;
        builder.atomic(minimum, self.tally(index), ballot, AtomicOrdering::LLVMAtomicOrderingMonotonic);
        self.clear_tally(next_index);
        self.barrier();
        builder.load(self.word, self.tally(index), WORD_ALIGNMENT)
    }

    fn tally(&self, index: Value<'c>) -> Value<'c> {
        self.builder.element_pointer(self.word, self.tallies, &[index], true)
    }

    fn clear_tally(&self, index: Value<'c>) {
        self.builder.store(self.tally(index), self.reason(Reason::End), WORD_ALIGNMENT);
    }

    fn barrier(&self) {
        let signature = self.module.context().void().function(&[]);
        let barrier = Primitive::Barrier.declare(self.module, "__weft_barrier", signature);
        self.builder.call(barrier, &[]);
    }
}
