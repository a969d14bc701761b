//! Finds a compare-and-exchange from its results.

use weft_llvm::{Opcode, Value};

/// The fields of what a compare-and-exchange returns.
pub const OLD_VALUE: u32 = 0;
pub const SUCCESS: u32 = 1;

pub fn without_casts(mut value: Value) -> Value {
    while matches!(value.opcode(), Some(Opcode::LLVMBitCast | Opcode::LLVMAddrSpaceCast)) {
        value = value.operand(0);
    }
    value
}

/// The compare-and-exchange of which this is that field.
pub fn exchange_of(value: Value, field: u32) -> Option<Value> {
    let value = without_casts(value);
    let is_field = value.is(Opcode::LLVMExtractValue) && value.field_path() == [field];
    is_field.then(|| value.operand(0)).filter(|whole| whole.is(Opcode::LLVMAtomicCmpXchg))
}
