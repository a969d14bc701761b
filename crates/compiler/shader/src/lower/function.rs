//! Walks a function, and scalarizes its vectors.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use weft_abi::vulkan::{Features, Field};
use weft_ir::cfg::Cfg;
use weft_ir::{
    BinaryOp, Block, Builder, CastOp, ClockScope, Constant, Edge, Function, FunctionId, InstData, Intrinsic, Op,
    Predicate, ReduceOp, Scalar, SlotData, Space, Terminator, Type, Value, ValueDef, Values,
};

use super::{Array, Context};

pub(super) struct Lowerer<'p, 'a> {
    pub context: &'p mut Context<'a>,
    /// That of `source`.
    pub id: FunctionId,
    pub source: &'a Function,
    pub features: &'a Features,
    pub builder: Builder,
    /// The scalars that stand for each value: one for each lane, or two for a lane of more than 64 bits.
    pub parts: SecondaryMap<Value, Values>,
    /// The array of each private pointer that is known to stay in a variable of its own.
    pub own_arrays: FxHashMap<Value, Array>,
}

pub(super) fn lower(context: &mut Context, id: FunctionId) -> Result<Function, String> {
    let request = context.request;
    let module = context.source;
    let source = &module.functions[id];
    let mut function = Function::new(&source.name);
    for array in Array::COMMON {
        let space = if array == Array::Shared { Space::Local } else { Space::Private };
        function.slots.push(SlotData { space, size: 0, align: 4 });
    }
    let builder = Builder::new(function);
    let parts = SecondaryMap::new();
    let own_arrays = FxHashMap::default();
    let mut lowerer = Lowerer { context, id, source, features: request.features, builder, parts, own_arrays };
    lowerer.builder.function.returns = source.returns.iter().flat_map(|&ty| lowerer.part_types(ty)).collect();

    let order = Cfg::new(source).order;
    let mut blocks = FxHashMap::default();
    for &block in &order {
        let lowered = match block {
            Function::ENTRY if id == request.kernel && request.features.implicit_order => {
                lowerer.retire_padding_lanes()
            }
            Function::ENTRY => block,
            _ => lowerer.builder.function.add_block(),
        };
        blocks.insert(block, lowered);
        if block != Function::ENTRY || id != request.kernel {
            source.blocks[block].params.iter().for_each(|&param| lowerer.add_param(lowered, param));
        }
    }
    let parameters = if id == request.kernel { request.parameters } else { &[] };
    lowerer.place_variables(&order, parameters);
    lowerer.read_parameters(parameters);

    for block in order {
        lowerer.builder.block = blocks[&block];
        for inst in source.insts_in(block) {
            lowerer.builder.location = inst.location;
            let line = weft_ir::Location { column: 0, ..inst.location };
            lowerer.instruction(inst).map_err(|fault| match module.display_location(line) {
                Some(place) if !fault.contains(": ") => format!("{place}: {fault}"),
                _ => fault,
            })?;
        }
        lowerer.builder.location = source.blocks[block].terminator_location;
        lowerer.terminate(&source.blocks[block].terminator, &blocks);
    }
    Ok(lowerer.builder.function)
}

impl Lowerer<'_, '_> {
    /// The legal type of the scalars that hold a value of this type. An integer is held zero-extended.
    pub fn legal_type(&self, ty: Type) -> Type {
        match ty.scalar {
            Scalar::Int(1) => Type::BOOL,
            Scalar::Int(bits) => Type::int(u32::from(bits).next_power_of_two().clamp(8, 64)),
            Scalar::Float(16) if !self.features.has_native_half() => Type::I16,
            Scalar::Float(_) => ty.element(),
            Scalar::Pointer(Space::Local | Space::Private) => Type::I32,
            Scalar::Pointer(_) => Type::I64,
        }
    }

    pub fn part_types(&self, ty: Type) -> Vec<Type> {
        vec![self.legal_type(ty); (ty.lanes() * ty.lane_bits().div_ceil(64)) as usize]
    }

    fn add_param(&mut self, block: Block, param: Value) {
        let types = self.part_types(self.source.type_of(param));
        self.parts[param] = types.into_iter().map(|ty| self.builder.function.add_param(block, ty)).collect();
    }

    /// The scalars that stand for a value.
    pub fn get(&mut self, value: Value) -> Values {
        let ValueDef::Constant(constant) = self.source.def(value) else { return self.parts[value].clone() };
        let ty = self.source.type_of(value);
        let legal = self.legal_type(ty);
        let words = ty.lane_bits().div_ceil(64);
        let part = |at: u32| {
            let bits = match constant {
                Constant::Bits(bits) => bits >> (at % words * 64),
                Constant::Lanes(lanes) => u128::from(lanes[(at / words) as usize]) >> (at % words * 64),
                Constant::Undefined => 0,
                Constant::Address(global) => {
                    let start = self.field(Field::Constants);
                    let offset = self.context.global(*global);
                    return self.builder.immediate(BinaryOp::Add, start, offset as i64);
                }
            };
            self.builder.function.constant(legal, Constant::Bits(bits))
        };
        (0..ty.lanes() * words).map(part).collect()
    }

