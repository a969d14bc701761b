//! What one iteration of a loop may hand to the next, if they are to run side by side.

use rustc_hash::{FxHashMap, FxHashSet};
use weft_ir::{BinaryOp, Block, Builder, Function, InstData, Intrinsic, Op, ReduceOp, Value, ValueDef};

use crate::{prepare::induction::RotatedLoop, reduction::identity};

/// The most operations on one float in an iteration. Each is done again for every lane.
const MOST_LINKS: usize = 8;

/// How a parameter of the header changes.
pub enum Carried {
    /// It gains a constant.
    Counter(i64),
    /// It is shifted right by a constant, as a set of flags is that has one for each iteration.
    Flags(i64),
    /// An integer that is combined with values in any order.
    Reduction(ReduceOp, Chain),
    /// A float that is combined with values, whose order decides its rounding.
    Ordered(Chain),
}

/// An accumulator and all the values of the loop that follow from it. Nothing else in the loop reads them.
pub struct Chain {
    pub members: FxHashSet<Value>,
    /// Those that an operation gives, in the order of the schedule. The others only choose among members.
    pub links: Vec<Link>,
}

pub struct Link {
    pub inst: InstData,
    /// The position of the accumulator among its arguments.
    pub accumulator: usize,
}

impl Link {
    fn reduction(&self) -> Option<ReduceOp> {
        Some(match self.inst.op {
            Op::Binary(BinaryOp::Add, _) => ReduceOp::Add,
            Op::Binary(BinaryOp::Sub, _) if self.accumulator == 0 => ReduceOp::Add,
            Op::Binary(BinaryOp::Mul, _) => ReduceOp::Mul,
            Op::Binary(BinaryOp::And, _) => ReduceOp::And,
            Op::Binary(BinaryOp::Or, _) => ReduceOp::Or,
            Op::Binary(BinaryOp::Xor, _) => ReduceOp::Xor,
            Op::Intrinsic(Intrinsic::SMin, _) => ReduceOp::SMin,
            Op::Intrinsic(Intrinsic::SMax, _) => ReduceOp::SMax,
            Op::Intrinsic(Intrinsic::UMin, _) => ReduceOp::UMin,
            Op::Intrinsic(Intrinsic::UMax, _) => ReduceOp::UMax,
            _ => return None,
        })
    }

    fn has_neutral_operands(&self) -> bool {
        match self.inst.op {
            Op::Binary(BinaryOp::FAdd | BinaryOp::FMul, _) => true,
            Op::Binary(BinaryOp::FSub, _) => self.accumulator == 0,
            Op::Intrinsic(Intrinsic::Fma | Intrinsic::FMulAdd, _) => self.accumulator == 2,
            _ => false,
        }
    }

    /// Its arguments but for the accumulator.
    pub fn operands(&self) -> impl Iterator<Item = Value> {
        self.inst.args.iter().enumerate().filter(|&(at, _)| at != self.accumulator).map(|(_, &arg)| arg)
    }

    /// The operands with which it leaves a float as it is.
    pub fn neutral_operands(&self, out: &mut Builder) -> Vec<Value> {
        let ty = out.type_of(self.inst.results[0]);
        let minus_zero = identity(out, ReduceOp::FAdd, ty);
        match self.inst.op {
            Op::Binary(BinaryOp::FAdd, _) => vec![minus_zero],
            Op::Binary(BinaryOp::FSub, _) => vec![out.int(ty, 0)],
            Op::Binary(..) => vec![identity(out, ReduceOp::FMul, ty)],
            _ => vec![minus_zero, out.int(ty, 0)],
        }
    }
}

impl Carried {
    /// For the header's parameter at `index`.
    pub fn of(body: &RotatedLoop, index: usize) -> Option<Self> {
        let function = body.function;
        let param = function.blocks[body.header].params[index];
        if let Some(step) = body.basic_step(param) {
            return Some(Self::Counter(step));
        }
        if let Some(InstData { op: Op::Binary(BinaryOp::LShr, _), args, .. }) =
            function.defining_inst(body.next_values()[index])
        {
            let count = function.signed_of(args[1]).filter(|count| (1..64).contains(count))?;
            return (args[0] == param && function.type_of(param).lane_bits() >= 32).then_some(Self::Flags(count));
        }
        let chain = Chain::of(body, index)?;
        if function.type_of(param).is_float() {
            let can_wait = chain.links.len() <= MOST_LINKS && chain.links.iter().all(Link::has_neutral_operands);
            return can_wait.then_some(Self::Ordered(chain));
        }
        let op = chain.links.first()?.reduction()?;
        let is_one_kind = chain.links.iter().all(|link| link.reduction() == Some(op));
        (is_one_kind && function.type_of(param).lane_bits() <= 64).then_some(Self::Reduction(op, chain))
    }
}

