//! The operations that the library rests on, as crates/builtins/library/primitives.h declares them.

use weft_ir::{Intrinsic, Query, ReduceOp, Space, SubGroupOp};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Primitive {
    Query(Query),
    Barrier,
    SubGroup(SubGroupOp),
    Math(Intrinsic),
    /// Whether a generic pointer points into this space.
    Is(Space),
}

impl Primitive {
    pub fn named(symbol: &str) -> Option<Self> {
        let name = symbol.strip_prefix("__weft_")?;
        Some(match name {
            "barrier" => Self::Barrier,
            "sub_group_barrier" => Self::SubGroup(SubGroupOp::Barrier),
            "ballot" => Self::SubGroup(SubGroupOp::Ballot),
            "rsqrt" | "rsqrt_estimate" | "recip_estimate" => Self::Math(Intrinsic::from_name(name)?),
            "is_global" => Self::Is(Space::Global),
            "is_local" => Self::Is(Space::Local),
            "is_private" => Self::Is(Space::Private),
            _ => match name.rsplit_once('_') {
                Some((query, axis @ ("x" | "y" | "z"))) => {
                    Self::Query(Query::from_name(query, Some(axis.as_bytes()[0] - b'x'))?)
                }
                Some(("shuffle", _)) => Self::SubGroup(SubGroupOp::Shuffle),
                Some((start, _)) if start.starts_with("reduce_") => {
                    Self::SubGroup(SubGroupOp::Reduce(ReduceOp::from_name(&start["reduce_".len()..])?))
                }
                _ => Self::Query(Query::from_name(name, None)?),
            },
        })
    }

    pub fn is_pure(self) -> bool {
        matches!(self, Self::Query(_) | Self::Math(_) | Self::Is(_))
    }

    /// Passes values among a sub-group, and touches no memory.
    pub fn is_exchange(self) -> bool {
        matches!(self, Self::SubGroup(op) if op != SubGroupOp::Barrier)
    }

    /// Only the kernel itself may hold it.
    pub fn needs_kernel(self) -> bool {
        matches!(self, Self::Query(_) | Self::Barrier | Self::SubGroup(_))
    }
}
