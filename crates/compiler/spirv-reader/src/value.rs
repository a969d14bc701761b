//! What an id stands for in the LLVM text.

use std::{fmt, rc::Rc};

use spirv::BuiltIn;

use crate::{
    error::{Result, refuse},
    types::{Kind, Type},
};

/// Prints as an LLVM operand with its type, or under `{:#}` without it.
///
/// An array or a struct that is no constant lives in a private variable of its own, as in clang's output, and its text
/// is that variable's address.
#[derive(Clone)]
pub struct Value {
    pub ty: Type,
    pub text: Rc<str>,
    pub known: Known,
}

/// What the reader knows of a value, beyond its text.
#[derive(Clone)]
pub enum Known {
    AtRunTime,
    /// A constant number or Boolean, extended with zeros.
    Bits(u64),
    Composite(Rc<[Value]>),
    /// Of a type that is no number.
    Zero,
    Undefined,
    /// A constant that depends on the address of a variable.
    Address,
    /// A variable that each function which uses it makes for itself.
    BuiltIn(BuiltIn),
    /// An image and its sampler, which LLVM has no one value for.
    SampledImage(Rc<(Value, Value)>),
}

impl Value {
    pub fn new(ty: &Type, text: impl Into<Rc<str>>, known: Known) -> Self {
        Self { ty: ty.clone(), text: text.into(), known }
    }

    /// A number with these bits, or a vector of them.
    pub fn splat(ty: &Type, bits: u64) -> Self {
        if ty.lanes() > 1 {
            return Self::composite(ty, vec![Self::splat(ty.scalar(), bits); ty.lanes() as usize]);
        }
        let bits = bits & u64::MAX.unbounded_shr(u64::BITS - ty.bits());
        let text = if ty.is_float() { format!("bitcast (i{} {bits} to {ty})", ty.bits()) } else { bits.to_string() };
        Self::new(ty, text, Known::Bits(bits))
    }

    pub fn int(width: u32, bits: impl Into<u64>) -> Self {
        Self::splat(&Type::int(width), bits.into())
    }

    pub fn zero(ty: &Type) -> Self {
        if ty.bits() > 0 { Self::splat(ty, 0) } else { Self::new(ty, "zeroinitializer", Known::Zero) }
    }

    pub fn undefined(ty: &Type) -> Self {
        Self::new(ty, "undef", Known::Undefined)
    }

    /// The parts must have the right types.
    pub fn composite(ty: &Type, parts: Vec<Self>) -> Self {
        let text = match ty.kind() {
            Kind::Vector(..) => format!("<{}>", list(&parts)),
            Kind::Array(..) => format!("[{}]", list(&parts)),
            Kind::Struct { packed: true, .. } => format!("<{{ {} }}>", list(&parts)),
            _ => format!("{{ {} }}", list(&parts)),
        };
        Self::new(ty, text, Known::Composite(parts.into()))
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.known, Known::Bits(_) | Known::Composite(_) | Known::Zero | Known::Undefined | Known::Address)
    }

    pub fn bits(&self) -> Result<u64> {
        match self.known {
            Known::Bits(bits) => Ok(bits),
            Known::Undefined => Ok(0),
            _ => refuse!("an operand is not a constant number"),
        }
    }

    /// A constituent of a constant.
    pub fn constituent(&self, index: u64) -> Result<Self> {
        let ty = self.ty.constituent(index)?;
        match &self.known {
            Known::Composite(parts) => Ok(parts[index as usize].clone()),
            Known::Zero => Ok(Self::zero(ty)),
            Known::Undefined => Ok(Self::undefined(ty)),
            _ => refuse!("an operand is not a constant composite"),
        }
    }

    pub fn expect(self, ty: &Type) -> Result<Self> {
        if self.ty != *ty {
            refuse!("an operand has type {}, where {ty} is needed", self.ty);
        }
        Ok(self)
    }
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !out.alternate() {
            write!(out, "{} ", self.ty)?;
        }
        out.write_str(&self.text)
    }
}

/// Joins with commas.
pub fn list(items: impl IntoIterator<Item = impl fmt::Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// As an LLVM string, with its quotes.
pub fn quoted(text: &str) -> String {
    let escape = |byte: u8| match byte {
        b' '..=b'~' if byte != b'"' && byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\{byte:02X}"),
    };
    format!("\"{}\"", text.bytes().map(escape).collect::<String>())
}
