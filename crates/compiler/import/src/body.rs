//! A function's blocks, values and constants.

use rustc_hash::{FxHashMap, FxHashSet};
use weft_ir::{Block, Builder, Constant, Edge, Function, Op, SlotData, Space, Terminator, Type, Value, Values};
use weft_llvm::{self as llvm, Opcode, space};

use super::{Importer, is_aggregate, rare, simple_type};

/// An edge is rare when another is this many times as likely.
const RARE: u64 = 100;

pub(super) struct FunctionImporter<'a, 'm, 'c> {
    pub importer: &'a mut Importer<'m, 'c>,
    pub builder: Builder,
    values: FxHashMap<llvm::Value<'c>, Values>,
    blocks: FxHashMap<llvm::Block<'c>, Block>,
    /// The value that each phi takes from each predecessor.
    incoming: FxHashMap<(llvm::Value<'c>, llvm::Block<'c>), llvm::Value<'c>>,
}

fn reverse_postorder<'c>(entry: llvm::Block<'c>) -> Vec<llvm::Block<'c>> {
    let mut seen = FxHashSet::from_iter([entry]);
    let mut stack = vec![(entry, entry.successors().collect::<Vec<_>>())];
    let mut order = Vec::new();
    while let Some((block, successors)) = stack.last_mut() {
        match successors.pop() {
            Some(next) if seen.insert(next) => stack.push((next, next.successors().collect())),
            Some(_) => {}
            None => {
                order.push(*block);
                stack.pop();
            }
        }
    }
    order.reverse();
    order
}

fn is_phi(instruction: &llvm::Value) -> bool {
    instruction.is(Opcode::LLVMPHI)
}

pub(super) fn import<'c>(importer: &mut Importer<'_, 'c>, source: llvm::Value<'c>) -> Result<Function, String> {
    let entry = source.blocks().next().ok_or_else(|| format!("the function '{}' is not defined", source.name()))?;
    let mut function = Function::new(source.name());
    function.cold = source.has_attribute("cold");
    function.returns = importer.leaves(source.value_type().parts()[0])?.into_iter().map(|(ty, _)| ty).collect();
    let mut body = FunctionImporter {
        importer,
        builder: Builder::new(function),
        values: FxHashMap::default(),
        blocks: FxHashMap::default(),
        incoming: FxHashMap::default(),
    };
    for (parameter, at) in source.parameters().zip(0..) {
        if source.parameter_attribute(at, "noalias").is_some() {
            let position = body.builder.function.params().len() as u32;
            body.builder.function.no_alias.push(position);
        }
        body.add_params(Function::ENTRY, parameter)?;
    }

    let order = reverse_postorder(entry);
    for &block in &order {
        let id = if block == entry { Function::ENTRY } else { body.builder.function.add_block() };
        body.blocks.insert(block, id);
        for phi in block.instructions().take_while(is_phi) {
            body.add_params(id, phi)?;
            body.incoming.extend(phi.incoming().map(|(value, from)| ((phi, from), value)));
        }
    }
    for &block in &order {
        body.builder.block = body.blocks[&block];
        for instruction in block.instructions().skip_while(is_phi) {
            if let Some(location) = body.importer.location(instruction) {
                body.builder.location = location;
            }
            body.add(instruction).map_err(|fault| match instruction.location() {
                Some(location) if !fault.contains(": ") => format!("{location}: {fault}"),
                _ => fault,
            })?;
        }
    }
    body.mark_cold_blocks(&order);
    Ok(body.builder.function)
}

impl<'c> FunctionImporter<'_, '_, 'c> {
    pub fn types(&self, ty: llvm::Type<'c>) -> Result<Vec<Type>, String> {
        Ok(self.importer.leaves(ty)?.into_iter().map(|(ty, _)| ty).collect())
    }

    fn add_params(&mut self, block: Block, source: llvm::Value<'c>) -> Result<(), String> {
        let types = self.types(source.type_of())?;
        self.values.insert(source, types.into_iter().map(|ty| self.builder.function.add_param(block, ty)).collect());
        Ok(())
    }

    fn add(&mut self, instruction: llvm::Value<'c>) -> Result<(), String> {
        let opcode = instruction.opcode().expect("it is an instruction");
        let terminator = match opcode {
            Opcode::LLVMRet => Terminator::Return(self.all(instruction.operands())?),
            Opcode::LLVMUnreachable => Terminator::Unreachable,
            Opcode::LLVMBr => match <[Edge; 2]>::try_from(self.edges(instruction.block())?) {
                Ok(edges) => Terminator::Branch(self.operand(instruction, 0)?, edges),
                Err(mut edges) => Terminator::Jump(edges.remove(0)),
            },
            Opcode::LLVMSwitch => {
                let mut edges = self.edges(instruction.block())?;
                edges.rotate_left(1);
                let (value, cases) = self.switch_cases(instruction)?;
                Terminator::Switch { value, cases, edges }
            }
            _ => {
                let results = self.operation(opcode, instruction)?;
                self.values.insert(instruction, results);
                return Ok(());
            }
        };
        self.builder.terminate(terminator);
        Ok(())
    }

