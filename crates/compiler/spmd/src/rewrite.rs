//! Walks a function, and replaces its instructions one at a time.

use cranelift_entity::SecondaryMap;
use weft_ir::{Access, Builder, Function, InstData, Op, Type, Value, Values, cfg::Cfg};

/// Shows `visit` each instruction, after those that it uses. It may build other code, with new blocks too, and return
/// values for the results; `None` keeps the instruction.
pub fn rewrite(function: &mut Function, mut visit: impl FnMut(&mut Builder, &InstData) -> Option<Values>) {
    let order = Cfg::new(function).order;
    let mut out = Builder::new(std::mem::replace(function, Function::new("")));
    let mut replaced = SecondaryMap::<Value, Option<Value>>::new();
    for block in order {
        out.block = block;
        let insts = std::mem::take(&mut out.function.blocks[block].insts);
        let mut terminator = std::mem::take(&mut out.function.blocks[block].terminator);
        let terminator_location = out.function.blocks[block].terminator_location;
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
        out.location = terminator_location;
        out.terminate(terminator);
    }
    *function = out.function;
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

/// The type that a load or a store moves, and how.
pub fn accessed(function: &Function, inst: &InstData) -> Option<(Type, Access)> {
    match inst.op {
        Op::Load(access) => Some((function.type_of(inst.results[0]), access)),
        Op::Store(access) => Some((function.type_of(inst.args[1]), access)),
        _ => None,
    }
}
