//! Puts control flow in the form that the analysis needs.
//!
//! There is one return. Edges of one terminator that share a target share their arguments. A loop has one latch, which
//! only jumps; its exits lead to blocks that nothing else reaches; and values leave it only as arguments.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use weft_ir::{
    Block, Constant, Edge, Function, Inst, Terminator, Value, ValueDef,
    cfg::{Cfg, Dominators, Loop, Loops},
};

use crate::verify::verify;

pub fn normalize(function: &mut Function) -> Result<(), String> {
    let cfg = Cfg::new(function);
    let loops = Loops::new(&cfg, &Dominators::new(&cfg));
    if !loops.reducible {
        return Err(format!("function {} has a loop with two entries", function.name));
    }
    join_returns(function, &cfg);
    add_latches(function, &loops);
    let cfg = Cfg::new(function);
    let loops = Loops::new(&cfg, &Dominators::new(&cfg));
    let mut exits = FxHashMap::default();
    cfg.order.iter().for_each(|&block| split_edges(function, &loops, block, &mut exits));
    if !loops.loops.is_empty() {
        close_loops(function);
    }
    verify("normalize", function);
    Ok(())
}

fn join_returns(function: &mut Function, cfg: &Cfg) {
    let exit = function.add_block();
    let types = function.returns.clone();
    let results = types.iter().map(|&ty| function.add_param(exit, ty)).collect();
    function.blocks[exit].terminator = Terminator::Return(results);
    for &block in &cfg.order {
        let args = match &function.blocks[block].terminator {
            Terminator::Return(values) => values.to_vec(),
            Terminator::Unreachable => types.iter().map(|&ty| function.constant(ty, Constant::Undefined)).collect(),
            _ => continue,
        };
        function.blocks[block].terminator = Terminator::Jump(Edge { block: exit, args });
    }
}

/// A new block that hands its parameters on to `target`.
fn add_forwarder(function: &mut Function, target: Block) -> Block {
    let (block, params) = (function.add_block(), function.blocks[target].params.clone());
    let args = params.iter().map(|&param| function.add_param(block, function.type_of(param))).collect();
    function.blocks[block].terminator = Terminator::Jump(Edge { block: target, args });
    block
}

fn add_latches(function: &mut Function, loops: &Loops) {
    for data in loops.loops.values() {
        let latch = add_forwarder(function, data.header);
        for &from in &data.latches {
            let edges = function.blocks[from].terminator.edges_mut();
            edges.iter_mut().filter(|edge| edge.block == data.header).for_each(|edge| edge.block = latch);
        }
    }
}

/// `exits` holds the block through which a loop's own blocks leave it for each target.
fn split_edges(function: &mut Function, loops: &Loops, block: Block, exits: &mut FxHashMap<(Loop, Block), Block>) {
    let mut terminator = std::mem::take(&mut function.blocks[block].terminator);
    let mut first_arguments = FxHashMap::<Block, Vec<Value>>::default();
    let mut made = FxHashMap::<(Block, Vec<Value>), Block>::default();
    for edge in terminator.edges_mut() {
        if *first_arguments.entry(edge.block).or_insert_with(|| edge.args.clone()) != edge.args {
            *edge = Edge::to(*made.entry((edge.block, edge.args.clone())).or_insert_with(|| {
                let between = function.add_block();
                function.blocks[between].terminator = Terminator::Jump(edge.clone());
                between
            }));
        } else if let Some(left) = loops.of(block).filter(|&around| !loops.contains(around, edge.block)) {
            edge.block = *exits.entry((left, edge.block)).or_insert_with(|| add_forwarder(function, edge.block));
        }
    }
    function.blocks[block].terminator = terminator;
}

struct Closer<'a> {
    function: &'a mut Function,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    loops: &'a Loops,
    home: SecondaryMap<Inst, Option<Block>>,
    made: FxHashMap<(Value, Block), Value>,
}

fn close_loops(function: &mut Function) {
    let cfg = Cfg::new(function);
    let dominators = Dominators::new(&cfg);
    let loops = Loops::new(&cfg, &dominators);
    let mut home = SecondaryMap::new();
    for &block in &cfg.order {
        function.blocks[block].insts.iter().for_each(|&inst| home[inst] = Some(block));
    }
    let mut closer =
        Closer { function, cfg: &cfg, dominators: &dominators, loops: &loops, home, made: FxHashMap::default() };
    for &block in &cfg.order {
        for inst in closer.function.blocks[block].insts.clone() {
            let args = closer.function.insts[inst].args.clone();
            closer.function.insts[inst].args = args.iter().map(|&arg| closer.reach(arg, block)).collect();
        }
        // Closing may add arguments to this very terminator, so it stays in place meanwhile.
        let uses: Vec<Value> = closer.function.blocks[block].terminator.uses().collect();
        let closed: FxHashMap<Value, Value> = uses.iter().map(|&used| (used, closer.reach(used, block))).collect();
        closer.function.blocks[block].terminator.map_uses(|used| closed.get(&used).copied().unwrap_or(used));
    }
}

impl Closer<'_> {
    /// The name under which `value` may be used in the block `at`.
    fn reach(&mut self, value: Value, at: Block) -> Value {
        let home = match *self.function.def(value) {
            ValueDef::Constant(_) => None,
            ValueDef::Parameter(block) => Some(block),
            ValueDef::Result(inst) => self.home[inst],
        };
        let loops = self.loops;
        let Some(left) = home.and_then(|home| loops.of(home)).filter(|&around| !loops.contains(around, at)) else {
            return value;
        };
        let chain = std::iter::successors(Some(at), |&block| self.dominators.parent(block));
        let top = chain.take_while(|&block| !loops.contains(left, block)).last().unwrap_or(at);
        let param = self.made.get(&(value, top)).copied().unwrap_or_else(|| self.add_parameter(value, top));
        self.reach(param, at)
    }

    fn add_parameter(&mut self, value: Value, block: Block) -> Value {
        let index = self.function.blocks[block].params.len();
        let param = self.function.add_param(block, self.function.type_of(value));
        self.made.insert((value, block), param);
        for &from in &self.cfg.predecessors[block] {
            self.edges(from, block).for_each(|edge| edge.args.push(value));
        }
        for &from in &self.cfg.predecessors[block] {
            let arg = self.reach(value, from);
            self.edges(from, block).for_each(|edge| edge.args[index] = arg);
        }
        param
    }

    fn edges(&mut self, from: Block, to: Block) -> impl Iterator<Item = &mut Edge> {
        self.function.blocks[from].terminator.edges_mut().iter_mut().filter(move |edge| edge.block == to)
    }
}
