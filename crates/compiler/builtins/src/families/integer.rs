//! The integer functions, the extended bit operations and the integer dot products, on whole vectors.

use crate::body::{Body, Value};
use crate::signature::Signature;
use crate::types::{INT, Type, UINT};

pub fn define(b: &Body, signature: &Signature, arguments: &[Value]) -> Option<Value> {
    let of = arguments.first()?.of;
    if !arguments.iter().all(|argument| argument.of.is_integer()) {
        return None;
    }
    if signature.name.starts_with("dot") {
        return dot(b, signature.name, arguments);
    }
    let arguments: Vec<_> = arguments.iter().map(|&argument| b.spread(argument, of)).collect();
    Some(match (signature.name, &arguments[..]) {
        ("abs", &[x]) if of.is_signed() => b.total("abs", x),
        ("abs", &[x]) => x,
        ("abs_diff", &[x, y]) => b.sub(b.max(x, y), b.min(x, y)),
        ("add_sat", &[x, y]) => add_saturated(b, x, y),
        ("sub_sat", &[x, y]) => b.intrinsic(of.choose("ssub.sat", "usub.sat", ""), &[x, y]),
        ("hadd", &[x, y]) => b.add(b.and(x, y), b.shr(b.xor(x, y), 1)),
        ("rhadd", &[x, y]) => b.sub(b.or(x, y), b.shr(b.xor(x, y), 1)),
        ("min", &[x, y]) => b.min(x, y),
        ("max", &[x, y]) => b.max(x, y),
        ("clamp", &[x, low, high]) => b.min(b.max(x, low), high),
        ("clz", &[x]) => b.total("ctlz", x),
        ("ctz", &[x]) => b.total("cttz", x),
        ("popcount", &[x]) => b.intrinsic("ctpop", &[x]),
        ("bit_reverse", &[x]) => b.intrinsic("bitreverse", &[x]),
        ("rotate", &[x, by]) => b.intrinsic("fshl", &[x, x, by]),
        ("mul24", &[x, y]) => b.mul(x, y),
        ("mad24", &[x, y, z]) => b.add(b.mul(x, y), z),
        ("mul_hi", &[x, y]) => high_product(b, x, y),
        ("mad_hi", &[x, y, z]) => b.add(high_product(b, x, y), z),
        ("mad_sat", &[x, y, z]) => mad_saturated(b, x, y, z),
        ("upsample", &[high, low]) => b.or(b.shl(widen(b, high), of.bits()), widen(b, low)),
        ("bitfield_insert", &[base, insert, offset, count]) => {
            let offset = b.and(b.cast(offset, of), of.bits() - 1);
            let field = b.shl(low_bits(b, of, count), offset);
            b.or(b.and(base, b.not(field)), b.and(b.shl(insert, offset), field))
        }
        ("bitfield_extract_unsigned", &[base, offset, count]) => extract(b, base, offset, count),
        ("bitfield_extract_signed", &[base, offset, count]) => {
            let mask = low_bits(b, of, count);
            let sign = b.xor(mask, b.shr(mask, 1));
            b.sub(b.xor(extract(b, base, offset, count), sign), sign)
        }
        _ => return None,
    })
}

fn widen(b: &Body, x: Value) -> Value {
    b.cast(x, x.of.with_bits(2 * x.of.bits()))
}

fn add_saturated(b: &Body, x: Value, y: Value) -> Value {
    b.intrinsic(x.of.choose("sadd.sat", "uadd.sat", ""), &[x, y])
}

/// An unsigned mask of `count` ones, up to the type's whole width.
pub fn low_bits(b: &Body, of: Type, count: Value) -> Value {
    let ones = of.unsigned().number(-1);
    b.select(b.lt(count, of.bits()), b.not(b.shl(ones, b.cast(count, of))), ones)
}

fn extract(b: &Body, base: Value, offset: Value, count: Value) -> Value {
    let offset = b.and(b.cast(offset, base.of), base.of.bits() - 1);
    b.and(b.shr(base.as_unsigned(), offset), low_bits(b, base.of, count))
}

fn high_product(b: &Body, x: Value, y: Value) -> Value {
    if x.of.bits() < 64 {
        return b.cast(b.shr(b.mul(widen(b, x), widen(b, y)), x.of.bits()), x.of);
    }
    // From 32-bit halves, which vector units and GPUs can multiply.
    let low = |value| b.and(value, u32::MAX).as_unsigned();
    let high = |value| b.shr(value, 32);
    let first = b.add(b.mul(high(x), low(y)), high(b.mul(low(x), low(y))));
    let second = b.add(b.mul(high(y), low(x)), low(first));
    b.add(b.add(b.mul(high(x), high(y)), high(first)), high(second))
}

fn mad_saturated(b: &Body, x: Value, y: Value, z: Value) -> Value {
    let of = x.of;
    if of.bits() < 64 {
        return super::convert::saturate(b, b.add(b.mul(widen(b, x), widen(b, y)), widen(b, z)), of);
    }
    let (high, product) = (high_product(b, x, y), b.mul(x, y));
    if !of.is_signed() {
        return b.select(b.eq(high, 0), add_saturated(b, product, z), of.max());
    }
    let low = b.add(product, z);
    let carry = b.cast(b.lt(low.as_unsigned(), product), of);
    let high = b.add(b.add(high, b.shr(z, 63)), carry);
    b.select(b.eq(high, b.shr(low, 63)), low, b.xor(b.shr(high, 63), of.max()))
}

fn dot(b: &Body, name: &str, arguments: &[Value]) -> Option<Value> {
    let (name, signs) = name.split_once("_4x8packed_").unwrap_or((name, ""));
    let (x, y, accumulator) = match (name, arguments) {
        ("dot", &[x, y]) => (x, y, None),
        ("dot_acc_sat", &[x, y, accumulator]) => (x, y, Some(accumulator)),
        _ => return None,
    };
    let signed = match signs {
        "" if [x, y].iter().all(|bytes| (bytes.of.lanes, bytes.of.bits()) == (4, 8)) => {
            [x, y].map(|v| v.of.is_signed())
        }
        "uu_uint" | "us_int" | "su_int" | "ss_int" => [0, 1].map(|at| signs.as_bytes()[at] == b's'),
        _ => return None,
    };
    // Shifts of the whole word keep it one value when work-items run across lanes.
    let words =
        [(x, signed[0]), (y, signed[1])].map(|(word, signed)| b.reinterpret(word, if signed { INT } else { UINT }));
    let result = if signed.contains(&true) { INT } else { UINT };
    let sum = (0..4).fold(result.number(0), |sum, byte| {
        let [x, y] = words.map(|word| b.shr(b.shl(word, 8 * byte), 24));
        b.add(sum, b.mul(x, y))
    });
    Some(accumulator.map_or(sum, |accumulator| add_saturated(b, sum, accumulator)))
}
