//! A function's blocks, values and constants.

use rustc_hash::{FxHashMap, FxHashSet};
use weft_ir::{Block, Constant, Function, FunctionId, Location, Op, Slot, Terminator, Value, ValueDef, cfg::Cfg};
use weft_llvm as llvm;

use super::{Exporter, variables};

/// The weights that `__builtin_expect` gives to a branch's edges.
const COLD_WEIGHT: u64 = 1;
const WARM_WEIGHT: u64 = 2000;

struct FunctionExporter<'e, 'a, 'c> {
    exporter: &'e mut Exporter<'a, 'c>,
    source: &'a Function,
    function: llvm::Value<'c>,
    values: Vec<Option<llvm::Value<'c>>>,
    blocks: FxHashMap<Block, llvm::Block<'c>>,
}

pub(super) fn export(exporter: &mut Exporter, id: FunctionId) -> Result<(), String> {
    let source = &exporter.source.functions[id];
    let function = exporter.functions[&id];
    if let Some(tables) = &mut exporter.line_tables {
        tables.begin_function(source, function);
    }
    exporter.set_location(Location::default());
    let values = vec![None; source.value_count()];
    let mut body = FunctionExporter { exporter, source, function, values, blocks: FxHashMap::default() };
    let order = Cfg::new(source).order;
    order.iter().for_each(|&block| body.declare(block));

    let slots = body.allocate_slots(&order);

    for block in order {
        body.enter_region(id, block);
        body.exporter.builder.at_end(body.blocks[&block]);
        for inst in source.blocks[block].insts.iter().map(|&inst| &source.insts[inst]) {
            if matches!(inst.op, Op::Slot(_)) {
                continue;
            }
            body.exporter.set_location(inst.location);
            let args = body.all(&inst.args);
            let result = body.exporter.instruction(source, inst, &args)?;
            match inst.results[..] {
                [only] => body.define(only, result),
                ref several => (0..).zip(several).for_each(|(at, &value)| {
                    body.define(value, body.exporter.builder.extract_field(result, at));
                }),
            }
        }
        body.exporter.set_location(source.blocks[block].terminator_location);
        body.terminate(block);
    }
    if let Some((tables, variables)) = exporter.line_tables.as_ref().zip(exporter.variables.as_ref()) {
        variables::declare(tables, variables, id, &slots);
    }
    Ok(())
}

impl<'c> FunctionExporter<'_, '_, 'c> {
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

    /// In the entry block, once for each slot, however many instructions name it.
    fn allocate_slots(&mut self, order: &[Block]) -> FxHashMap<Slot, llvm::Value<'c>> {
        let source = self.source;
        self.exporter.builder.at_end(self.blocks[&Function::ENTRY]);
        let mut addresses = FxHashMap::default();
        for &inst in order.iter().flat_map(|&block| &source.blocks[block].insts) {
            let Op::Slot(slot) = source.insts[inst].op else { continue };
            let data = source.slots[slot];
            let bytes = self.exporter.context.integer(8).array(data.size);
            let address = *addresses.entry(slot).or_insert_with(|| self.exporter.builder.allocate(bytes, data.align));
            self.define(source.insts[inst].results[0], address);
        }
        addresses
    }

    fn enter_region(&mut self, function: FunctionId, block: Block) {
        let variables = self.exporter.variables.as_ref().filter(|variables| variables.entry == function);
        let frame = variables.and_then(|variables| variables.barrier_frame);
        if let Some((tables, frame)) = self.exporter.line_tables.as_mut().zip(frame) {
            tables.region = frame.regions.partition_point(|&first| first <= block);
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
        let here = self.blocks[&block];
        let mut reached = FxHashSet::default();
        let mut targets = Vec::new();
        for edge in self.source.blocks[block].terminator.edges() {
            let mut from = here;
            let mut to = self.blocks[&edge.block];
            // A phi node has one value for each predecessor, so a second edge needs a block of its own.
            if !edge.args.is_empty() && !reached.insert(edge.block) {
                let builder = &self.exporter.builder;
                let detour = builder.add_block(self.function);
                builder.at_end(detour);
                builder.jump(to);
                builder.at_end(here);
                from = detour;
                to = detour;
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
        let targets = self.targets(block);
        let operands = self.all(terminator.operands());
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
            Terminator::Return(_) if operands.len() < 2 => return builder.ret(operands.first().copied()),
            Terminator::Return(_) => {
                let fields = (0..).zip(operands);
                let all = fields.fold(result.poison(), |all, (at, value)| builder.insert_field(all, value, at));
                return builder.ret(Some(all));
            }
            // A faulty program may get here after all, and must not run on into other code.
            Terminator::Unreachable => return builder.ret((!self.source.returns.is_empty()).then(|| result.zero())),
        };
        if cold.contains(&true) && cold.contains(&false) {
            let weights: Vec<_> = cold.iter().map(|&cold| if cold { COLD_WEIGHT } else { WARM_WEIGHT }).collect();
            self.exporter.context.set_branch_weights(exported, &weights);
        }
    }
}
