//! Instructions and constant expressions that compute values.

use weft_ir::{CastOp, Intrinsic, Op, Space, Type, Value, Values};
use weft_llvm::{self as llvm, Opcode, RealPredicate};

use super::{body::FunctionImporter, simple_type};
use crate::operations::{BINARY, CASTS, FLOAT_PREDICATES, INTEGER_PREDICATES, from_llvm};

impl<'c> FunctionImporter<'_, '_, 'c> {
    pub(super) fn operation(&mut self, opcode: Opcode, source: llvm::Value<'c>) -> Result<Values, String> {
        use Opcode::*;
        match opcode {
            LLVMCall => self.call(source),
            LLVMLoad | LLVMStore | LLVMAtomicRMW | LLVMAtomicCmpXchg | LLVMFence => self.access(opcode, source),
            LLVMAlloca => {
                let count = source.operand(0).as_integer().ok_or("an array's length must be a constant")?;
                Ok(self.slot(Space::Private, source.allocated_type(), count, source.alignment()))
            }
            LLVMFreeze => {
                Ok(self.parts(source.operand(0))?.into_iter().map(|part| self.builder.freeze(part)).collect())
            }
            LLVMSelect => {
                let condition = self.operand(source, 0)?;
                let pairs = self.parts(source.operand(1))?.into_iter().zip(self.parts(source.operand(2))?);
                Ok(pairs.map(|(a, b)| self.builder.select(condition, a, b)).collect())
            }
            LLVMExtractValue => Ok(self.parts(source.operand(0))?[self.field(source)?].into()),
            LLVMInsertValue => {
                let mut parts = self.parts(source.operand(0))?;
                parts[self.field(source)?].copy_from_slice(&self.parts(source.operand(1))?);
                Ok(parts)
            }
            _ => Ok([self.simple(opcode, source)?].as_slice().into()),
        }
    }

    /// The parts of its aggregate that an `extractvalue` or `insertvalue` names.
    fn field(&self, source: llvm::Value<'c>) -> Result<std::ops::Range<usize>, String> {
        let mut ty = source.operand(0).type_of();
        let mut start = 0;
        for index in source.field_path().into_iter().map(|index| index as usize) {
            if ty.length().is_some() {
                ty = ty.element();
                start += index * self.types(ty)?.len();
            } else {
                let fields = ty.parts();
                for &earlier in &fields[..index] {
                    start += self.types(earlier)?.len();
                }
                ty = fields[index];
            }
        }
        Ok(start..start + self.types(ty)?.len())
    }

    /// An operation with one result, on operands that are no aggregates.
    fn simple(&mut self, opcode: Opcode, source: llvm::Value<'c>) -> Result<Value, String> {
        use Opcode::*;
        if opcode == LLVMGetElementPtr {
            return self.element_address(source);
        }
        let ty = simple_type(source.type_of())?;
        let flags = source.flags();
        let args = self.all(source.operands())?;
        let is_vector = |body: &Self| body.builder.type_of(args[0]).is_vector();
        let op = match opcode {
            LLVMFNeg => Some(Op::Intrinsic(Intrinsic::FNeg, flags)),
            LLVMICmp => from_llvm(INTEGER_PREDICATES, source.integer_predicate()).map(|op| Op::Compare(op, flags)),
            LLVMFCmp => match source.float_predicate() {
                RealPredicate::LLVMRealPredicateFalse => return Ok(self.builder.int(ty, 0)),
                RealPredicate::LLVMRealPredicateTrue => return Ok(self.builder.int(ty, 1)),
                predicate => from_llvm(FLOAT_PREDICATES, predicate).map(|op| Op::Compare(op, flags)),
            },
            LLVMExtractElement if !is_vector(self) => return Ok(args[0]),
            LLVMInsertElement if !is_vector(self) => return Ok(args[1]),
            LLVMExtractElement => Some(Op::Extract),
            LLVMInsertElement => Some(Op::Insert),
            LLVMShuffleVector => return Ok(self.shuffle(args[0], args[1], source.shuffle_lanes().collect())),
            LLVMAddrSpaceCast => return Ok(self.cast_space(args[0], ty)),
            LLVMBitCast => return Ok(self.builder.cast(CastOp::Bitcast, args[0], ty)),
            _ => (from_llvm(BINARY, opcode).map(|op| Op::Binary(op, flags)))
                .or_else(|| from_llvm(CASTS, opcode).map(|op| Op::Cast(op, flags))),
        };
        let op = op.ok_or_else(|| format!("the operation {opcode:?} is not supported"))?;
        Ok(self.builder.value(op, &args, ty))
    }

    fn shuffle(&mut self, a: Value, b: Value, lanes: Vec<i32>) -> Value {
        if !self.builder.type_of(a).is_vector() {
            let scalars: Vec<_> = lanes.iter().map(|&lane| if lane < 1 { a } else { b }).collect();
            return self.builder.build_vector(&scalars);
        }
        let function = &self.builder.function;
        let first =
            function.defining_inst(a).filter(|inst| inst.op == Op::Insert && self.builder.is_zero(inst.args[2]));
        match first.map(|inst| inst.args[1]) {
            Some(scalar) if lanes.iter().all(|&lane| lane <= 0) => self.builder.splat(scalar, lanes.len() as u32),
            _ => self.builder.shuffle(a, b, lanes),
        }
    }

    fn element_address(&mut self, source: llvm::Value<'c>) -> Result<Value, String> {
        let (bytes, terms) = self.importer.source.address_terms(source);
        let mut steps = Vec::new();
        for (index, scale) in terms {
            steps.push((self.parts(index)?[0], scale));
        }
        if bytes != 0 {
            steps.push((self.builder.int(Type::I64, bytes), 1));
        }
        let mut address = self.operand(source, 0)?;
        for (index, scale) in steps {
            let base = self.builder.type_of(address);
            let lanes = self.builder.type_of(index).lanes();
            let op = Op::Offset { scale, in_bounds: source.is_in_bounds() };
            address = self.builder.value(op, &[address, index], base.with_lanes(base.lanes().max(lanes)));
        }
        Ok(address)
    }
}
