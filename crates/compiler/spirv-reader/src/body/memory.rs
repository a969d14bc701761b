//! Variables, addresses, loads and stores.

use spirv::{MemoryAccess, Op, StorageClass};

use super::{Body, Definition, Translate, emit};
use crate::{
    binary::Operands,
    error::{Result, refuse},
    fold::access_path,
    types::{Space, Type},
    value::{Known, Value, list},
};

/// What the memory operands say.
#[derive(Clone, Copy, Default)]
pub struct Access {
    /// Where it is not the type's own.
    alignment: Option<u64>,
    volatile: bool,
}

impl Access {
    /// For a constituent, which a packed struct may leave at any address.
    pub const UNALIGNED: Self = Self { alignment: Some(1), volatile: false };

    fn read(operands: &mut Operands<'_>) -> Result<Self> {
        let mask = MemoryAccess::from_bits_truncate(operands.optional().unwrap_or(0));
        let alignment = if mask.contains(MemoryAccess::ALIGNED) { operands.word()? } else { 0 };
        if alignment != 0 && !alignment.is_power_of_two() {
            refuse!("an alignment of {alignment} is not a power of two");
        }
        for _ in (mask & (MemoryAccess::ALIAS_SCOPE_INTEL_MASK | MemoryAccess::NO_ALIAS_INTEL_MASK)).iter() {
            let _scopes = operands.word()?;
        }
        let alignment = (alignment != 0).then_some(alignment.into());
        Ok(Self { alignment, volatile: mask.contains(MemoryAccess::VOLATILE) })
    }

    fn alignment(self, ty: &Type) -> u64 {
        self.alignment.unwrap_or(ty.alignment())
    }

    /// What follows `load` or `store`.
    fn qualifier(self) -> &'static str {
        if self.volatile { " volatile" } else { "" }
    }
}

pub fn translator(op: Op) -> Option<Translate> {
    Some(match op {
        Op::Variable => variable,
        Op::Load => |body, Definition { ty, operands, .. }| {
            let pointer = operands.word()?;
            let access = body.access(pointer, operands)?;
            let pointer = body.value(pointer)?;
            body.load(&ty, &pointer, access)
        },
        Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain | Op::InBoundsPtrAccessChain => access_chain,
        Op::PtrEqual | Op::PtrNotEqual | Op::PtrDiff => compare_pointers,
        Op::SizeOf => |body, Definition { ty, operands, .. }| {
            let pointer = body.next(operands)?;
            let size = body.module.pointee(&pointer.ty)?.size()?;
            body.resize(Value::int(64, size), &ty, false)
        },
        _ => return None,
    })
}

fn variable(
    body: &mut Body<'_, '_>,
    Definition { ty, decorations, operands, .. }: Definition<'_, '_>,
) -> Result<Value> {
    let class = operands.enumerant(StorageClass::from_u32)?;
    if class != StorageClass::Function {
        refuse!("a variable in a function cannot have storage class {class:?}");
    }
    let ty = body.module.pointee(&ty)?;
    ty.size()?;
    let variable = body.allocate(&ty, ty.alignment().max(decorations.alignment.unwrap_or(1).into()));
    if !operands.is_empty() {
        let initializer = body.next_as(operands, &ty)?;
        body.store(&variable, &initializer, Access::default())?;
    }
    Ok(variable)
}

fn access_chain(body: &mut Body<'_, '_>, Definition { op, operands, .. }: Definition<'_, '_>) -> Result<Value> {
    let base = body.next(operands)?;
    let pointee = body.module.pointee(&base.ty)?;
    let (opcode, indices) = access_path(op, &pointee, body.remaining(operands)?)?;
    Ok(emit!(body, &base.ty, "{opcode} {pointee}, {}", list([&base].into_iter().chain(&indices))))
}

fn compare_pointers(body: &mut Body<'_, '_>, Definition { op, ty, operands, .. }: Definition<'_, '_>) -> Result<Value> {
    let a = body.next(operands)?;
    let b = body.next_as(operands, &a.ty)?;
    a.ty.space()?;
    if op != Op::PtrDiff {
        return Ok(emit!(body, &Type::int(1), "icmp {} {a}, {b:#}", if op == Op::PtrEqual { "eq" } else { "ne" }));
    }
    let long = Type::int(64);
    let size = body.module.pointee(&a.ty)?.size()?.max(1);
    let a = body.cast(a, &long)?;
    let b = body.cast(b, &long)?;
    let bytes = body.binary("sub", &a, &b);
    let elements = body.binary("sdiv", &bytes, &Value::int(64, size));
    body.resize(elements, &ty, true)
}

impl Body<'_, '_> {
    /// Reads the memory operands of an access through the pointer with that id.
    fn access(&self, pointer: u32, operands: &mut Operands<'_>) -> Result<Access> {
        let access = Access::read(operands)?;
        Ok(Access { volatile: access.volatile || self.module.annotations.of(pointer).volatile, ..access })
    }

