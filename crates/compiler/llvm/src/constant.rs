//! Constants and variables: making them and taking them apart.

use std::ffi::c_char;

use llvm_sys::{LLVMValueKind, core::*, prelude::*};

use super::{Context, Linkage, Module, Opcode, Type, TypeKind, Value};

unsafe extern "C" {
    fn weft_constant_bits(constant: LLVMValueRef, words: *mut u64) -> bool;
    fn weft_constant_data(constant: LLVMValueRef, length: *mut usize) -> *const c_char;
    fn weft_is_normal_float(constant: LLVMValueRef) -> bool;
    fn weft_expand_constant_users(constant: LLVMValueRef);
}

impl Context {
    /// A constant array of `i8`.
    pub fn bytes(&self, bytes: &[u8]) -> Value<'_> {
        ffi!(Value::from_raw(LLVMConstStringInContext2(self.raw(), bytes.as_ptr().cast(), bytes.len(), 1)))
    }

    /// A constant struct without padding.
    pub fn packed<'c>(&'c self, fields: &[Value<'c>]) -> Value<'c> {
        let start = fields.as_ptr().cast_mut().cast();
        ffi!(Value::from_raw(LLVMConstStructInContext(self.raw(), start, fields.len() as u32, 1)))
    }
}

impl<'c> Type<'c> {
    pub fn undefined(self) -> Value<'c> {
        ffi!(Value::from_raw(LLVMGetUndef(self.raw())))
    }

    /// Of a floating-point type.
    pub fn float_bits(self) -> Option<u32> {
        match self.kind() {
            TypeKind::LLVMHalfTypeKind => Some(16),
            TypeKind::LLVMFloatTypeKind => Some(32),
            TypeKind::LLVMDoubleTypeKind => Some(64),
            _ => None,
        }
    }

    /// A floating-point constant with this value in each lane.
    pub fn real(self, value: f64) -> Value<'c> {
        ffi!(Value::from_raw(LLVMConstReal(self.raw(), value)))
    }

    /// A constant with these bits in each lane, which is an integer, a float or a pointer.
    pub fn with_bits(self, bits: u128) -> Value<'c> {
        if let Some(lanes) = self.lanes() {
            return Value::vector(&vec![self.element().with_bits(bits); lanes as usize]);
        }
        let width = self.bits().or(self.float_bits()).unwrap_or(64);
        let integer_type = ffi!(LLVMIntTypeInContext(LLVMGetTypeContext(self.raw()), width));
        let words = [bits as u64, (bits >> 64) as u64];
        let integer = ffi!(LLVMConstIntOfArbitraryPrecision(integer_type, words.len() as u32, words.as_ptr()));
        let cast = if self.space().is_some() { LLVMConstIntToPtr } else { LLVMConstBitCast };
        ffi!(Value::from_raw(cast(integer, self.raw())))
    }
}

