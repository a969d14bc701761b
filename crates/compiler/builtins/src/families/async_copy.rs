//! Asynchronous copies. The work-items share a copy out among themselves at once, and waiting for it is a barrier.

use super::work_item::{barrier, group_size, local_linear_id};
use crate::body::{Body, Value};
use crate::signature::Signature;
use crate::types::{ULONG, space};

pub fn define(b: &Body, signature: &Signature, arguments: &[Value]) -> Option<Value> {
    let (to, from, count, stride, event) = match (signature.name, arguments) {
        ("wait_group_events", [_, _]) => return Some(barrier(b)),
        ("async_work_group_copy", &[to, from, count, event]) => (to, from, count, ULONG.number(1), event),
        ("async_work_group_strided_copy", &[to, from, count, stride, event]) => (to, from, count, stride, event),
        _ => return None,
    };
    // Three lanes are copied as four.
    let element = signature.pointee()?;
    let element = element.unsigned().with_lanes(element.lanes.next_power_of_two());
    let step = group_size(b, "local_size");
    b.repeat(local_linear_id(b), count, |index| {
        let [to, from] = [to, from].map(|pointer| {
            let is_local = pointer.of.space() == Some(space::LOCAL);
            b.offset(pointer, element, 1, if is_local { index } else { b.mul(index, stride) })
        });
        let align = element.bytes() * element.lanes;
        b.store_aligned(to, b.load_aligned(element, from, align), align);
        b.add(index, step)
    });
    Some(event)
}
