//! Atomic instructions, fences and barriers.

use spirv::{MemorySemantics, Op, Scope};

use super::{Body, Definition, Translate, emit};
use crate::{
    binary::Operands,
    error::{Result, refuse},
    mangle::Argument,
    types::Type,
    value::Value,
};

/// With the numbers of OpenCL C's `memory_order`.
#[derive(Clone, Copy)]
enum Order {
    Relaxed = 0,
    Acquire = 2,
    Release = 3,
    AcquireRelease = 4,
    Sequential = 5,
}

/// With the numbers of OpenCL C's `memory_scope`.
enum MemoryScope {
    WorkItem = 0,
    WorkGroup = 1,
    Device = 2,
    AllDevices = 3,
    SubGroup = 4,
}

impl Order {
    fn of(semantics: MemorySemantics) -> Self {
        let orders = [
            (MemorySemantics::SEQUENTIALLY_CONSISTENT, Self::Sequential),
            (MemorySemantics::ACQUIRE_RELEASE, Self::AcquireRelease),
            (MemorySemantics::ACQUIRE | MemorySemantics::RELEASE, Self::AcquireRelease),
            (MemorySemantics::ACQUIRE, Self::Acquire),
            (MemorySemantics::RELEASE, Self::Release),
        ];
        orders.iter().find(|(bits, _)| semantics.contains(*bits)).map_or(Self::Relaxed, |(_, order)| *order)
    }

    /// LLVM's ordering, less the half of the order that an operation which only reads or only writes cannot have.
    fn ordering(self, reads: bool, writes: bool) -> &'static str {
        match self {
            Self::Sequential => "seq_cst",
            Self::AcquireRelease if reads && writes => "acq_rel",
            Self::Acquire | Self::AcquireRelease if reads => "acquire",
            Self::Release | Self::AcquireRelease if writes => "release",
            _ => "monotonic",
        }
    }
}

pub fn translator(op: Op) -> Option<Translate> {
    let others = [Op::AtomicLoad, Op::AtomicCompareExchange, Op::AtomicCompareExchangeWeak];
    (update_opcode(op).is_some() || others.contains(&op)).then_some(atomic)
}

fn update_opcode(op: Op) -> Option<&'static str> {
    Some(match op {
        Op::AtomicExchange | Op::AtomicFlagTestAndSet => "xchg",
        Op::AtomicIAdd | Op::AtomicIIncrement => "add",
        Op::AtomicISub | Op::AtomicIDecrement => "sub",
        Op::AtomicSMin => "min",
        Op::AtomicUMin => "umin",
        Op::AtomicSMax => "max",
        Op::AtomicUMax => "umax",
        Op::AtomicAnd => "and",
        Op::AtomicOr => "or",
        Op::AtomicXor => "xor",
        Op::AtomicFAddEXT => "fadd",
        Op::AtomicFMinEXT => "fmin",
        Op::AtomicFMaxEXT => "fmax",
        _ => return None,
    })
}

/// The size of a type that atomic operations take.
fn atomic_size(ty: &Type) -> Result<u64> {
    match (ty.lanes(), ty.bits()) {
        (1, 32 | 64) => ty.size(),
        (1, 16) if ty.is_float() => ty.size(),
        (1, 0) if ty.space().is_ok() => ty.size(),
        _ => refuse!("there are no atomic operations on {ty}"),
    }
}

