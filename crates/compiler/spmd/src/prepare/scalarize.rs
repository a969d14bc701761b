//! Splits the source's vectors into their components, so that machine vectors are free to hold work-items.
//!
//! ```text
//! v: f32x2 = load p            x = load p; y = load p + 4
//! w = fmul v, v          =>    a = fmul x, x; b = fmul y, y
//! ```

use cranelift_entity::SecondaryMap;
use weft_ir::{
    Access, BinaryOp, Builder, CastOp, Constant, Edge, Function, InstData, Op, Predicate, Terminator, Type, Value,
    ValueDef, Values, cfg::Cfg,
};

use crate::reduction;

struct Scalarizer<'a> {
    source: &'a Function,
    out: Builder,
    components: SecondaryMap<Value, Values>,
}

fn component_types(types: impl IntoIterator<Item = Type>) -> Vec<Type> {
    types.into_iter().flat_map(|ty| std::iter::repeat_n(ty.element(), ty.lanes() as usize)).collect()
}

/// Parameters and results are split too, so all the functions of a module must be treated alike.
pub fn scalarize(function: &mut Function) {
    *function = scalarized(function);
}

fn scalarized(source: &Function) -> Function {
    let mut function = Function::new(&source.name);
    function.returns = component_types(source.returns.iter().copied());
    function.cold = source.cold;
    let first_component =
        |&at: &u32| source.params()[..at as usize].iter().map(|&param| source.type_of(param).lanes()).sum::<u32>();
    function.no_alias = source.no_alias.iter().map(first_component).collect();
    function.slots = source.slots.clone();
    (1..source.blocks.len()).for_each(|_| _ = function.add_block());
    let mut this = Scalarizer { source, out: Builder::new(function), components: SecondaryMap::new() };
    for block in Cfg::new(source).order {
        let data = &source.blocks[block];
        this.out.block = block;
        this.out.function.blocks[block].cold = data.cold;
        for &param in &data.params {
            let types = component_types([source.type_of(param)]);
            this.components[param] = types.iter().map(|&ty| this.out.function.add_param(block, ty)).collect();
        }
        for inst in source.insts_in(block) {
            this.out.location = inst.location;
            let mut results = this.split(inst).into_iter();
            for &result in &inst.results {
                this.components[result] = results.by_ref().take(source.type_of(result).lanes() as usize).collect();
            }
        }
        let mut terminator = data.terminator.clone();
        match &mut terminator {
            Terminator::Branch(value, _) | Terminator::Switch { value, .. } => *value = this.get(*value)[0],
            Terminator::Return(values) => *values = this.all(values),
            Terminator::Jump(_) | Terminator::Unreachable => {}
        }
        terminator.edges_mut().iter_mut().for_each(|Edge { args, .. }| *args = this.all(args).into_vec());
        this.out.location = data.terminator_location;
        this.out.terminate(terminator);
    }
    this.out.function
}

/// The type of the pieces in which a vector goes to and from memory: narrow components travel several to a word.
fn piece_type(ty: Type) -> Type {
    match ty.size() {
        _ if ty.lane_bits() >= 32 => ty.element(),
        size if size % 4 == 0 => Type::I32,
        size if size % 2 == 0 => Type::I16,
        _ => Type::I8,
    }
}

