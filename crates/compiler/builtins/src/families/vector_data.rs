//! `vload` and `vstore`, and their forms that convert from and to half.

use super::convert::{Rounding, to_float};
use crate::body::{Body, Value};
use crate::signature::Signature;
use crate::types::{FLOAT, HALF, lanes_named};

pub fn define(b: &Body, signature: &Signature, arguments: &[Value]) -> Option<Value> {
    let (name, rounding) = Rounding::split(signature.name);
    let (rest, stored, index, pointer) = match *arguments {
        [index, pointer] => (name.strip_prefix("vload")?, None, index, pointer),
        [data, index, pointer] => (name.strip_prefix("vstore")?, Some(data), index, pointer),
        _ => return None,
    };
    let (suffix, converts, aligned) = match (rest.strip_prefix("_half"), rest.strip_prefix("a_half")) {
        (Some(suffix), _) => (suffix, true, false),
        (_, Some(suffix)) => (suffix, true, true),
        _ => (rest, false, false),
    };
    let (element, lanes) = (signature.pointee()?, lanes_named(suffix)?);
    let step = if aligned { lanes.next_power_of_two() } else { lanes };
    let align = element.bytes() * if aligned { step } else { 1 };
    let address = b.offset(pointer, element, step, index);
    Some(match stored {
        Some(data) if converts => {
            b.store_aligned(address, to_float(b, data, HALF, rounding.unwrap_or(Rounding::Even)), align)
        }
        Some(data) => b.store_aligned(address, data, align),
        None => {
            let data = b.load_aligned(element.with_lanes(lanes), address, align);
            if converts { b.cast(data, FLOAT) } else { data }
        }
    })
}