    pub fn scalar(&mut self, value: Value) -> Value {
        self.get(value)[0]
    }

    fn all(&mut self, values: &[Value]) -> Values {
        values.iter().flat_map(|&value| self.get(value)).collect()
    }

    /// Gives each of these values its share of the scalars.
    fn define(&mut self, values: &[Value], mut parts: &[Value]) {
        for &value in values {
            let (own, rest) = parts.split_at(self.part_types(self.source.type_of(value)).len());
            self.parts[value] = own.into();
            parts = rest;
        }
    }

    fn terminate(&mut self, terminator: &Terminator, blocks: &FxHashMap<Block, Block>) {
        let mut edge = |edge: &Edge| {
            let args = self.all(&edge.args).into_iter().map(|value| self.avoid_peeling(value)).collect();
            Edge { block: blocks[&edge.block], args }
        };
        let lowered = match terminator {
            Terminator::Jump(only) => Terminator::Jump(edge(only)),
            Terminator::Branch(condition, edges) => {
                let edges = edges.each_ref().map(edge);
                Terminator::Branch(self.scalar(*condition), edges)
            }
            Terminator::Switch { value, cases, edges } => Terminator::Switch {
                edges: edges.iter().map(edge).collect(),
                value: self.scalar(*value),
                cases: cases.clone(),
            },
            Terminator::Return(values) => Terminator::Return(self.all(values)),
            Terminator::Unreachable => Terminator::Unreachable,
        };
        self.builder.terminate(lowered);
    }

    fn instruction(&mut self, inst: &InstData) -> Result<(), String> {
        let source = self.source;
        let mut types = inst.args.iter().chain(&inst.results).map(|&value| source.type_of(value));
        if !self.features.float64 && types.clone().any(|ty| ty.element() == Type::F64) {
            return Err("this GPU has no double precision".into());
        }
        let is_int128 = types.any(|ty| ty.lane_bits() > 64);
        let ty = inst.results.first().map_or(Type::BOOL, |&result| source.type_of(result));
        let parts = match &inst.op {
            Op::Slot(_) => return Ok(()),
            Op::Freeze => self.get(inst.args[0]),
            Op::Cast(CastOp::Bitcast, _) => {
                let parts = self.get(inst.args[0]);
                self.bitcast(&parts, source.type_of(inst.args[0]), ty)
            }
            Op::Select => self.select(&inst.args),
            Op::Binary(..) | Op::Compare(..) | Op::Cast(..) | Op::Intrinsic(..) if is_int128 => {
                self.int128_operation(inst)?
            }
            Op::Binary(..) | Op::Compare(..) | Op::Cast(..) | Op::Intrinsic(..) | Op::Offset { .. } => {
                self.lane_by_lane(inst, ty)
            }
            Op::Extract | Op::Insert | Op::Shuffle(_) | Op::Splat if is_int128 => self.rearrange_words(inst, ty),
            Op::Extract | Op::Insert | Op::Shuffle(_) | Op::Splat | Op::Reduce(_) if !is_int128 => {
                let args: Vec<_> = inst.args.iter().map(|&value| self.get(value)).collect();
                self.rearrange(&inst.op, &args, ty)
            }
            Op::Load(access) => {
                let address = self.address(inst.args[0]);
                self.load(address, ty, *access)
            }
            Op::Store(access) => {
                let address = self.address(inst.args[0]);
                let parts = self.get(inst.args[1]);
                self.store(address, &parts, source.type_of(inst.args[1]), *access);
                Values::new()
            }
            Op::Copy(access) | Op::Move(access) | Op::Fill(access) => self.copy_or_fill(inst, *access),
            Op::Atomic(op, ordering) => self.atomic(inst, *op, *ordering)?,
            Op::Fence(ordering) => self.fence(*ordering),
            Op::Barrier | Op::GroupFence => self.builder.emit(inst.op.clone(), &[], &[]),
            Op::Clock(scope) if self.features.has_clock(*scope == ClockScope::SubGroup) => {
                self.builder.emit(inst.op.clone(), &[], &[Type::I64])
            }
            Op::Clock(scope) => return Err(format!("this GPU has no clock of the scope {}", scope.name())),
            Op::Query(query) => one(self.query(*query)),
            Op::SubGroup(op) => self.sub_group(*op, &inst.args),
            Op::Call(callee) => {
                let callee = self.context.function(*callee)?;
                let args = self.all(&inst.args);
                self.builder.emit(Op::Call(callee), &args, &self.context.module.functions[callee].returns)
            }
            op => return Err(format!("`{op}` on {ty} cannot be translated for Vulkan")),
        };
        self.define(&inst.results, &parts);
        Ok(())
    }

