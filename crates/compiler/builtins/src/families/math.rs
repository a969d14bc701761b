//! The overloads of the math and common functions: every vector size and address space, from the compiled scalar.
//!
//! ```text
//! sin(float2 x)   =>   (float2)(sin(x.s0), sin(x.s1))
//! ```

use crate::builder::{Builder, Value};
use crate::compiled;
use crate::signature::Signature;
use crate::types::{BOOL, FLOAT, INT, Type, VOID};

/// These combine lanes, so a vector's result is not its lanes' results.
const GEOMETRIC: [&str; 8] =
    ["cross", "dot", "distance", "length", "normalize", "fast_distance", "fast_length", "fast_normalize"];

pub fn define(b: &Builder, signature: &Signature, arguments: &[Value]) -> Option<Value> {
    let widest = arguments.iter().map(|argument| argument.ty).max_by_key(|ty| ty.lanes)?;
    if arguments.iter().all(|argument| argument.ty.is_float()) {
        let vectors: Vec<_> = arguments.iter().map(|&argument| b.splat(argument, widest)).collect();
        if let Some(result) = on_whole_vectors(b, signature.name, &vectors) {
            return Some(result);
        }
    }
    let scalar = signature.scalar_symbol().filter(|_| !GEOMETRIC.contains(&signature.name))?;
    compiled::find(&scalar)?;
    let scalarized = || scalarize(b, signature, &scalar, arguments, widest);
    if signature.name == "fma" {
        let exact = || match widest.bits() {
            16 => scalarized(),
            _ => b.if_else(b.call(BOOL, "__weft_has_fma", &[]), || b.intrinsic("fma", arguments), scalarized),
        };
        return Some(b.if_else(b.call(BOOL, "__weft_fma_is_mad", &[]), || b.intrinsic("fmuladd", arguments), exact));
    }
    Some(scalarized())
}

/// The functions that are an operation or two on the whole vector.
fn on_whole_vectors(b: &Builder, name: &str, arguments: &[Value]) -> Option<Value> {
    let ty = arguments[0].ty;
    Some(match (name, arguments) {
        ("fabs" | "floor" | "ceil" | "trunc" | "round" | "sqrt", [_]) | ("copysign", [_, _]) => {
            b.intrinsic(name, arguments)
        }
        ("rint", [_]) => b.intrinsic("roundeven", arguments),
        ("native_sqrt", [_]) => b.intrinsic("sqrt", arguments),
        ("native_recip", &[x]) => b.div(ty.constant(1), x),
        ("native_divide", &[x, y]) => b.div(x, y),
        ("mad", [_, _, _]) => b.intrinsic("fmuladd", arguments),
        ("fmin", &[x, y]) => b.min(x, y),
        ("fmax", &[x, y]) => b.max(x, y),
        ("min", &[x, y]) => b.select(b.lt(y, x), y, x),
        ("max", &[x, y]) => b.select(b.lt(x, y), y, x),
        ("clamp", &[x, low, high]) => b.min(b.max(x, low), high),
        ("step", &[edge, x]) => b.select(b.lt(x, edge), ty.constant(0), 1),
        ("mix", &[x, y, share]) if ty.bits() > 16 => b.intrinsic("fmuladd", &[b.sub(y, x), share, x]),
        _ => return None,
    })
}

/// Calls the function `scalar` for each lane.
fn scalarize(b: &Builder, signature: &Signature, scalar: &str, arguments: &[Value], widest: Type) -> Value {
    let element = match signature.name {
        "ilogb" => INT,
        _ => FLOAT.with_bits(arguments[0].ty.bits()),
    };
    // A second result goes through a private variable.
    let second = signature.pointee().unwrap_or(VOID).element();
    let slot = (second != VOID).then(|| b.alloca(second));
    let mut seconds = Vec::new();
    let result = b.build_vector(widest.lanes, |lane| {
        let of_lane = |&argument: &Value| match slot {
            Some(slot) if argument.ty.space().is_some() => slot,
            _ => b.extract_lane(argument, lane),
        };
        let scalars: Vec<_> = arguments.iter().map(of_lane).collect();
        let result = b.call(element, scalar, &scalars);
        seconds.extend(slot.map(|slot| b.load(second, slot)));
        result
    });
    if let Some(&pointer) = slot.and(arguments.last()) {
        b.store(pointer, b.build_vector(widest.lanes, |lane| seconds[lane as usize]));
    }
    result
}
