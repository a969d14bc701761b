//! The shuffles and the block reads and writes of `SPV_INTEL_subgroups`.

use spirv::Op;

use super::{Body, Definition, Translate};
use crate::{
    binary::Operands,
    error::{Result, refuse},
    mangle::Argument,
    types::{Kind, Type},
    value::Value,
};

pub fn translator(op: Op) -> Option<Translate> {
    use Op::*;
    Some(match op {
        SubgroupShuffleINTEL | SubgroupShuffleXorINTEL | SubgroupShuffleUpINTEL | SubgroupShuffleDownINTEL => shuffle,
        SubgroupBlockReadINTEL | SubgroupImageBlockReadINTEL => read_block,
        _ => return None,
    })
}

/// These take Khronos's names, since a kernel that calls Intel's gets narrow sub-groups.
fn shuffle(body: &mut Body<'_, '_>, Definition { op, ty, operands, .. }: Definition<'_, '_>) -> Result<Value> {
    let (name, count) = match op {
        Op::SubgroupShuffleINTEL => ("sub_group_shuffle", 1),
        Op::SubgroupShuffleXorINTEL => ("sub_group_shuffle_xor", 1),
        Op::SubgroupShuffleUpINTEL => ("sub_group_shuffle_up", 2),
        _ => ("sub_group_shuffle_down", 2),
    };
    let mut sources = (0..count).map(|_| operands.word()).collect::<Result<Vec<_>>>()?;
    // The library's shuffles of one value wrap around the sub-group.
    sources.dedup();
    let index = Argument::unsigned(body.next_unsigned(operands, 32)?);
    let mut arguments = Vec::new();
    for id in sources {
        let source = body.value(id)?.expect(&ty)?;
        arguments.push(Argument::plain(source));
    }
    arguments.push(index);
    body.call(name, &ty, &arguments)
}

fn read_block(body: &mut Body<'_, '_>, Definition { op, ty, operands, .. }: Definition<'_, '_>) -> Result<Value> {
    let place = body.block_place(op, operands)?;
    body.call(&format!("intel_sub_group_block_read{}", suffix(&ty)?), &ty, &place)
}

/// As in `intel_sub_group_block_read_us4`.
fn suffix(data: &Type) -> Result<String> {
    let element = match data.scalar().kind() {
        Kind::Int(8) => "uc",
        Kind::Int(16) => "us",
        Kind::Int(32) => "ui",
        Kind::Int(64) => "ul",
        _ => refuse!("a block cannot have type {data}"),
    };
    Ok(if data.lanes() > 1 { format!("_{element}{}", data.lanes()) } else { format!("_{element}") })
}

impl Body<'_, '_> {
    pub(super) fn write_block(&mut self, op: Op, operands: &mut Operands<'_>) -> Result {
        let mut arguments = self.block_place(op, operands)?;
        let data = self.next(operands)?;
        let name = format!("intel_sub_group_block_write{}", suffix(&data.ty)?);
        arguments.push(Argument::unsigned(data));
        self.call(&name, &Type::void(), &arguments).map(drop)
    }

    /// A pointer, or an image and a corner in it.
    fn block_place(&mut self, op: Op, operands: &mut Operands<'_>) -> Result<Vec<Argument>> {
        let memory = self.next(operands)?;
        if matches!(op, Op::SubgroupBlockReadINTEL | Op::SubgroupBlockWriteINTEL) {
            return Ok(vec![Argument::pointer(memory, &Type::void(), false)]);
        }
        if !matches!(memory.ty.kind(), Kind::Image(image) if image.name() == "image2d") {
            refuse!("a block cannot lie in a {}", memory.ty);
        }
        let corner = self.next_as(operands, &Type::int(32).with_lanes(2))?;
        Ok(vec![Argument::plain(memory), Argument::plain(corner)])
    }
}