fn atomic(body: &mut Body<'_, '_>, Definition { op, ty, operands, .. }: Definition<'_, '_>) -> Result<Value> {
    let ty = if op == Op::AtomicFlagTestAndSet { Type::int(32) } else { ty };
    let size = atomic_size(&ty)?;
    let (pointer, order) = body.atomic_operands(operands)?;
    if op == Op::AtomicLoad {
        return Ok(emit!(body, &ty, "load atomic {ty}, {pointer} {}, align {size}", order.ordering(true, false)));
    }
    let order = order.ordering(true, true);
    let Some(opcode) = update_opcode(op) else {
        let failure = Order::of(body.semantics(operands)?).ordering(true, false);
        let bits = Type::int(size as u32 * 8);
        let new = body.next_as(operands, &ty)?;
        let expected = body.next_as(operands, &ty)?;
        let new = body.cast(new, &bits)?;
        let expected = body.cast(expected, &bits)?;
        let pair = emit!(body, &bits, "cmpxchg {pointer}, {expected}, {new} {order} {failure}, align {size}");
        let old = emit!(body, &bits, "extractvalue {{ {bits}, i1 }} {pair:#}, 0");
        return body.cast(old, &ty);
    };
    if opcode != "xchg" && (ty.bits() == 0 || opcode.starts_with('f') != ty.is_float()) {
        refuse!("it cannot work on {ty}");
    }
    let value = match op {
        Op::AtomicIIncrement | Op::AtomicIDecrement | Op::AtomicFlagTestAndSet => Value::splat(&ty, 1),
        _ => body.next_as(operands, &ty)?,
    };
    let old = emit!(body, &ty, "atomicrmw {opcode} {pointer}, {value} {order}, align {size}");
    Ok(if op == Op::AtomicFlagTestAndSet { body.compare("icmp ne", &old, &Value::zero(&ty)) } else { old })
}

impl Body<'_, '_> {
    pub(super) fn atomic_store(&mut self, op: Op, operands: &mut Operands<'_>) -> Result {
        let (pointer, order) = self.atomic_operands(operands)?;
        let value = if op == Op::AtomicFlagClear { Value::int(32, 0u32) } else { self.next(operands)? };
        let order = order.ordering(false, true);
        let size = atomic_size(&value.ty)?;
        self.line(format_args!("store atomic {value}, {pointer} {order}, align {size}"));
        Ok(())
    }

    pub(super) fn barrier(&mut self, op: Op, operands: &mut Operands<'_>) -> Result {
        let group = if op == Op::ControlBarrier { Some(self.group(operands)?) } else { None };
        let scope = match self.next(operands)?.bits().ok().and_then(|bits| Scope::from_u32(bits as u32)) {
            Some(Scope::Invocation) => MemoryScope::WorkItem,
            Some(Scope::Workgroup) => MemoryScope::WorkGroup,
            Some(Scope::Device) => MemoryScope::Device,
            Some(Scope::Subgroup) => MemoryScope::SubGroup,
            _ => MemoryScope::AllDevices,
        };
        let scope = Argument::enumerator("memory_scope", scope as u32);
        let semantics = self.semantics(operands)?;
        // In the order of the CLK_*_MEM_FENCE bits.
        let fences =
            [MemorySemantics::WORKGROUP_MEMORY, MemorySemantics::CROSS_WORKGROUP_MEMORY, MemorySemantics::IMAGE_MEMORY];
        let fences = (0..).zip(fences).map(|(bit, memory)| u32::from(semantics.contains(memory)) << bit).sum::<u32>();
        let fences = Argument::unsigned(Value::int(32, fences));
        let order = Argument::enumerator("memory_order", Order::of(semantics) as u32);
        match group {
            Some(group) => self.call(&format!("{group}_barrier"), &Type::void(), &[fences, scope]),
            None => self.call("atomic_work_item_fence", &Type::void(), &[fences, order, scope]),
        }
        .map(drop)
    }

    /// Reads a pointer, a scope and semantics. The portable IR's atomic operations all have the widest scope.
    fn atomic_operands(&mut self, operands: &mut Operands<'_>) -> Result<(Value, Order)> {
        let pointer = self.next(operands)?;
        let _scope = self.next(operands)?;
        pointer.ty.space()?;
        Ok((pointer, Order::of(self.semantics(operands)?)))
    }

    /// The strongest semantics stand in for ones that are not constant.
    fn semantics(&mut self, operands: &mut Operands<'_>) -> Result<MemorySemantics> {
        Ok(MemorySemantics::from_bits_truncate(self.next(operands)?.bits().unwrap_or(u64::MAX) as u32))
    }
}
