//! The operators that reductions and scans combine values with.

use crate::builder::{Builder, Value};
use crate::types::Type;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Add,
    Mul,
    Min,
    Max,
    And,
    Or,
    Xor,
}

/// Whose values a work-item's result covers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Collective {
    Reduce,
    InclusiveScan,
    ExclusiveScan,
}

/// Reads the end of a collective's name, such as `scan_inclusive_add`, and gives the value to combine: for a logical
/// operation, 0 or 1.
pub fn parse(b: &Builder, name: &str, x: Value) -> Option<(Collective, Reduction, Value)> {
    let prefixes = [
        ("reduce_", Collective::Reduce),
        ("scan_inclusive_", Collective::InclusiveScan),
        ("scan_exclusive_", Collective::ExclusiveScan),
    ];
    let (prefix, collective) = prefixes.into_iter().find(|(prefix, _)| name.starts_with(prefix))?;
    let name = &name[prefix.len()..];
    let logical = name.strip_prefix("logical_");
    let operator = match logical.unwrap_or(name) {
        _ if x.ty.lanes > 1 || x.ty.space().is_some() => return None,
        "add" => Operator::Add,
        "mul" => Operator::Mul,
        "min" => Operator::Min,
        "max" => Operator::Max,
        _ if x.ty.is_float() => return None,
        "and" => Operator::And,
        "or" => Operator::Or,
        "xor" => Operator::Xor,
        _ => return None,
    };
    let x = if logical.is_some() { b.cast(b.ne(x, 0), x.ty) } else { x };
    let identity = operator.identity(x.ty, logical.is_some());
    Some((collective, Reduction { operator, identity }, x))
}

impl Operator {
    fn identity(self, ty: Type, logical: bool) -> Value {
        match self {
            Self::Add | Self::Or | Self::Xor => ty.constant(0),
            Self::Mul => ty.constant(1),
            Self::And => ty.constant(if logical { 1 } else { -1 }),
            Self::Min if ty.is_float() => ty.float_constant(f64::INFINITY),
            Self::Max if ty.is_float() => ty.float_constant(f64::NEG_INFINITY),
            Self::Min => ty.constant(ty.max()),
            Self::Max => ty.constant(ty.min()),
        }
    }
}

/// An associative operator, with its identity in one type.
#[derive(Clone, Copy)]
pub struct Reduction {
    operator: Operator,
    pub identity: Value,
}

impl Reduction {
    pub fn apply(self, b: &Builder, x: Value, y: Value) -> Value {
        match self.operator {
            Operator::Add => b.add(x, y),
            Operator::Mul => b.mul(x, y),
            Operator::Min => b.min(x, y),
            Operator::Max => b.max(x, y),
            Operator::And => b.and(x, y),
            Operator::Or => b.or(x, y),
            Operator::Xor => b.xor(x, y),
        }
    }

    /// Combines the values of a sub-group's active work-items.
    pub fn reduce(self, b: &Builder, x: Value) -> Value {
        let name = match self.operator {
            Operator::Add => x.ty.by_kind("add", "add", "fadd"),
            Operator::Mul => x.ty.by_kind("mul", "mul", "fmul"),
            Operator::Min => x.ty.by_kind("smin", "umin", "fmin"),
            Operator::Max => x.ty.by_kind("smax", "umax", "fmax"),
            Operator::And => "and",
            Operator::Or => "or",
            Operator::Xor => "xor",
        };
        b.call(x.ty, &format!("__weft_reduce_{name}_{}", x.ty.suffix()), &[x])
    }
}
