//! The types that each operation takes and gives.

use crate::{AtomicOp, BinaryOp, CastOp, Function, InstData, Intrinsic, Module, Op, Ordering, Predicate, Query};
use crate::{ReduceOp, Space, SubGroupOp, Type};

impl BinaryOp {
    pub const fn is_float(self) -> bool {
        matches!(self, Self::FAdd | Self::FSub | Self::FMul | Self::FDiv)
    }
}

impl Predicate {
    pub const fn is_float(self) -> bool {
        self as u8 >= Self::FOeq as u8
    }
}

impl ReduceOp {
    pub const fn is_float(self) -> bool {
        matches!(self, Self::FAdd | Self::FMul | Self::FMin | Self::FMax)
    }
}

impl Intrinsic {
    pub const fn is_float(self) -> bool {
        (self as u8) < Self::Abs as u8
    }

    /// The number of its arguments.
    pub const fn arity(self) -> usize {
        use Intrinsic::*;
        match self {
            Fma | FMulAdd | Fshl | Fshr => 3,
            CopySign | MinNum | MaxNum | SMin | SMax | UMin | UMax | SAddSat | UAddSat | SSubSat | USubSat => 2,
            SDot | UDot | SUDot | UMulHigh => 2,
            _ => 1,
        }
    }
}

impl Op {
    /// How it reads or writes memory, for those operations that say.
    pub fn access(&self) -> Option<crate::Access> {
        use Op::*;
        match *self {
            Load(access) | Store(access) | MaskedLoad(access) | MaskedStore(access) | Gather(access)
            | Scatter(access) | Copy(access) | Move(access) | Fill(access) => Some(access),
            _ => None,
        }
    }
}

pub(crate) fn check(module: Option<&Module>, function: &Function, inst: &InstData) -> Result<(), String> {
    let args = function.types_of(&inst.args);
    let results = function.types_of(&inst.results);
    if inst.op.access().is_some_and(|access| !access.align.is_power_of_two()) {
        return Err("the alignment is no power of two".into());
    }
    let fits = match inst.op {
        Op::Slot(slot) => {
            let slot = function.slots.get(slot).ok_or("there is no such slot")?;
            args.is_empty() && results == [Type::pointer(slot.space)]
        }
        Op::Call(callee) => {
            let Some(module) = module else { return Ok(()) };
            let callee = module.functions.get(callee).ok_or("there is no such function")?;
            args == callee.types_of(callee.params()) && results == callee.returns
        }
        _ => fits(&inst.op, &args, &results),
    };
    if fits {
        return Ok(());
    }
    let args: Vec<_> = args.iter().map(Type::to_string).collect();
    Err(format!("the types do not fit the operation; its arguments are ({})", args.join(", ")))
}

fn is_number(ty: Type, float: bool) -> bool {
    if float { ty.is_float() } else { ty.is_int() }
}

fn is_address(ty: Type) -> bool {
    ty.space().is_some() && !ty.is_vector()
}

fn is_index(ty: Type) -> bool {
    ty.is_int() && !ty.is_vector()
}

fn mask(ty: Type) -> Type {
    Type::BOOL.with_lanes(ty.lanes())
}

