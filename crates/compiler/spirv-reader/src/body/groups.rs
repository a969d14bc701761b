//! The collective operations of work-groups and sub-groups, their clocks, and asynchronous copies.

use spirv::{GroupOperation, Op, Scope};

use super::{Body, Definition, Translate};
use crate::{
    binary::Operands,
    error::{Result, refuse},
    mangle::Argument,
    types::{Kind, Space, Type},
    value::Value,
};

pub fn translator(op: Op) -> Option<Translate> {
    use Op::*;
    Some(match op {
        _ if reduction(op).is_some() => reduce_or_scan,
        GroupAll
        | GroupAny
        | GroupNonUniformAll
        | GroupNonUniformAny
        | GroupNonUniformElect
        | GroupNonUniformAllEqual => vote,
        GroupBroadcast
        | GroupNonUniformBroadcast
        | GroupNonUniformBroadcastFirst
        | GroupNonUniformShuffle
        | GroupNonUniformShuffleXor
        | GroupNonUniformShuffleUp
        | GroupNonUniformShuffleDown
        | GroupNonUniformRotateKHR => exchange,
        GroupNonUniformBallot
        | GroupNonUniformInverseBallot
        | GroupNonUniformBallotBitExtract
        | GroupNonUniformBallotBitCount
        | GroupNonUniformBallotFindLSB
        | GroupNonUniformBallotFindMSB => ballot,
        GroupAsyncCopy => asynchronous_copy,
        ReadClockKHR => read_clock,
        _ => return None,
    })
}

/// The last word of the built-in function's name, and whether its integers are signed.
fn reduction(op: Op) -> Option<(&'static str, bool)> {
    use Op::*;
    Some(match op {
        GroupIAdd | GroupFAdd | GroupNonUniformIAdd | GroupNonUniformFAdd => ("add", false),
        GroupIMulKHR | GroupFMulKHR | GroupNonUniformIMul | GroupNonUniformFMul => ("mul", false),
        GroupSMin | GroupFMin | GroupNonUniformSMin | GroupNonUniformFMin => ("min", true),
        GroupSMax | GroupFMax | GroupNonUniformSMax | GroupNonUniformFMax => ("max", true),
        GroupUMin | GroupNonUniformUMin => ("min", false),
        GroupUMax | GroupNonUniformUMax => ("max", false),
        GroupBitwiseAndKHR | GroupNonUniformBitwiseAnd => ("and", false),
        GroupBitwiseOrKHR | GroupNonUniformBitwiseOr => ("or", false),
        GroupBitwiseXorKHR | GroupNonUniformBitwiseXor => ("xor", false),
        GroupLogicalAndKHR | GroupNonUniformLogicalAnd => ("logical_and", true),
        GroupLogicalOrKHR | GroupNonUniformLogicalOr => ("logical_or", true),
        GroupLogicalXorKHR | GroupNonUniformLogicalXor => ("logical_xor", true),
        _ => return None,
    })
}

fn reduce_or_scan(body: &mut Body<'_, '_>, Definition { op, ty, operands, .. }: Definition<'_, '_>) -> Result<Value> {
    let (function, signed) = reduction(op).unwrap_or_default();
    let uniform = !(Op::GroupNonUniformIAdd as u32..=Op::GroupNonUniformLogicalXor as u32).contains(&(op as u32));
    let group =
        if uniform { body.group(operands)? } else { body.sub_group(operands).map(|()| "sub_group_non_uniform")? };
    let operation = operands.enumerant(GroupOperation::from_u32)?;
    let value = body.next_as(operands, &ty)?;
    let mut others = Vec::new();
    let name = match operation {
        GroupOperation::Reduce => format!("{group}_reduce_{function}"),
        GroupOperation::InclusiveScan => format!("{group}_scan_inclusive_{function}"),
        GroupOperation::ExclusiveScan => format!("{group}_scan_exclusive_{function}"),
        GroupOperation::ClusteredReduce if !uniform => {
            others.push(Argument::unsigned(body.next_unsigned(operands, 32)?));
            format!("sub_group_clustered_reduce_{function}")
        }
        _ => refuse!("group operation {operation:?} is not supported"),
    };
    body.call_by_lane(&name, &value, signed, &others)
}