impl<'c> Module<'c> {
    /// One that only this module sees, and that has no initializer yet.
    pub fn add_variable(&self, of: Type<'c>, space: u32, align: u32) -> Value<'c> {
        let variable = ffi!(Value::from_raw(LLVMAddGlobalInAddressSpace(self.raw(), of.raw(), c"".as_ptr(), space)));
        variable.set_linkage(Linkage::LLVMInternalLinkage);
        variable.aligned(align)
    }

    /// The same, but read-only.
    pub fn add_constant(&self, name: &str, of: Type<'c>, space: u32, align: u32) -> Value<'c> {
        let variable = self.add_variable(of, space, align);
        variable.set_name(name);
        ffi!(LLVMSetGlobalConstant(variable.raw(), 1));
        variable
    }

    /// A `getelementptr` as a constant number of bytes, and each other index with the bytes that it counts in.
    pub fn address_terms(&self, address: Value<'c>) -> (i64, Vec<(Value<'c>, i64)>) {
        let mut bytes = 0i64;
        let mut terms = Vec::new();
        let mut outer = address.indexed_type().array(0);
        for index in address.operands().skip(1) {
            if outer.kind() == TypeKind::LLVMStructTypeKind {
                let field = index.as_integer().or_else(|| index.part(0)?.as_integer()).unwrap_or(0);
                bytes = bytes.wrapping_add(self.offset_of(outer, field as u32) as i64);
                outer = outer.parts()[field as usize];
                continue;
            }
            outer = outer.element();
            let scale = self.size_of(outer) as i64;
            match index.as_bits().zip(index.type_of().bits()) {
                Some((bits, width)) => {
                    let spare_bits = i128::BITS.saturating_sub(width);
                    let signed = (bits as i128) << spare_bits >> spare_bits;
                    bytes = bytes.wrapping_add((signed as i64).wrapping_mul(scale));
                }
                None => terms.push((index, scale)),
            }
        }
        (bytes, terms)
    }

    /// The bytes that a `getelementptr` adds, if all its indices are constants.
    pub fn constant_offset(&self, address: Value<'c>) -> Option<i64> {
        let (bytes, terms) = self.address_terms(address);
        terms.is_empty().then_some(bytes)
    }
}

impl<'c> Value<'c> {
    /// A vector of constants.
    pub fn vector(lanes: &[Self]) -> Self {
        ffi!(Self::from_raw(LLVMConstVector(lanes.as_ptr().cast_mut().cast(), lanes.len() as u32)))
    }

    pub fn set_initializer(self, initializer: Self) {
        ffi!(LLVMSetInitializer(self.raw(), initializer.raw()));
    }

    /// Whether a variable is never written, so that its loads may be folded.
    pub fn is_read_only(self) -> bool {
        ffi!(LLVMIsGlobalConstant(self.raw())) != 0
    }

    /// Makes a variable into the declaration of one that may be written.
    pub fn clear_initializer(self) {
        ffi!(LLVMSetInitializer(self.raw(), std::ptr::null_mut()));
        ffi!(LLVMSetGlobalConstant(self.raw(), 0));
    }

    /// `undef` or `poison`
    pub fn is_undefined(self) -> bool {
        ffi!(LLVMIsUndef(self.raw())) != 0
    }

    pub fn is_poison(self) -> bool {
        ffi!(LLVMIsPoison(self.raw())) != 0
    }

    pub fn is_zero(self) -> bool {
        ffi!(LLVMIsNull(self.raw())) != 0
    }

    /// Whether each lane of a floating-point constant is finite, and neither zero nor subnormal.
    pub fn is_normal_float(self) -> bool {
        ffi!(weft_is_normal_float(self.raw()))
    }

    /// The bits of an integer or floating-point constant.
    pub fn as_bits(self) -> Option<u128> {
        let mut words = [0; 2];
        ffi!(weft_constant_bits(self.raw(), words.as_mut_ptr()))
            .then(|| u128::from(words[1]) << 64 | u128::from(words[0]))
    }

    /// The memory of a constant array or vector of plain numbers.
    pub fn as_bytes(self) -> Option<&'c [u8]> {
        let mut length = 0;
        let start = ffi!(weft_constant_data(self.raw(), &mut length));
        // SAFETY: the context owns a constant's data, and keeps it to its end.
        (!start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start.cast(), length) })
    }

    /// A part of a constant struct, array or vector that is no expression.
    pub fn part(self, index: u32) -> Option<Self> {
        ffi!(Self::from_nullable(LLVMGetAggregateElement(self.raw(), index)))
    }

    /// The operation of a constant expression.
    pub fn expression(self) -> Option<Opcode> {
        (ffi!(LLVMGetValueKind(self.raw())) == LLVMValueKind::LLVMConstantExprValueKind)
            .then(|| ffi!(LLVMGetConstOpcode(self.raw())))
    }

    /// The operation of an instruction or of a constant expression.
    pub fn operator(self) -> Option<Opcode> {
        self.opcode().or_else(|| self.expression())
    }

    /// Where an instruction uses this constant through other constants, makes those into instructions.
    pub fn expand_constant_users(self) {
        ffi!(weft_expand_constant_users(self.raw()));
    }
}
