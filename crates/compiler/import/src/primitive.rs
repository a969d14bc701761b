//! The operations that the library rests on, as crates/compiler/builtins/library/primitives.h declares them.

use weft_ir::{ClockScope, Intrinsic, Query, ReduceOp, Space, SubGroupOp};
use weft_llvm::{Module, Type, Value};

/// LLVM's encoding of `memory(none)`.
const NO_MEMORY: u64 = 0;
/// LLVM's encoding of `memory(inaccessiblemem: readwrite)`: the call stays in its place, but loads may pass it.
const INACCESSIBLE_MEMORY: u64 = 3 << 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Primitive {
    Query(Query),
    Barrier,
    SubGroup(SubGroupOp),
    Math(Intrinsic),
    Clock(ClockScope),
    /// Whether a generic pointer points into this space.
    Is(Space),
    /// Does nothing, but keeps LLVM from threading an edge through its block. The library has no use for it.
    Converge,
    /// The same, before a function that all of a sub-group must reach.
    Meet,
    /// Does nothing, but uses a value, which LLVM then computes no later.
    Hold,
    /// A check's call of the driver, which touches none of the kernel's memory.
    Callback,
    /// Says that a variable of the source lies at an address, which then stays in memory.
    Variable,
}

impl Primitive {
    pub fn named(symbol: &str) -> Option<Self> {
        let name = symbol.strip_prefix("__weft_")?;
        Some(match name {
            "barrier" => Self::Barrier,
            "sub_group_barrier" => Self::SubGroup(SubGroupOp::Barrier),
            "converge" => Self::Converge,
            "meet" => Self::Meet,
            "ballot" => Self::SubGroup(SubGroupOp::Ballot),
            "rsqrt" | "rsqrt_estimate" | "recip_estimate" | "sdot" | "udot" | "sudot" | "umul_high" => {
                Self::Math(Intrinsic::from_name(name)?)
            }
            "is_global" => Self::Is(Space::Global),
            "is_local" => Self::Is(Space::Local),
            "is_private" => Self::Is(Space::Private),
            _ if name.starts_with("clock_") => Self::Clock(ClockScope::from_name(&name["clock_".len()..])?),
            _ => match name.rsplit_once('_') {
                Some(("callback", _)) => Self::Callback,
                Some((query, axis @ ("x" | "y" | "z"))) => {
                    Self::Query(Query::from_name(query, Some(axis.as_bytes()[0] - b'x'))?)
                }
                Some(("opaque", _)) => Self::Math(Intrinsic::Opaque),
                Some(("hold", _)) => Self::Hold,
                Some(("variable", _)) => Self::Variable,
                Some(("shuffle", _)) => Self::SubGroup(SubGroupOp::Shuffle),
                Some((start, _)) if start.starts_with("reduce_") => {
                    Self::SubGroup(SubGroupOp::Reduce(ReduceOp::from_name(&start["reduce_".len()..])?))
                }
                _ => Self::Query(Query::from_name(name, None)?),
            },
        })
    }

    pub fn called_by(instruction: Value) -> Option<Self> {
        Self::named(&instruction.callee()?.name())
    }

    pub fn is_called_by(self, instruction: Value) -> bool {
        Self::called_by(instruction) == Some(self)
    }

    /// Its function under this symbol, declared if need be.
    pub fn declare<'c>(self, module: &Module<'c>, symbol: &str, signature: Type<'c>) -> Value<'c> {
        let function = module.declare_function(symbol, signature);
        self.describe(function);
        function
    }

    /// Tells LLVM what its function does.
    pub fn describe(self, function: Value) {
        function.add_attribute("nounwind");
        function.add_attribute("willreturn");
        if self.is_pure() {
            function.remove_attribute("convergent");
            function.add_attribute("speculatable");
            function.put_attribute(None, "memory", NO_MEMORY);
        } else if self != Self::Callback {
            function.add_attribute("convergent");
        }
        // A clock may touch any memory, so that the accesses which it times stay on their side of it.
        if self.is_exchange() || self.is_mark() || self == Self::Callback {
            function.put_attribute(None, "memory", INACCESSIBLE_MEMORY);
        }
    }

    pub fn is_pure(self) -> bool {
        matches!(self, Self::Query(_) | Self::Math(_) | Self::Is(_))
    }

    pub fn is_mark(self) -> bool {
        matches!(self, Self::Converge | Self::Meet | Self::Hold)
    }

    /// Passes values among a sub-group, and touches no memory.
    fn is_exchange(self) -> bool {
        matches!(self, Self::SubGroup(op) if op != SubGroupOp::Barrier)
    }

    /// Only the kernel itself may hold it.
    pub fn needs_kernel(self) -> bool {
        matches!(self, Self::Query(_) | Self::Barrier | Self::SubGroup(_) | Self::Clock(_))
    }
}
