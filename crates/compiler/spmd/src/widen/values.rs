//! The forms of a source value: as it is kept, as a part's first lane, and as a part's vector.

use weft_ir::{BinaryOp, Block, CastOp, InstData, Type, Value, ValueDef, Values};

use super::{Parts, Widener};
use crate::analysis::{Shape, extends_without_wrap};

impl Widener<'_> {
    pub fn shape(&self, value: Value) -> Shape {
        self.analysis.shape(self.source, value)
    }

    /// Whether a part's lanes follow from its first by strides, so that a value of this shape is kept as scalars.
    pub fn is_affine(&self, shape: Shape) -> bool {
        shape.is_affine(self.lanes)
    }

    /// Whether the lanes of each part are all equal.
    pub fn is_uniform_in_part(&self, value: Value) -> bool {
        self.shape(value).is_uniform_in_part(self.lanes)
    }

    pub fn kept_type(&self, value: Value) -> Type {
        let ty = self.source.type_of(value);
        if self.is_affine(self.shape(value)) { ty } else { self.part_type(ty) }
    }

    /// Adds the parameters that hold a source value.
    pub fn add_parameters(&mut self, block: Block, value: Value) -> Parts {
        let ty = self.kept_type(value);
        self.lanes.distinct_parts(self.shape(value).unknown).map(|_| self.out.function.add_param(block, ty)).collect()
    }

    /// The value in the form in which one of `shape` is kept.
    pub fn in_form(&mut self, value: Value, shape: Shape) -> Parts {
        let scalar = self.is_affine(shape);
        let parts = self.lanes.distinct_parts(shape.unknown);
        parts.map(|part| if scalar { self.scalar(value, part) } else { self.vector(value, part) }).collect()
    }

    /// Adds to an integer, or bytes to a pointer.
    pub fn add(&mut self, value: Value, amount: Value) -> Value {
        match self.out.type_of(value).space() {
            Some(_) => self.out.offset(value, amount, 1),
            None => self.out.binary(BinaryOp::Add, value, amount),
        }
    }

    /// What is kept for a part, moved along the strides to that very part.
    fn kept(&mut self, value: Value, part: u32) -> Value {
        if let ValueDef::Constant(constant) = self.source.def(value) {
            return self.out.function.constant(self.source.type_of(value), constant.clone());
        }
        let shape = self.shape(value);
        let kept = self.values[value][self.lanes.rank(part, shape.unknown)];
        match shape.displacement(part << self.lanes.vector_bits) {
            0 => kept,
            distance => {
                let ty = self.out.type_of(kept);
                let distance = self.out.int(if ty.is_int() { ty } else { Type::I64 }, distance);
                self.add(kept, distance)
            }
        }
    }

    /// The value in the first lane of a part.
    pub fn scalar(&mut self, value: Value, part: u32) -> Value {
        let kept = self.kept(value, part);
        if self.is_affine(self.shape(value)) { kept } else { self.out.extract(kept, 0) }
    }

    /// The values in the lanes of a part.
    pub fn vector(&mut self, value: Value, part: u32) -> Value {
        let shape = self.shape(value);
        let ty = self.source.type_of(value);
        let lanes = self.lanes.vector();
        if !self.is_affine(shape) {
            return self.kept(value, part);
        }
        if self.is_uniform_in_part(value) {
            let scalar = self.kept(value, part);
            return self.out.splat(scalar, lanes);
        }
        if let Some(extension) = self.source.defining_inst(value).filter(|inst| extends_without_wrap(&inst.op)) {
            // LLVM can then do a comparison or a conversion in the narrow type.
            let narrow = self.vector(extension.args[0], part);
            return self.out.cast(CastOp::SExt, narrow, self.part_type(ty));
        }
        // One broadcast serves all the parts that differ by a constant.
        let first = part & (shape.unknown >> self.lanes.vector_bits);
        let base = self.kept(value, first);
        let from = (part ^ first) << self.lanes.vector_bits;
        let steps = (from..from + lanes).map(|lane| shape.displacement(lane));
        let steps = self.out.lanes(if ty.is_int() { ty } else { Type::I64 }, steps);
        let base = if ty.is_int() { self.out.splat(base, lanes) } else { base };
        self.add(base, steps)
    }

    /// The types of an instruction's results in the source.
    pub fn result_types(&self, inst: &InstData) -> Vec<Type> {
        self.source.types_of(&inst.results)
    }

    /// Emits an instruction once for all lanes. Its arguments must be uniform.
    pub fn emit_once(&mut self, inst: &InstData) {
        let args: Values = inst.args.iter().map(|&arg| self.scalar(arg, 0)).collect();
        let results = self.out.emit(inst.op.clone(), &args, &self.result_types(inst));
        for (&result, value) in inst.results.iter().zip(results) {
            self.values[result] = Parts::from_elem(value, 1);
        }
    }

    /// Builds `likely` where the condition holds and `otherwise` where not, and joins their results.
    pub fn if_likely(
        &mut self,
        condition: Value,
        likely: impl FnOnce(&mut Self) -> Vec<Value>,
        otherwise: impl FnOnce(&mut Self) -> Vec<Value>,
    ) -> Vec<Value> {
        let first = self.out.function.add_block();
        let second = self.out.function.add_block();
        self.out.function.blocks[second].cold = true;
        self.out.branch(condition, first, second);
        self.out.block = first;
        let results = likely(self);
        let types = self.out.function.types_of(&results);
        let (join, joined) = self.out.add_block(&types);
        self.out.jump(join, &results);
        self.out.block = second;
        let results = otherwise(self);
        self.out.jump(join, &results);
        self.out.block = join;
        joined
    }
}
