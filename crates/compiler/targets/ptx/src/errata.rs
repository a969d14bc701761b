//! Keeps clear of faults in LLVM 19's code generator and in NVIDIA's assembler. It follows all optimisation.
//!
//! ```text
//! x = phi [undef, a], [y, b]     =>    x = phi [0, a], [y, b]
//! volatile load p                      volatile load p + (lane & zero)
//! ```

use weft_llvm::{Builder, Module, Opcode, Value};
use weft_prepare::keep_signs_of_zeros;
use weft_target_gpu::indices::index_by_one_type;

use crate::Lowered;

pub fn avoid(Lowered { module, .. }: &mut Lowered) {
    for function in module.functions().collect::<Vec<_>>() {
        define_every_register(function);
        index_by_one_type(module, function);
        vary_volatile_addresses(module, function);
    }
    keep_signs_of_zeros(module);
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
