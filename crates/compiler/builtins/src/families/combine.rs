//! The operations that reductions and scans combine values with.

use crate::body::{Body, Value};
use crate::types::Type;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Combine {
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
pub enum Span {
    All,
    Inclusive,
    Exclusive,
}

/// Reads the end of a collective's name, such as `scan_inclusive_add`, and gives the value to combine: for a logical
/// operation, 0 or 1.
pub fn parse(b: &Body, name: &str, x: Value) -> Option<(Span, Operation, Value)> {
    let spans = [("reduce_", Span::All), ("scan_inclusive_", Span::Inclusive), ("scan_exclusive_", Span::Exclusive)];
    let (span, name) = spans.into_iter().find_map(|(prefix, span)| Some((span, name.strip_prefix(prefix)?)))?;
    let logical = name.strip_prefix("logical_");
    let combine = match logical.unwrap_or(name) {
        _ if x.of.lanes > 1 || x.of.space().is_some() => return None,
        "add" => Combine::Add,
        "mul" => Combine::Mul,
        "min" => Combine::Min,
        "max" => Combine::Max,
        _ if x.of.is_float() => return None,
        "and" => Combine::And,
        "or" => Combine::Or,
        "xor" => Combine::Xor,
        _ => return None,
    };
    let x = if logical.is_some() { b.cast(b.ne(x, 0), x.of) } else { x };
    Some((span, Operation { combine, identity: combine.identity(x.of, logical.is_some()) }, x))
}

impl Combine {
    fn identity(self, of: Type, logical: bool) -> Value {
        match self {
            Self::Add | Self::Or | Self::Xor => of.number(0),
            Self::Mul => of.number(1),
            Self::And => of.number(if logical { 1 } else { -1 }),
            Self::Min if of.is_float() => of.real(f64::INFINITY),
            Self::Max if of.is_float() => of.real(f64::NEG_INFINITY),
            Self::Min => of.number(of.max()),
            Self::Max => of.number(of.min()),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Operation {
    combine: Combine,
    pub identity: Value,
}

impl Operation {
    pub fn apply(self, b: &Body, x: Value, y: Value) -> Value {
        match self.combine {
            Combine::Add => b.add(x, y),
            Combine::Mul => b.mul(x, y),
            Combine::Min => b.min(x, y),
            Combine::Max => b.max(x, y),
            Combine::And => b.and(x, y),
            Combine::Or => b.or(x, y),
            Combine::Xor => b.xor(x, y),
        }
    }

    /// Combines the values of a sub-group's active work-items.
    pub fn reduce(self, b: &Body, x: Value) -> Value {
        let name = match self.combine {
            Combine::Add => x.of.choose("add", "add", "fadd"),
            Combine::Mul => x.of.choose("mul", "mul", "fmul"),
            Combine::Min => x.of.choose("smin", "umin", "fmin"),
            Combine::Max => x.of.choose("smax", "umax", "fmax"),
            Combine::And => "and",
            Combine::Or => "or",
            Combine::Xor => "xor",
        };
        b.call(x.of, &format!("__weft_reduce_{name}_{}", x.of.suffix()), &[x])
    }
}