impl Scalarizer<'_> {
    fn get(&mut self, value: Value) -> Values {
        let ty = self.source.type_of(value);
        let ValueDef::Constant(constant) = self.source.def(value) else { return self.components[value].clone() };
        let whole = self.out.function.constant(ty, constant.clone());
        (0..ty.lanes()).map(|lane| self.out.extract(whole, lane)).collect()
    }

    fn all(&mut self, values: &[Value]) -> Values {
        values.iter().flat_map(|&value| self.get(value)).collect()
    }

    fn split(&mut self, inst: &InstData) -> Values {
        let types = self.source.types_of(&inst.results);
        let args: Vec<Values> = inst.args.iter().map(|&arg| self.get(arg)).collect();
        let is_scalar = args.iter().all(|arg| arg.len() == 1) && types.iter().all(|ty| !ty.is_vector());
        if is_scalar || matches!(inst.op, Op::Call(_)) {
            return self.out.emit(inst.op.clone(), &concatenate(&args), &component_types(types));
        }
        let out = &mut self.out;
        match inst.op {
            Op::Splat => std::iter::repeat_n(args[0][0], types[0].lanes() as usize).collect(),
            Op::Extract => {
                let lanes = (0..).zip(&args[0]);
                let choose = |chosen, (lane, &value)| replace_at(out, args[1][0], lane, value, chosen);
                let chosen = lanes.skip(1).fold(args[0][0], choose);
                Values::from_elem(chosen, 1)
            }
            Op::Insert => {
                (0..).zip(&args[0]).map(|(lane, &old)| replace_at(out, args[2][0], lane, args[1][0], old)).collect()
            }
            Op::Shuffle(ref indices) => {
                let both = concatenate(&args);
                let none = out.undefined(types[0].element());
                indices.iter().map(|&index| usize::try_from(index).map_or(none, |index| both[index])).collect()
            }
            Op::Reduce(op) => {
                args[0].iter().copied().reduce(|a, b| reduction::combine(out, op, a, b)).into_iter().collect()
            }
            Op::Cast(CastOp::Bitcast, _) => regroup(out, &args[0], types[0]),
            Op::Load(access) => {
                let piece = piece_type(types[0]);
                let load = |index| {
                    let (address, access) = piece_at(out, args[0][0], access, index * piece.size());
                    out.value(Op::Load(access), &[address], piece)
                };
                let pieces: Values = (0..types[0].size() / piece.size()).map(load).collect();
                regroup(out, &pieces, types[0])
            }
            Op::Store(access) => {
                let ty = self.source.type_of(inst.args[1]);
                let piece = piece_type(ty);
                let pieces = regroup(out, &args[1], piece.with_lanes(ty.size() / piece.size()));
                for (index, value) in (0..).zip(pieces) {
                    let (address, access) = piece_at(out, args[0][0], access, index * piece.size());
                    out.emit(Op::Store(access), &[address, value], &[]);
                }
                Values::new()
            }
            _ => (0..types[0].lanes() as usize)
                .map(|lane| {
                    let args: Values = args.iter().map(|arg| arg[lane.min(arg.len() - 1)]).collect();
                    out.value(inst.op.clone(), &args, types[0].element())
                })
                .collect(),
        }
    }
}

fn concatenate(lists: &[Values]) -> Values {
    lists.iter().flatten().copied().collect()
}

/// `new` where `index` is `lane`, and else `old`.
fn replace_at(out: &mut Builder, index: Value, lane: i64, new: Value, old: Value) -> Value {
    let here = match out.function.bits_of(index) {
        Some(bits) => out.int(Type::BOOL, i64::from(bits == lane as u128)),
        None => out.compare_immediate(Predicate::Eq, index, lane),
    };
    out.select(here, new, old)
}

/// The address and the access for the piece at `offset` of a larger access.
pub fn piece_at(out: &mut Builder, address: Value, access: Access, offset: u32) -> (Value, Access) {
    let align = 1 << (access.align | offset).trailing_zeros();
    (out.offset_by(address, offset.into()), Access { align, ..access })
}

/// The components of type `to` that have the same bits as `from`, little end first.
fn regroup(out: &mut Builder, from: &[Value], to: Type) -> Values {
    let from_bits = out.type_of(from[0]).lane_bits();
    let to_bits = to.lane_bits();
    let wide = from_bits.max(to_bits);
    let component = |index: u32| {
        if from_bits == to_bits {
            return out.cast(CastOp::Bitcast, from[index as usize], to.element());
        }
        let start = index * to_bits;
        let mut whole = out.int(Type::int(to_bits), 0);
        for (at, &source) in (0..).step_by(from_bits as usize).zip(from) {
            if at < start + to_bits && start < at + from_bits && !out.is_undefined(source) {
                let bits = out.cast(CastOp::Bitcast, source, Type::int(from_bits));
                let bits = out.resize(bits, wide, false);
                let shift = if at < start { BinaryOp::LShr } else { BinaryOp::Shl };
                let bits = out.immediate(shift, bits, at.abs_diff(start).into());
                let bits = out.resize(bits, to_bits, false);
                whole = out.binary(BinaryOp::Or, whole, bits);
            }
        }
        match out.function.bits_of(whole) {
            Some(bits) => out.function.constant(to.element(), Constant::Bits(bits)),
            None => out.cast(CastOp::Bitcast, whole, to.element()),
        }
    };
    (0..to.lanes()).map(component).collect()
}
