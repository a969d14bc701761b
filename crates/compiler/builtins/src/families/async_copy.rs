//! Asynchronous copies. The work-items share a copy out among themselves at once, and waiting for it is a barrier.
//!
//! ```text
//! async_work_group_copy(to, from, n, e)   =>   for (i = local linear id; i < n; i += group size) to[i] = from[i];
//! ```

use super::work_item::{barrier, group_size, local_linear_id};
use crate::builder::{Builder, Value};
use crate::signature::Signature;
use crate::types::{ULONG, space};

pub fn define(b: &Builder, signature: &Signature, arguments: &[Value]) -> Option<Value> {
    let (to, from, count, stride, event) = match (signature.name, arguments) {
        ("wait_group_events", [_, _]) => return Some(barrier(b)),
        ("async_work_group_copy", &[to, from, count, event]) => (to, from, count, ULONG.constant(1), event),
        ("async_work_group_strided_copy", &[to, from, count, stride, event]) => (to, from, count, stride, event),
        _ => return None,
    };
    // Three lanes are copied as four.
    let element = signature.pointee()?;
    let element = element.unsigned().with_lanes(element.lanes.next_power_of_two());
    let step = group_size(b, "local_size");
    b.for_loop(local_linear_id(b), count, |index| {
        let [to, from] = [to, from].map(|pointer| {
            let is_local = pointer.ty.space() == Some(space::LOCAL);
            let position = if is_local { index } else { b.mul(index, stride) };
            b.element_address(pointer, element, 1, position)
        });
        let align = element.bytes() * element.lanes;
        let value = b.load_aligned(element, from, align);
        b.store_aligned(to, value, align);
        b.add(index, step)
    });
    Some(event)
}
