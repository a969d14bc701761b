//! Transfer functions: the shape of an instruction's results, from the shapes of its arguments.

use weft_ir::{
    Access, AtomicOp, BinaryOp, CastOp, Flags, Function, InstData, Op, Predicate, Space, SubGroupOp, Type, Value,
};
use weft_optimizations::Optimization;

use super::{Level, Shape};
use crate::lanes::Inner;

/// Extends an id or a size to 64 bits. In every active lane it is at least 0 and under [`weft_abi::SMALL_LIMIT`]. Like
/// [`EXTEND_OFFSET`], it exists only inside the vectorizer.
pub const EXTEND_ID: Op = Op::Cast(CastOp::SExt, Flags::NO_SIGNED_WRAP.with(Flags::NON_NEGATIVE));

/// Extends an index into an object of under [`weft_abi::SMALL_LIMIT`] bytes to 64 bits. It may be negative.
pub const EXTEND_OFFSET: Op = Op::Cast(CastOp::SExt, Flags::NO_SIGNED_WRAP);

/// Whether it is one of those two. Their operand stays so far from the ends of an `i32` that no lane wraps relative to
/// an active one, as long as they differ by at most [`NO_WRAP_SPREAD`]. So strides survive the extension.
pub fn extends_without_wrap(op: &Op) -> bool {
    *op == EXTEND_ID || *op == EXTEND_OFFSET
}

/// A quarter of the margin that [`weft_abi::SMALL_LIMIT`] leaves.
pub const NO_WRAP_SPREAD: u64 = 1 << 22;

/// Whether values of this type can have strides.
pub fn can_have_strides(ty: Type) -> bool {
    !ty.is_vector() && !ty.is_float() && (2..=64).contains(&ty.lane_bits())
}

pub fn result_shape(function: &Function, level: Level, inst: &InstData, shape: impl Fn(Value) -> Shape) -> Shape {
    let lanes = level.lanes();
    let varies = inst.args.iter().fold(0, |bits, &arg| bits | shape(arg).varies());
    // Inactive lanes of a masked operation get a made-up result, so no two work-items of a vector can be known to agree.
    let maskable = lanes.within_part() & !lanes.components();
    let masked = Shape::varying(if varies & lanes.within_part() == 0 { varies } else { varies | maskable });
    let ty = function.type_of(inst.results[0]);
    let across_group = matches!(level, Level::Group);
    match inst.op {
        // Without a data race, a plain load that the whole group makes has no write beside it. These may have.
        Op::Load(Access { volatile: true, .. }) | Op::Atomic(..) | Op::SubGroup(_) | Op::Clock(_) if across_group => {
            Shape::varying(lanes.all())
        }
        Op::Load(_) | Op::Atomic(AtomicOp::Load, _) => masked,
        Op::Slot(slot) => {
            let data = function.slots[slot];
            let aligned = data.align.trailing_zeros();
            match (data.space, level) {
                (Space::Private, Level::Vector { slot_strides, .. }) => {
                    Shape::linear(lanes.inner_bits(), lanes.items().ilog2(), slot_strides[slot] as i32, aligned)
                }
                (Space::Private, Level::Group) => Shape::varying(lanes.all()),
                _ => Shape::UNIFORM.with_known(aligned, 0),
            }
        }
        Op::InnerLane if across_group => Shape::UNIFORM,
        Op::InnerLane => Shape::linear(0, lanes.inner_bits(), 1, 32),
        Op::Components(ref indices) if indices.iter().all(|&index| index == indices[0]) => {
            Shape::varying(varies & !lanes.components())
        }
        Op::Components(_) => Shape::varying(varies | lanes.components()),
        Op::SubGroup(SubGroupOp::Shuffle) if shape(inst.args[1]).varies() & lanes.within_sub_group() != 0 => {
            Shape::varying(lanes.all() & !lanes.components())
        }
        Op::SubGroup(SubGroupOp::Shuffle) => Shape::varying(varies & !lanes.within_sub_group()),
        Op::AnyLane if across_group => Shape::varying(varies),
        Op::SubGroup(_) | Op::AnyLane | Op::Clock(_) => Shape::UNIFORM,
        Op::Binary(op, _) if is_division(op) && !function.is_constant(inst.args[1]) => masked,
        Op::Compare(predicate, _)
            if can_have_strides(function.type_of(inst.args[0])) && Optimization::LowBitShapes.is_enabled() =>
        {
            let width = function.type_of(inst.args[0]).lane_bits();
            compare(predicate, shape(inst.args[0]), shape(inst.args[1]), width)
        }
        _ if !inst.op.is_pure() && lanes.inner == Inner::Iterations && varies == 0 => Shape::UNIFORM,
        _ if !inst.op.is_pure() => Shape::varying(lanes.all()),
        _ if can_have_strides(ty) => {
            arithmetic(function, inst, ty.lane_bits(), shape).unwrap_or(Shape::varying(varies))
        }
        _ => Shape::varying(varies),
    }
}

