//! The overloads of the math and common functions: every vector size and address space, from the compiled scalar.

use crate::body::{Body, Value};
use crate::compiled;
use crate::signature::Signature;
use crate::types::{BOOL, FLOAT, INT, Type, VOID};

/// These combine lanes, so a vector's result is not its lanes' results.
const GEOMETRIC: [&str; 8] =
    ["cross", "dot", "distance", "length", "normalize", "fast_distance", "fast_length", "fast_normalize"];

pub fn define(b: &Body, signature: &Signature, arguments: &[Value]) -> Option<Value> {
    let widest = arguments.iter().map(|argument| argument.of).max_by_key(|of| of.lanes)?;
    if arguments.iter().all(|argument| argument.of.is_float()) {
        let spread: Vec<_> = arguments.iter().map(|&argument| b.spread(argument, widest)).collect();
        if let Some(result) = whole(b, signature.name, &spread) {
            return Some(result);
        }
    }
    let scalar = signature.scalar_symbol().filter(|_| !GEOMETRIC.contains(&signature.name))?;
    compiled::find(&scalar)?;
    let by_lanes = || lane_by_lane(b, signature, &scalar, arguments, widest);
    if signature.name == "fma" && widest.bits() > 16 {
        return Some(b.either(b.call(BOOL, "__weft_has_fma", &[]), || b.intrinsic("fma", arguments), by_lanes));
    }
    Some(by_lanes())
}

/// The functions that are an operation or two on the whole vector.
fn whole(b: &Body, name: &str, arguments: &[Value]) -> Option<Value> {
    let of = arguments[0].of;
    Some(match (name, arguments) {
        ("fabs" | "floor" | "ceil" | "trunc" | "round" | "sqrt", [_]) | ("copysign", [_, _]) => {
            b.intrinsic(name, arguments)
        }
        ("rint", [_]) => b.intrinsic("roundeven", arguments),
        ("native_sqrt", [_]) => b.intrinsic("sqrt", arguments),
        ("native_recip", &[x]) => b.div(of.number(1), x),
        ("native_divide", &[x, y]) => b.div(x, y),
        ("mad", [_, _, _]) => b.intrinsic("fmuladd", arguments),
        ("fmin", &[x, y]) => b.min(x, y),
        ("fmax", &[x, y]) => b.max(x, y),
        ("min", &[x, y]) => b.select(b.lt(y, x), y, x),
        ("max", &[x, y]) => b.select(b.lt(x, y), y, x),
        ("clamp", &[x, low, high]) => b.min(b.max(x, low), high),
        ("step", &[edge, x]) => b.select(b.lt(x, edge), of.number(0), 1),
        ("mix", &[x, y, share]) if of.bits() > 16 => b.intrinsic("fmuladd", &[b.sub(y, x), share, x]),
        _ => return None,
    })
}

fn lane_by_lane(b: &Body, signature: &Signature, scalar: &str, arguments: &[Value], widest: Type) -> Value {
    let element = match signature.name {
        "ilogb" => INT,
        _ => FLOAT.with_bits(arguments[0].of.bits()),
    };
    // A second result goes through a private variable.
    let second = signature.pointee().unwrap_or(VOID).element();
    let slot = (second != VOID).then(|| b.variable(second));
    let mut seconds = Vec::new();
    let result = b.assemble(widest.lanes, |lane| {
        let of_lane = |&argument: &Value| argument.of.space().and(slot).unwrap_or_else(|| b.lane(argument, lane));
        let result = b.call(element, scalar, &arguments.iter().map(of_lane).collect::<Vec<_>>());
        seconds.extend(slot.map(|slot| b.load(second, slot)));
        result
    });
    if let Some(&pointer) = slot.and(arguments.last()) {
        b.store(pointer, b.assemble(widest.lanes, |lane| seconds[lane as usize]));
    }
    result
}
