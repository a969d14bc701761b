//! Outlines the regions of a very large function.
//!
//! LLVM's liveness, register allocation, LICM and scheduling take time in the square of a function's blocks, or of a
//! block's memory accesses. In functions of bounded size they take time in proportion to the kernel.
//!
//! ```text
//! a(x):                               a(x):
//!     y = add x, n                        exit, y, z = call f.part0(x, n)
//!     branch c, b(y), done      =>        switch exit, [0: next(z)], done
//! b(i): ...; jump next(j)
//! ```

mod extract;
mod regions;

use rustc_hash::{FxHashMap, FxHashSet};
use weft_ir::{Block, Edge, Function, FunctionId, InstData, Module, Op, Terminator, Value, cfg::Cfg};
use weft_optimizations::Optimization;

use self::extract::Region;
pub use self::regions::single_entry_regions;
use crate::rewrite::instructions;

/// A function is left whole unless it has more blocks than this, or a block with more memory accesses. Up to there the
/// square adds about a third to the time.
const MOST_BLOCKS: usize = 800;
const MOST_ACCESSES: usize = 1024;

/// A region's blocks and memory accesses together.
const REGION_WEIGHT: usize = 600;

/// Outlines in `entry` and in all that it calls.
pub fn outline(module: &mut Module, entry: FunctionId) {
    let mut seen = FxHashSet::from_iter([entry]);
    let mut pending = vec![entry];
    while let Some(id) = pending.pop() {
        let function = &module.functions[id];
        for inst in instructions(function) {
            if let Op::Call(callee) = inst.op
                && seen.insert(callee)
            {
                pending.push(callee);
            }
        }
        if is_too_large(function) && Optimization::OutlineRegions.fires() {
            outline_regions(module, id, REGION_WEIGHT);
        }
    }
    if weft_settings::get().verify
        && let Err(fault) = weft_ir::verify(module)
    {
        panic!("the IR is wrong after outline: {fault}");
    }
}

fn is_access(inst: &InstData) -> bool {
    inst.op.access().is_some()
}

fn accesses(function: &Function, block: Block) -> usize {
    function.insts_in(block).filter(|inst| is_access(inst)).count()
}

fn is_too_large(function: &Function) -> bool {
    let blocks = Cfg::new(function).order;
    blocks.len() > MOST_BLOCKS || blocks.iter().any(|&block| accesses(function, block) > MOST_ACCESSES)
}

pub(crate) fn outline_regions(module: &mut Module, id: FunctionId, weight: usize) {
    let mut function = std::mem::replace(&mut module.functions[id], Function::new(""));
    split_long_blocks(&mut function, weight / 2);
    hoist_slots(&mut function);
    let regions = single_entry_regions(&function, weight, |block| 1 + accesses(&function, block));
    let escaping = escaping_values(&function, &regions);
    let mut replaced = FxHashMap::default();
    for (index, blocks) in regions.iter().enumerate() {
        let region = Region::new(&function, blocks, &escaping);
        let callee = region.to_function(&function, format!("{}.part{index}", function.name));
        let returns = callee.returns.clone();
        let callee = module.functions.push(callee);
        let results = region.replace_by_call(&mut function, callee, &returns);
        replaced.extend(region.outputs.iter().copied().zip(results));
    }
    let rename = |value| replaced.get(&value).copied().unwrap_or(value);
    function.insts.values_mut().flat_map(|inst| &mut inst.args).for_each(|arg| *arg = rename(*arg));
    function.blocks.values_mut().for_each(|block| block.terminator.map_uses(rename));
    module.functions[id] = function;
}

/// So that each block fits in a region.
fn split_long_blocks(function: &mut Function, most_accesses: usize) {
    for mut block in Cfg::new(function).order {
        let terminator = std::mem::take(&mut function.blocks[block].terminator);
        let mut count = 0;
        for inst in std::mem::take(&mut function.blocks[block].insts) {
            count += usize::from(is_access(&function.insts[inst]));
            if count == most_accesses {
                let rest = function.add_block();
                function.blocks[rest].cold = function.blocks[block].cold;
                function.blocks[rest].terminator_location = function.blocks[block].terminator_location;
                function.blocks[block].terminator = Terminator::Jump(Edge::to(rest));
                block = rest;
                count = 1;
            }
            function.blocks[block].insts.push(inst);
        }
        function.blocks[block].terminator = terminator;
    }
}

/// A slot's contents outlast a region, so the function keeps its slots and passes their addresses.
fn hoist_slots(function: &mut Function) {
    let order = Cfg::new(function).order;
    let Function { blocks, insts, .. } = function;
    let mut slots = Vec::new();
    for block in order {
        slots.extend(blocks[block].insts.extract_if(.., |&mut inst| matches!(insts[inst].op, Op::Slot(_))));
    }
    blocks[Function::ENTRY].insts.splice(..0, slots);
}

/// The values that are defined in a region and used outside it.
fn escaping_values(function: &Function, regions: &[Vec<Block>]) -> FxHashSet<Value> {
    let mut block_regions = FxHashMap::default();
    let mut value_regions = FxHashMap::default();
    for (region, blocks) in regions.iter().enumerate() {
        for &block in blocks {
            block_regions.insert(block, region);
            value_regions.extend(function.defined_in(block).map(|value| (value, region)));
        }
    }
    let mut escaping = FxHashSet::default();
    for block in Cfg::new(function).order {
        let here = block_regions.get(&block);
        escaping.extend(
            function.used_in(block).filter(|used| value_regions.get(used).is_some_and(|home| Some(home) != here)),
        );
    }
    escaping
}
