//! Keeps the values that shuffles read from being sunk into branches.
//!
//! A shuffle in a branch may name a work-item that has not taken it. The specification leaves the result undefined, but a GPU
//! has the value in that work-item's register, if it was computed before the branch. LLVM would move the computation to its
//! only use, so it gets another for as long as LLVM's passes run.
//!
//! ```text
//! x = list[id];                                 x = list[id]; hold(x);
//! if (is_wanted)                          =>    if (is_wanted)
//!     sum += sub_group_broadcast(x, 0);             sum += sub_group_broadcast(x, 0);
//! ```

use rustc_hash::FxHashSet;
use weft_import::Primitive;
use weft_ir::SubGroupOp;
use weft_llvm::{Builder, Opcode, Value};

use crate::Prepared;

pub fn hold(Prepared { module, kernel, .. }: &mut Prepared) {
    let builder = Builder::new(module.context());
    let mut types = Vec::new();
    for value in computed_elsewhere(*kernel) {
        let ty = value.type_of();
        if !types.contains(&ty) {
            types.push(ty);
        }
        let number = types.iter().take_while(|&&known| known != ty).count();
        let signature = module.context().void().function(&[ty]);
        let hold = Primitive::Hold.declare(module, &format!("__weft_hold_{number}"), signature);
        builder.after(value);
        builder.call(hold, &[value]);
    }
}

/// The instructions of other blocks from which each shuffle's own block computes its value.
fn computed_elsewhere(kernel: Value) -> Vec<Value> {
    let is_shuffle = |instruction: &Value| Primitive::SubGroup(SubGroupOp::Shuffle).is_called_by(*instruction);
    let mut uses: Vec<_> =
        kernel.instructions().filter(is_shuffle).map(|call| (call.operand(0), call.block())).collect();
    let mut seen = FxHashSet::default();
    let mut found = Vec::new();
    while let Some((value, block)) = uses.pop() {
        let can_be_sunk = !matches!(value.opcode(), None | Some(Opcode::LLVMPHI | Opcode::LLVMAlloca));
        if !can_be_sunk || !seen.insert((value, block)) {
            continue;
        }
        if value.block() != block {
            found.push(value);
        } else if value.accessed_address().is_none() {
            uses.extend(value.operands().map(|operand| (operand, block)));
        }
    }
    found
}
