//! Appends instructions to a function, folding what is trivially known.

use crate::{
    Access, BinaryOp, Block, CastOp, Constant, Edge, Flags, Function, InstData, Intrinsic, Location, Op, Predicate,
    Terminator, Type, Value, ValueDef, Values,
};

/// A function, and the place in it where the next instruction goes.
#[derive(Clone, Debug)]
pub struct Builder {
    pub function: Function,
    pub block: Block,
    /// What the next instruction or terminator is made from.
    pub location: Location,
}

impl Builder {
    /// Starts at the end of the entry block.
    pub fn new(function: Function) -> Self {
        Self { function, block: Function::ENTRY, location: Location::default() }
    }

    pub fn type_of(&self, value: Value) -> Type {
        self.function.type_of(value)
    }

    /// Appends an instruction as it is.
    pub fn emit(&mut self, op: Op, args: &[Value], results: &[Type]) -> Values {
        self.function.append(self.block, op, args, results, self.location)
    }

    /// Appends an instruction like `inst`, which is one of `source`, with other arguments.
    pub fn emit_like(&mut self, source: &Function, inst: &InstData, args: &[Value]) -> Values {
        self.location = inst.location;
        self.emit(inst.op.clone(), args, &source.types_of(&inst.results))
    }

    /// Appends an instruction that has one result, as it is.
    pub fn value(&mut self, op: Op, args: &[Value], ty: Type) -> Value {
        self.emit(op, args, &[ty])[0]
    }

    pub fn int(&mut self, ty: Type, value: i64) -> Value {
        self.function.int(ty, value)
    }

    pub fn undefined(&mut self, ty: Type) -> Value {
        self.function.constant(ty, Constant::Undefined)
    }

    /// A constant with one of these in each lane.
    pub fn lanes(&mut self, element: Type, values: impl IntoIterator<Item = i64>) -> Value {
        let lanes: Box<[u64]> = values.into_iter().map(|value| value as u64).collect();
        self.function.constant(element.with_lanes(lanes.len() as u32), Constant::Lanes(lanes))
    }

    pub fn is_undefined(&self, value: Value) -> bool {
        self.function.def(value) == &ValueDef::Constant(Constant::Undefined)
    }

    /// Whether it is a constant with all bits clear.
    pub fn is_zero(&self, value: Value) -> bool {
        self.function.bits_of(value) == Some(0)
    }

    /// Whether it is a constant with all bits set.
    pub fn is_ones(&self, value: Value) -> bool {
        self.function.signed_of(value) == Some(-1)
    }

