//! Makes one region into a function, and calls that in its place.

use rustc_hash::{FxHashMap, FxHashSet};
use weft_ir::cfg::{Cfg, Dominators};
use weft_ir::{Block, Constant, Edge, Function, FunctionId, Op, Terminator, Type, Value, ValueDef};

/// Of the number of the exit that a region took.
const EXIT_TYPE: Type = Type::I32;

/// Its function takes the first block's parameters and then the inputs. It returns the number of the exit that it took,
/// the outputs, and the arguments for each exit in turn.
pub struct Region<'a> {
    blocks: &'a [Block],
    /// The values from outside that it uses.
    inputs: Vec<Value>,
    /// Its values that are used outside.
    pub outputs: Vec<Value>,
    /// The blocks outside that it leads to.
    exits: Vec<Block>,
}

/// In the order of their first appearance.
fn distinct<T: Copy + Eq + std::hash::Hash>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut seen = FxHashSet::default();
    items.filter(|&item| seen.insert(item)).collect()
}

impl<'a> Region<'a> {
    pub fn new(function: &Function, blocks: &'a [Block], escaping: &FxHashSet<Value>) -> Self {
        let definitions = || blocks.iter().flat_map(|&block| function.defined_in(block));
        let defined: FxHashSet<Value> = definitions().collect();
        let used = blocks.iter().flat_map(|&block| function.used_in(block));
        let inputs = distinct(used.filter(|&used| !defined.contains(&used) && !function.is_constant(used)));
        let outputs = definitions().filter(|value| escaping.contains(value)).collect();
        let inside: FxHashSet<Block> = blocks.iter().copied().collect();
        let edges = blocks.iter().flat_map(|&block| function.blocks[block].terminator.edges());
        let exits = distinct(edges.map(|edge| edge.block).filter(|target| !inside.contains(target)));
        Self { blocks, inputs, outputs, exits }
    }

    pub fn to_function(&self, source: &Function, name: String) -> Function {
        let mut copy = Copier {
            source,
            function: Function::new(name),
            values: FxHashMap::default(),
            blocks: FxHashMap::default(),
        };
        let first_params = source.types_of(&source.blocks[self.blocks[0]].params);
        let args = first_params.into_iter().map(|ty| copy.function.add_param(Function::ENTRY, ty)).collect();
        for &input in &self.inputs {
            copy.values.insert(input, copy.function.add_param(Function::ENTRY, source.type_of(input)));
        }
        self.blocks.iter().chain(&self.exits).for_each(|&block| copy.declare(block));
        copy.function.blocks[Function::ENTRY].terminator =
            Terminator::Jump(Edge { block: copy.blocks[&self.blocks[0]], args });
        self.blocks.iter().for_each(|&block| copy.fill(block));
        self.add_returns(&mut copy);
        copy.function
    }

    /// An output whose definition does not dominate an exit is never used after that exit.
    fn add_returns(&self, copy: &mut Copier) {
        let function = &mut copy.function;
        let exits: Vec<Block> = self.exits.iter().map(|exit| copy.blocks[exit]).collect();
        let outputs = self.outputs.iter().map(|output| copy.values[output]);
        let exit_params = exits.iter().flat_map(|&exit| &function.blocks[exit].params).copied();
        let results: Vec<Value> = outputs.chain(exit_params).collect();
        function.returns = [vec![EXIT_TYPE], function.types_of(&results)].concat();

        let dominators = Dominators::new(&Cfg::new(function));
        let mut homes = FxHashMap::default();
        for block in function.blocks.keys() {
            homes.extend(function.defined_in(block).map(|value| (value, block)));
        }
        for (number, exit) in (0..).zip(exits) {
            let mut values = vec![function.int(EXIT_TYPE, number)];
            for &result in &results {
                let is_defined = dominators.dominates(homes[&result], exit);
                values.push(if is_defined {
                    result
                } else {
                    function.constant(function.type_of(result), Constant::Undefined)
                });
            }
            function.blocks[exit].terminator = Terminator::Return(values.into());
        }
    }

    /// Makes the first block hold only the call. Returns what stands for each output.
    pub fn replace_by_call(&self, function: &mut Function, callee: FunctionId, returns: &[Type]) -> Vec<Value> {
        let block = self.blocks[0];
        // The old parameters may be outputs, whose uses are about to be renamed.
        let old_params = std::mem::take(&mut function.blocks[block].params);
        let mut args: Vec<Value> =
            old_params.iter().map(|&old| function.add_param(block, function.type_of(old))).collect();
        args.extend(&self.inputs);
        function.blocks[block].insts.clear();
        let results =
            function.append(block, Op::Call(callee), &args, returns, function.blocks[block].terminator_location);

        let mut rest = results[1..].iter().copied();
        let outputs = rest.by_ref().take(self.outputs.len()).collect();
        let edge = |&exit: &Block| Edge {
            block: exit,
            args: rest.by_ref().take(function.blocks[exit].params.len()).collect(),
        };
        let edges: Vec<Edge> = self.exits.iter().map(edge).collect();
        let cases = (0..edges.len() as u64 - 1).collect();
        function.blocks[block].terminator = Terminator::Switch { value: results[0], cases, edges };
        outputs
    }
}

/// Copies blocks into another function.
struct Copier<'a> {
    source: &'a Function,
    function: Function,
    values: FxHashMap<Value, Value>,
    blocks: FxHashMap<Block, Block>,
}

impl Copier<'_> {
    /// Adds an empty block with the same parameters. Those that are inputs, as a loop's header outside may have, keep
    /// that meaning.
    fn declare(&mut self, block: Block) {
        let copy = self.function.add_block();
        self.blocks.insert(block, copy);
        self.function.blocks[copy].cold = self.source.blocks[block].cold;
        for &param in &self.source.blocks[block].params {
            let copied = self.function.add_param(copy, self.source.type_of(param));
            self.values.entry(param).or_insert(copied);
        }
    }

    fn value(&mut self, value: Value) -> Value {
        match self.source.def(value) {
            ValueDef::Constant(constant) => self.function.constant(self.source.type_of(value), constant.clone()),
            _ => self.values[&value],
        }
    }

    fn fill(&mut self, block: Block) {
        let source = self.source;
        let copy = self.blocks[&block];
        for inst in source.insts_in(block) {
            let args: Vec<Value> = inst.args.iter().map(|&arg| self.value(arg)).collect();
            let results =
                self.function.append(copy, inst.op.clone(), &args, &source.types_of(&inst.results), inst.location);
            self.values.extend(inst.results.iter().copied().zip(results));
        }
        let mut terminator = source.blocks[block].terminator.clone();
        terminator.map_uses(|used| self.value(used));
        terminator.edges_mut().iter_mut().for_each(|edge| edge.block = self.blocks[&edge.block]);
        self.function.blocks[copy].terminator = terminator;
        self.function.blocks[copy].terminator_location = source.blocks[block].terminator_location;
    }
}
