//! The integer functions, the extended bit operations and the integer dot products, on whole vectors.

use crate::builder::{Builder, Value};
use crate::signature::Signature;
use crate::types::{BOOL, INT, Type, UINT};

pub fn define(b: &Builder, signature: &Signature, arguments: &[Value]) -> Option<Value> {
    let ty = arguments.first()?.ty;
    if !arguments.iter().all(|argument| argument.ty.is_integer()) {
        return None;
    }
    if signature.name.starts_with("dot") {
        return dot(b, signature.name, arguments);
    }
    let arguments: Vec<_> = arguments.iter().map(|&argument| b.splat(argument, ty)).collect();
    Some(match (signature.name, &arguments[..]) {
        ("abs", &[x]) if ty.is_signed() => b.intrinsic_without_poison("abs", x),
        ("abs", &[x]) => x,
        ("abs_diff", &[x, y]) => b.sub(b.max(x, y), b.min(x, y)),
        ("add_sat", &[x, y]) => add_saturated(b, x, y),
        ("sub_sat", &[x, y]) => b.intrinsic(ty.by_kind("ssub.sat", "usub.sat", ""), &[x, y]),
        ("hadd", &[x, y]) => b.add(b.and(x, y), b.shr(b.xor(x, y), 1)),
        ("rhadd", &[x, y]) => b.sub(b.or(x, y), b.shr(b.xor(x, y), 1)),
        ("min", &[x, y]) => b.min(x, y),
        ("max", &[x, y]) => b.max(x, y),
        ("clamp", &[x, low, high]) => b.min(b.max(x, low), high),
        ("clz", &[x]) => b.intrinsic_without_poison("ctlz", x),
        ("ctz", &[x]) => b.intrinsic_without_poison("cttz", x),
        ("popcount", &[x]) => b.intrinsic("ctpop", &[x]),
        ("bit_reverse", &[x]) => b.intrinsic("bitreverse", &[x]),
        ("rotate", &[x, by]) => b.intrinsic("fshl", &[x, x, by]),
        ("mul24", &[x, y]) => b.mul(x, y),
        ("mad24", &[x, y, z]) => b.add(b.mul(x, y), z),
        ("mul_hi", &[x, y]) => high_product(b, x, y),
        ("mad_hi", &[x, y, z]) => b.add(high_product(b, x, y), z),
        ("mad_sat", &[x, y, z]) => mad_saturated(b, x, y, z),
        ("upsample", &[high, low]) => b.or(b.shl(widen(b, high), ty.bits()), widen(b, low)),
        ("bitfield_insert", &[base, insert, offset, count]) => {
            let offset = b.and(b.cast(offset, ty), ty.bits() - 1);
            let field = b.shl(low_bits(b, ty, count), offset);
            let kept = b.and(base, b.not(field));
            let inserted = b.and(b.shl(insert, offset), field);
            b.or(kept, inserted)
        }
        ("bitfield_extract_unsigned", &[base, offset, count]) => extract(b, base, offset, count),
        ("bitfield_extract_signed", &[base, offset, count]) => {
            let mask = low_bits(b, ty, count);
            let sign = b.xor(mask, b.shr(mask, 1));
            let field = extract(b, base, offset, count);
            b.sub(b.xor(field, sign), sign)
        }
        _ => return None,
    })
}

fn widen(b: &Builder, x: Value) -> Value {
    b.cast(x, x.ty.with_bits(2 * x.ty.bits()))
}

fn add_saturated(b: &Builder, x: Value, y: Value) -> Value {
    b.intrinsic(x.ty.by_kind("sadd.sat", "uadd.sat", ""), &[x, y])
}

/// An unsigned mask of `count` ones, up to the type's whole width.
pub fn low_bits(b: &Builder, ty: Type, count: Value) -> Value {
    let ones = ty.unsigned().constant(-1);
    let is_partial = b.lt(count, ty.bits());
    let high_bits = b.shl(ones, b.cast(count, ty));
    b.select(is_partial, b.not(high_bits), ones)
}

