//! Types.

use std::fmt;

use llvm_sys::{core::*, prelude::*};

use super::{Context, TypeKind, Value, take_message};

handle!(Type(LLVMTypeRef));

impl Context {
    pub fn void(&self) -> Type<'_> {
        ffi!(Type::from_raw(LLVMVoidTypeInContext(self.raw())))
    }

    pub fn integer(&self, bits: u32) -> Type<'_> {
        ffi!(Type::from_raw(LLVMIntTypeInContext(self.raw(), bits)))
    }

    /// Half, float or double.
    pub fn float(&self, bits: u32) -> Type<'_> {
        ffi!(Type::from_raw(match bits {
            16 => LLVMHalfTypeInContext(self.raw()),
            32 => LLVMFloatTypeInContext(self.raw()),
            _ => LLVMDoubleTypeInContext(self.raw()),
        }))
    }

    pub fn pointer(&self, space: u32) -> Type<'_> {
        ffi!(Type::from_raw(LLVMPointerTypeInContext(self.raw(), space)))
    }

    pub fn structure<'c>(&'c self, fields: &[Type<'c>], packed: bool) -> Type<'c> {
        let start = fields.as_ptr().cast_mut().cast();
        ffi!(Type::from_raw(LLVMStructTypeInContext(self.raw(), start, fields.len() as u32, packed.into())))
    }
}

impl<'c> Type<'c> {
    pub fn kind(self) -> TypeKind {
        ffi!(LLVMGetTypeKind(self.0))
    }

    pub fn vector(self, lanes: u32) -> Self {
        ffi!(Self::from_raw(LLVMVectorType(self.0, lanes)))
    }

    /// This scalar type, with as many lanes as `other` has.
    pub fn with_lanes_of(self, other: Self) -> Self {
        other.lanes().map_or(self, |lanes| self.vector(lanes))
    }

    pub fn array(self, length: u64) -> Self {
        ffi!(Self::from_raw(LLVMArrayType2(self.0, length)))
    }

    /// The type of a function that returns this.
    pub fn function(self, parameters: &[Self]) -> Self {
        let start = parameters.as_ptr().cast_mut().cast();
        ffi!(Self::from_raw(LLVMFunctionType(self.0, start, parameters.len() as u32, 0)))
    }

    /// Of an integer type.
    pub fn bits(self) -> Option<u32> {
        (self.kind() == TypeKind::LLVMIntegerTypeKind).then(|| ffi!(LLVMGetIntTypeWidth(self.0)))
    }

    /// Of a vector type.
    pub fn lanes(self) -> Option<u32> {
        (self.kind() == TypeKind::LLVMVectorTypeKind).then(|| ffi!(LLVMGetVectorSize(self.0)))
    }

    /// Of an array type.
    pub fn length(self) -> Option<u64> {
        (self.kind() == TypeKind::LLVMArrayTypeKind).then(|| ffi!(LLVMGetArrayLength2(self.0)))
    }

    /// Of a pointer type.
    pub fn space(self) -> Option<u32> {
        (self.kind() == TypeKind::LLVMPointerTypeKind).then(|| ffi!(LLVMGetPointerAddressSpace(self.0)))
    }

    /// A vector's or an array's element. Any other type is its own.
    pub fn element(self) -> Self {
        match self.kind() {
            TypeKind::LLVMVectorTypeKind | TypeKind::LLVMArrayTypeKind => {
                ffi!(Self::from_raw(LLVMGetElementType(self.0)))
            }
            _ => self,
        }
    }

    /// A struct's fields, or a function's result and then its parameters.
    pub fn parts(self) -> Vec<Self> {
        let mut parts = vec![self; ffi!(LLVMGetNumContainedTypes(self.0)) as usize];
        ffi!(LLVMGetSubtypes(self.0, parts.as_mut_ptr().cast()));
        parts
    }

    /// A constant of an integer type.
    pub fn constant(self, bits: u64) -> Value<'c> {
        ffi!(Value::from_raw(LLVMConstInt(self.0, bits, 0)))
    }

    pub fn zero(self) -> Value<'c> {
        ffi!(Value::from_raw(LLVMConstNull(self.0)))
    }

    pub fn may_hold_pointer(self) -> bool {
        self.space().is_some() || self.parts().into_iter().any(Self::may_hold_pointer)
    }

    /// Of an integer type, or a vector of one.
    pub fn all_ones(self) -> Value<'c> {
        ffi!(Value::from_raw(LLVMConstAllOnes(self.0)))
    }

    pub fn poison(self) -> Value<'c> {
        ffi!(Value::from_raw(LLVMGetPoison(self.0)))
    }
}

impl fmt::Debug for Type<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: the type is live, and its text is for the caller to free.
        formatter.write_str(&unsafe { take_message(LLVMPrintTypeToString(self.0)) })
    }
}
