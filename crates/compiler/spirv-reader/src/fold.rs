//! OpSpecConstantOp: numbers are computed here, since an array's length may depend on them, and addresses become
//! LLVM's constant expressions.

use half::f16;
use spirv::Op;

use crate::{
    binary::Operands,
    error::{Result, refuse},
    module::Module,
    types::{Kind, Type},
    value::{Known, Value, list},
};

/// An expression is repeated wherever it is used, so its length is bounded.
const EXPRESSION_LIMIT: usize = 4096;

/// The index in an OpVectorShuffle that takes no lane.
pub const UNDEFINED_LANE: u32 = u32::MAX;

/// The opcode and the indices of the `getelementptr` that does an access chain's work.
pub fn access_path(op: Op, pointee: &Type, mut indices: Vec<Value>) -> Result<(&'static str, Vec<Value>)> {
    if matches!(op, Op::AccessChain | Op::InBoundsAccessChain) {
        indices.insert(0, Value::int(32, 0u32));
    }
    pointee.size()?;
    if let Some(index) = indices.iter().find(|index| !matches!(index.ty.kind(), Kind::Int(_))) {
        refuse!("an index has type {}", index.ty);
    }
    let mut ty = pointee;
    for index in indices.iter_mut().skip(1) {
        ty = match ty.kind() {
            Kind::Array(element, _) | Kind::Vector(element, _) => element,
            _ => {
                *index = Value::int(32, index.bits()?.min(u32::MAX.into()));
                ty.constituent(index.bits()?)?
            }
        };
    }
    let in_bounds = matches!(op, Op::InBoundsAccessChain | Op::InBoundsPtrAccessChain);
    let opcode = if in_bounds { "getelementptr inbounds" } else { "getelementptr" };
    Ok((opcode, indices))
}

