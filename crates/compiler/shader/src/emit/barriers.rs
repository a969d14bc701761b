//! Finds the barriers that must order global memory, which costs more on some GPUs.
//!
//! Programs often pass global data across a barrier that names only local memory, since most drivers let them.
//!
//! ```text
//! store global; barrier; store local; barrier       only the first must
//! ```

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use weft_ir::{Block, Function, Inst, InstData, Op, Space};

use crate::Request;

fn may_write_global(function: &Function, inst: &InstData) -> bool {
    match inst.op {
        Op::Store(_) | Op::Atomic(..) => function.type_of(inst.args[0]).space() == Some(Space::Global),
        Op::Call(_) => true,
        _ => false,
    }
}

/// All if the source asks for any. Otherwise those that a global write can come before, with no barrier between, unless the GPU
/// needs no word for that.
pub fn global_barriers(function: &Function, request: &Request) -> FxHashSet<Inst> {
    let asked = request.fences_global_memory;
    let mut found = FxHashSet::default();
    if !asked && request.features.barriers_order_all {
        return found;
    }
    let mut visited = SecondaryMap::<Block, [bool; 2]>::new();
    let mut pending = vec![(Function::ENTRY, false)];
    while let Some((block, mut written)) = pending.pop() {
        if std::mem::replace(&mut visited[block][usize::from(written)], true) {
            continue;
        }
        for &inst in &function.blocks[block].insts {
            let data = &function.insts[inst];
            if data.op == Op::Barrier && (written || asked) {
                found.insert(inst);
            }
            written = data.op != Op::Barrier && (written || may_write_global(function, data));
        }
        pending.extend(function.blocks[block].terminator.edges().iter().map(|edge| (edge.block, written)));
    }
    found
}
