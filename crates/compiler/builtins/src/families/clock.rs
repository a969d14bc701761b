//! The kernel clocks.

use crate::builder::{Builder, Value};
use crate::signature::Signature;
use crate::types::{UINT, ULONG};

pub fn define(b: &Builder, signature: &Signature, arguments: &[Value]) -> Option<Value> {
    let name = signature.name.strip_prefix("clock_read_").filter(|_| arguments.is_empty())?;
    let in_words = name.strip_prefix("hilo_");
    let scope = in_words.unwrap_or(name);
    if !matches!(scope, "device" | "work_group" | "sub_group") {
        return None;
    }
    let ticks = b.call(ULONG, &format!("__weft_clock_{scope}"), &[]);
    Some(if in_words.is_some() { b.bitcast(ticks, UINT.with_lanes(2)) } else { ticks })
}