    fn select(&mut self, args: &[Value]) -> Values {
        let [conditions, a, b] = [args[0], args[1], args[2]].map(|value| self.get(value));
        let parts_per_condition = a.len() / conditions.len();
        let part = |at: usize| {
            let (_, args) = self.avoid_errata(&Op::Select, &[conditions[at / parts_per_condition], a[at], b[at]]);
            self.builder.select(args[0], args[1], args[2])
        };
        (0..a.len()).map(part).collect()
    }

    fn lane_by_lane(&mut self, inst: &InstData, ty: Type) -> Values {
        let args: Vec<_> = inst.args.iter().map(|&value| self.get(value)).collect();
        if let Some(results) = self.in_pairs(&inst.op, &args, ty) {
            return results;
        }
        let [first, last] = [0, args.len() - 1].map(|at| self.source.type_of(inst.args[at]).element());
        let lane = |at: usize| {
            let args: Values = args.iter().map(|parts| parts[at.min(parts.len() - 1)]).collect();
            match inst.op {
                Op::Offset { scale, .. } => self.offset(args[0], args[1], last.lane_bits(), scale),
                _ => self.compute(&inst.op, &args, first, ty.element()),
            }
        };
        (0..ty.lanes() as usize).map(lane).collect()
    }

    /// One lane of an arithmetic operation whose first argument has the type `from`.
    pub fn compute(&mut self, op: &Op, args: &[Value], from: Type, to: Type) -> Value {
        match *op {
            Op::Cast(CastOp::PtrToInt | CastOp::IntToPtr | CastOp::Space, _) => self.cast_pointer(args[0], from, to),
            Op::Intrinsic(Intrinsic::Opaque, _) => {
                let bits = self.as_integer(args[0]);
                let hidden = self.make_opaque(bits);
                self.builder.cast(CastOp::Bitcast, hidden, self.legal_type(to))
            }
            _ if from == Type::F16 || to == Type::F16 => self.half_operation(op, args, from, to),
            _ if from.is_float() || to.is_float() => self.float_operation(op, args, from, to),
            _ if from.is_int() => {
                let (op, args) = self.avoid_errata(op, args);
                self.integer_operation(&op, &args, from.lane_bits(), to)
            }
            _ => self.integer_operation(op, args, self.legal_type(from).lane_bits(), to),
        }
    }

    /// Whether an index, which need not be a constant, names this lane.
    fn names_lane(&mut self, index: Value, lane: usize) -> Value {
        match self.builder.function.bits_of(index) {
            Some(known) => self.builder.int(Type::BOOL, (known == lane as u128).into()),
            None => self.builder.compare_immediate(Predicate::Eq, index, lane as i64),
        }
    }

    fn rearrange(&mut self, op: &Op, args: &[Values], ty: Type) -> Values {
        let lanes = &args[0];
        let index = args[args.len() - 1][0];
        let mut choose = |at: usize, named: Value, otherwise: Value| {
            let is_named = self.names_lane(index, at);
            self.builder.select(is_named, named, otherwise)
        };
        match op {
            Op::Extract => one((1..lanes.len()).fold(lanes[0], |found, at| choose(at, lanes[at], found))),
            Op::Insert => (0..lanes.len()).map(|at| choose(at, args[1][0], lanes[at])).collect(),
            Op::Shuffle(indices) => {
                let both = [&args[0][..], &args[1]].concat();
                indices.iter().map(|&index| both[index.max(0) as usize]).collect()
            }
            Op::Reduce(op) => {
                let step = reduction_step(*op);
                one(lanes[1..].iter().fold(lanes[0], |total, &lane| self.compute(&step, &[total, lane], ty, ty)))
            }
            _ => Values::from_elem(lanes[0], ty.lanes() as usize),
        }
    }

    /// The same for lanes of two words, the low ones and the high ones apart. LLVM makes such vectors of wide loads.
    fn rearrange_words(&mut self, inst: &InstData, ty: Type) -> Values {
        let [low, high] = [0, 1].map(|word| {
            let of_operand = |&value: &Value| match self.source.type_of(value).lane_bits() {
                ..=64 => self.get(value),
                _ => self.get(value).into_iter().skip(word).step_by(2).collect(),
            };
            let args: Vec<_> = inst.args.iter().map(of_operand).collect();
            self.rearrange(&inst.op, &args, ty)
        });
        low.into_iter().zip(high).flat_map(<[Value; 2]>::from).collect()
    }
}

/// A value that is one scalar.
pub(super) fn one(scalar: Value) -> Values {
    Values::from_elem(scalar, 1)
}

/// The operation that combines two values in a reduction, or in an atomic update, of this name.
pub(super) fn combining_op(name: &str) -> Option<Op> {
    let flags = weft_ir::Flags::NONE;
    let intrinsic = match name {
        "fmin" => Some(Intrinsic::MinNum),
        "fmax" => Some(Intrinsic::MaxNum),
        _ => Intrinsic::from_name(name),
    };
    intrinsic.map(|op| Op::Intrinsic(op, flags)).or(BinaryOp::from_name(name).map(|op| Op::Binary(op, flags)))
}

fn reduction_step(op: ReduceOp) -> Op {
    combining_op(op.name()).expect("every reduction repeats an operation")
}
