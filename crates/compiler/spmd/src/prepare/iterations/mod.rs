//! Spreads the iterations of a work-item's own loop over the lanes, for a layout of [`Inner::Iterations`].
//!
//! All lanes run the rest of the kernel alike, so it is uniform and stays scalar. In 4 lanes:
//!
//! ```text
//! do {                            do {
//!     x = f(a[i]);                    x = lane <= left ? f(a[i + lane]) : -0.0;
//!     sum += x;             =>        sum += x of lane 0; ...; sum += x of lane 3;
//! } while (++i < n);                  i += 4;
//!                                 } while ((left -= 4) >= 0);
//! ```
//!
//! [`Inner::Iterations`]: crate::lanes::Inner::Iterations

mod carried;
mod independence;

use rustc_hash::FxHashMap;
use weft_ir::{BinaryOp, Block, Builder, Edge, Flags, Intrinsic, Op, Predicate, SubGroupOp, Terminator, Type, Value};

use self::carried::{Carried, Chain};
use super::{
    Prepared,
    induction::{Count, RotatedLoop, advance},
};
use crate::{clean::incoming, pipeline::Functions, reduction::identity, widen::without_poison_flags};

/// A loop whose iterations can run side by side.
pub struct ParallelLoop<'a> {
    pub body: RotatedLoop<'a>,
    count: Count,
    /// For each of the header's parameters.
    carried: Vec<Carried>,
    /// If it is a constant.
    pub trip_count: Option<u64>,
    /// The blocks outside that lead to the header.
    entries: Vec<Block>,
}

/// The trip count of a loop that counts from one constant to another.
pub fn constant_trip_count(prepared: &Prepared, body: &RotatedLoop, count: &Count) -> Option<u64> {
    use Predicate::*;
    let Prepared { function, schedule, .. } = prepared;
    let index = function.blocks[body.header].params.iter().position(|&param| param == count.counter)?;
    let arguments = incoming(function, &schedule.cfg, body.header, index);
    let starts: Vec<Option<i64>> = arguments.map(|start| function.signed_of(start)).collect();
    // The other comes from the latch.
    let ([Some(start), None] | [None, Some(start)]) = starts[..] else { return None };
    let is_small = |value: &i64| (0..1 << 30).contains(value);
    let first = start.checked_add(count.ahead).filter(is_small)?;
    let bound = function.signed_of(count.bound).filter(is_small)?;
    let stride = count.step.unsigned_abs();
    let distance = u64::try_from((bound - first) * count.step.signum()).ok()?;
    let passes = match count.predicate {
        Ne => distance.is_multiple_of(stride).then_some(distance / stride)?,
        Ult | Slt | Ugt | Sgt => distance.div_ceil(stride),
        _ => distance / stride + 1,
    };
    let failing = first + passes as i64 * count.step;
    (failing >= 0 || matches!(count.predicate, Sgt | Sge)).then_some(passes + 1)
}

/// Whether the counter cannot wrap past its bound, after which the loop would go on.
fn stops_at_bound(body: &RotatedLoop, count: &Count) -> bool {
    use Predicate::*;
    let function = body.function;
    let is_strict = matches!(count.predicate, Ne | Ult | Slt | Ugt | Sgt);
    if is_strict && count.step.abs() == 1 || function.type_of(count.counter).space().is_some() {
        return true;
    }
    let is_far_from_wrapping = |bound: i64| {
        let least = if matches!(count.predicate, Ugt | Uge) { count.step.abs() } else { 0 };
        (least..1 << 30).contains(&bound) && count.step.abs() < 1 << 30
    };
    if count.predicate != Ne && function.signed_of(count.bound).is_some_and(is_far_from_wrapping) {
        return true;
    }
    let promise = match count.predicate {
        Slt | Sle | Sgt | Sge => Flags::NO_SIGNED_WRAP,
        Ult | Ule => Flags::NO_UNSIGNED_WRAP,
        _ => return false,
    };
    let tested = function.defining_inst(body.condition()).into_iter().flat_map(|compare| &compare.args);
    let mut increments =
        tested.filter_map(|&operand| function.defining_inst(operand).filter(|_| operand != count.bound));
    count.ahead == count.step && increments.any(|it| matches!(it.op, Op::Binary(_, flags) if flags.has(promise)))
}

impl<'a> ParallelLoop<'a> {
    pub fn at(prepared: &'a Prepared, header: Block, functions: &Functions) -> Option<Self> {
        let Prepared { function, schedule, .. } = prepared;
        let body = RotatedLoop::at(prepared, header)?;
        let count = body.count()?;
        let trip_count = constant_trip_count(prepared, &body, &count);
        if trip_count.is_none() && !stops_at_bound(&body, &count) || !independence::is_independent(&body, functions) {
            return None;
        }
        let indices = 0..function.blocks[header].params.len();
        let carried: Vec<Carried> = indices.map(|index| Carried::of(&body, index)).collect::<Option<_>>()?;
        let this = schedule.loops.of(header);
        let inner_blocks = body.blocks.iter().filter(|&&block| schedule.loops.of(block) != this);
        let mut inner_values = inner_blocks.flat_map(|&block| function.defined_in(block));
        let is_ordered =
            |value| carried.iter().any(|it| matches!(it, Carried::Ordered(it) if it.members.contains(&value)));
        if inner_values.any(is_ordered) {
            return None;
        }
        let entries = schedule.entries(header).collect();
        Some(Self { body, count, carried, trip_count, entries })
    }