    pub(super) fn write_memory(&mut self, op: Op, operands: &mut Operands<'_>) -> Result {
        let target_id = operands.word()?;
        let source_id = operands.word()?;
        let target = self.value(target_id)?;
        let source = self.value(source_id)?;
        if op == Op::Store {
            let access = self.access(target_id, operands)?;
            return self.store(&target, &source, access);
        }
        let (size, natural) = if op == Op::CopyMemory {
            let ty = self.module.pointee(&target.ty)?;
            (Value::int(64, ty.size()?), ty.alignment())
        } else {
            (self.next_unsigned(operands, 64)?, 1)
        };
        let first = self.access(target_id, operands)?;
        let second = if operands.is_empty() { first } else { Access::read(operands)? };
        let [to, from] = [first, second].map(|access| access.alignment.unwrap_or(natural));
        let volatile = first.volatile || second.volatile || self.module.annotations.of(source_id).volatile;
        self.copy((&target, to), (&source, from), &size, volatile)
    }

    pub(super) fn load(&mut self, ty: &Type, pointer: &Value, access: Access) -> Result<Value> {
        let size = ty.size()?;
        let volatile = access.qualifier();
        let alignment = access.alignment(ty);
        pointer.ty.space()?;
        if !ty.is_aggregate() {
            return Ok(emit!(self, ty, "load{volatile} {ty}, {pointer}, align {alignment}"));
        }
        let variable = self.allocate(ty, ty.alignment());
        self.copy((&variable, ty.alignment()), (pointer, alignment), &Value::int(64, size), access.volatile)?;
        Ok(Value { ty: ty.clone(), ..variable })
    }

    pub(super) fn store(&mut self, pointer: &Value, value: &Value, access: Access) -> Result {
        let size = Value::int(64, value.ty.size()?);
        let volatile = access.qualifier();
        let alignment = access.alignment(&value.ty);
        let space = pointer.ty.space()? as u32;
        match value.known {
            _ if !value.ty.is_aggregate() => {
                self.line(format_args!("store{volatile} {value}, {pointer}, align {alignment}"));
            }
            Known::Undefined => {}
            Known::Zero => {
                let arguments = [pointer.clone(), Value::int(8, 0u8), size, Value::int(1, access.volatile)];
                let symbol = self.declare_intrinsic(&format!("memset.p{space}.i64"), &arguments);
                let ty = &pointer.ty;
                let rest = list(&arguments[1..]);
                self.line(format_args!("call void {symbol}({ty} align {alignment} {pointer:#}, {rest})"));
            }
            _ => {
                let source = self.address_of(value)?;
                self.copy((pointer, alignment), (&source, value.ty.alignment()), &size, access.volatile)?;
            }
        }
        Ok(())
    }

    /// The address at which an array or a struct can be read.
    pub(super) fn address_of(&mut self, value: &Value) -> Result<Value> {
        if !value.is_constant() {
            return Ok(Value { ty: Type::pointer(Space::Private), ..value.clone() });
        }
        let symbol = format!("@constant.{}.value", self.module.fresh());
        let alignment = value.ty.alignment();
        self.module
            .write(&format!("{symbol} = private unnamed_addr addrspace(2) constant {value}, align {alignment}"))?;
        Ok(Value::new(&Type::pointer(Space::Constant), symbol, Known::Address))
    }

    /// The address of a new private variable that holds a value.
    pub(super) fn spill(&mut self, value: &Value) -> Result<Value> {
        let variable = self.allocate(&value.ty, value.ty.alignment());
        self.store(&variable, value, Access::default())?;
        Ok(variable)
    }

    /// Each address comes with its alignment.
    fn copy(&mut self, to: (&Value, u64), from: (&Value, u64), size: &Value, volatile: bool) -> Result {
        let (target, _) = to;
        let (source, _) = from;
        let name = format!("memcpy.p{}.p{}.i64", target.ty.space()? as u32, source.ty.space()? as u32);
        let volatile = Value::int(1, volatile);
        let symbol = self.declare_intrinsic(&name, &[target.clone(), source.clone(), size.clone(), volatile.clone()]);
        let addresses = [to, from].map(|(address, alignment)| format!("{} align {alignment} {address:#}", address.ty));
        self.line(format_args!("call void {symbol}({}, {size}, {volatile})", list(addresses)));
        Ok(())
    }

    fn declare_intrinsic(&mut self, name: &str, arguments: &[Value]) -> String {
        let symbol = format!("@llvm.{name}");
        self.module.declare(&symbol, || format!("declare void {symbol}({})", list(arguments.iter().map(|a| &a.ty))));
        symbol
    }
}
