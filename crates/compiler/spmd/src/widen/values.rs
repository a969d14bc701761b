//! The forms of a source value: as it is kept, as a part's first lane, and as a part's vector.

use weft_ir::{BinaryOp, Block, CastOp, InstData, Type, Value, ValueDef, Values};

use super::{Parts, Widener};
use crate::analysis::{EXTEND_WITHOUT_WRAP, Shape};

impl Widener<'_> {
    pub fn shape(&self, value: Value) -> Shape {
        self.analysis.shape(self.source, value)
    }

    /// Whether values of this shape are kept as scalars.
    pub fn is_scalar(&self, shape: Shape) -> bool {
        shape.unknown & self.lanes.inner() == 0
    }

    /// Whether the lanes of each part are all equal.
    pub fn is_level(&self, value: Value) -> bool {
        self.shape(value).varies() & self.lanes.inner() == 0
    }

    pub fn kept_type(&self, value: Value) -> Type {
        let ty = self.source.type_of(value);
        if self.is_scalar(self.shape(value)) { ty } else { self.wide(ty) }
    }

    /// Adds the parameters that hold a source value.
    pub fn add_parameters(&mut self, block: Block, value: Value) -> Parts {
        let ty = self.kept_type(value);
        self.lanes.distinct_parts(self.shape(value).unknown).map(|_| self.out.function.add_param(block, ty)).collect()
    }

    /// The value in the form in which one of `shape` is kept.
    pub fn in_form(&mut self, value: Value, shape: Shape) -> Parts {
        let scalar = self.is_scalar(shape);
        let parts = self.lanes.distinct_parts(shape.unknown);
        parts.map(|part| if scalar { self.scalar(value, part) } else { self.vector(value, part) }).collect()
    }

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
        if self.is_scalar(self.shape(value)) { kept } else { self.out.extract(kept, 0) }
    }

    /// The values in the lanes of a part.
    pub fn vector(&mut self, value: Value, part: u32) -> Value {
        let (shape, ty, lanes) = (self.shape(value), self.source.type_of(value), self.lanes.vector());
        if !self.is_scalar(shape) {
            return self.kept(value, part);
        }
        if self.is_level(value) {
            let scalar = self.kept(value, part);
            return self.out.splat(scalar, lanes);
        }
        if let Some(extension) = self.source.source(value).filter(|inst| inst.op == EXTEND_WITHOUT_WRAP) {
            // LLVM can then do a comparison or a conversion in the narrow type.
            let narrow = self.vector(extension.args[0], part);
            return self.out.cast(CastOp::SExt, narrow, self.wide(ty));
        }
        // One broadcast serves all the parts that differ by a constant.
        let first = part & shape.unknown >> self.lanes.vector_bits;
        let (base, from) = (self.kept(value, first), (part ^ first) << self.lanes.vector_bits);
        let steps = (from..from + lanes).map(|lane| shape.displacement(lane));
        let steps = self.out.lanes(if ty.is_int() { ty } else { Type::I64 }, steps);
        let base = if ty.is_int() { self.out.splat(base, lanes) } else { base };
        self.add(base, steps)
    }

    /// The types of an instruction's results in the source.
    pub fn result_types(&self, inst: &InstData) -> Vec<Type> {
        inst.results.iter().map(|&result| self.source.type_of(result)).collect()
    }

    /// Emits an instruction once for all lanes. Its arguments must be uniform.
    pub fn once(&mut self, inst: &InstData) {
        let args: Values = inst.args.iter().map(|&arg| self.scalar(arg, 0)).collect();
        let results = self.out.emit(inst.op.clone(), &args, &self.result_types(inst));
        inst.results
            .iter()
            .zip(results)
            .for_each(|(&result, value)| self.values[result] = [value].into_iter().collect());
    }

    /// Builds `likely` where the condition holds and `otherwise` where not, and joins their results.
    pub fn choose(
        &mut self,
        condition: Value,
        likely: impl FnOnce(&mut Self) -> Vec<Value>,
        otherwise: impl FnOnce(&mut Self) -> Vec<Value>,
    ) -> Vec<Value> {
        let (first, second) = (self.out.function.add_block(), self.out.function.add_block());
        self.out.function.blocks[second].cold = true;
        self.out.branch(condition, first, second);
        self.out.block = first;
        let results = likely(self);
        let types: Vec<Type> = results.iter().map(|&result| self.out.type_of(result)).collect();
        let (join, joined) = self.out.add_block(&types);
        self.out.jump(join, &results);
        self.out.block = second;
        let results = otherwise(self);
        self.out.jump(join, &results);
        self.out.block = join;
        joined
    }
}
