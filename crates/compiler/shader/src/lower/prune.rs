//! Removes what lowering made and nothing uses, such as idle lanes and arguments, to spare the driver's time.

use cranelift_entity::SecondaryMap;
use weft_ir::{Function, Inst, Value, ValueDef};

pub fn prune(function: &mut Function) {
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
