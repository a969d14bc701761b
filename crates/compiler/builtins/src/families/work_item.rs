//! The work-item functions, barriers and fences, and questions about generic pointers.

use crate::builder::{Builder, NO_VALUE, Value};
use crate::signature::{Parameter, Signature};
use crate::types::{BOOL, Type, UINT, ULONG, VOID, space};

const GENERIC: Type = Type::pointer(space::GENERIC);
/// Values of `cl_mem_fence_flags`.
const LOCAL_FENCE: u32 = 1;
const GLOBAL_FENCE: u32 = 2;
/// Values of `memory_scope`.
const DEVICE: u32 = 2;
const ALL_DEVICES: u32 = 3;

/// The built-ins whose names clang does not mangle.
pub fn unmangled(symbol: &str) -> Option<Signature<'_>> {
    let name = symbol.strip_prefix("__").filter(|name| matches!(*name, "to_global" | "to_local" | "to_private"))?;
    Some(Signature { name, parameters: vec![Parameter::plain(GENERIC)] })
}

fn axes(b: &Builder, query: &str) -> [Value; 3] {
    ["x", "y", "z"].map(|axis| b.call(ULONG, &format!("__weft_{query}_{axis}"), &[]))
}

fn linear(b: &Builder, [x, y, z]: [Value; 3], [width, height, _]: [Value; 3]) -> Value {
    let row = b.add(b.mul(z, height), y);
    b.add(b.mul(row, width), x)
}

pub fn local_linear_id(b: &Builder) -> Value {
    linear(b, axes(b, "local_id"), axes(b, "local_size"))
}

/// The work-items in a group, by `local_size` or `enqueued_local_size`.
pub fn group_size(b: &Builder, query: &str) -> Value {
    let [x, y, z] = axes(b, query);
    b.mul(b.mul(x, y), z)
}

pub fn barrier(b: &Builder) -> Value {
    b.call(VOID, "__weft_barrier", &[])
}

/// Whether a `memory_scope` reaches beyond the work-group.
pub fn is_wide(b: &Builder, scope: Value) -> Value {
    b.or(b.eq(scope, DEVICE), b.eq(scope, ALL_DEVICES))
}

pub fn names_global_memory(b: &Builder, flags: Value) -> Value {
    b.gt(flags, LOCAL_FENCE)
}

/// Gives `operation` an ordering with its scope: the widest, or the work-group's.
pub fn with_scope(b: &Builder, is_wide: Value, ordering: &str, operation: impl Fn(&str) -> Value) -> Value {
    b.if_else(is_wide, || operation(ordering), || operation(&format!("syncscope(\"workgroup\") {ordering}")))
}

/// The specification asks only for the work-group's scope, but programs use it between groups.
fn mem_fence(b: &Builder, flags: Value, ordering: &str) -> Value {
    with_scope(b, names_global_memory(b, flags), ordering, |ordering| b.emit(VOID, format_args!("fence {ordering}")))
}

/// A barrier orders memory only among its own work-items. One that names a wider scope gets a fence on each side.
pub fn scoped_barrier(b: &Builder, flags: Value, scope: Value, barrier: impl FnOnce() -> Value) -> Value {
    let needs_fences = b.and(is_wide(b, scope), names_global_memory(b, flags));
    let fence = || b.if_then(needs_fences, || b.emit(VOID, format_args!("fence acq_rel")));
    fence();
    barrier();
    fence();
    NO_VALUE
}

/// Answers a query for a dimension that need not be a constant, with `beyond` for one past the third.
fn along(b: &Builder, query: &str, dimension: Value, beyond: u32) -> Value {
    let answers = (0..3).zip(axes(b, query));
    answers.fold(ULONG.constant(beyond), |rest, (axis, answer)| b.select(b.eq(dimension, axis), answer, rest))
}

fn points_to(b: &Builder, name: &str, pointer: Value) -> Value {
    b.call(BOOL, &format!("__weft_is_{name}"), &[pointer])
}

pub fn define(b: &Builder, signature: &Signature, arguments: &[Value]) -> Option<Value> {
    Some(match (signature.name, arguments) {
        ("get_work_dim", []) => b.cast(b.call(ULONG, "__weft_dimensions", &[]), UINT),
        (name @ ("get_global_id" | "get_local_id" | "get_group_id" | "get_global_offset"), &[dimension]) => {
            along(b, &name["get_".len()..], dimension, 0)
        }
        (name @ ("get_global_size" | "get_local_size" | "get_enqueued_local_size"), &[dimension]) => {
            along(b, &name["get_".len()..], dimension, 1)
        }
        ("get_num_groups", &[dimension]) => along(b, "group_count", dimension, 1),
        ("get_local_linear_id", []) => local_linear_id(b),
        ("get_global_linear_id", []) => {
            let ids = axes(b, "global_id");
            let offsets = axes(b, "global_offset");
            let from_offsets = [0, 1, 2].map(|axis| b.sub(ids[axis], offsets[axis]));
            linear(b, from_offsets, axes(b, "global_size"))
        }
        ("barrier" | "work_group_barrier", [_]) => barrier(b),
        ("work_group_barrier", &[flags, scope]) => scoped_barrier(b, flags, scope, || barrier(b)),
        ("mem_fence", &[flags]) => mem_fence(b, flags, "acq_rel"),
        ("read_mem_fence", &[flags]) => mem_fence(b, flags, "acquire"),
        ("write_mem_fence", &[flags]) => mem_fence(b, flags, "release"),
        ("prefetch", [_, _]) => NO_VALUE,
        ("get_fence", &[pointer]) if pointer.ty == GENERIC => {
            b.select(points_to(b, "local", pointer), UINT.constant(LOCAL_FENCE), GLOBAL_FENCE)
        }
        (name @ ("to_global" | "to_local" | "to_private"), &[pointer]) if pointer.ty == GENERIC => {
            let space_name = name.strip_prefix("to_")?;
            let space = space::NAMES.iter().position(|&known| known == space_name)?;
            let to = Type::pointer(space as u32);
            b.select(points_to(b, space_name, pointer), b.cast(pointer, to), to.named("null"))
        }
        _ => return None,
    })
}
