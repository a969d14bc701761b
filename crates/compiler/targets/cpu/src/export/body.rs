//! A function's blocks, values and constants.

use rustc_hash::FxHashMap;
use weft_ir::{Block, Constant, Function, FunctionId, Op, Terminator, Value, ValueDef, cfg::Cfg};
use weft_llvm as llvm;

use super::Exporter;

struct Body<'e, 'a, 'c> {
    exporter: &'e mut Exporter<'a, 'c>,
    source: &'a Function,
    function: llvm::Value<'c>,
    values: Vec<Option<llvm::Value<'c>>>,
    blocks: FxHashMap<Block, llvm::Block<'c>>,
}

pub(super) fn export(exporter: &mut Exporter, id: FunctionId) -> Result<(), String> {
    let (source, function) = (&exporter.source.functions[id], exporter.functions[&id]);
    let values = vec![None; source.value_count()];
    let mut body = Body { exporter, source, function, values, blocks: FxHashMap::default() };
    let order = Cfg::new(source).order;
    order.iter().for_each(|&block| body.declare(block));

    let mut slots = FxHashMap::default();
    for &block in &order {
        for inst in source.blocks[block].insts.iter().map(|&inst| &source.insts[inst]) {
            if let Op::Slot(slot) = inst.op {
                let address = *slots.entry(slot).or_insert_with(|| {
                    let (data, exporter) = (source.slots[slot], &body.exporter);
                    exporter.builder.at_end(body.blocks[&Function::ENTRY]);
                    exporter.builder.allocate(exporter.context.integer(8).array(data.size), data.align)
                });
                body.define(inst.results[0], address);
            }
        }
    }

    for block in order {
        body.exporter.builder.at_end(body.blocks[&block]);
        for inst in source.blocks[block].insts.iter().map(|&inst| &source.insts[inst]) {
            if matches!(inst.op, Op::Slot(_)) {
                continue;
            }
            let args = body.all(&inst.args);
            let result = body.exporter.instruction(source, inst, &args)?;
            match inst.results[..] {
                [only] => body.define(only, result),
                ref several => (0..).zip(several).for_each(|(at, &value)| {
                    body.define(value, body.exporter.builder.extract_field(result, at));
                }),
            }
        }
        body.terminate(block);
    }
    Ok(())
}

impl<'c> Body<'_, '_, 'c> {
    fn define(&mut self, value: Value, exported: llvm::Value<'c>) {
        self.values[value.as_u32() as usize] = Some(exported);
    }

    fn declare(&mut self, block: Block) {
        let exported = self.exporter.builder.add_block(self.function);
        self.blocks.insert(block, exported);
        self.exporter.builder.at_end(exported);
        let mut parameters = self.function.parameters().filter(|_| block == Function::ENTRY);
        for &param in &self.source.blocks[block].params {
            let phi = || self.exporter.builder.phi(self.exporter.ty(self.source.type_of(param)));
            self.define(param, parameters.next().unwrap_or_else(phi));
        }
    }

    fn all(&mut self, values: &[Value]) -> Vec<llvm::Value<'c>> {
        values.iter().map(|&value| self.value(value)).collect()
    }

    fn value(&mut self, value: Value) -> llvm::Value<'c> {
        if let Some(known) = self.values[value.as_u32() as usize] {
            return known;
        }
        let ValueDef::Constant(constant) = self.source.def(value) else {
            panic!("{value} is used before its definition in {}", self.source.name)
        };
        let ty = self.exporter.ty(self.source.type_of(value));
        let exported = match constant {
            Constant::Bits(bits) => ty.with_bits(*bits),
            Constant::Lanes(lanes) => {
                llvm::Value::vector(&lanes.iter().map(|&bits| ty.element().with_bits(bits.into())).collect::<Vec<_>>())
            }
            Constant::Undefined => ty.undefined(),
            Constant::Address(global) => {
                let address = self.exporter.global(*global);
                ty.lanes().map_or(address, |lanes| llvm::Value::vector(&vec![address; lanes as usize]))
            }
        };
        self.define(value, exported);
        exported
    }

    /// Passes each edge's arguments, and returns where to branch for it.
    fn targets(&mut self, block: Block) -> Vec<llvm::Block<'c>> {
        let (edges, here) = (self.source.blocks[block].terminator.edges(), self.blocks[&block]);
        let mut targets = Vec::new();
        for (at, edge) in edges.iter().enumerate() {
            let (mut from, mut to) = (here, self.blocks[&edge.block]);
            // A phi node has one value for each predecessor, so a second edge needs a block of its own.
            if !edge.args.is_empty() && edges[..at].iter().any(|earlier| earlier.block == edge.block) {
                let builder = &self.exporter.builder;
                from = builder.add_block(self.function);
                builder.at_end(from);
                builder.jump(std::mem::replace(&mut to, from));
                builder.at_end(here);
            }
            for (&param, &arg) in self.source.blocks[edge.block].params.iter().zip(&edge.args) {
                self.value(param).add_incoming(self.value(arg), from);
            }
            targets.push(to);
        }
        targets
    }

    fn terminate(&mut self, block: Block) {
        let terminator = &self.source.blocks[block].terminator;
        let (targets, operands) = (self.targets(block), self.all(terminator.operands()));
        let builder = &self.exporter.builder;
        let result = self.function.value_type().parts()[0];
        let mut cold: Vec<_> = terminator.edges().iter().map(|edge| self.source.blocks[edge.block].cold).collect();
        let exported = match terminator {
            Terminator::Jump(_) => builder.jump(targets[0]),
            Terminator::Branch(..) => builder.branch(operands[0], targets[0], targets[1]),
            Terminator::Switch { cases, .. } => {
                cold.rotate_right(1);
                let pairs: Vec<_> = cases.iter().copied().zip(targets.iter().copied()).collect();
                builder.switch(operands[0], &pairs, targets[cases.len()])
            }
            Terminator::Return(_) if operands.len() < 2 => return builder.leave(operands.first().copied()),
            Terminator::Return(_) => {
                let fields = (0..).zip(operands);
                let all = fields.fold(result.poison(), |all, (at, value)| builder.insert_field(all, value, at));
                return builder.leave(Some(all));
            }
            // A faulty program may get here after all, and must not run on into other code.
            Terminator::Unreachable => return builder.leave((!self.source.returns.is_empty()).then(|| result.zero())),
        };
        if cold.contains(&true) && cold.contains(&false) {
            let weights: Vec<_> = cold.iter().map(|&cold| if cold { 1 } else { 2000 }).collect();
            self.exporter.context.set_branch_weights(exported, &weights);
        }
    }
}
