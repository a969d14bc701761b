//! `vload` and `vstore`, and their forms that convert from and to half.

use super::convert::{Rounding, to_float};
use crate::builder::{Builder, Value};
use crate::signature::Signature;
use crate::types::{FLOAT, HALF, lanes_named};

pub fn define(b: &Builder, signature: &Signature, arguments: &[Value]) -> Option<Value> {
    let (name, rounding) = Rounding::split(signature.name);
    let (stored, index, pointer) = match *arguments {
        [index, pointer] => (None, index, pointer),
        [data, index, pointer] => (Some(data), index, pointer),
        _ => return None,
    };
    let suffix = name.strip_prefix(if stored.is_some() { "vstore" } else { "vload" })?;
    let aligned = suffix.starts_with("a_half");
    let after_half = suffix.strip_prefix(if aligned { "a_half" } else { "_half" });
    let converts = after_half.is_some();
    let lanes = lanes_named(after_half.unwrap_or(suffix))?;
    let element = signature.pointee()?;
    let step = if aligned { lanes.next_power_of_two() } else { lanes };
    let align = element.bytes() * if aligned { step } else { 1 };
    let address = b.element_address(pointer, element, step, index);
    Some(match stored {
        Some(data) if converts => {
            let halves = to_float(b, data, HALF, rounding.unwrap_or(Rounding::Even));
            b.store_aligned(address, halves, align)
        }
        Some(data) => b.store_aligned(address, data, align),
        None => {
            let data = b.load_aligned(element.with_lanes(lanes), address, align);
            if converts { b.cast(data, FLOAT) } else { data }
        }
    })
}