impl Module<'_> {
    pub fn fold(&mut self, ty: &Type, operands: &mut Operands<'_>) -> Result<Value> {
        let op = operands.enumerant(Op::from_u32)?;
        let ids = match op {
            Op::CompositeExtract => &[operands.word()?][..],
            Op::CompositeInsert | Op::VectorShuffle => &[operands.word()?, operands.word()?],
            _ => operands.rest(),
        };
        let value = match (op, &self.constants(ids)?[..]) {
            (Op::CompositeExtract, [whole]) => {
                operands.rest().iter().try_fold(whole.clone(), |value, &index| value.constituent(index.into()))?
            }
            (Op::CompositeInsert, [part, whole]) => self.insert(whole, operands.rest(), part)?,
            (Op::VectorShuffle, [first, second]) => {
                let lane = |&index: &u32| match index.checked_sub(first.ty.lanes()) {
                    _ if index == UNDEFINED_LANE => Ok(Value::undefined(ty.scalar())),
                    None => first.constituent(index.into()),
                    Some(index) => second.constituent(index.into()),
                };
                self.composite(ty, operands.rest().iter().map(lane).collect::<Result<_>>()?)?
            }
            (Op::Select, [condition, yes, no]) if condition.ty.lanes() == 1 => {
                if condition.bits()? != 0 { yes } else { no }.clone()
            }
            (
                Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain | Op::InBoundsPtrAccessChain,
                [base, rest @ ..],
            ) => {
                let pointee = self.pointee(&base.ty)?;
                let (opcode, indices) = access_path(op, &pointee, rest.to_vec())?;
                expression(&base.ty, format!("{opcode} ({pointee}, {})", list([base].into_iter().chain(&indices))))?
            }
            (Op::Bitcast, [value]) if value.ty == *ty => value.clone(),
            (
                Op::Bitcast | Op::PtrCastToGeneric | Op::GenericCastToPtr | Op::ConvertPtrToU | Op::ConvertUToPtr,
                [value],
            ) if value.ty.bits() == 0 || ty.bits() == 0 => {
                expression(ty, format!("{} ({value} to {ty})", pointer_cast(&value.ty, ty)?))?
            }
            (Op::Bitcast, [value]) if value.ty.lanes() != ty.lanes() => self.bitcast_lanes(value, ty)?,
            (_, values) if ty.lanes() > 1 => {
                let lane = |index| {
                    let lanes = values.iter().map(|value| value.constituent(index)).collect::<Result<Vec<_>>>()?;
                    scalar(op, ty.scalar(), &lanes)
                };
                self.composite(ty, (0..ty.constituent_count()).map(lane).collect::<Result<_>>()?)?
            }
            (_, values) => scalar(op, ty, values)?,
        };
        // The result's type carries the new pointee.
        Ok(Value { ty: ty.clone(), ..value.expect(ty)? })
    }

    fn insert(&mut self, whole: &Value, path: &[u32], part: &Value) -> Result<Value> {
        let Some((&index, path)) = path.split_first() else { return Ok(part.clone()) };
        let replaced = self.insert(&whole.constituent(index.into())?, path, part)?;
        self.count_text(
            usize::try_from(whole.ty.constituent_count()).unwrap_or(usize::MAX).saturating_mul(size_of::<Value>()),
        )?;
        let mut parts =
            (0..whole.ty.constituent_count()).map(|index| whole.constituent(index)).collect::<Result<Vec<_>>>()?;
        parts[index as usize] = replaced;
        self.composite(&whole.ty, parts)
    }

    /// A bitcast that changes the number of lanes.
    fn bitcast_lanes(&mut self, value: &Value, ty: &Type) -> Result<Value> {
        if value.ty.bits() * value.ty.lanes() != ty.bits() * ty.lanes() || ty.bits().min(value.ty.bits()) < 8 {
            refuse!("{} cannot be cast to {ty}", value.ty);
        }
        let mut bytes = Vec::new();
        for index in 0..value.ty.lanes() {
            let lane = if value.ty.lanes() > 1 { value.constituent(index.into())? } else { value.clone() };
            bytes.extend(&lane.bits()?.to_le_bytes()[..value.ty.bits() as usize / 8]);
        }
        let number = |bytes: &[u8]| bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let mut lanes: Vec<_> =
            bytes.chunks(ty.bits() as usize / 8).map(|bytes| Value::splat(ty.scalar(), number(bytes))).collect();
        if ty.lanes() == 1 { Ok(lanes.remove(0)) } else { self.composite(ty, lanes) }
    }
}

/// The LLVM cast between two different types, of which at least one is a pointer.
pub fn pointer_cast(from: &Type, to: &Type) -> Result<&'static str> {
    match (from.kind(), to.kind()) {
        (Kind::Pointer { .. }, Kind::Pointer { .. }) if from != to => Ok("addrspacecast"),
        (Kind::Pointer { .. }, Kind::Int(_)) => Ok("ptrtoint"),
        (Kind::Int(_), Kind::Pointer { .. }) => Ok("inttoptr"),
        _ => refuse!("{from} cannot be cast to {to}"),
    }
}

fn expression(ty: &Type, text: String) -> Result<Value> {
    if text.len() > EXPRESSION_LIMIT {
        refuse!("the address takes more than the limit of {EXPRESSION_LIMIT} characters to express");
    }
    Ok(Value::new(ty, text, Known::Address))
}

