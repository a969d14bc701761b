//! Makes room behind a local array that has one element for each work-item of a sub-group.
//!
//! A host that was written for sub-groups of 64 may launch groups of 64, while its kernel sizes such an array by the
//! device's sub-groups. Some GPUs drop the writes past the end. Here they would hit a stack, or fault.
//!
//! ```text
//! local float sums[32];    =>    local float sums[64];
//! ```

use weft_llvm::{Value, space};
use weft_program::ArgumentKind;

use crate::Prepared;

const WIDEST_SUB_GROUP: u64 = 64;
/// The bytes of the largest element, and of all local variables, with which the room costs little and passes no limit.
const LARGEST_ELEMENT: u64 = 16;
const MOST_LOCAL_MEMORY: u64 = 2 << 10;

pub fn widen_local_arrays(Prepared { module, description, sub_group_size, .. }: &mut Prepared) {
    let size = u64::from(*sub_group_size);
    let has_local_arguments = description.arguments.iter().any(|argument| argument.kind == ArgumentKind::Local);
    if size >= WIDEST_SUB_GROUP || has_local_arguments || description.local_size > MOST_LOCAL_MEMORY {
        return;
    }
    let is_local = |variable: &Value| variable.type_of().space() == Some(space::LOCAL);
    for variable in module.variables().filter(is_local).collect::<Vec<_>>() {
        let array = variable.value_type();
        if array.length() == Some(size) && module.size_of(array.element()) <= LARGEST_ELEMENT {
            let wider = array.element().array(WIDEST_SUB_GROUP);
            let replacement = module.add_variable(wider, space::LOCAL, variable.alignment());
            replacement.set_initializer(wider.poison());
            variable.replace_with(replacement);
        }
    }
}
