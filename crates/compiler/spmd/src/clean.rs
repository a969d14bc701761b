//! Removes what other passes leave behind: trivial block parameters, common subexpressions and dead code.
//!
//! ```text
//!     a = add x, 1                  a = add x, 1
//!     b = add x, 1                  jump next
//!     c = mul x, x            =>  next:
//!     jump next(b)                  store p, a
//! next(d):
//!     store p, d
//! ```

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use weft_ir::{
    Block, Function, Op, SubGroupOp, Type, Value, ValueDef, Values,
    cfg::{Cfg, Dominators},
};

type Replacements = SecondaryMap<Value, Option<Value>>;

fn resolve(replaced: &Replacements, mut value: Value) -> Value {
    while let Some(other) = replaced[value] {
        value = other;
    }
    value
}

pub fn clean(function: &mut Function) {
    let cfg = Cfg::new(function);
    let mut replaced = Replacements::new();
    while replace_trivial_parameters(function, &cfg, &mut replaced) {}
    eliminate_common_subexpressions(function, &cfg, &mut replaced);
    eliminate_dead_code(function, &cfg);
}

/// What the edges into a block pass for its parameter at `index`.
pub fn incoming<'a>(
    function: &'a Function,
    cfg: &'a Cfg,
    block: Block,
    index: usize,
) -> impl Iterator<Item = Value> + 'a {
    let edges = cfg.predecessors[block].iter().flat_map(|&from| function.blocks[from].terminator.edges());
    edges.filter(move |edge| edge.block == block).map(move |edge| edge.args[index])
}

/// A parameter is trivial if all its arguments are one value, or itself. Returns whether it found any.
fn replace_trivial_parameters(function: &Function, cfg: &Cfg, replaced: &mut Replacements) -> bool {
    let mut changed = false;
    for &block in &cfg.order[1..] {
        for (index, &param) in function.blocks[block].params.iter().enumerate() {
            let sources = incoming(function, cfg, block, index).map(|arg| resolve(replaced, arg));
            let mut others = sources.filter(|&source| source != param);
            if replaced[param].is_none()
                && let Some(only) = others.next()
                && others.all(|other| other == only)
            {
                drop(others);
                replaced[param] = Some(only);
                changed = true;
            }
        }
    }
    changed
}

fn eliminate_common_subexpressions(function: &mut Function, cfg: &Cfg, replaced: &mut Replacements) {
    let dominators = Dominators::new(cfg);
    // In a preorder walk, an entry that does not dominate the current block never dominates a later one.
    let mut known = FxHashMap::<(Op, Values, Type), (Value, Block)>::default();
    let mut stack = vec![Function::ENTRY];
    while let Some(block) = stack.pop() {
        stack.extend(dominators.children(block));
        for index in 0..function.blocks[block].insts.len() {
            let inst = function.blocks[block].insts[index];
            function.insts[inst].args.iter_mut().for_each(|arg| *arg = resolve(replaced, *arg));
            let inst = &function.insts[inst];
            let is_shuffle = inst.op == Op::SubGroup(SubGroupOp::Shuffle);
            if let [result] = inst.results[..]
                && (inst.op.is_pure() || is_shuffle)
            {
                let key = (inst.op.clone(), inst.args.clone(), function.type_of(result));
                let (earlier, earlier_block) = known.entry(key).or_insert((result, block));
                // A shuffle depends on the lanes that run it, which are known to be the same only within a block.
                let is_available =
                    if is_shuffle { *earlier_block == block } else { dominators.dominates(*earlier_block, block) };
                if !is_available {
                    *earlier = result;
                    *earlier_block = block;
                } else if *earlier != result {
                    replaced[result] = Some(*earlier);
                }
            }
        }
        let insts = &function.insts;
        function.blocks[block].insts.retain(|&inst| insts[inst].results.iter().all(|&it| replaced[it].is_none()));
        function.blocks[block].terminator.map_uses(|value| resolve(replaced, value));
    }
}

fn eliminate_dead_code(function: &mut Function, cfg: &Cfg) {
    let mut live = SecondaryMap::<Value, bool>::new();
    let mut index_of = SecondaryMap::<Value, u32>::new();
    let mut work = function.params().to_vec();
    for &block in &cfg.order {
        let data = &function.blocks[block];
        (0..).zip(&data.params).for_each(|(index, &param)| index_of[param] = index);
        work.extend(function.insts_in(block).filter(|inst| inst.op.has_effect()).flat_map(|inst| &inst.args));
        work.extend(data.terminator.operands());
    }
    while let Some(value) = work.pop() {
        if !std::mem::replace(&mut live[value], true) {
            match *function.def(value) {
                ValueDef::Result(inst) => work.extend(&function.insts[inst].args),
                ValueDef::Parameter(block) => work.extend(incoming(function, cfg, block, index_of[value] as usize)),
                ValueDef::Constant(_) => {}
            }
        }
    }
    for &block in &cfg.order {
        let mut terminator = std::mem::take(&mut function.blocks[block].terminator);
        for edge in terminator.edges_mut() {
            let mut params = function.blocks[edge.block].params.iter();
            edge.args.retain(|_| params.next().is_some_and(|&param| live[param]));
        }
        function.blocks[block].terminator = terminator;
    }
    for &block in &cfg.order {
        let insts = &function.insts;
        let data = &mut function.blocks[block];
        data.params.retain(|&param| live[param]);
        data.insts.retain(|&inst| insts[inst].op.has_effect() || insts[inst].results.iter().any(|&value| live[value]));
    }
}