fn scalar(op: Op, ty: &Type, values: &[Value]) -> Result<Value> {
    let (first, second) = match (op, values) {
        (Op::Select, [condition, yes, no]) => return Ok(if condition.bits()? != 0 { yes } else { no }.clone()),
        (Op::IAdd | Op::ISub, [a, b]) if a.bits().and(b.bits()).is_err() && ty.is_int() => {
            let a = a.clone().expect(ty)?;
            let b = b.clone().expect(ty)?;
            return expression(ty, format!("{} ({a}, {b})", if op == Op::IAdd { "add" } else { "sub" }));
        }
        (_, [only]) => (only, only),
        (_, [first, second]) => (first, second),
        _ => refuse!("Op{op:?} cannot have {} operands", values.len()),
    };
    if [ty, &first.ty, &second.ty].iter().any(|ty| ty.bits() == 0 || ty.lanes() > 1) {
        refuse!("Op{op:?} needs numbers");
    }
    // The two operands as unsigned integers, as signed ones and as floating-point numbers.
    let a = first.bits()?;
    let b = second.bits()?;
    let i = sign_extend(&first.ty, a);
    let j = sign_extend(&second.ty, b);
    let x = decode(&first.ty, a);
    let y = decode(&second.ty, b);
    let shift = (b % u64::from(ty.bits())) as u32;
    let bits = match op {
        Op::UConvert | Op::Bitcast => a,
        Op::SConvert => i as u64,
        Op::ConvertFToU => x as u64,
        Op::ConvertFToS => x as i64 as u64,
        // Through a double, a 64-bit integer would be rounded twice.
        Op::ConvertUToF if ty.bits() == 32 => (a as f32).to_bits().into(),
        Op::ConvertSToF if ty.bits() == 32 => (i as f32).to_bits().into(),
        Op::ConvertUToF => encode(ty, a as f64),
        Op::ConvertSToF => encode(ty, i as f64),
        Op::FConvert => encode(ty, x),
        Op::SNegate => a.wrapping_neg(),
        Op::Not | Op::LogicalNot => !a,
        Op::IAdd => a.wrapping_add(b),
        Op::ISub => a.wrapping_sub(b),
        Op::IMul => a.wrapping_mul(b),
        Op::UDiv => a.checked_div(b).unwrap_or(0),
        Op::UMod => a.checked_rem(b).unwrap_or(0),
        Op::SDiv => i.checked_div(j).unwrap_or(0) as u64,
        Op::SRem | Op::SMod => match i.checked_rem(j).unwrap_or(0) {
            rest if op == Op::SMod && rest != 0 && (rest ^ j) < 0 => (rest + j) as u64,
            rest => rest as u64,
        },
        Op::ShiftLeftLogical => a << shift,
        Op::ShiftRightLogical => a >> shift,
        Op::ShiftRightArithmetic => (i >> shift) as u64,
        Op::BitwiseOr | Op::LogicalOr => a | b,
        Op::BitwiseAnd | Op::LogicalAnd => a & b,
        Op::BitwiseXor => a ^ b,
        Op::IEqual | Op::LogicalEqual => (a == b).into(),
        Op::INotEqual | Op::LogicalNotEqual => (a != b).into(),
        Op::ULessThan => (a < b).into(),
        Op::SLessThan => (i < j).into(),
        Op::UGreaterThan => (a > b).into(),
        Op::SGreaterThan => (i > j).into(),
        Op::ULessThanEqual => (a <= b).into(),
        Op::SLessThanEqual => (i <= j).into(),
        Op::UGreaterThanEqual => (a >= b).into(),
        Op::SGreaterThanEqual => (i >= j).into(),
        Op::FNegate => encode(ty, -x),
        Op::FAdd => encode(ty, x + y),
        Op::FSub => encode(ty, x - y),
        Op::FMul => encode(ty, x * y),
        Op::FDiv => encode(ty, x / y),
        Op::FRem | Op::FMod => match x % y {
            rest if op == Op::FMod && rest != 0.0 && (rest < 0.0) != (y < 0.0) => encode(ty, rest + y),
            rest => encode(ty, rest),
        },
        _ => refuse!("Op{op:?} cannot make a constant"),
    };
    Ok(Value::splat(ty, bits))
}

fn sign_extend(ty: &Type, bits: u64) -> i64 {
    let unused = u64::BITS - ty.bits();
    (bits as i64) << unused >> unused
}

fn decode(ty: &Type, bits: u64) -> f64 {
    match ty.bits() {
        16 => f16::from_bits(bits as u16).into(),
        32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

fn encode(ty: &Type, number: f64) -> u64 {
    match ty.bits() {
        16 => f16::from_f64_const(number).to_bits().into(),
        32 => (number as f32).to_bits().into(),
        _ => number.to_bits(),
    }
}
