//! Weft's SSA intermediate representation.
//!
//! It is narrow on purpose: scalars and vectors but no aggregates, byte offsets but no typed addressing, and block
//! parameters in place of phi nodes. Operations mean what LLVM's of the same name mean, poison included, unless their
//! documentation says otherwise. Nodes are typed indices into a [`Function`], and analyses live in side tables.
#![forbid(unsafe_code)]

mod builder;
pub mod cfg;
mod function;
mod location;
mod module;
mod op;
pub mod pipeline;
mod text;
mod types;
mod typing;
mod verify;

pub use builder::Builder;
pub use function::{
    Block, BlockData, Constant, Edge, Function, Inst, InstData, Slot, SlotData, Terminator, Value, ValueDef, Values,
};
pub use location::{Frame, Location, Scope, ScopeData};
pub use module::{FunctionId, Global, GlobalData, Module, Relocation};
pub use op::{
    Access, AtomicOp, BinaryOp, CastOp, ClockScope, Flags, Intrinsic, Op, Ordering, Predicate, Query, ReduceOp,
    SubGroupOp,
};
pub use text::ParseError;
pub use types::{Scalar, Space, TAG_SHIFT, Type};
pub use verify::{verify, verify_alone};
