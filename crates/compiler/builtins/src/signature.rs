//! Reads a function's name and parameter types from its name as clang mangles it for SPIR.

use crate::types::{ARITHMETIC, BOOL, INT, Scalar, Type, VOID, lanes_named, space};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter<'a> {
    /// As it is passed.
    pub of: Type,
    /// What a pointer points to, or `void`.
    pub pointee: Type,
    /// The name of an opaque type or an enumeration.
    pub name: &'a str,
    /// The address space that qualifies the type.
    space: u32,
}

impl Parameter<'_> {
    pub fn plain(of: Type) -> Self {
        Self { of, pointee: VOID, name: "", space: space::PRIVATE }
    }
}

#[derive(Debug)]
pub struct Signature<'a> {
    pub name: &'a str,
    pub parameters: Vec<Parameter<'a>>,
}

/// No built-in's name comes near this, and it bounds the depth of the reader's recursion.
const LONGEST: usize = 256;

impl<'a> Signature<'a> {
    pub fn parse(symbol: &'a str) -> Option<Self> {
        let mut reader =
            Reader { rest: symbol.strip_prefix("_Z").filter(|rest| rest.len() < LONGEST)?, seen: Vec::new() };
        let name = reader.name()?;
        let mut parameters = Vec::new();
        while !matches!(reader.rest, "" | "v") {
            parameters.push(reader.parameter().filter(|parameter| parameter.of != VOID)?);
        }
        Some(Self { name, parameters })
    }

    /// What the first pointer to data points to.
    pub fn pointee(&self) -> Option<Type> {
        self.parameters.iter().map(|parameter| parameter.pointee).find(|&pointee| pointee != VOID)
    }

    /// The mangled name of the overload for scalars and private pointers.
    pub fn scalar_symbol(&self) -> Option<String> {
        let mut symbol = format!("_Z{}{}", self.name.len(), self.name);
        for parameter in &self.parameters {
            let (prefix, of) = if parameter.pointee == VOID { ("", parameter.of) } else { ("P", parameter.pointee) };
            symbol.extend([prefix, ARITHMETIC.iter().find(|known| known.0 == of.scalar)?.2]);
        }
        Some(symbol)
    }
}

struct Reader<'a> {
    rest: &'a str,
    /// The types that a later parameter can refer to by number.
    seen: Vec<Parameter<'a>>,
}

impl<'a> Reader<'a> {
    fn skip(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn until_underscore(&mut self) -> Option<&'a str> {
        let (word, rest) = self.rest.split_once('_')?;
        self.rest = rest;
        Some(word)
    }

    fn name(&mut self) -> Option<&'a str> {
        let (digits, rest) = self.rest.split_at(self.rest.find(|next: char| !next.is_ascii_digit())?);
        let (name, rest) = rest.split_at_checked(digits.parse().ok()?)?;
        self.rest = rest;
        Some(name)
    }

    fn parameter(&mut self) -> Option<Parameter<'a>> {
        let others = [(Scalar::Void, "", "v"), (BOOL.scalar, "", "b"), (Scalar::Signed(8), "", "a")];
        if let Some((scalar, ..)) = ARITHMETIC.into_iter().chain(others).find(|(.., code)| self.skip(code)) {
            return Some(Parameter::plain(Type::of(scalar)));
        }
        let parameter = if self.skip("S") {
            let index = match self.until_underscore()? {
                "" => 0,
                digits => usize::from(u8::from_str_radix(digits, 36).ok()?) + 1,
            };
            // Clang counts the unwritten `private` of a pointee, where other manglers do not. Only a repeat of the last
            // type ever follows such a pointer.
            return self.seen.get(index).or(self.seen.last()).copied();
        } else if self.skip("Dv") {
            let lanes = lanes_named(self.until_underscore()?)?;
            Parameter::plain(self.parameter()?.of.with_lanes(lanes))
        } else if self.skip("P") {
            let pointee = self.parameter()?;
            Parameter { pointee: pointee.of, ..Parameter::plain(Type::pointer(pointee.space)) }
        } else if self.skip("U7_Atomic") {
            self.parameter()?
        } else if self.rest.starts_with(['U', 'r', 'V', 'K']) {
            let space = if self.skip("U") { self.name()?.strip_prefix("AS")?.parse().ok()? } else { space::PRIVATE };
            self.rest = self.rest.trim_start_matches(['r', 'V', 'K']);
            Parameter { space, ..self.parameter()? }
        } else {
            let name = self.name()?;
            let of = match name {
                "memory_order" | "memory_scope" => INT,
                "ocl_event" => Type::pointer(space::PRIVATE),
                "ocl_sampler" => Type::pointer(space::CONSTANT),
                _ if name.starts_with("ocl_image") => Type::pointer(space::GLOBAL),
                _ => return None,
            };
            Parameter { name, ..Parameter::plain(of) }
        };
        self.seen.push(parameter);
        Some(parameter)
    }
}