fn extract(b: &Builder, base: Value, offset: Value, count: Value) -> Value {
    let offset = b.and(b.cast(offset, base.ty), base.ty.bits() - 1);
    b.and(b.shr(base.as_unsigned(), offset), low_bits(b, base.ty, count))
}

fn high_product(b: &Builder, x: Value, y: Value) -> Value {
    if x.ty.bits() < 64 {
        let product = b.mul(widen(b, x), widen(b, y));
        return b.cast(b.shr(product, x.ty.bits()), x.ty);
    }
    // From 32-bit halves, which vector units and GPUs can multiply.
    let low = |value| b.and(value, u32::MAX).as_unsigned();
    let high = |value| b.shr(value, 32);
    let high_by_low = b.mul(high(x), low(y));
    let low_by_low = b.mul(low(x), low(y));
    let first = b.add(high_by_low, high(low_by_low));
    let low_by_high = b.mul(high(y), low(x));
    let second = b.add(low_by_high, low(first));
    let high_by_high = b.mul(high(x), high(y));
    b.add(b.add(high_by_high, high(first)), high(second))
}

fn mad_saturated(b: &Builder, x: Value, y: Value, z: Value) -> Value {
    let ty = x.ty;
    if ty.bits() < 64 {
        let product = b.mul(widen(b, x), widen(b, y));
        let sum = b.add(product, widen(b, z));
        return super::convert::saturate(b, sum, ty);
    }
    let high = high_product(b, x, y);
    let product = b.mul(x, y);
    if !ty.is_signed() {
        return b.select(b.eq(high, 0), add_saturated(b, product, z), ty.max());
    }
    let low = b.add(product, z);
    let carry = b.cast(b.lt(low.as_unsigned(), product), ty);
    let high = b.add(b.add(high, b.shr(z, 63)), carry);
    let fits = b.eq(high, b.shr(low, 63));
    let limit = b.xor(b.shr(high, 63), ty.max());
    b.select(fits, low, limit)
}

fn dot(b: &Builder, name: &str, arguments: &[Value]) -> Option<Value> {
    let (name, signs) = name.split_once("_4x8packed_").unwrap_or((name, ""));
    let (x, y, accumulator) = match (name, arguments) {
        ("dot", &[x, y]) => (x, y, None),
        ("dot_acc_sat", &[x, y, accumulator]) => (x, y, Some(accumulator)),
        _ => return None,
    };
    let is_four_bytes = |value: Value| value.ty.lanes == 4 && value.ty.bits() == 8;
    let signed = match signs {
        "" if is_four_bytes(x) && is_four_bytes(y) => [x.ty.is_signed(), y.ty.is_signed()],
        "uu_uint" | "us_int" | "su_int" | "ss_int" => [0, 1].map(|at| signs.as_bytes()[at] == b's'),
        _ => return None,
    };
    let as_word = |bytes, is_signed| b.bitcast(bytes, if is_signed { INT } else { UINT });
    let words = [as_word(x, signed[0]), as_word(y, signed[1])];
    let result = if signed.contains(&true) { INT } else { UINT };
    let by_primitive = || match signed {
        [true, true] => b.call(result, "__weft_sdot", &words),
        [false, false] => b.call(result, "__weft_udot", &words),
        [true, false] => b.call(result, "__weft_sudot", &words),
        [false, true] => b.call(result, "__weft_sudot", &[words[1], words[0]]),
    };
    let by_products = || {
        (0..4).fold(result.constant(0), |sum, byte| {
            let [x, y] = words.map(|word| b.shr(b.shl(word, 8 * byte), 24));
            b.add(sum, b.mul(x, y))
        })
    };
    let sum = b.if_else(b.call(BOOL, "__weft_has_dot", &[]), by_primitive, by_products);
    Some(accumulator.map_or(sum, |accumulator| add_saturated(b, sum, accumulator)))
}
