//! The relational functions and the shuffles, on whole vectors.

use crate::body::{Body, Value};
use crate::signature::Signature;
use crate::types::{BOOL, INT};

pub fn define(b: &Body, signature: &Signature, arguments: &[Value]) -> Option<Value> {
    let of = arguments.first()?.of;
    if of.is_float()
        && let Some(truth) = test(b, signature.name, arguments)
    {
        // True is 1 for a scalar and -1 for a vector.
        return Some(if of.lanes == 1 { b.cast(truth, INT) } else { b.cast(truth.as_signed(), of.signed()) });
    }
    Some(match (signature.name, arguments) {
        (name @ ("any" | "all"), &[x]) if of.is_integer() => {
            let combine = if name == "any" { Body::or } else { Body::and };
            let lanes = (0..of.lanes).map(|lane| b.lane(x, lane));
            b.cast(b.lt(lanes.reduce(|all, next| combine(b, all, next))?.as_signed(), 0), INT)
        }
        ("bitselect", &[x, y, mask]) => {
            let [x, y, mask] = [x, y, mask].map(|value| b.reinterpret(value, of.unsigned()));
            b.reinterpret(b.xor(x, b.and(b.xor(x, y), mask)), of)
        }
        ("select", &[x, y, which]) => {
            b.select(if of.lanes == 1 { b.ne(which, 0) } else { b.lt(which.as_signed(), 0) }, y, x)
        }
        ("shuffle", &[x, mask]) => shuffle(b, x, mask),
        ("shuffle2", &[x, y, mask]) if of.lanes > 1 => {
            let both = of.with_lanes(2 * of.lanes);
            let indices = (0..both.lanes).map(|lane| format!("i32 {lane}")).collect::<Vec<_>>().join(", ");
            shuffle(b, b.emit(both, format_args!("shufflevector {x}, {y}, {} <{indices}>", both.holding(INT))), mask)
        }
        _ => return None,
    })
}

/// With a constant mask, the optimiser makes one shuffle of this.
fn shuffle(b: &Body, x: Value, mask: Value) -> Value {
    let indices = b.cast(b.and(mask, x.of.lanes - 1), INT);
    b.assemble(mask.of.lanes, |lane| b.lane(x, b.lane(indices, lane)))
}

fn test(b: &Body, name: &str, arguments: &[Value]) -> Option<Value> {
    let of = arguments[0].of;
    let compare =
        |predicate, x: Value, y: Value| b.emit(of.holding(BOOL), format_args!("fcmp {predicate} {x}, {}", y.bare()));
    // These look at the bits, so that they still answer in a program that promises finite numbers.
    let magnitude = |x| b.and(b.reinterpret(x, of.signed()), of.signed().max());
    let least_normal = 1i128 << (of.precision() - 1);
    let infinity = of.signed().max() + 1 - least_normal;
    Some(match (name, arguments) {
        ("isequal", &[x, y]) => b.eq(x, y),
        ("isnotequal", &[x, y]) => b.ne(x, y),
        ("isgreater", &[x, y]) => b.gt(x, y),
        ("isgreaterequal", &[x, y]) => b.ge(x, y),
        ("isless", &[x, y]) => b.lt(x, y),
        ("islessequal", &[x, y]) => b.le(x, y),
        ("islessgreater", &[x, y]) => compare("one", x, y),
        ("isordered", &[x, y]) => compare("ord", x, y),
        ("isunordered", &[x, y]) => compare("uno", x, y),
        ("isfinite", &[x]) => b.lt(magnitude(x), infinity),
        ("isinf", &[x]) => b.eq(magnitude(x), infinity),
        ("isnan", &[x]) => b.gt(magnitude(x), infinity),
        ("isnormal", &[x]) => b.lt(b.sub(magnitude(x), least_normal).as_unsigned(), infinity - least_normal),
        ("signbit", &[x]) => b.lt(b.reinterpret(x, of.signed()), 0),
        _ => return None,
    })
}
