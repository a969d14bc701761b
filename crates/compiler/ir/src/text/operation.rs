//! Operations as text, without their arguments.

use std::fmt;

use super::tokens::{Parsed, Tokens};
use crate::{
    Access, AtomicOp, BinaryOp, CastOp, ClockScope, Flags, FunctionId, Intrinsic, Op, Ordering, Predicate, Query,
    ReduceOp, Slot, SubGroupOp,
};

const FLAGS: [(Flags, &str); 12] = [
    (Flags::NO_SIGNED_WRAP, "nsw"),
    (Flags::NO_UNSIGNED_WRAP, "nuw"),
    (Flags::EXACT, "exact"),
    (Flags::DISJOINT, "disjoint"),
    (Flags::NON_NEGATIVE, "nneg"),
    (Flags::REASSOCIATE, "reassoc"),
    (Flags::NO_NANS, "nnan"),
    (Flags::NO_INFINITIES, "ninf"),
    (Flags::NO_SIGNED_ZEROS, "nsz"),
    (Flags::RECIPROCAL, "arcp"),
    (Flags::CONTRACT, "contract"),
    (Flags::APPROXIMATE, "afn"),
];

impl fmt::Display for Flags {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        FLAGS.iter().filter(|(flag, _)| self.has(*flag)).try_for_each(|(_, word)| write!(out, " {word}"))
    }
}

impl fmt::Display for Access {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "align {}", self.align)?;
        let words = [(self.volatile, "volatile"), (self.invariant, "invariant")];
        words.iter().filter(|(holds, _)| *holds).try_for_each(|(_, word)| write!(out, " {word}"))
    }
}

impl fmt::Display for Query {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::GlobalId(dimension) => write!(out, "global_id {dimension}"),
            Self::LocalId(dimension) => write!(out, "local_id {dimension}"),
            Self::GroupId(dimension) => write!(out, "group_id {dimension}"),
            Self::GlobalSize(dimension) => write!(out, "global_size {dimension}"),
            Self::LocalSize(dimension) => write!(out, "local_size {dimension}"),
            Self::EnqueuedLocalSize(dimension) => write!(out, "enqueued_local_size {dimension}"),
            Self::GroupCount(dimension) => write!(out, "group_count {dimension}"),
            Self::GlobalOffset(dimension) => write!(out, "global_offset {dimension}"),
            Self::Dimensions => out.write_str("dimensions"),
            Self::SubGroupLocalId => out.write_str("sub_group_local_id"),
            Self::SubGroupId => out.write_str("sub_group_id"),
            Self::Printf => out.write_str("printf_buffer"),
            Self::Globals => out.write_str("globals"),
            Self::Checker => out.write_str("checker"),
        }
    }
}

impl Query {
    /// The query with this name in the text form. Only those that have a dimension take one.
    pub fn from_name(name: &str, dimension: Option<u8>) -> Option<Self> {
        Some(match (name, dimension) {
            ("global_id", Some(dimension)) => Self::GlobalId(dimension),
            ("local_id", Some(dimension)) => Self::LocalId(dimension),
            ("group_id", Some(dimension)) => Self::GroupId(dimension),
            ("global_size", Some(dimension)) => Self::GlobalSize(dimension),
            ("local_size", Some(dimension)) => Self::LocalSize(dimension),
            ("enqueued_local_size", Some(dimension)) => Self::EnqueuedLocalSize(dimension),
            ("group_count", Some(dimension)) => Self::GroupCount(dimension),
            ("global_offset", Some(dimension)) => Self::GlobalOffset(dimension),
            ("dimensions", None) => Self::Dimensions,
            ("sub_group_local_id", None) => Self::SubGroupLocalId,
            ("sub_group_id", None) => Self::SubGroupId,
            ("printf_buffer", None) => Self::Printf,
            ("globals", None) => Self::Globals,
            ("checker", None) => Self::Checker,
            _ => return None,
        })
    }
}

impl fmt::Display for Op {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Binary(op, flags) => write!(out, "{}{flags}", op.name()),
            Self::Compare(predicate, flags) => write!(out, "{}{flags}", predicate.name()),
            Self::Cast(op, flags) => write!(out, "{}{flags}", op.name()),
            Self::Intrinsic(op, flags) => write!(out, "{}{flags}", op.name()),
            Self::Select => out.write_str("select"),
            Self::Freeze => out.write_str("freeze"),
            Self::Extract => out.write_str("extract"),
            Self::Insert => out.write_str("insert"),
            Self::Shuffle(lanes) => write!(out, "shuffle {lanes:?}"),
            Self::Splat => out.write_str("splat"),
            Self::Permute => out.write_str("permute"),
            Self::Reduce(op) => write!(out, "reduce {}", op.name()),
            Self::Offset { scale, in_bounds } => {
                write!(out, "offset {scale}{}", if *in_bounds { " inbounds" } else { "" })
            }
            Self::Slot(slot) => write!(out, "slot {slot}"),
            Self::Load(access) => write!(out, "load {access}"),
            Self::Store(access) => write!(out, "store {access}"),
            Self::MaskedLoad(access) => write!(out, "masked_load {access}"),
            Self::MaskedStore(access) => write!(out, "masked_store {access}"),
            Self::Gather(access) => write!(out, "gather {access}"),
            Self::Scatter(access) => write!(out, "scatter {access}"),
            Self::Atomic(op, ordering) => write!(out, "atomic {} {}", op.name(), ordering.name()),
            Self::Fence(ordering) => write!(out, "fence {}", ordering.name()),
            Self::Clock(scope) => write!(out, "clock {}", scope.name()),
            Self::Prefetch => write!(out, "prefetch"),
            Self::Copy(access) => write!(out, "copy {access}"),
            Self::Move(access) => write!(out, "move {access}"),
            Self::Fill(access) => write!(out, "fill {access}"),
            Self::Call(function) => write!(out, "call {function}"),
            Self::Query(query) => write!(out, "query {query}"),
            Self::GroupFence => out.write_str("group_fence"),
            Self::Barrier => out.write_str("barrier"),
            Self::Meet => out.write_str("meet"),
            Self::AnyLane => out.write_str("any_lane"),
            Self::InnerLane => out.write_str("inner_lane"),
            Self::Components(lanes) => write!(out, "components {lanes:?}"),
            Self::Callback => out.write_str("callback"),
            Self::CallAddress => out.write_str("call_address"),
            Self::SubGroup(SubGroupOp::Barrier) => out.write_str("sub_group_barrier"),
            Self::SubGroup(SubGroupOp::Ballot) => out.write_str("sub_group_ballot"),
            Self::SubGroup(SubGroupOp::Shuffle) => out.write_str("sub_group_shuffle"),
            Self::SubGroup(SubGroupOp::Reduce(op)) => write!(out, "sub_group_reduce {}", op.name()),
        }
    }
}