/// Whether it is an integer division or remainder, which may trap.
pub fn is_division(op: BinaryOp) -> bool {
    matches!(op, BinaryOp::UDiv | BinaryOp::SDiv | BinaryOp::URem | BinaryOp::SRem)
}

fn arithmetic(function: &Function, inst: &InstData, width: u32, shape: impl Fn(Value) -> Shape) -> Option<Shape> {
    let arg = |index: usize| shape(inst.args[index]);
    let constant = |index: usize| function.signed_of(inst.args[index]);
    Some(match inst.op {
        Op::Freeze => arg(0),
        Op::Select => arg(1).meet(arg(2)).drop_strides(arg(0).varies()),
        Op::Offset { scale, .. } => arg(0).add(arg(1).scale(scale, 64), 64),
        Op::Cast(op, _) => {
            let from = function.type_of(inst.args[0]);
            if !can_have_strides(from) {
                return None;
            }
            let from = from.lane_bits();
            match op {
                _ if extends_without_wrap(&inst.op) && arg(0).spread() <= NO_WRAP_SPREAD => {
                    arg(0).limit_known(from - 1)
                }
                _ if width <= from => arg(0).truncate(width),
                _ => {
                    let (extended, split) = arg(0).map_low_bits(from - 1, |small, _| small);
                    extended.limit_known(split)
                }
            }
        }
        Op::Binary(op, _) => match (op, constant(0), constant(1)) {
            (BinaryOp::Add, ..) => arg(0).add(arg(1), width),
            (BinaryOp::Sub, ..) => arg(0).add(arg(1).scale(-1, width), width),
            // `!x` is `-1 - x`.
            (BinaryOp::Xor, _, Some(-1)) => arg(1).add(arg(0).scale(-1, width), width),
            (BinaryOp::Mul, _, Some(factor)) => arg(0).scale(factor, width),
            (BinaryOp::Mul, Some(factor), _) => arg(1).scale(factor, width),
            (BinaryOp::Shl, _, Some(count @ 0..64)) => arg(0).scale(1 << count, width),
            (BinaryOp::Mul | BinaryOp::Shl, ..) => {
                let zeros = arg(0).trailing_zeros() + if op == BinaryOp::Mul { arg(1).trailing_zeros() } else { 0 };
                Shape::varying(arg(0).varies() | arg(1).varies()).with_known(zeros.min(width), 0)
            }
            (_, _, Some(operand)) => bitwise(op, arg(0), operand as u64, width)?,
            (BinaryOp::And | BinaryOp::Or | BinaryOp::Xor, Some(operand), _) => {
                bitwise(op, arg(1), operand as u64, width)?
            }
            _ => return None,
        },
        _ => return None,
    })
}

fn bitwise(op: BinaryOp, value: Shape, operand: u64, width: u32) -> Option<Shape> {
    let apply: fn(u64, u64) -> u64 = match op {
        _ if !Optimization::LowBitShapes.is_enabled() => return None,
        BinaryOp::And => |small, operand| small & operand,
        BinaryOp::Or => |small, operand| small | operand,
        BinaryOp::Xor => |small, operand| small ^ operand,
        BinaryOp::LShr | BinaryOp::AShr if operand < width.into() => |small, count| small >> count,
        _ => return None,
    };
    let shifts = matches!(op, BinaryOp::LShr | BinaryOp::AShr);
    let low = |split: u32| if shifts { operand } else { operand & ((1 << split) - 1) };
    let (result, split) = value.map_low_bits(width - 1, |small, split| apply(small, low(split)));
    Some(match op {
        _ if shifts => result.limit_known(split.saturating_sub(operand as u32)),
        // The operand's zeros just above the split clear those bits too.
        BinaryOp::And => result.limit_known((split + (operand >> split).trailing_zeros()).min(width)),
        _ => result.limit_known(split),
    })
}

fn compare(predicate: Predicate, a: Shape, b: Shape, width: u32) -> Shape {
    use Predicate::*;
    if matches!(predicate, Eq | Ne) {
        let difference = a.add(b.scale(-1, width), width);
        let (is_equal, _) = difference.map_low_bits(width - 1, |small, _| u64::from(small == 0));
        return Shape::varying(is_equal.varies());
    }
    let (moving, fixed, below_or_equal) = match (a.strided(), b.strided()) {
        (_, 0) => (a, b, matches!(predicate, Ule | Sle | Ugt | Sgt)),
        (0, _) => (b, a, matches!(predicate, Ult | Slt | Uge | Sge)),
        _ => return Shape::varying(a.varies() | b.varies()),
    };
    // The high bits decide alike for all strided lanes, so only the order of the low bits can tell them apart.
    let (known, low) = fixed.known_bits();
    let order = |small: u64, split: u32| u64::from(small < (low & ((1 << split) - 1)) + u64::from(below_or_equal));
    let (is_below, _) = moving.map_low_bits(known.min(width - 1), order);
    Shape::varying(is_below.varies() | fixed.unknown)
}
