//! Puts control flow in the canonical form that the analysis needs, much as LLVM's `mergereturn`, `loop-simplify` and
//! `lcssa` do.
//!
//! - There is one return, and edges of one terminator that share a target share their arguments.
//! - A loop has one latch, which only jumps, and dedicated exits, which nothing outside it reaches.
//! - It is in loop-closed SSA form (LCSSA): a value leaves its loop only as an argument. Lanes may leave in different
//!   iterations, and the exit's parameter is where each one's last value is kept.
//!
//! ```text
//! loop(i):                                 loop(i):
//!     j = add i, 1                             j = add i, 1
//!     branch c, loop(j), after       =>        branch c, latch(j), exit(j)
//! after:                                   latch(k): jump loop(k)
//!     store p, j                           exit(last): jump after
//!                                          after: store p, last
//! ```

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use weft_ir::{
    Block, Constant, Edge, Function, Inst, Terminator, Value, ValueDef,
    cfg::{Cfg, Dominators, Loop, Loops},
};

pub fn normalize(function: &mut Function) -> Result<(), String> {
    let cfg = Cfg::new(function);
    let loops = Loops::new(&cfg, &Dominators::new(&cfg));
    if !loops.reducible {
        return Err(format!("function {} has a loop with two entries", function.name));
    }
    merge_returns(function, &cfg);
    add_latches(function, &loops);
    let cfg = Cfg::new(function);
    let loops = Loops::new(&cfg, &Dominators::new(&cfg));
    let mut exits = FxHashMap::default();
    cfg.order.iter().for_each(|&block| split_edges(function, &loops, block, &mut exits));
    if !loops.loops.is_empty() {
        form_lcssa(function);
    }

    Ok(())
}

fn merge_returns(function: &mut Function, cfg: &Cfg) {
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
        function.blocks[exit].terminator_location = function.blocks[block].terminator_location;
    }
}

/// A new block that hands its parameters on to `target`.
fn add_forwarder(function: &mut Function, target: Block) -> Block {
    let block = function.add_block();
    let params = function.blocks[target].params.clone();
    let args = params.iter().map(|&param| function.add_param(block, function.type_of(param))).collect();
    function.blocks[block].terminator = Terminator::Jump(Edge { block: target, args });
    block
}

fn add_latches(function: &mut Function, loops: &Loops) {
    for data in loops.loops.values() {
        let latch = add_forwarder(function, data.header);
        for &from in &data.latches {
            function.blocks[latch].terminator_location = function.blocks[from].terminator_location;
            let edges = function.blocks[from].terminator.edges_mut();
            edges.iter_mut().filter(|edge| edge.block == data.header).for_each(|edge| edge.block = latch);
        }
    }
}

/// Splits the edges that leave a loop, and those whose arguments differ from an earlier edge's to the same target.
/// `exits` holds the dedicated exit through which a loop's own blocks leave it for each target.
fn split_edges(function: &mut Function, loops: &Loops, block: Block, exits: &mut FxHashMap<(Loop, Block), Block>) {
    let mut terminator = std::mem::take(&mut function.blocks[block].terminator);
    let mut first_arguments = FxHashMap::<Block, Vec<Value>>::default();
    let mut splits = FxHashMap::<(Block, Vec<Value>), Block>::default();
    for edge in terminator.edges_mut() {
        let first = first_arguments.entry(edge.block).or_insert_with(|| edge.args.clone());
        if *first != edge.args {
            let between = splits.entry((edge.block, edge.args.clone())).or_insert_with(|| {
                let between = function.add_block();
                function.blocks[between].terminator = Terminator::Jump(edge.clone());
                between
            });
            *edge = Edge::to(*between);
        } else if let Some(exited) = loops.of(block).filter(|&around| !loops.contains(around, edge.block)) {
            edge.block = *exits.entry((exited, edge.block)).or_insert_with(|| add_forwarder(function, edge.block));
        }
    }
    function.blocks[block].terminator = terminator;
}

struct Lcssa<'a> {
    function: &'a mut Function,
    cfg: &'a Cfg,
    dominators: &'a Dominators,
    loops: &'a Loops,
    block_of: SecondaryMap<Inst, Option<Block>>,
    /// The parameter of a block that stands for a value.
    added: FxHashMap<(Value, Block), Value>,
}

fn form_lcssa(function: &mut Function) {
    let cfg = Cfg::new(function);
    let dominators = Dominators::new(&cfg);
    let loops = Loops::new(&cfg, &dominators);
    let mut block_of = SecondaryMap::new();
    for &block in &cfg.order {
        function.blocks[block].insts.iter().for_each(|&inst| block_of[inst] = Some(block));
    }
    let mut lcssa =
        Lcssa { function, cfg: &cfg, dominators: &dominators, loops: &loops, block_of, added: FxHashMap::default() };
    for &block in &cfg.order {
        for inst in lcssa.function.blocks[block].insts.clone() {
            let args = lcssa.function.insts[inst].args.clone();
            lcssa.function.insts[inst].args = args.iter().map(|&arg| lcssa.name_at(arg, block)).collect();
        }
        // Closing may add arguments to this very terminator, so it stays in place meanwhile.
        let uses: Vec<Value> = lcssa.function.blocks[block].terminator.uses().collect();
        let closed: FxHashMap<Value, Value> = uses.iter().map(|&used| (used, lcssa.name_at(used, block))).collect();
        lcssa.function.blocks[block].terminator.map_uses(|used| closed.get(&used).copied().unwrap_or(used));
    }
}

impl Lcssa<'_> {
    /// The name under which `value` may be used in the block `at`.
    fn name_at(&mut self, value: Value, at: Block) -> Value {
        let home = match *self.function.def(value) {
            ValueDef::Constant(_) => None,
            ValueDef::Parameter(block) => Some(block),
            ValueDef::Result(inst) => self.block_of[inst],
        };
        let loops = self.loops;
        let Some(exited) = home.and_then(|home| loops.of(home)).filter(|&around| !loops.contains(around, at)) else {
            return value;
        };
        // The parameter goes in the highest dominator outside the loop.
        let dominators = std::iter::successors(Some(at), |&block| self.dominators.parent(block));
        let top = dominators.take_while(|&block| !loops.contains(exited, block)).last().unwrap_or(at);
        let param = self.added.get(&(value, top)).copied().unwrap_or_else(|| self.add_parameter(value, top));
        self.name_at(param, at)
    }

    fn add_parameter(&mut self, value: Value, block: Block) -> Value {
        let index = self.function.blocks[block].params.len();
        let param = self.function.add_param(block, self.function.type_of(value));
        self.added.insert((value, block), param);
        for &from in &self.cfg.predecessors[block] {
            self.edges(from, block).for_each(|edge| edge.args.push(value));
        }
        for &from in &self.cfg.predecessors[block] {
            let arg = self.name_at(value, from);
            self.edges(from, block).for_each(|edge| edge.args[index] = arg);
        }
        param
    }

    fn edges(&mut self, from: Block, to: Block) -> impl Iterator<Item = &mut Edge> {
        self.function.blocks[from].terminator.edges_mut().iter_mut().filter(move |edge| edge.block == to)
    }
}
