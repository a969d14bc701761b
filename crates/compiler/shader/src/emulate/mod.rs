//! The passes that stand in for what a GPU lacks. Each takes a lowered module and leaves one, so it also serves the
//! code that lowering makes up. Here is the walk that they share.

pub mod alignment;
pub mod int64;
pub mod narrow;

use cranelift_entity::SecondaryMap;
use weft_ir::cfg::Cfg;
use weft_ir::{Block, Builder, Constant, Edge, Function, InstData, Module, Terminator, Type, Value, ValueDef, Values};

/// An instruction of the old function, with its arguments in the new one.
struct Operation<'a> {
    inst: &'a InstData,
    /// The parts of each argument.
    args: Vec<Values>,
    /// The old types of the arguments.
    from: Vec<Type>,
    /// The old type of the first result.
    to: Option<Type>,
}

trait Emulation {
    /// The type of the parts that hold a value of this type, lowest first, and their number.
    fn parts(&self, ty: Type) -> (Type, u32) {
        (ty, 1)
    }

    /// The parts of its results. `None` if the same operation on the parts gives them.
    fn rewrite(&self, builder: &mut Builder, operation: &Operation) -> Option<Values>;

    /// What a switch tests in place of a value with these parts. It may change the cases to suit.
    fn selector(&self, _builder: &mut Builder, parts: &[Value], _cases: &mut [u64]) -> Value {
        parts[0]
    }
}

fn apply(emulation: &impl Emulation, module: &mut Module) {
    for function in module.functions.values_mut() {
        *function = Rewriter::new(emulation, function).run();
    }
}

struct Rewriter<'a, E> {
    emulation: &'a E,
    source: &'a Function,
    builder: Builder,
    parts: SecondaryMap<Value, Values>,
    blocks: SecondaryMap<Block, Option<Block>>,
}

impl<'a, E: Emulation> Rewriter<'a, E> {
    fn new(emulation: &'a E, source: &'a Function) -> Self {
        let mut function = Function::new(&source.name);
        function.slots = source.slots.clone();
        Self {
            emulation,
            source,
            builder: Builder::new(function),
            parts: SecondaryMap::new(),
            blocks: SecondaryMap::new(),
        }
    }

    fn run(mut self) -> Function {
        let source = self.source;
        self.builder.function.returns = self.part_types(&source.returns);
        let order = Cfg::new(source).order;
        for &block in &order {
            let new = if block == Function::ENTRY { block } else { self.builder.function.add_block() };
            self.blocks[block] = Some(new);
            let params = &source.blocks[block].params;
            let types = self.part_types(&source.types_of(params));
            let parts: Values = types.into_iter().map(|ty| self.builder.function.add_param(new, ty)).collect();
            self.define(params, &parts);
        }
        for block in order {
            self.builder.block = self.block(block);
            source.insts_in(block).for_each(|inst| self.instruction(inst));
            self.builder.location = source.blocks[block].terminator_location;
            self.terminate(&source.blocks[block].terminator);
        }
        self.builder.function
    }

    fn block(&self, old: Block) -> Block {
        self.blocks[old].expect("an edge leads to a block that is reached")
    }

    fn part_types(&self, types: &[Type]) -> Vec<Type> {
        let parts = types.iter().map(|&ty| self.emulation.parts(ty));
        parts.flat_map(|(part, count)| std::iter::repeat_n(part, count as usize)).collect()
    }

    fn define(&mut self, values: &[Value], mut parts: &[Value]) {
        for &value in values {
            let (_, count) = self.emulation.parts(self.source.type_of(value));
            let (own, rest) = parts.split_at(count as usize);
            self.parts[value] = own.into();
            parts = rest;
        }
    }

    fn get(&mut self, value: Value) -> Values {
        let ValueDef::Constant(constant) = self.source.def(value) else { return self.parts[value].clone() };
        let (part, count) = self.emulation.parts(self.source.type_of(value));
        let constants = (0..count).map(|at| match constant {
            Constant::Bits(bits) => Constant::Bits(bits >> (at * part.lane_bits())),
            other => other.clone(),
        });
        constants.map(|constant| self.builder.function.constant(part, constant)).collect()
    }

    fn all(&mut self, values: &[Value]) -> Values {
        values.iter().flat_map(|&value| self.get(value)).collect()
    }

    fn instruction(&mut self, inst: &InstData) {
        self.builder.location = inst.location;
        let args = inst.args.iter().map(|&value| self.get(value)).collect();
        let results = self.source.types_of(&inst.results);
        let operation = Operation { inst, args, from: self.source.types_of(&inst.args), to: results.first().copied() };
        let parts = self.emulation.rewrite(&mut self.builder, &operation).unwrap_or_else(|| {
            let types = self.part_types(&results);
            self.builder.emit(inst.op.clone(), &operation.args.iter().flatten().copied().collect::<Values>(), &types)
        });
        self.define(&inst.results, &parts);
    }

    fn terminate(&mut self, old: &Terminator) {
        let mut terminator = old.clone();
        for edge in terminator.edges_mut() {
            *edge = Edge { block: self.block(edge.block), args: self.all(&edge.args).into_vec() };
        }
        match &mut terminator {
            Terminator::Branch(condition, _) => *condition = self.get(*condition)[0],
            Terminator::Switch { value, cases, .. } => {
                let parts = self.get(*value);
                *value = self.emulation.selector(&mut self.builder, &parts, cases);
            }
            Terminator::Return(values) => *values = self.all(values),
            Terminator::Jump(_) | Terminator::Unreachable => {}
        }
        self.builder.terminate(terminator);
    }
}
