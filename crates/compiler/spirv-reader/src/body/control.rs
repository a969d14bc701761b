//! Blocks, branches and phis.

use rustc_hash::{FxHashMap, FxHashSet};
use spirv::Op;

use super::Body;
use crate::{
    binary::{Instruction, Operands},
    error::{Error, Result, refuse},
    signature::RESULT,
    types::{Kind, Space, Type},
    value::{Known, Value, list},
};

/// About the bytes that an entry of a phi has beside its value.
const PHI_ENTRY_TEXT: usize = 16;

#[derive(Default)]
pub struct Block {
    label: u32,
    phis: String,
    pub text: String,
    /// Empty while the block is open.
    terminator: String,
    /// One label for each edge.
    targets: Vec<u32>,
}

/// A phi that waits for the end of the function, since its operands may come later.
pub struct Phi<'a> {
    instruction: &'a Instruction<'a>,
    block: usize,
    ty: Type,
    /// The phi, or for an array or a struct the variable that the parents fill.
    result: Value,
    /// Values and their parents, in turn.
    pairs: &'a [u32],
}

impl<'a> Body<'a, '_> {
    pub(super) fn in_block(&self) -> bool {
        self.current > 0 && self.blocks[self.current].terminator.is_empty()
    }

    pub(super) fn begin_block(&mut self, label: u32) -> Result {
        if self.in_block() {
            refuse!("the block before it has no terminator");
        }
        if self.current == 0 {
            self.blocks[0].terminator = format!("br label %b{label}");
        }
        self.current = self.blocks.len();
        self.blocks.push(Block { label, ..Block::default() });
        Ok(())
    }

    pub(super) fn end_block(&mut self, op: Op, operands: &mut Operands<'_>) -> Result {
        let mut targets = Vec::new();
        let mut target = |operands: &mut Operands<'_>| -> Result<String> {
            let label = operands.word()?;
            targets.push(label);
            Ok(format!("label %b{label}"))
        };
        let result = &self.signature.result;
        let terminator = match op {
            Op::Branch => format!("br {}", target(operands)?),
            Op::BranchConditional => {
                let condition = self.next_as(operands, &Type::int(1))?;
                let if_true = target(operands)?;
                let if_false = target(operands)?;
                format!("br {condition}, {if_true}, {if_false}")
            }
            Op::Switch => {
                let selector = self.next(operands)?;
                let Kind::Int(bits) = *selector.ty.kind() else { refuse!("the selector has type {}", selector.ty) };
                let mut text = format!("switch {selector}, {} [", target(operands)?);
                let mut seen = FxHashSet::default();
                while !operands.is_empty() {
                    let case = Value::int(bits, operands.literal(bits)?);
                    if !seen.insert(case.bits()?) {
                        refuse!("case {case:#} appears twice");
                    }
                    text += &format!(" {case}, {}", target(operands)?);
                }
                text + " ]"
            }
            Op::Return if result.is_void() => "ret void".into(),
            Op::Return => refuse!("the function must return {result}"),
            Op::ReturnValue if result.is_aggregate() => {
                let value = self.next_as(operands, result)?;
                let destination = Value::new(&Type::pointer(Space::Private), RESULT, Known::AtRunTime);
                self.store(&destination, &value, Default::default())?;
                "ret void".into()
            }
            Op::ReturnValue => format!("ret {}", self.next_as(operands, result)?),
            _ => "unreachable".into(),
        };
        let terminator = terminator + &self.location_suffix;
        self.written += terminator.len();
        let block = &mut self.blocks[self.current];
        block.terminator = terminator;
        block.targets = targets;
        Ok(())
    }

    pub(super) fn phi(&mut self, instruction: &'a Instruction<'a>, ty: &Type, pairs: &'a [u32]) -> Result<Value> {
        ty.size()?;
        let result = if ty.is_aggregate() { self.allocate(ty, ty.alignment()) } else { self.fresh_value(ty) };
        self.phis.push(Phi { instruction, block: self.current, ty: ty.clone(), result: result.clone(), pairs });
        // A copy, since a parent may fill the variable again while this value is still in use.
        if ty.is_aggregate() { self.load(ty, &result, Default::default()) } else { Ok(result) }
    }

    /// Fills in the phis and joins the blocks.
    pub(super) fn finish(mut self, function: &Instruction<'_>) -> Result<String, Error> {
        if self.in_block() {
            return Err(function.error("its last block has no terminator"));
        }
        let mut indices = FxHashMap::default();
        let mut parents: FxHashMap<u32, Vec<u32>> = FxHashMap::default();
        for (index, block) in self.blocks.iter().enumerate().skip(1) {
            if indices.insert(block.label, index).is_some() {
                return Err(function.error(&format!("OpLabel %{} is defined twice", block.label)));
            }
            block.targets.iter().for_each(|&target| parents.entry(target).or_default().push(block.label));
        }
        if let Some(label) = parents.keys().find(|label| !indices.contains_key(label)) {
            return Err(function.error(&format!("a branch goes to %{label}, which is no OpLabel of this function")));
        }
        for phi in std::mem::take(&mut self.phis) {
            let parents = parents.get(&self.blocks[phi.block].label).map_or(&[][..], Vec::as_slice);
            phi.instruction.read(|_| self.fill_phi(&phi, parents, &indices))?;
        }
        let mut text = String::new();
        for (index, Block { label, phis, text: lines, terminator, .. }) in self.blocks.iter().enumerate() {
            let name = if index == 0 { "prologue".into() } else { format!("b{label}") };
            text += &format!("{name}:\n{phis}{lines}  {terminator}\n");
        }
        Ok(text)
    }

    /// LLVM wants an entry for each edge, where SPIR-V has one for each parent.
    fn fill_phi(&mut self, phi: &Phi<'_>, parents: &[u32], indices: &FxHashMap<u32, usize>) -> Result {
        let ids: FxHashMap<u32, u32> = phi.pairs.as_chunks().0.iter().map(|&[id, parent]| (parent, id)).collect();
        let mut entries = Vec::new();
        for edges in parents.chunk_by(|a, b| a == b) {
            let parent = edges[0];
            let id = *ids.get(&parent).ok_or_else(|| format!("it has no value for its parent %{parent}"))?;
            self.current = indices[&parent];
            let value = self.value(id)?;
            let value = self.coerce(value, &phi.ty)?;
            if phi.ty.is_aggregate() {
                self.store(&phi.result, &value, Default::default())?;
            } else {
                self.module.count_text((value.text.len() + PHI_ENTRY_TEXT) * edges.len())?;
                entries.extend(edges.iter().map(|_| format!("[ {value:#}, %b{parent} ]")));
            }
        }
        let result = &phi.result;
        let ty = &phi.ty;
        let block = &mut self.blocks[phi.block];
        if !entries.is_empty() {
            block.phis += &format!("  {result:#} = phi {ty} {}\n", list(entries));
        } else if !ty.is_aggregate() {
            block.text.insert_str(0, &format!("  {result:#} = freeze {ty} undef\n"));
        }
        self.module.count_text(std::mem::take(&mut self.written))
    }
}
