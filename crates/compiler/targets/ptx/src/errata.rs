//! Keeps clear of faults in LLVM 19's code generator and in NVIDIA's assembler. It follows all optimisation.
//!
//! ```text
//! x = phi [undef, a], [y, b]           x = phi [0, a], [y, b]
//! words[i], quads[i]             =>    words[i], (char *)quads + 16 * i
//! volatile load p                      volatile load p + (lane & zero)
//! ```

use rustc_hash::FxHashMap;
use weft_llvm::{Builder, Module, Opcode, Value};

use crate::Lowered;

pub fn avoid(Lowered { module, .. }: &mut Lowered) {
    for function in module.functions().collect::<Vec<_>>() {
        define_every_register(function);
        index_by_one_type(module, function);
        vary_volatile_addresses(module, function);
    }
}

fn with_opcode(function: Value, opcode: Opcode) -> Vec<Value> {
    function.instructions().filter(|instruction| instruction.is(opcode)).collect()
}

/// The assembler takes a register that is set in one place to be current wherever it is read: if it was loaded, a later
/// store to that address changes it. So no path may leave a register undefined.
fn define_every_register(function: Value) {
    for phi in with_opcode(function, Opcode::LLVMPHI) {
        for (_, at) in phi.operands().zip(0..).filter(|(incoming, _)| incoming.is_undefined()) {
            phi.set_operand(at, phi.type_of().zero());
        }
    }
}

/// LLVM's load and store vectorizer compares two addresses by their last indices, even if they index different types:
/// it takes `words[i]` and `quads[i]` for one place. So where a pointer is indexed as several types, all but the first
/// become sums of bytes, which it compares rightly.
fn index_by_one_type<'c>(module: &Module<'c>, function: Value<'c>) {
    let context = module.context();
    let builder = Builder::new(context);
    let long = context.integer(64);
    let mut first_types = FxHashMap::default();
    let is_of_another_type = |address: &Value<'c>| {
        let varies = address.operands().last().is_some_and(|index| !index.is_constant());
        let key = (address.base_pointer(), address.operands().count());
        varies && *first_types.entry(key).or_insert(address.indexed_type()) != address.indexed_type()
    };
    let addresses: Vec<_> =
        with_opcode(function, Opcode::LLVMGetElementPtr).into_iter().filter(is_of_another_type).collect();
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

/// The assembler takes a load from one address to give one value in the whole warp, even a volatile one that its lanes
/// make at different times. So each such address gets an offset of 0 that seems to depend on the lane.
fn vary_volatile_addresses<'c>(module: &Module<'c>, function: Value<'c>) {
    let context = module.context();
    let builder = Builder::new(context);
    let loads: Vec<_> = with_opcode(function, Opcode::LLVMLoad).into_iter().filter(|load| load.is_volatile()).collect();
    let Some(entry) = function.blocks().next().filter(|_| !loads.is_empty()) else { return };
    let first = entry.instructions().find(|instruction| !instruction.is(Opcode::LLVMAlloca));
    builder.before(first.expect("a block has a terminator"));
    let lane = builder.intrinsic(module, "llvm.nvvm.read.ptx.sreg.laneid", &[], &[]);
    let opaque_zero = builder.load(lane.type_of(), module.opaque_zero(), 4);
    let zero = builder.binary(Opcode::LLVMAnd, lane, opaque_zero);
    let offset = builder.cast(Opcode::LLVMZExt, zero, context.integer(64));
    for load in loads {
        builder.before(load);
        load.set_operand(0, builder.element_pointer(context.integer(8), load.operand(0), &[offset], false));
    }
}