    pub fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.binary_with_flags(op, Flags::NONE, a, b)
    }

    pub fn binary_with_flags(&mut self, op: BinaryOp, flags: Flags, a: Value, b: Value) -> Value {
        use BinaryOp::*;
        let ty = self.type_of(a);
        match (op, self.function.signed_of(a), self.function.signed_of(b)) {
            (Add, Some(x), Some(y)) => self.int(ty, x.wrapping_add(y)),
            (Sub, Some(x), Some(y)) => self.int(ty, x.wrapping_sub(y)),
            (Mul, Some(x), Some(y)) => self.int(ty, x.wrapping_mul(y)),
            (And, Some(x), Some(y)) => self.int(ty, x & y),
            (Or, Some(x), Some(y)) => self.int(ty, x | y),
            (Xor, Some(x), Some(y)) => self.int(ty, x ^ y),
            (Shl, Some(x), Some(y @ 0..64)) => self.int(ty, x << y),
            (Add | Sub | Or | Xor | Shl | LShr | AShr, _, Some(0)) | (And, _, Some(-1)) | (Mul, _, Some(1)) => a,
            (Add | Or | Xor, Some(0), _) | (And, Some(-1), _) | (Mul, Some(1), _) => b,
            (And | Mul, Some(0), _) | (Or, Some(-1), _) => a,
            (And | Mul, _, Some(0)) | (Or, _, Some(-1)) => b,
            (And | Or, ..) if a == b => a,
            _ => self.value(Op::Binary(op, flags), &[a, b], ty),
        }
    }

    /// A binary operation whose second argument is a constant.
    pub fn immediate(&mut self, op: BinaryOp, a: Value, b: i64) -> Value {
        let b = self.int(self.type_of(a), b);
        self.binary(op, a, b)
    }

    pub fn not(&mut self, value: Value) -> Value {
        match self.function.defining_inst(value) {
            Some(inst) if matches!(inst.op, Op::Binary(BinaryOp::Xor, _)) && self.is_ones(inst.args[1]) => inst.args[0],
            _ => self.immediate(BinaryOp::Xor, value, -1),
        }
    }

    pub fn compare(&mut self, predicate: Predicate, a: Value, b: Value) -> Value {
        let ty = Type::BOOL.with_lanes(self.type_of(a).lanes());
        self.value(Op::Compare(predicate, Flags::NONE), &[a, b], ty)
    }

    /// A comparison with a constant.
    pub fn compare_immediate(&mut self, predicate: Predicate, a: Value, b: i64) -> Value {
        let b = self.int(self.type_of(a), b);
        self.compare(predicate, a, b)
    }

    pub fn intrinsic(&mut self, intrinsic: Intrinsic, args: &[Value]) -> Value {
        self.value(Op::Intrinsic(intrinsic, Flags::NONE), args, self.type_of(args[0]))
    }

    /// A cast, which is nothing where the value already has that type.
    pub fn cast(&mut self, op: CastOp, value: Value, to: Type) -> Value {
        let from = self.type_of(value);
        match (op, self.function.bits_of(value), self.function.signed_of(value)) {
            _ if from == to => value,
            (CastOp::SExt, _, Some(signed)) => self.int(to, signed),
            (CastOp::ZExt | CastOp::Trunc, Some(bits), _) => self.function.constant(to, Constant::Bits(bits)),
            (CastOp::Bitcast, Some(0), _) => self.int(to, 0),
            _ => self.value(Op::Cast(op, Flags::NONE), &[value], to),
        }
    }

    /// Truncates or extends each integer lane to `bits`.
    pub fn resize(&mut self, value: Value, bits: u32, signed: bool) -> Value {
        let from = self.type_of(value);
        let extend = if signed { CastOp::SExt } else { CastOp::ZExt };
        let op = if bits < from.lane_bits() { CastOp::Trunc } else { extend };
        self.cast(op, value, Type::int(bits).with_lanes(from.lanes()))
    }

    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        if a == b || self.is_ones(condition) {
            a
        } else if self.is_zero(condition) {
            b
        } else {
            self.value(Op::Select, &[condition, a, b], self.type_of(a))
        }
    }

    pub fn freeze(&mut self, value: Value) -> Value {
        match self.function.def(value) {
            ValueDef::Constant(Constant::Undefined) => self.int(self.type_of(value), 0),
            ValueDef::Constant(_) => value,
            _ => self.value(Op::Freeze, &[value], self.type_of(value)),
        }
    }

    /// A scalar in each of `lanes` lanes. One lane is the scalar itself.
    pub fn splat(&mut self, value: Value, lanes: u32) -> Value {
        let ty = self.type_of(value).with_lanes(lanes);
        match self.function.def(value) {
            _ if lanes == 1 => value,
            ValueDef::Constant(constant @ (Constant::Bits(_) | Constant::Undefined)) => {
                self.function.constant(ty, constant.clone())
            }
            _ => self.value(Op::Splat, &[value], ty),
        }
    }

    /// One lane. A scalar is its own lane 0.
    pub fn extract(&mut self, vector: Value, lane: u32) -> Value {
        let ty = self.type_of(vector);
        match self.function.def(vector) {
            _ if !ty.is_vector() => vector,
            ValueDef::Constant(Constant::Lanes(lanes)) => {
                self.function.constant(ty.element(), Constant::Bits(lanes[lane as usize].into()))
            }
            ValueDef::Constant(constant) => self.function.constant(ty.element(), constant.clone()),
            _ => match self.function.defining_inst(vector) {
                Some(inst) if inst.op == Op::Splat => inst.args[0],
                _ => {
                    let index = self.int(Type::I32, lane.into());
                    self.value(Op::Extract, &[vector, index], ty.element())
                }
            },
        }
    }

    pub fn insert(&mut self, vector: Value, scalar: Value, lane: u32) -> Value {
        let ty = self.type_of(vector);
        if !ty.is_vector() {
            return scalar;
        }
        let index = self.int(Type::I32, lane.into());
        self.value(Op::Insert, &[vector, scalar, index], ty)
    }

    /// A vector of these scalars.
    pub fn build_vector(&mut self, scalars: &[Value]) -> Value {
        let start = self.undefined(self.type_of(scalars[0]).with_lanes(scalars.len() as u32));
        (0..).zip(scalars).fold(start, |vector, (lane, &scalar)| self.insert(vector, scalar, lane))
    }

    /// The named lanes of the vector `a` followed by `b`, which has the same type. One index gives a scalar.
    pub fn shuffle(&mut self, a: Value, b: Value, indices: impl IntoIterator<Item = i32>) -> Value {
        let indices: Box<[i32]> = indices.into_iter().collect();
        let ty = self.type_of(a);
        let lanes = ty.lanes() as i32;
        let is_copy_from = |first: i32| {
            indices.len() == lanes as usize && (first..).zip(&indices).all(|(at, &index)| index == at || index < 0)
        };
        match *indices {
            _ if is_copy_from(0) => a,
            _ if is_copy_from(lanes) => b,
            [only] => self.extract(if only < lanes { a } else { b }, (only.max(0) % lanes) as u32),
            _ => {
                let result = ty.with_lanes(indices.len() as u32);
                self.value(Op::Shuffle(indices), &[a, b], result)
            }
        }
    }

    /// The named lanes of one vector.
    pub fn swizzle(&mut self, vector: Value, indices: impl IntoIterator<Item = i32>) -> Value {
        let none = self.undefined(self.type_of(vector));
        self.shuffle(vector, none, indices)
    }

    /// `base + index * scale`, which may leave the object.
    pub fn offset(&mut self, base: Value, index: Value, scale: i64) -> Value {
        let ty = self.type_of(base);
        let lanes = self.type_of(index).lanes();
        if lanes <= ty.lanes() && (scale == 0 || self.is_zero(index)) {
            return base;
        }
        self.value(Op::Offset { scale, in_bounds: false }, &[base, index], ty.with_lanes(ty.lanes().max(lanes)))
    }

    /// `base + bytes`, which may leave the object.
    pub fn offset_by(&mut self, base: Value, bytes: i64) -> Value {
        let index = self.int(Type::I64, bytes);
        self.offset(base, index, 1)
    }

    pub fn load(&mut self, ty: Type, address: Value, align: u32) -> Value {
        self.value(Op::Load(Access::aligned(align)), &[address], ty)
    }

    pub fn store(&mut self, address: Value, value: Value, align: u32) {
        self.emit(Op::Store(Access::aligned(align)), &[address, value], &[]);
    }

    /// A new block with parameters of these types.
    pub fn add_block(&mut self, types: &[Type]) -> (Block, Vec<Value>) {
        let block = self.function.add_block();
        let params = types.iter().map(|&ty| self.function.add_param(block, ty)).collect();
        (block, params)
    }

    pub fn terminate(&mut self, terminator: Terminator) {
        let block = &mut self.function.blocks[self.block];
        block.terminator = terminator;
        block.terminator_location = self.location;
    }

    pub fn jump(&mut self, block: Block, args: &[Value]) {
        self.terminate(Terminator::Jump(Edge { block, args: args.to_vec() }));
    }

    /// Ends the block with a branch to two blocks without parameters.
    pub fn branch(&mut self, condition: Value, then: Block, otherwise: Block) {
        self.terminate(Terminator::Branch(condition, [Edge::to(then), Edge::to(otherwise)]));
    }
}