fn vote(body: &mut Body<'_, '_>, Definition { op, operands, .. }: Definition<'_, '_>) -> Result<Value> {
    let name = match op {
        Op::GroupAll => format!("{}_all", body.group(operands)?),
        Op::GroupAny => format!("{}_any", body.group(operands)?),
        _ => {
            body.sub_group(operands)?;
            match op {
                Op::GroupNonUniformElect => return body.predicate("sub_group_elect", &[]),
                Op::GroupNonUniformAll => "sub_group_non_uniform_all",
                Op::GroupNonUniformAny => "sub_group_non_uniform_any",
                _ => "sub_group_non_uniform_all_equal",
            }
            .into()
        }
    };
    let value = body.next(operands)?;
    let mut all = Value::int(1, true);
    for lane in body.lanes(&value)? {
        let lane = body.widen_boolean(lane)?;
        let agreed = body.predicate(&name, &[Argument::plain(lane)])?;
        all = body.binary("and", &all, &agreed);
    }
    Ok(all)
}

fn exchange(body: &mut Body<'_, '_>, Definition { op, ty, operands, .. }: Definition<'_, '_>) -> Result<Value> {
    let group = if op == Op::GroupBroadcast {
        body.group(operands)?
    } else {
        body.sub_group(operands).map(|()| "sub_group")?
    };
    let value = body.next_as(operands, &ty)?;
    let mut indices = Vec::new();
    for operand in body.remaining(operands)? {
        indices.extend(body.lanes(&operand)?);
    }
    let function = match op {
        Op::GroupBroadcast => "broadcast",
        Op::GroupNonUniformBroadcast => "non_uniform_broadcast",
        Op::GroupNonUniformBroadcastFirst => "broadcast_first",
        Op::GroupNonUniformShuffle => "shuffle",
        Op::GroupNonUniformShuffleXor => "shuffle_xor",
        Op::GroupNonUniformShuffleUp => "shuffle_up",
        Op::GroupNonUniformShuffleDown => "shuffle_down",
        _ if indices.len() > 1 => "clustered_rotate",
        _ => "rotate",
    };
    let index_type = Type::int(if group == "work_group" { 64 } else { 32 });
    let mut others = Vec::new();
    for index in indices {
        let signed = others.is_empty() && op == Op::GroupNonUniformRotateKHR;
        others.push(Argument::new(body.resize(index, &index_type, signed)?, signed));
    }
    body.call_by_lane(&format!("{group}_{function}"), &value, true, &others)
}

fn ballot(body: &mut Body<'_, '_>, Definition { op, ty, operands, .. }: Definition<'_, '_>) -> Result<Value> {
    body.sub_group(operands)?;
    let mask_type = Type::int(32).with_lanes(4);
    let name = match op {
        Op::GroupNonUniformBallot => {
            let predicate = body.next_unsigned(operands, 32)?;
            return body.call("sub_group_ballot", &mask_type, &[Argument::plain(predicate)]);
        }
        Op::GroupNonUniformBallotBitCount => match operands.enumerant(GroupOperation::from_u32)? {
            GroupOperation::InclusiveScan => "sub_group_ballot_inclusive_scan",
            GroupOperation::ExclusiveScan => "sub_group_ballot_exclusive_scan",
            _ => "sub_group_ballot_bit_count",
        },
        Op::GroupNonUniformInverseBallot => "sub_group_inverse_ballot",
        Op::GroupNonUniformBallotBitExtract => "sub_group_ballot_bit_extract",
        Op::GroupNonUniformBallotFindLSB => "sub_group_ballot_find_lsb",
        _ => "sub_group_ballot_find_msb",
    };
    let mut arguments = vec![Argument::unsigned(body.next_as(operands, &mask_type)?)];
    if op == Op::GroupNonUniformBallotBitExtract {
        arguments.push(Argument::unsigned(body.next_unsigned(operands, 32)?));
    }
    if ty.bits() == 1 {
        return body.predicate(name, &arguments);
    }
    let number = body.call(name, &Type::int(32), &arguments)?;
    body.resize(number, &ty, false)
}

