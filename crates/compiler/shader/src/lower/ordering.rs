//! Sequential consistency, from the acquire and release that Vulkan has.
//!
//! Two read-modify-write operations on one object that both acquire and release always synchronise, in one direction
//! or the other. So every sequentially consistent access becomes such an operation, and a fence becomes one on a word
//! that all fences share (Lahav, Giannarakis and Vafeiadis, *Taming Release-Acquire Consistency*, POPL 2016).
//!
//! ```text
//! v = atomic load seq_cst p          v = atomic or acq_rel p, 0
//! atomic store seq_cst p, v          atomic xchg acq_rel p, v
//! fence seq_cst                      fence acq_rel; atomic add relaxed word, 1; fence acq_rel
//! ```

use weft_abi::vulkan::Field;
use weft_ir::{AtomicOp, BinaryOp, Module, Op, Ordering, Type, Values};

use super::function::Lowerer;
use crate::provenance::Origins;

/// Which sequentially consistent operations a module has.
#[derive(Clone, Copy)]
pub(super) struct SeqCstUses {
    accesses: bool,
    fences: bool,
}

impl SeqCstUses {
    pub(super) fn of(module: &Module) -> Self {
        let operations = || module.functions.values().flat_map(|function| function.insts.values()).map(|inst| &inst.op);
        Self {
            accesses: operations().any(|op| matches!(op, Op::Atomic(_, Ordering::SeqCst))),
            fences: operations().any(|op| *op == Op::Fence(Ordering::SeqCst)),
        }
    }
}

impl Lowerer<'_, '_> {
    pub(super) fn fence(&mut self, ordering: Ordering) -> Values {
        if ordering == Ordering::SeqCst {
            self.fence(Ordering::AcqRel);
            let constants = self.field(Field::Constants);
            let offset = self.context.fence_word();
            let address = self.builder.immediate(BinaryOp::Add, constants, offset as i64);
            self.dispatch_on_binding(address, Origins::CONSTANTS, &[], |this, address| {
                let operands = [this.element(address, 4), this.builder.int(Type::I32, 1)];
                this.builder.value(Op::Atomic(AtomicOp::Add, Ordering::Relaxed), &operands, Type::I32);
                Values::new()
            });
            return self.fence(Ordering::AcqRel);
        }
        self.builder.emit(Op::Fence(ordering), &[], &[])
    }

    /// The operation and the ordering that stand for these. A load becomes an `or` that still lacks its 0.
    pub(super) fn without_total_order(&mut self, op: AtomicOp, ordering: Ordering) -> (AtomicOp, Ordering) {
        let SeqCstUses { accesses, fences } = self.context.seq_cst_uses;
        // Even a weaker store would break the chain from one read-modify-write to the next.
        let op = if op == AtomicOp::Store && accesses { AtomicOp::Exchange } else { op };
        if ordering != Ordering::SeqCst {
            return (op, ordering);
        }
        // A fence orders weaker accesses against this one, and knows of it only through the shared word.
        if fences {
            self.fence(Ordering::SeqCst);
        }
        (if op == AtomicOp::Load { AtomicOp::Or } else { op }, Ordering::AcqRel)
    }
}