impl Chain {
    fn of(body: &RotatedLoop, index: usize) -> Option<Self> {
        let function = body.function;
        let next = body.next_values()[index];
        let mut members = FxHashSet::from_iter([function.blocks[body.header].params[index]]);
        let mut links = Vec::new();
        for &block in &body.blocks {
            for inst in function.insts_in(block) {
                let positions: Vec<usize> =
                    (0..inst.args.len()).filter(|&at| members.contains(&inst.args[at])).collect();
                match (&inst.op, &positions[..]) {
                    (_, []) => continue,
                    (Op::Select, [1, 2]) => {}
                    (Op::Binary(..) | Op::Intrinsic(..), &[accumulator]) => {
                        links.push(Link { inst: inst.clone(), accumulator });
                    }
                    _ => return None,
                }
                members.insert(inst.results[0]);
            }
            let terminator = &function.blocks[block].terminator;
            if terminator.operands().iter().any(|operand| members.contains(operand)) {
                return None;
            }
            let passed: Vec<Value> =
                passed_on(body, block).filter(|(arg, _)| members.contains(arg)).map(|it| it.1).collect();
            members.extend(passed);
        }

        let mut joins = body.blocks.iter().flat_map(|&block| passed_on(body, block));
        let joins_only_members = joins.all(|(arg, param)| members.contains(&arg) == members.contains(&param));
        let mut handed_on = body.next_values().iter().enumerate();
        let returns_to_itself = handed_on.all(|(at, value)| members.contains(value) == (at == index));
        let leaves_whole = body.exit().args.iter().all(|&arg| arg == next || !members.contains(&arg));
        (joins_only_members && returns_to_itself && leaves_whole).then_some(Self { members, links })
    }

    /// For a chain outside any inner loop: builds the operands that each link has in an iteration, in order, which
    /// are neutral where it is passed over. They are returned as they stand at the member `last`.
    pub fn record_operands(&self, out: &mut Builder, blocks: &[Block], first: Value, last: Value) -> Vec<Value> {
        let mut at_member = FxHashMap::<Value, Vec<Value>>::default();
        at_member.insert(first, self.neutral_operands(out));
        let types = out.function.types_of(&at_member[&first]);
        for &block in blocks {
            out.block = block;
            let members: Vec<Value> = out.function.defined_in(block).filter(|it| self.members.contains(it)).collect();
            for member in members.into_iter().filter(|&member| member != first) {
                let operands = match out.function.defining_inst(member).cloned() {
                    None => {
                        pass_operands(&mut out.function, blocks, member, &at_member);
                        types.iter().map(|&ty| out.function.add_param(block, ty)).collect()
                    }
                    Some(InstData { op: Op::Select, args, .. }) => {
                        let pairs = at_member[&args[1]].iter().zip(&at_member[&args[2]]);
                        pairs.map(|(&a, &b)| out.select(args[0], a, b)).collect()
                    }
                    Some(inst) => self.with_own_operands(&inst, &at_member),
                };
                at_member.insert(member, operands);
            }
        }
        at_member.remove(&last).expect("it is a member")
    }

    pub fn neutral_operands(&self, out: &mut Builder) -> Vec<Value> {
        self.links.iter().flat_map(|link| link.neutral_operands(out)).collect()
    }

    /// Those that reach a link, with its own in their place.
    fn with_own_operands(&self, inst: &InstData, at_member: &FxHashMap<Value, Vec<Value>>) -> Vec<Value> {
        let position = self.links.iter().position(|link| link.inst.results == inst.results).expect("it is a link");
        let start = self.links[..position].iter().flat_map(Link::operands).count();
        let accumulator = self.links[position].accumulator;
        let mut operands = at_member[&inst.args[accumulator]].clone();
        let own = inst.args.iter().enumerate().filter(|&(at, _)| at != accumulator);
        operands[start..].iter_mut().zip(own).for_each(|(operand, (_, &arg))| *operand = arg);
        operands
    }
}

/// Each argument of the block's edges within an iteration, and its parameter.
fn passed_on<'a>(body: &RotatedLoop<'a>, block: Block) -> impl Iterator<Item = (Value, Value)> + use<'a> {
    let function = body.function;
    let edges = if block == body.exiting { &[] } else { function.blocks[block].terminator.edges() };
    edges.iter().flat_map(|edge| edge.args.iter().copied().zip(function.blocks[edge.block].params.iter().copied()))
}

/// Makes each edge that passes a member for this parameter pass its operands too.
fn pass_operands(function: &mut Function, blocks: &[Block], param: Value, at_member: &FxHashMap<Value, Vec<Value>>) {
    let ValueDef::Parameter(target) = *function.def(param) else { unreachable!("a member is no constant") };
    let index = function.blocks[target].params.iter().position(|&it| it == param).expect("it is the block's");
    for &from in blocks {
        for edge in function.blocks[from].terminator.edges_mut().iter_mut().filter(|edge| edge.block == target) {
            edge.args.extend(&at_member[&edge.args[index]]);
        }
    }
}