fn asynchronous_copy(body: &mut Body<'_, '_>, Definition { operands, .. }: Definition<'_, '_>) -> Result<Value> {
    body.work_group(operands)?;
    let target = body.next(operands)?;
    let source = body.next(operands)?;
    let mut element = body.module.pointee(&target.ty)?;
    let event = Type::new(Kind::Event);
    // LLVM's back end may pass a whole array for its first element.
    while let Kind::Array(inner, _) = element.kind() {
        element = inner.clone();
    }
    let arguments = [
        Argument::pointer(target, &element, false),
        Argument::pointer(source, &element, true),
        Argument::unsigned(body.next_unsigned(operands, 64)?),
        Argument::unsigned(body.next_unsigned(operands, 64)?),
        Argument::plain(body.next_as(operands, &event)?),
    ];
    body.call("async_work_group_strided_copy", &event, &arguments)
}

fn read_clock(body: &mut Body<'_, '_>, Definition { ty, operands, .. }: Definition<'_, '_>) -> Result<Value> {
    let scope = match Scope::from_u32(body.next(operands)?.bits()? as u32) {
        Some(Scope::Device) => "device",
        Some(Scope::Workgroup) => "work_group",
        Some(Scope::Subgroup) => "sub_group",
        _ => refuse!("its scope must be Device, Workgroup or Subgroup"),
    };
    let ticks = body.call(&format!("clock_read_{scope}"), &Type::int(64), &[])?;
    body.cast(ticks, &ty)
}

impl Body<'_, '_> {
    /// Reads an execution scope, as the first words of the built-in functions' names.
    pub(super) fn group(&mut self, operands: &mut Operands<'_>) -> Result<&'static str> {
        match Scope::from_u32(self.next(operands)?.bits()? as u32) {
            Some(Scope::Workgroup) => Ok("work_group"),
            Some(Scope::Subgroup) => Ok("sub_group"),
            _ => refuse!("its execution scope must be Workgroup or Subgroup"),
        }
    }

    fn sub_group(&mut self, operands: &mut Operands<'_>) -> Result {
        if self.group(operands)? == "sub_group" { Ok(()) } else { refuse!("its execution scope must be Subgroup") }
    }

    fn work_group(&mut self, operands: &mut Operands<'_>) -> Result {
        if self.group(operands)? == "work_group" { Ok(()) } else { refuse!("its execution scope must be Workgroup") }
    }

    pub(super) fn wait_events(&mut self, operands: &mut Operands<'_>) -> Result {
        self.work_group(operands)?;
        let count = Argument::plain(self.next_unsigned(operands, 32)?);
        let events = self.next_as(operands, &Type::pointer(Space::Generic))?;
        let events = Argument::pointer(events, &Type::new(Kind::Event), false);
        self.call("wait_group_events", &Type::void(), &[count, events]).map(drop)
    }

    /// Calls a function that returns its truth as an `int`.
    fn predicate(&mut self, name: &str, arguments: &[Argument]) -> Result<Value> {
        let result = self.call(name, &Type::int(32), arguments)?;
        Ok(self.compare("icmp ne", &result, &Value::zero(&result.ty)))
    }

    fn widen_boolean(&mut self, value: Value) -> Result<Value> {
        if value.ty.bits() == 1 { self.resize(value, &Type::int(32), false) } else { Ok(value) }
    }

    /// OpenCL C has these functions only for scalar numbers.
    fn call_by_lane(&mut self, name: &str, value: &Value, signed: bool, others: &[Argument]) -> Result<Value> {
        let mut results = Vec::new();
        for lane in self.lanes(value)? {
            let lane = self.widen_boolean(lane)?;
            let arguments = [&[Argument::new(lane.clone(), signed)], others].concat();
            let result = if value.ty.bits() == 1 {
                self.predicate(name, &arguments)
            } else {
                self.call(name, &lane.ty, &arguments)
            };
            results.push(result?);
        }
        self.construct(&value.ty, results)
    }
}
