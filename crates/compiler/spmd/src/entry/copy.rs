//! Copies one region of a step into the entry function.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use weft_abi::cpu::ALIGNMENT;
use weft_ir::{BinaryOp, Block, Builder, CastOp, InstData, Location, Op, Terminator, Type, Value, ValueDef, Values};

use super::regions::{Region, Regions};

/// A block of the copy that has no terminator yet, where the step reaches a barrier or returns.
pub struct Exit {
    pub block: Block,
    /// That of the barrier or the return.
    pub location: Location,
    /// The region that follows the barrier.
    pub next_region: Option<usize>,
    /// The copies of the values that are live there.
    pub live: Vec<Value>,
}

pub struct Copier<'a> {
    pub regions: &'a Regions,
    pub out: &'a mut Builder,
    /// The copy of each value. The caller fills in the parameters and the region's live values.
    pub copies: &'a mut SecondaryMap<Value, Option<Value>>,
    /// The step's scratch memory.
    pub scratch: Value,
}

impl Copier<'_> {
    /// The region's blocks in reverse postorder, and the number of its edges that lead to each.
    fn walk(&self, start: Block) -> (Vec<Block>, FxHashMap<Block, u32>) {
        let mut order = Vec::new();
        let mut entries = FxHashMap::default();
        let mut stack = vec![(start, 0)];
        while let Some((block, visited)) = stack.pop() {
            let edges = self.regions.function.blocks[block].terminator.edges();
            match edges.iter().rev().nth(visited).filter(|_| self.regions.next[block].is_none()) {
                Some(edge) => {
                    stack.push((block, visited + 1));
                    let count = entries.entry(edge.block).or_insert(0);
                    *count += 1;
                    if *count == 1 {
                        stack.push((edge.block, 0));
                    }
                }
                None => order.push(block),
            }
        }
        order.reverse();
        (order, entries)
    }

    /// The copy of a value. One that is rematerialized is computed here and now.
    fn get(&mut self, value: Value) -> Value {
        let source = &self.regions.function;
        match source.def(value) {
            ValueDef::Constant(constant) => self.out.function.constant(source.type_of(value), constant.clone()),
            &ValueDef::Result(inst) if self.regions.rematerialized[value].is_some() => {
                self.emit(&source.insts[inst])[0]
            }
            _ => self.copies[value].expect("a value is copied before its uses"),
        }
    }

    /// The address of a private variable whose room starts at this offset of the scratch memory.
    fn variable(&mut self, offset: u64, align: u32) -> Value {
        let start = self.out.offset_by(self.scratch, offset as i64);
        if align <= ALIGNMENT as u32 {
            return start;
        }
        let bits = self.out.cast(CastOp::PtrToInt, start, Type::I64);
        let negated = self.out.immediate(BinaryOp::Mul, bits, -1);
        let padding = self.out.immediate(BinaryOp::And, negated, i64::from(align) - 1);
        self.out.offset(start, padding, 1)
    }

    fn emit(&mut self, inst: &InstData) -> Values {
        if let Op::Slot(slot) = inst.op
            && let Some(offset) = self.regions.variables[slot]
        {
            return Values::from_elem(self.variable(offset, self.regions.function.slots[slot].align), 1);
        }
        let args: Values = inst.args.iter().map(|&arg| self.get(arg)).collect();
        self.out.emit_like(&self.regions.function, inst, &args)
    }

    /// Starts in the builder's current block.
    pub fn copy(&mut self, region: &Region) -> Vec<Exit> {
        let regions = self.regions;
        let source = &self.regions.function;
        let (order, entries) = self.walk(region.start);
        // A value that comes in across the barrier, and that the region defines again, needs parameters at joins.
        let mut redefined: Vec<Value> = region.live.iter().map(|&(value, _)| value).collect();
        if !redefined.is_empty() {
            let defined: FxHashSet<Value> = order.iter().flat_map(|&block| source.defined_in(block)).collect();
            redefined.retain(|value| defined.contains(value));
        }
        let received = |block: Block| {
            let live = redefined.iter().filter(move |value| regions.live_in[block].binary_search(value).is_ok());
            source.blocks[block].params.iter().chain(live).copied()
        };
        // For each block: its copy, and the copies of what it receives. With one edge to it, it needs no parameters.
        let mut targets = FxHashMap::<Block, (Block, Vec<Value>)>::default();
        for &block in &order[1..] {
            let types: Vec<_> =
                received(block).filter(|_| entries[&block] > 1).map(|value| source.type_of(value)).collect();
            targets.insert(block, self.out.add_block(&types));
        }
        let mut exits = Vec::new();
        for block in order {
            let data = &source.blocks[block];
            if let Some((copy, values)) = targets.get(&block) {
                self.out.block = *copy;
                self.out.function.blocks[*copy].cold = data.cold;
                received(block).zip(values).for_each(|(value, &copy)| self.copies[value] = Some(copy));
            }
            for inst in source.insts_in(block) {
                if inst.results.first().is_none_or(|&result| regions.rematerialized[result].is_none()) {
                    let copies = self.emit(inst);
                    inst.results.iter().zip(copies).for_each(|(&result, copy)| self.copies[result] = Some(copy));
                }
            }
            let location = data.terminator_location;
            if let Some(next) = regions.next[block] {
                let live = regions.regions[next].live.iter().map(|&(value, _)| self.get(value)).collect();
                exits.push(Exit { block: self.out.block, location, next_region: Some(next), live });
                continue;
            }
            let mut terminator = data.terminator.clone();
            if let Terminator::Return(_) = terminator {
                exits.push(Exit { block: self.out.block, location, next_region: None, live: Vec::new() });
                continue;
            }
            for edge in terminator.edges_mut() {
                edge.args.extend(received(edge.block).skip(edge.args.len()));
            }
            terminator.map_uses(|value| self.get(value));
            for edge in terminator.edges_mut() {
                let (copy, values) = targets.get_mut(&edge.block).expect("no edge leads back to a region's start");
                if entries[&edge.block] == 1 {
                    *values = std::mem::take(&mut edge.args);
                }
                edge.block = *copy;
            }
            self.out.location = location;
            self.out.terminate(terminator);
        }
        exits
    }
}
