//! printf. The compiler turns each call into one of a function for its arguments' types, which writes a record.

use weft_abi::printf::Kind;

use crate::body::{Body, Value};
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
        let (number, lanes) = (number.parse::<u8>().ok()?.into(), lanes.parse::<u8>().ok()?.into());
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

struct Item {
    value: Value,
    kind: Kind,
    size: Value,
}

fn text_function(action: &str, text: Value) -> String {
    let space = text.of.space().and_then(|space| space::NAMES.get(space as usize));
    format!("__weft_printf_{action}_{}", space.unwrap_or(&"generic"))
}

fn item(b: &Body, parameter: &Parameter, value: Value) -> Item {
    if parameter.pointee == UCHAR {
        return Item { value, kind: Kind::Text, size: b.call(UINT, &text_function("length", value), &[value]) };
    }
    let value = if value.of.space().is_some() { b.cast(value, ULONG) } else { value };
    let kind = if value.of.is_float() { Kind::Reals } else { Kind::Integers };
    Item { value, kind: kind(value.of.bytes() as u8), size: UINT.number(value.of.bytes() * value.of.lanes) }
}

pub fn define(b: &Body, signature: &Signature, arguments: &[Value]) -> Option<Value> {
    let &buffer = arguments.first().filter(|_| signature.name == PREFIX)?;
    b.make_cold();
    let printed = signature.parameters.iter().zip(arguments).skip(1);
    let items: Vec<_> = printed.map(|(parameter, &value)| item(b, parameter, value)).collect();
    let after = |start, item: &Item| b.add(start, b.and(b.add(item.size, 7), !3));
    let start = b.call(UINT, "__weft_printf_reserve", &[buffer, items.iter().fold(UINT.number(4), after)]);
    let write = || {
        items.iter().fold(start, |start, item| {
            let head = b.offset(buffer, UCHAR, 1, start);
            b.store(head, b.or(b.shl(item.size, 8), item.kind.code()));
            let place = b.offset(head, UCHAR, 1, 4);
            match item.kind {
                Kind::Text => b.call(VOID, &text_function("copy", item.value), &[place, item.value, item.size]),
                _ => write_number(b, place, item.value),
            };
            after(start, item)
        });
        INT.number(0)
    };
    Some(b.either(b.ne(start, 0), write, || INT.number(-1)))
}

/// Lane by lane and in pieces of at most a word, as the buffer has no greater alignment.
fn write_number(b: &Body, place: Value, value: Value) -> Value {
    let piece = UINT.with_bits(value.of.bits().clamp(8, 32));
    let pieces = value.of.bits().div_ceil(32);
    let bits = b.reinterpret(value, value.of.unsigned());
    for index in 0..value.of.lanes * pieces {
        let part = b.cast(b.shr(b.lane(bits, index / pieces), 32 * (index % pieces)), piece);
        b.store(b.offset(place, piece, 1, index), part);
    }
    place
}
