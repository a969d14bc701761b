//! The work-item functions, barriers and fences, and questions about generic pointers.

use crate::body::{Body, NOTHING, Value};
use crate::signature::{Parameter, Signature};
use crate::types::{BOOL, Type, UINT, ULONG, VOID, space};

const GENERIC: Type = Type::pointer(4);

/// The built-ins whose names clang does not mangle.
pub fn unmangled(symbol: &str) -> Option<Signature<'_>> {
    let name = symbol.strip_prefix("__").filter(|name| matches!(*name, "to_global" | "to_local" | "to_private"))?;
    Some(Signature { name, parameters: vec![Parameter::plain(GENERIC)] })
}

fn axes(b: &Body, query: &str) -> [Value; 3] {
    ["x", "y", "z"].map(|axis| b.call(ULONG, &format!("__weft_{query}_{axis}"), &[]))
}

fn linear(b: &Body, [x, y, z]: [Value; 3], [width, height, _]: [Value; 3]) -> Value {
    b.add(b.mul(b.add(b.mul(z, height), y), width), x)
}

pub fn local_linear_id(b: &Body) -> Value {
    linear(b, axes(b, "local_id"), axes(b, "local_size"))
}

/// The work-items in a group, by `local_size` or `enqueued_local_size`.
pub fn group_size(b: &Body, query: &str) -> Value {
    let [x, y, z] = axes(b, query);
    b.mul(b.mul(x, y), z)
}

pub fn barrier(b: &Body) -> Value {
    b.call(VOID, "__weft_barrier", &[])
}

/// A barrier orders memory only among its own work-items. One that names a wider scope gets a fence on each side.
pub fn scoped_barrier(b: &Body, flags: Value, scope: Value, barrier: impl FnOnce() -> Value) -> Value {
    const LOCAL_FENCE: u32 = 1;
    const DEVICE: u32 = 2;
    const ALL_DEVICES: u32 = 3;
    let is_wide = b.or(b.eq(scope, DEVICE), b.eq(scope, ALL_DEVICES));
    let needs_fences = b.and(is_wide, b.gt(flags, LOCAL_FENCE));
    let fence = || b.when(needs_fences, || b.emit(VOID, format_args!("fence acq_rel")));
    fence();
    barrier();
    fence();
    NOTHING
}

fn along(b: &Body, query: &str, dimension: Value, beyond: u32) -> Value {
    let answers = (0..3).zip(axes(b, query));
    answers.fold(ULONG.number(beyond), |rest, (axis, answer)| b.select(b.eq(dimension, axis), answer, rest))
}

fn points_to(b: &Body, name: &str, pointer: Value) -> Value {
    b.call(BOOL, &format!("__weft_is_{name}"), &[pointer])
}

pub fn define(b: &Body, signature: &Signature, arguments: &[Value]) -> Option<Value> {
    Some(match (signature.name, arguments) {
        ("get_work_dim", []) => b.cast(b.call(ULONG, "__weft_dimensions", &[]), UINT),
        (name @ ("get_global_id" | "get_local_id" | "get_group_id" | "get_global_offset"), &[dimension]) => {
            along(b, &name[4..], dimension, 0)
        }
        (name @ ("get_global_size" | "get_local_size" | "get_enqueued_local_size"), &[dimension]) => {
            along(b, &name[4..], dimension, 1)
        }
        ("get_num_groups", &[dimension]) => along(b, "group_count", dimension, 1),
        ("get_local_linear_id", []) => local_linear_id(b),
        ("get_global_linear_id", []) => {
            let (ids, offsets) = (axes(b, "global_id"), axes(b, "global_offset"));
            linear(b, [0, 1, 2].map(|axis| b.sub(ids[axis], offsets[axis])), axes(b, "global_size"))
        }
        ("barrier" | "work_group_barrier", [_]) => barrier(b),
        ("work_group_barrier", &[flags, scope]) => scoped_barrier(b, flags, scope, || barrier(b)),
        ("mem_fence", [_]) => b.emit(VOID, format_args!("fence acq_rel")),
        ("read_mem_fence", [_]) => b.emit(VOID, format_args!("fence acquire")),
        ("write_mem_fence", [_]) => b.emit(VOID, format_args!("fence release")),
        ("prefetch", [_, _]) => NOTHING,
        // CLK_LOCAL_MEM_FENCE or CLK_GLOBAL_MEM_FENCE.
        ("get_fence", &[pointer]) if pointer.of == GENERIC => {
            b.select(points_to(b, "local", pointer), UINT.number(1), 2)
        }
        (name @ ("to_global" | "to_local" | "to_private"), &[pointer]) if pointer.of == GENERIC => {
            let to = Type::pointer(space::NAMES.iter().position(|&known| known == &name[3..])? as u32);
            b.select(points_to(b, &name[3..], pointer), b.cast(pointer, to), to.word("null"))
        }
        _ => return None,
    })
}
