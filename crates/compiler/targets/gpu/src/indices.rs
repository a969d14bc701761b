//! LLVM 19's load and store vectorizer compares two addresses by their last indices, even if they index different types:
//! it takes `words[i]` and `quads[i]` for one place. So where a pointer is indexed as several types, all but the first
//! become sums of bytes, which it compares rightly.
//!
//! ```text
//! words[i], quads[i]    =>    words[i], (char *)quads + 16 * i
//! ```

use rustc_hash::FxHashMap;
use weft_llvm::{Builder, Module, Opcode, Value};

/// No pass that combines instructions may come between this and the vectorizer.
pub fn index_by_one_type<'c>(module: &Module<'c>, function: Value<'c>) {
    let context = module.context();
    let builder = Builder::new(context);
    let long = context.integer(64);
    let mut first_types = FxHashMap::default();
    let is_of_another_type = |address: &Value<'c>| {
        let varies = address.operands().last().is_some_and(|index| !index.is_constant());
        let key = (address.base_pointer(), address.operands().count());
        varies && *first_types.entry(key).or_insert(address.indexed_type()) != address.indexed_type()
    };
    let addresses = function.instructions().filter(|it| it.is(Opcode::LLVMGetElementPtr));
    let addresses: Vec<_> = addresses.filter(is_of_another_type).collect();
    for address in addresses.into_iter().filter(|address| address.type_of().lanes().is_none()) {
        builder.before(address);
        let (constant, terms) = module.address_terms(address);
        let mut place = address.operand(0);
        for (index, scale) in terms {
            let resize = if index.type_of().bits() < Some(64) { Opcode::LLVMSExt } else { Opcode::LLVMTrunc };
            let index = builder.cast(resize, index, long);
            let bytes = builder.binary(Opcode::LLVMMul, index, long.constant(scale as u64));
            // Otherwise a product with 1 would fold, and leave an index that it compares.
            let bytes = if scale == 1 { builder.freeze(bytes) } else { bytes };
            place = builder.element_pointer(context.integer(8), place, &[bytes], false);
        }
        address.replace_with(builder.element_pointer(
            context.integer(8),
            place,
            &[long.constant(constant as u64)],
            false,
        ));
    }
}