impl Tokens<'_> {
    fn flags(&mut self) -> Flags {
        let mut flags = Flags::NONE;
        while let Some(&(flag, _)) = self.attempt(|word| FLAGS.iter().find(|(_, name)| *name == word)) {
            flags = flags.with(flag);
        }
        flags
    }

    pub(super) fn alignment(&mut self) -> Parsed<u32> {
        self.expect("align")?;
        self.integer()
    }

    fn access(&mut self) -> Parsed<Access> {
        Ok(Access { align: self.alignment()?, volatile: self.eat("volatile"), invariant: self.eat("invariant") })
    }

    fn ordering(&mut self) -> Parsed<Ordering> {
        self.take("an ordering", Ordering::from_name)
    }

    fn reduction(&mut self) -> Parsed<ReduceOp> {
        self.take("a reduction", ReduceOp::from_name)
    }

    fn query(&mut self) -> Parsed<Query> {
        let name = self.take("a query", Some)?;
        let dimension = self.attempt(|word| word.parse().ok());
        Query::from_name(name, dimension).ok_or_else(|| self.error(format!("`{name}` is no such query")))
    }

    pub(super) fn operation(&mut self) -> Parsed<Op> {
        let word = self.take("an operation", Some)?;
        Ok(match word {
            "select" => Op::Select,
            "freeze" => Op::Freeze,
            "extract" => Op::Extract,
            "insert" => Op::Insert,
            "shuffle" => Op::Shuffle(self.enclosed(["[", "]"], Self::integer)?.into()),
            "splat" => Op::Splat,
            "permute" => Op::Permute,
            "reduce" => Op::Reduce(self.reduction()?),
            "offset" => Op::Offset { scale: self.integer()?, in_bounds: self.eat("inbounds") },
            "slot" => Op::Slot(Slot::from_u32(self.name("s")?)),
            "load" => Op::Load(self.access()?),
            "store" => Op::Store(self.access()?),
            "masked_load" => Op::MaskedLoad(self.access()?),
            "masked_store" => Op::MaskedStore(self.access()?),
            "gather" => Op::Gather(self.access()?),
            "scatter" => Op::Scatter(self.access()?),
            "atomic" => Op::Atomic(self.take("an atomic operation", AtomicOp::from_name)?, self.ordering()?),
            "fence" => Op::Fence(self.ordering()?),
            "clock" => Op::Clock(self.take("a scope", ClockScope::from_name)?),
            "prefetch" => Op::Prefetch,
            "copy" => Op::Copy(self.access()?),
            "move" => Op::Move(self.access()?),
            "fill" => Op::Fill(self.access()?),
            "call" => Op::Call(FunctionId::from_u32(self.name("f")?)),
            "query" => Op::Query(self.query()?),
            "group_fence" => Op::GroupFence,
            "barrier" => Op::Barrier,
            "meet" => Op::Meet,
            "any_lane" => Op::AnyLane,
            "inner_lane" => Op::InnerLane,
            "components" => Op::Components(self.enclosed(["[", "]"], Self::integer)?.into()),
            "callback" => Op::Callback,
            "call_address" => Op::CallAddress,
            "sub_group_barrier" => Op::SubGroup(SubGroupOp::Barrier),
            "sub_group_ballot" => Op::SubGroup(SubGroupOp::Ballot),
            "sub_group_shuffle" => Op::SubGroup(SubGroupOp::Shuffle),
            "sub_group_reduce" => Op::SubGroup(SubGroupOp::Reduce(self.reduction()?)),
            _ => {
                let flags = self.flags();
                (BinaryOp::from_name(word).map(|op| Op::Binary(op, flags)))
                    .or_else(|| Predicate::from_name(word).map(|op| Op::Compare(op, flags)))
                    .or_else(|| CastOp::from_name(word).map(|op| Op::Cast(op, flags)))
                    .or_else(|| Intrinsic::from_name(word).map(|op| Op::Intrinsic(op, flags)))
                    .ok_or_else(|| self.error(format!("`{word}` is no operation")))?
            }
        })
    }
}