    /// What a switch tests, and its cases. A case has at most 64 bits, so a wider value becomes the number of its case.
    fn switch_cases(&mut self, switch: llvm::Value<'c>) -> Result<(Value, Vec<u64>), String> {
        let value = self.operand(switch, 0)?;
        let cases = switch.operands().skip(2).step_by(2);
        if self.builder.type_of(value).lane_bits() <= u64::BITS {
            return Ok((value, cases.filter_map(llvm::Value::as_integer).collect()));
        }
        let mut chosen = self.builder.int(Type::I32, 0);
        let mut numbers = Vec::new();
        for (case, number) in cases.zip(1u32..) {
            let case = self.parts(case)?[0];
            let is_chosen = self.builder.compare(weft_ir::Predicate::Eq, value, case);
            let constant = self.builder.int(Type::I32, number.into());
            chosen = self.builder.select(is_chosen, constant, chosen);
            numbers.push(number.into());
        }
        Ok((chosen, numbers))
    }

    fn edges(&mut self, from: llvm::Block<'c>) -> Result<Vec<Edge>, String> {
        let edge = |to: llvm::Block<'c>| {
            let phis = to.instructions().take_while(is_phi);
            let incoming: Vec<_> = phis.map(|phi| self.incoming[&(phi, from)]).collect();
            Ok(Edge { block: self.blocks[&to], args: self.all(incoming.into_iter())?.into_vec() })
        };
        from.successors().map(edge).collect()
    }

    /// A block is cold if it calls a cold function, or is reached only by rare edges and from cold blocks.
    fn mark_cold_blocks(&mut self, order: &[llvm::Block<'c>]) {
        let mut warm = FxHashSet::from_iter([order[0]]);
        for &block in order {
            let data = &mut self.builder.function.blocks[self.blocks[&block]];
            let calls_cold = data.insts.iter().any(|&inst| match self.builder.function.insts[inst].op {
                Op::Call(callee) => self.importer.module.functions[callee].cold,
                _ => false,
            });
            data.cold = block != order[0] && (calls_cold || !warm.contains(&block));
            if warm.contains(&block) {
                let weights = self.importer.source.context().branch_weights(block.terminator());
                let likeliest = weights.iter().copied().max().unwrap_or(0);
                let function = &self.builder.function;
                let guess = rare::edge(function, &function.blocks[self.blocks[&block]].terminator);
                let is_common =
                    |at: usize| weights.get(at).map_or(guess != Some(at), |weight| weight * RARE > likeliest);
                warm.extend(block.successors().enumerate().filter(|&(at, _)| is_common(at)).map(|(_, next)| next));
            }
        }
    }

    /// The parts of each of these values, in order.
    pub fn all(&mut self, sources: impl Iterator<Item = llvm::Value<'c>>) -> Result<Values, String> {
        let mut values = Values::new();
        for source in sources {
            values.extend(self.parts(source)?);
        }
        Ok(values)
    }

    /// An operand that is no aggregate.
    pub fn operand(&mut self, user: llvm::Value<'c>, index: u32) -> Result<Value, String> {
        Ok(self.parts(user.operand(index))?[0])
    }

    pub fn parts(&mut self, source: llvm::Value<'c>) -> Result<Values, String> {
        if let Some(known) = self.values.get(&source) {
            return Ok(known.clone());
        }
        // What a constant needs computed goes in the entry block, where every use can see it.
        let block = std::mem::replace(&mut self.builder.block, Function::ENTRY);
        let location = std::mem::take(&mut self.builder.location);
        let parts = self.constant(source);
        self.builder.location = location;
        self.builder.block = block;
        self.values.insert(source, parts.clone()?);
        parts
    }

    fn constant(&mut self, source: llvm::Value<'c>) -> Result<Values, String> {
        let source_type = source.type_of();
        if let Some(opcode) = source.expression() {
            return self.operation(opcode, source);
        }
        if !source.is_constant() || source.is_function() {
            return Err(format!("the value '{}' cannot be used here", source.name()));
        }
        if is_aggregate(source_type) {
            let count = source_type.length().unwrap_or_else(|| source_type.parts().len() as u64);
            return self.all((0..count as u32).filter_map(|at| source.part(at)));
        }
        let ty = simple_type(source_type)?;
        let constant = if source.is_undefined() {
            Constant::Undefined
        } else if source.is_zero() {
            Constant::Bits(0)
        } else if let Some(bits) = source.as_bits() {
            Constant::Bits(bits)
        } else if !source.is_variable() {
            return self.constant_vector(source, ty);
        } else if source_type.space() == Some(space::LOCAL) {
            return Ok(self.slot(Space::Local, source.value_type(), 1, source.alignment()));
        } else {
            Constant::Address(self.importer.global(source)?)
        };
        Ok([self.builder.function.constant(ty, constant)].as_slice().into())
    }

    fn constant_vector(&mut self, source: llvm::Value<'c>, ty: Type) -> Result<Values, String> {
        let lanes: Vec<_> = (0..ty.lanes()).filter_map(|at| source.part(at)).collect();
        // An undefined lane copies a defined one, so that a splat stays one.
        let filler = lanes.iter().find_map(|lane| lane.as_bits());
        let bits =
            lanes.iter().map(|lane| u64::try_from(if lane.is_undefined() { filler } else { lane.as_bits() }?).ok());
        let vector = match bits.collect() {
            Some(bits) => self.builder.function.constant(ty, Constant::Lanes(bits)),
            None => {
                let scalars = self.all(lanes.into_iter())?;
                self.builder.build_vector(&scalars)
            }
        };
        Ok([vector].as_slice().into())
    }

    pub fn slot(&mut self, space: Space, of: llvm::Type<'c>, count: u64, align: u32) -> Values {
        let module = self.importer.source;
        let align = if align == 0 { module.alignment_of(of) } else { align };
        let slot = self.builder.function.slots.push(SlotData { space, size: module.size_of(of) * count, align });
        self.builder.emit(Op::Slot(slot), &[], &[Type::pointer(space)])
    }
}
