//! Replaces instructions, one at a time, inside a function.

use cranelift_entity::SecondaryMap;
use weft_ir::{Builder, Function, InstData, Value, Values, cfg::Cfg};

/// Shows `visit` each instruction, after those that it uses. It may build other code, with new blocks too, and return
/// values for the results; `None` keeps the instruction.
pub fn rewrite(function: Function, mut visit: impl FnMut(&mut Builder, &InstData) -> Option<Values>) -> Function {
    let order = Cfg::new(&function).order;
    let mut out = Builder::new(function);
    let mut replaced = SecondaryMap::<Value, Option<Value>>::new();
    for block in order {
        out.block = block;
        let insts = std::mem::take(&mut out.function.blocks[block].insts);
        let mut terminator = std::mem::take(&mut out.function.blocks[block].terminator);
        for inst in insts {
            out.function.insts[inst].args.iter_mut().for_each(|arg| *arg = replaced[*arg].unwrap_or(*arg));
            let data = out.function.insts[inst].clone();
            out.location = data.location;
            match visit(&mut out, &data) {
                Some(values) => data.results.iter().zip(values).for_each(|(&old, new)| replaced[old] = Some(new)),
                None => out.function.blocks[out.block].insts.push(inst),
            }
        }
        terminator.map_uses(|value| replaced[value].unwrap_or(value));
        out.terminate(terminator);
    }
    out.function
}

/// The replacement for an instruction with one result.
pub fn one(value: Value) -> Option<Values> {
    Some([value].into_iter().collect())
}

/// The instructions of the reachable blocks, each after those that it uses.
pub fn instructions(function: &Function) -> impl Iterator<Item = &InstData> {
    let order = Cfg::new(function).order;
    order.into_iter().flat_map(|block| &function.blocks[block].insts).map(|&inst| &function.insts[inst])
}
