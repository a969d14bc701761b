//! Dead code elimination. Lowering makes every lane and reads every argument, and the GPU's driver is spared the rest.
//!
//! ```text
//! x = add a, 1; y = add b, 1; store p, x    =>    x = add a, 1; store p, x
//! ```

use cranelift_entity::SecondaryMap;
use weft_ir::{Function, Inst, Value, ValueDef};

pub fn eliminate(function: &mut Function) {
    let mut needed = SecondaryMap::<Inst, bool>::new();
    let mut pending: Vec<Value> = function.blocks.values().flat_map(|block| block.terminator.uses()).collect();
    for (inst, data) in function.insts.iter().filter(|(_, data)| data.op.has_effect()) {
        needed[inst] = true;
        pending.extend(&data.args);
    }
    while let Some(value) = pending.pop() {
        if let ValueDef::Result(inst) = *function.def(value)
            && !std::mem::replace(&mut needed[inst], true)
        {
            pending.extend(&function.insts[inst].args);
        }
    }
    function.blocks.values_mut().for_each(|block| block.insts.retain(|&inst| needed[inst]));
}