fn fits(op: &Op, args: &[Type], results: &[Type]) -> bool {
    match (op, args, results) {
        (Op::Binary(op, _), &[a, b], &[r]) => a == b && a == r && is_number(r, op.is_float()),
        (Op::Compare(predicate, _), &[a, b], &[r]) => a == b && r == mask(a) && a.is_float() == predicate.is_float(),
        (Op::Cast(op, _), &[from], &[to]) => cast_fits(*op, from, to),
        (Op::Select, &[condition, a, b], &[r]) => a == b && a == r && [Type::BOOL, mask(r)].contains(&condition),
        (Op::Freeze, &[a], &[r]) => a == r,
        (Op::Intrinsic(op, _), _, &[r]) => {
            let estimate = matches!(op, Intrinsic::Rsqrt | Intrinsic::RsqrtEstimate | Intrinsic::RecipEstimate);
            let element_fits = match op {
                _ if estimate => r.element() == Type::F32,
                Intrinsic::SDot | Intrinsic::UDot | Intrinsic::SUDot => r.element() == Type::I32,
                _ => is_number(r, op.is_float()),
            };
            element_fits && args.len() == op.arity() && args.iter().all(|&arg| arg == r)
        }
        (Op::Extract, &[vector, index], &[r]) => vector.is_vector() && is_index(index) && r == vector.element(),
        (Op::Insert, &[vector, scalar, index], &[r]) => {
            r.is_vector() && vector == r && scalar == r.element() && is_index(index)
        }
        (Op::Shuffle(lanes), &[a, b], &[r]) => {
            let in_range = lanes.iter().all(|&lane| lane < 2 * i32::from(a.lanes));
            a == b && a.is_vector() && r.is_vector() && r == a.with_lanes(lanes.len() as u32) && in_range
        }
        (Op::InnerLane, [], &[r]) => r == Type::I32,
        (Op::Components(lanes), &[a, b], &[r]) => {
            let in_range = lanes.iter().all(|lane| (0..2 * lanes.len() as i32).contains(lane));
            a == b && a == r && !r.is_vector() && in_range
        }
        (Op::Splat, &[scalar], &[r]) => r.is_vector() && scalar == r.element(),
        (Op::Permute, &[table, indices], &[r]) => {
            let is_table = table.is_vector() && table.lanes.is_power_of_two() && table.element() == r.element();
            is_table && r.is_vector() && indices == Type::I32.with_lanes(r.lanes())
        }
        (Op::Reduce(op), &[vector], &[r]) => vector.is_vector() && r == vector.element() && is_number(r, op.is_float()),
        (Op::Offset { .. }, &[base, index], &[r]) => {
            let lanes_fit = [base, index].iter().all(|ty| !ty.is_vector() || ty.lanes == r.lanes);
            base.space().is_some()
                && index.is_int()
                && lanes_fit
                && r == base.with_lanes(base.lanes().max(index.lanes()))
        }
        (Op::Load(_), &[address], &[_]) | (Op::Store(_), &[address, _], []) => is_address(address),
        (Op::MaskedLoad(_), &[address, lanes], &[value]) | (Op::MaskedStore(_), &[address, value, lanes], []) => {
            is_address(address) && value.is_vector() && lanes == mask(value)
        }
        (Op::Gather(_), &[addresses, lanes], &[value]) | (Op::Scatter(_), &[addresses, value, lanes], []) => {
            addresses.space().is_some() && value.is_vector() && lanes == mask(value) && lanes == mask(addresses)
        }
        (Op::Atomic(op, _), &[address, ref operands @ ..], _) => {
            is_address(address) && atomic_fits(*op, operands, results)
        }
        (Op::Prefetch, &[address], []) => is_address(address),
        (Op::Fence(ordering), [], []) => *ordering != Ordering::Relaxed,
        (Op::Copy(_) | Op::Move(_), &[to, from, Type::I64], []) => is_address(to) && is_address(from),
        (Op::Fill(_), &[to, Type::I8, Type::I64], []) => is_address(to),
        (Op::AnyLane, [Type::BOOL], [Type::BOOL]) => true,
        (Op::Callback, &[Type::BOOL, context, Type::I32, ref values @ ..], [] | [Type::I64]) => {
            is_address(context) && values.iter().all(|&value| value == Type::I64)
        }
        (Op::CallAddress, &[address, ..], []) => is_address(address),
        (Op::Query(Query::Printf | Query::Globals | Query::Checker), [], &[r]) => r == Type::pointer(Space::Global),
        (Op::Query(_) | Op::Clock(_), [], [Type::I64])
        | (Op::Barrier | Op::GroupFence | Op::Meet | Op::SubGroup(SubGroupOp::Barrier), [], []) => true,
        (Op::SubGroup(SubGroupOp::Ballot), [Type::BOOL], [Type::I64]) => true,
        (Op::SubGroup(SubGroupOp::Shuffle), &[value, Type::I32], &[r]) => value == r && !r.is_vector(),
        (Op::SubGroup(SubGroupOp::Reduce(op)), &[value], &[r]) => {
            value == r && !r.is_vector() && is_number(r, op.is_float())
        }
        _ => false,
    }
}

fn atomic_fits(op: AtomicOp, operands: &[Type], results: &[Type]) -> bool {
    use AtomicOp::*;
    let fits = match (op, operands, results) {
        (Load, [], [_]) | (Store, [_], []) => true,
        (CompareExchange, [expected, new], [old, Type::BOOL]) => expected == new && new == old && !old.is_float(),
        (Load | Store | CompareExchange, ..) => false,
        (Exchange, [new], [old]) => new == old,
        (_, [operand], [old]) => operand == old && is_number(*old, matches!(op, FAdd | FSub | FMin | FMax)),
        _ => false,
    };
    fits && !operands.iter().chain(results).any(|ty| ty.is_vector())
}

fn cast_fits(op: CastOp, from: Type, to: Type) -> bool {
    let wider = to.lane_bits() > from.lane_bits();
    let narrower = to.lane_bits() < from.lane_bits();
    let from_pointer = from.space().is_some();
    let to_pointer = to.space().is_some();
    let lanes_fit = match op {
        CastOp::Bitcast => from.lane_bits() * from.lanes() == to.lane_bits() * to.lanes(),
        _ => from.lanes == to.lanes,
    };
    lanes_fit
        && match op {
            CastOp::Trunc => from.is_int() && to.is_int() && narrower,
            CastOp::ZExt | CastOp::SExt => from.is_int() && to.is_int() && wider,
            CastOp::FpTrunc => from.is_float() && to.is_float() && narrower,
            CastOp::FpExt => from.is_float() && to.is_float() && wider,
            CastOp::FpToUi | CastOp::FpToSi | CastOp::FpToUiSat | CastOp::FpToSiSat => from.is_float() && to.is_int(),
            CastOp::UiToFp | CastOp::SiToFp => from.is_int() && to.is_float(),
            CastOp::PtrToInt => from_pointer && to.is_int(),
            CastOp::IntToPtr => from.is_int() && to_pointer,
            CastOp::Bitcast => !from_pointer && !to_pointer,
            CastOp::Space => from_pointer && to_pointer,
        }
}