    /// The header goes on heading the loop, and gains a parameter: the iterations after that of the first lane.
    pub fn spread(&self, out: &mut Builder, width: u32) {
        let RotatedLoop { function: source, header, exiting, .. } = self.body;
        let params = &source.blocks[header].params;
        out.location = source.blocks[exiting].terminator_location;
        let lane = self.add_preheader(out);
        let left = out.function.add_param(header, Type::int(source.type_of(self.count.counter).lane_bits()));

        let first = out.function.add_block();
        let moved = std::mem::take(&mut out.function.blocks[header].insts);
        out.function.blocks[first].insts = moved;
        out.function.blocks[first].terminator = out.function.blocks[header].terminator.clone();
        out.function.blocks[first].terminator_location = out.function.blocks[header].terminator_location;
        let rename = |&block: &Block| if block == header { first } else { block };
        let blocks: Vec<Block> = self.body.blocks.iter().map(rename).collect();
        let last = rename(&exiting);
        out.block = header;
        let own = self.values_in_lanes(out, lane);
        self.rename_and_drop_promises(out, &blocks, &own);

        // What each lane brings to the end of the iteration, and what an idle one does.
        let mut brought = Vec::new();
        let mut idle = Vec::new();
        let mut positions = Vec::new();
        for ((carried, &param), &next) in self.carried.iter().zip(params).zip(self.body.next_values()) {
            positions.push(brought.len());
            match carried {
                Carried::Counter(_) | Carried::Flags(_) => {}
                Carried::Reduction(..) => {
                    brought.push(next);
                    idle.push(param);
                }
                Carried::Ordered(chain) => {
                    brought.extend(chain.record_operands(out, &blocks, param, next));
                    idle.extend(chain.neutral_operands(out));
                }
            }
        }
        let live_out = brought.len();
        for &value in &self.body.exit().args {
            brought.push(own.get(&value).copied().unwrap_or(value));
            idle.push(out.undefined(source.type_of(value)));
        }
        let (join, joined) = out.add_block(&out.function.types_of(&brought));
        out.block = last;
        out.jump(join, &brought);
        out.block = header;
        self.skip_idle_lanes(out, width, [lane, left], first, Edge { block: join, args: idle });

        out.block = join;
        let updated = |((carried, &param), position): ((&Carried, &Value), usize)| match carried {
            Carried::Counter(step) => advance(out, param, step * i64::from(width)),
            Carried::Flags(count) if count * i64::from(width) < source.type_of(param).lane_bits().into() => {
                out.immediate(BinaryOp::LShr, param, count * i64::from(width))
            }
            Carried::Flags(_) => out.int(source.type_of(param), 0),
            Carried::Reduction(..) => joined[position],
            Carried::Ordered(chain) => accumulate(out, chain, param, &joined[position..], width),
        };
        let mut next: Vec<Value> = self.carried.iter().zip(params).zip(positions).map(updated).collect();
        next.push(advance(out, left, -i64::from(width)));
        let goes_on = out.compare_immediate(Predicate::Uge, left, width.into());
        let after = out.function.add_block();
        out.terminate(Terminator::Branch(goes_on, [Edge { block: header, args: next.clone() }, Edge::to(after)]));
        out.block = after;
        self.leave(out, &next, &joined[live_out..], left);
    }

    /// Leads all entries through a block that counts the iterations. Returns the index of the lane.
    fn add_preheader(&self, out: &mut Builder) -> Value {
        let RotatedLoop { function: source, header, .. } = self.body;
        let params = &source.blocks[header].params;
        let (preheader, mut starts) = out.add_block(&source.types_of(params));
        self.entries.iter().for_each(|&entry| out.function.blocks[entry].terminator.retarget(header, preheader));
        out.block = preheader;
        let lane = out.value(Op::InnerLane, &[], Type::I32);
        let counter = params.iter().position(|&param| param == self.count.counter).expect("it is the header's");
        let left = self.later_iterations(out, starts[counter]);
        for (carried, start) in self.carried.iter().zip(&mut starts) {
            if let Carried::Reduction(op, _) = *carried {
                let is_first = out.compare_immediate(Predicate::Eq, lane, 0);
                let neutral = identity(out, op, out.type_of(*start));
                *start = out.select(is_first, *start, neutral);
            }
        }
        starts.push(left);
        out.jump(header, &starts);
        lane
    }

