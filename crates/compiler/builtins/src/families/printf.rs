//! printf. The compiler turns each call into one of a function for its arguments' types, which writes a record.
//!
//! ```text
//! printf("%d", n)   =>   __weft_printf.s2x1.i32x1(buffer, "%d", n)
//! ```
//!
//! A word of the name is `s` and an address space for a string, `p` and one for a pointer, or `i` or `f` and a width
//! for a number. Then come `x` and the lanes.

use weft_abi::printf::Kind;

use crate::builder::{Builder, Value};
use crate::signature::{Parameter, Signature};
use crate::types::{INT, Scalar, Type, UCHAR, UINT, ULONG, VOID, space};

const PREFIX: &str = "__weft_printf.";
const BUFFER: Type = Type::pointer(space::GLOBAL);

/// An argument of printf, the format included.
#[derive(Clone, Copy, Debug)]
pub enum Printed {
    /// A pointer to a string in this address space.
    Text(u32),
    /// A scalar and a count of lanes.
    Number(Scalar, u32),
}

/// Names the function that takes the printf buffer and then these arguments, and gives printf's result.
pub fn printf_symbol(arguments: &[Printed]) -> String {
    let word = |argument: &Printed| match *argument {
        Printed::Text(space) => format!("s{space}x1"),
        Printed::Number(Scalar::Pointer(space), _) => format!("p{space}x1"),
        Printed::Number(scalar, lanes) => format!("{}x{lanes}", Type::of(scalar).suffix()),
    };
    PREFIX.to_owned() + &arguments.iter().map(word).collect::<Vec<_>>().join(".")
}

/// A string is a pointer to `uchar`, and any other pointer is to `void`.
pub fn signature(symbol: &str) -> Option<Signature<'_>> {
    let parameter = |word: &str| {
        let (kind, numbers) = word.split_at_checked(1)?;
        let (number, lanes) = numbers.split_once('x')?;
        let number = number.parse::<u8>().ok()?.into();
        let lanes = lanes.parse::<u8>().ok()?.into();
        let scalar = match kind {
            "i" => Scalar::Unsigned(number),
            "f" => Scalar::Float(number),
            _ => Scalar::Pointer(number),
        };
        let mut parameter = Parameter::plain(Type { scalar, lanes });
        parameter.pointee = if kind == "s" { UCHAR } else { VOID };
        Some(parameter)
    };
    let printed = symbol.strip_prefix(PREFIX)?.split('.').map(parameter);
    let parameters = [Some(Parameter::plain(BUFFER))].into_iter().chain(printed).collect::<Option<_>>()?;
    Some(Signature { name: PREFIX, parameters })
}

/// An argument as the record holds it.
struct Item {
    value: Value,
    kind: Kind,
    size: Value,
}

fn text_function(action: &str, text: Value) -> String {
    let space = text.ty.space().and_then(|space| space::NAMES.get(space as usize));
    format!("__weft_printf_{action}_{}", space.unwrap_or(&"generic"))
}

fn item(b: &Builder, parameter: &Parameter, value: Value) -> Item {
    if parameter.pointee == UCHAR {
        let size = b.call(UINT, &text_function("length", value), &[value]);
        return Item { value, kind: Kind::Text, size };
    }
    let value = if value.ty.space().is_some() { b.cast(value, ULONG) } else { value };
    let kind = if value.ty.is_float() { Kind::Reals } else { Kind::Integers };
    Item { value, kind: kind(value.ty.bytes() as u8), size: UINT.constant(value.ty.bytes() * value.ty.lanes) }
}

pub fn define(b: &Builder, signature: &Signature, arguments: &[Value]) -> Option<Value> {
    let &buffer = arguments.first().filter(|_| signature.name == PREFIX)?;
    b.make_cold();
    let printed = signature.parameters.iter().zip(arguments).skip(1);
    let items: Vec<_> = printed.map(|(parameter, &value)| item(b, parameter, value)).collect();
    // A record and each of its items begin with a word, and an item is padded to whole words.
    let after = |start, item: &Item| {
        let padded_size = b.and(b.add(item.size, 4 + 3), !3);
        b.add(start, padded_size)
    };
    let record_size = items.iter().fold(UINT.constant(4), after);
    let start = b.call(UINT, "__weft_printf_reserve", &[buffer, record_size]);
    let write = || {
        items.iter().fold(start, |start, item| {
            let head = b.element_address(buffer, UCHAR, 1, start);
            b.store(head, b.or(b.shl(item.size, 8), item.kind.code()));
            let place = b.element_address(head, UCHAR, 1, 4);
            match item.kind {
                Kind::Text => b.call(VOID, &text_function("copy", item.value), &[place, item.value, item.size]),
                _ => write_number(b, place, item.value),
            };
            after(start, item)
        });
        INT.constant(0)
    };
    Some(b.if_else(b.ne(start, 0), write, || INT.constant(-1)))
}

/// Lane by lane and in pieces of at most a word, as the buffer has no greater alignment.
fn write_number(b: &Builder, place: Value, value: Value) -> Value {
    let piece = UINT.with_bits(value.ty.bits().clamp(8, 32));
    let pieces = value.ty.bits().div_ceil(32);
    let bits = b.bitcast(value, value.ty.unsigned());
    for index in 0..value.ty.lanes * pieces {
        let lane = b.extract_lane(bits, index / pieces);
        let part = b.cast(b.shr(lane, 32 * (index % pieces)), piece);
        b.store(b.element_address(place, piece, 1, index), part);
    }
    place
}
