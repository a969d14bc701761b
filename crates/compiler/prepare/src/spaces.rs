//! Replaces generic pointers by specific ones, where their origin is in sight.
//!
//! ```text
//! p = (generic int *)local_array;          local_array[i] = 1;
//! p[i] = 1;                          =>    is_local = true;
//! is_local = to_local(p) != NULL;
//! ```

use weft_import::Primitive;
use weft_ir::Space;
use weft_llvm::{Module, Opcode, Value, space};
use weft_optimizations::Optimization;

use crate::Prepared;

pub fn infer(Prepared { module, .. }: &mut Prepared) {
    let is_generic = |operand: Value| operand.type_of().space() == Some(space::GENERIC);
    let has_generic_pointers = module.instructions().flat_map(Value::operands).any(is_generic);
    if has_generic_pointers && Optimization::InferAddressSpaces.fires() {
        module.infer_address_spaces();
        fold_space_tests(module);
    }
}

/// Answers `to_global` and its like where the pointer's origin is in sight.
fn fold_space_tests(module: &Module) {
    for function in module.declarations() {
        let Some(Primitive::Is(asked)) = Primitive::named(&function.name()) else { continue };
        for call in function.users().collect::<Vec<_>>() {
            let pointer = call.operand(0);
            if pointer.operator() != Some(Opcode::LLVMAddrSpaceCast) {
                continue;
            }
            let found = match pointer.operand(0).type_of().space() {
                Some(space::PRIVATE) => Space::Private,
                Some(space::LOCAL) => Space::Local,
                _ => Space::Global,
            };
            call.replace_with(call.type_of().constant((found == asked).into()));
        }
    }
}