    /// One less than the trip count, for a counter that starts here.
    fn later_iterations(&self, out: &mut Builder, start: Value) -> Value {
        use Predicate::*;
        let ty = Type::int(out.type_of(start).lane_bits());
        if let Some(count) = self.trip_count {
            return out.int(ty, count as i64 - 1);
        }
        let (passes, distance) = self.count.distance(out, start);
        let is_strict = matches!(self.count.predicate, Ne | Ult | Slt | Ugt | Sgt);
        let room = advance(out, distance, -i64::from(is_strict));
        let further = out.immediate(BinaryOp::UDiv, room, self.count.step.abs());
        let all = advance(out, further, 1);
        let none = out.int(ty, 0);
        out.select(passes, all, none)
    }

    /// What stands for each counter and each set of flags in a lane's own iteration.
    fn values_in_lanes(&self, out: &mut Builder, lane: Value) -> FxHashMap<Value, Value> {
        let mut own = FxHashMap::default();
        for (carried, &param) in self.carried.iter().zip(&self.body.function.blocks[self.body.header].params) {
            let ty = out.type_of(param);
            let (Carried::Counter(step) | Carried::Flags(step)) = *carried else { continue };
            let distance = out.immediate(BinaryOp::Mul, lane, step);
            let distance = out.resize(distance, ty.lane_bits(), true);
            let value = match carried {
                Carried::Counter(_) if ty.is_int() => out.binary(BinaryOp::Add, param, distance),
                Carried::Counter(_) => out.offset(param, distance, 1),
                _ => {
                    let has_bits = out.compare_immediate(Predicate::Ult, distance, ty.lane_bits().into());
                    let shifted = out.binary(BinaryOp::LShr, param, distance);
                    let none = out.int(ty, 0);
                    out.select(has_bits, shifted, none)
                }
            };
            own.insert(param, value);
        }
        own
    }

    /// A partial sum may overflow where the whole does not.
    fn rename_and_drop_promises(&self, out: &mut Builder, blocks: &[Block], own: &FxHashMap<Value, Value>) {
        let is_reduced = |value: &Value| {
            self.carried.iter().any(|it| matches!(it, Carried::Reduction(_, chain) if chain.members.contains(value)))
        };
        let rename = |value: Value| own.get(&value).copied().unwrap_or(value);
        for &block in blocks {
            for &inst in &out.function.blocks[block].insts {
                let inst = &mut out.function.insts[inst];
                inst.args.iter_mut().for_each(|arg| *arg = rename(*arg));
                if inst.results.iter().any(is_reduced) {
                    inst.op = without_poison_flags(&inst.op);
                }
            }
            out.function.blocks[block].terminator.map_uses(rename);
        }
    }

    fn skip_idle_lanes(&self, out: &mut Builder, width: u32, [lane, left]: [Value; 2], first: Block, skip: Edge) {
        if self.trip_count.is_some_and(|count| count.is_multiple_of(width.into())) {
            return out.jump(first, &[]);
        }
        let most = out.int(out.type_of(left), width.into());
        let last_lane = out.intrinsic(Intrinsic::UMin, &[left, most]);
        let last_lane = out.resize(last_lane, 32, false);
        let is_active = out.compare(Predicate::Sle, lane, last_lane);
        out.terminate(Terminator::Branch(is_active, [Edge::to(first), skip]));
    }

    /// Hands the exit what the last iteration would have.
    fn leave(&self, out: &mut Builder, next: &[Value], by_lane: &[Value], last_lane: Value) {
        let last_lane = out.resize(last_lane, 32, false);
        let result = |(&value, &by_lane): (&Value, &Value)| {
            let ty = out.type_of(value);
            let position = self.body.next_values().iter().position(|&it| it == value);
            match position.map(|at| (&self.carried[at], next[at])) {
                _ if self.body.is_invariant(value) => value,
                Some((&Carried::Reduction(op, _), sums)) => {
                    out.value(Op::SubGroup(SubGroupOp::Reduce(op)), &[sums], ty)
                }
                Some((Carried::Ordered(_), total)) => total,
                _ => out.value(Op::SubGroup(SubGroupOp::Shuffle), &[by_lane, last_lane], ty),
            }
        };
        let results: Vec<Value> = self.body.exit().args.iter().zip(by_lane).map(result).collect();
        out.jump(self.body.exit().block, &results);
    }
}

/// Applies a chain's links with the operands of one lane after another.
fn accumulate(out: &mut Builder, chain: &Chain, mut total: Value, operands: &[Value], width: u32) -> Value {
    let ty = out.type_of(total);
    for lane in 0..width {
        let lane = out.int(Type::I32, lane.into());
        let mut operands = operands.iter();
        for link in &chain.links {
            let own = operands.by_ref().take(link.operands().count());
            let mut args: Vec<_> =
                own.map(|&it| out.value(Op::SubGroup(SubGroupOp::Shuffle), &[it, lane], ty)).collect();
            args.insert(link.accumulator, total);
            total = out.value(link.inst.op.clone(), &args, ty);
        }
    }
    total
}
