//! The relational functions and the shuffles, on whole vectors.

use crate::builder::{Builder, Value};
use crate::signature::Signature;
use crate::types::{BOOL, INT};

pub fn define(b: &Builder, signature: &Signature, arguments: &[Value]) -> Option<Value> {
    let ty = arguments.first()?.ty;
    if ty.is_float()
        && let Some(truth) = float_predicate(b, signature.name, arguments)
    {
        // True is 1 for a scalar and -1 for a vector.
        return Some(if ty.lanes == 1 { b.cast(truth, INT) } else { b.cast(truth.as_signed(), ty.signed()) });
    }
    Some(match (signature.name, arguments) {
        (name @ ("any" | "all"), &[x]) if ty.is_integer() => {
            let combine = if name == "any" { Builder::or } else { Builder::and };
            let lanes = (0..ty.lanes).map(|lane| b.extract_lane(x, lane));
            let combined = lanes.reduce(|all, next| combine(b, all, next))?;
            b.cast(b.lt(combined.as_signed(), 0), INT)
        }
        ("bitselect", &[x, y, mask]) => {
            let [x, y, mask] = [x, y, mask].map(|value| b.bitcast(value, ty.unsigned()));
            let changes = b.and(b.xor(x, y), mask);
            b.bitcast(b.xor(x, changes), ty)
        }
        ("select", &[x, y, which]) => {
            let takes_y = if ty.lanes == 1 { b.ne(which, 0) } else { b.lt(which.as_signed(), 0) };
            b.select(takes_y, y, x)
        }
        ("shuffle", &[x, mask]) => shuffle(b, x, mask),
        ("shuffle2", &[x, y, mask]) if ty.lanes > 1 => {
            let both = ty.with_lanes(2 * ty.lanes);
            let indices = (0..both.lanes).map(|lane| format!("i32 {lane}")).collect::<Vec<_>>().join(", ");
            let joined = b.emit(both, format_args!("shufflevector {x}, {y}, {} <{indices}>", both.with_element(INT)));
            shuffle(b, joined, mask)
        }
        _ => return None,
    })
}

/// With a constant mask, the optimiser makes one shuffle of this.
fn shuffle(b: &Builder, x: Value, mask: Value) -> Value {
    let indices = b.cast(b.and(mask, x.ty.lanes - 1), INT);
    b.build_vector(mask.ty.lanes, |lane| b.extract_lane(x, b.extract_lane(indices, lane)))
}

fn float_predicate(b: &Builder, name: &str, arguments: &[Value]) -> Option<Value> {
    let ty = arguments[0].ty;
    let compare = |predicate, x: Value, y: Value| {
        b.emit(ty.with_element(BOOL), format_args!("fcmp {predicate} {x}, {}", y.untyped()))
    };
    // These look at the bits, so that they still answer in a program that promises finite numbers.
    let magnitude = |x| b.and(b.bitcast(x, ty.signed()), ty.signed().max());
    let least_normal = 1i128 << (ty.precision() - 1);
    let infinity = ty.signed().max() + 1 - least_normal;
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
        ("signbit", &[x]) => b.lt(b.bitcast(x, ty.signed()), 0),
        _ => return None,
    })
}
