//! Gives a block read or write the address that its sub-group's first work-item passes.
//!
//! All must pass the same one, but the vectorizer cannot always tell. Now it can, so the access is a plain vector.
//!
//! ```text
//! intel_sub_group_block_read(p)    =>    intel_sub_group_block_read(shuffle(p, 0))
//! ```

use weft_import::Primitive;
use weft_ir::SubGroupOp;
use weft_llvm::{Builder, Value};
use weft_portable::describe::unmangled;

use crate::Prepared;

pub fn share_addresses(Prepared { module, .. }: &mut Prepared) {
    let builder = Builder::new(module.context());
    let first = module.context().integer(32).zero();
    let is_block = |function: &Value| {
        let symbol = function.name();
        unmangled(&symbol).starts_with("intel_sub_group_block_") && !symbol.contains("ocl_image")
    };
    for call in module.declarations().filter(is_block).flat_map(Value::users).collect::<Vec<_>>() {
        let address = call.operand(0);
        let Some(space) = address.type_of().space() else { continue };
        let signature = address.type_of().function(&[address.type_of(), first.type_of()]);
        let shuffle = Primitive::SubGroup(SubGroupOp::Shuffle);
        let shuffle = shuffle.declare(module, &format!("__weft_shuffle_p{space}"), signature);
        builder.before(call);
        call.set_operand(0, builder.call(shuffle, &[address, first]));
    }
}
