//! Reads a function's name and parameter types from its name as clang mangles it for SPIR.
//!
//! ```text
//! _Z5fractDv4_fPU3AS1S_      =>      fract(float4, global float4 *)
//! ```
//!
//! The scheme is the Itanium C++ ABI's, where `S_`, `S0_` and so on are substitutions: repeats of an earlier type.

use crate::types::{ARITHMETIC, BOOL, INT, Scalar, Type, VOID, lanes_named, space};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter<'a> {
    /// As it is passed.
    pub ty: Type,
    /// What a pointer points to, or `void`.
    pub pointee: Type,
    /// The name of an opaque type or an enumeration.
    pub name: &'a str,
    /// The address space that qualifies the type.
    space: u32,
}

impl Parameter<'_> {
    pub fn plain(ty: Type) -> Self {
        Self { ty, pointee: VOID, name: "", space: space::PRIVATE }
    }
}

#[derive(Debug)]
pub struct Signature<'a> {
    pub name: &'a str,
    pub parameters: Vec<Parameter<'a>>,
}

/// No built-in's name comes near this, and it bounds the depth of the demangler's recursion.
const MAX_SYMBOL_LENGTH: usize = 256;

impl<'a> Signature<'a> {
    pub fn parse(symbol: &'a str) -> Option<Self> {
        let rest = symbol.strip_prefix("_Z").filter(|rest| rest.len() < MAX_SYMBOL_LENGTH)?;
        let mut demangler = Demangler { rest, substitutions: Vec::new() };
        let name = demangler.name()?;
        let mut parameters = Vec::new();
        while !matches!(demangler.rest, "" | "v") {
            parameters.push(demangler.parameter().filter(|parameter| parameter.ty != VOID)?);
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
            let mut ty = parameter.ty;
            if parameter.pointee != VOID {
                symbol.push('P');
                ty = parameter.pointee;
            }
            let (.., code) = ARITHMETIC.into_iter().find(|&(scalar, ..)| scalar == ty.scalar)?;
            symbol.push_str(code);
        }
        Some(symbol)
    }
}

struct Demangler<'a> {
    rest: &'a str,
    /// The types that a later parameter can refer to by number.
    substitutions: Vec<Parameter<'a>>,
}

impl<'a> Demangler<'a> {
    fn skip(&mut self, prefix: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(prefix) else { return false };
        self.rest = rest;
        true
    }

    fn until_underscore(&mut self) -> Option<&'a str> {
        let (word, rest) = self.rest.split_once('_')?;
        self.rest = rest;
        Some(word)
    }

    fn name(&mut self) -> Option<&'a str> {
        let digits_end = self.rest.find(|next: char| !next.is_ascii_digit())?;
        let (digits, rest) = self.rest.split_at(digits_end);
        let length = digits.parse().ok()?;
        let (name, rest) = rest.split_at_checked(length)?;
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
            return self.substitutions.get(index).or(self.substitutions.last()).copied();
        } else if self.skip("Dv") {
            let lanes = lanes_named(self.until_underscore()?)?;
            Parameter::plain(self.parameter()?.ty.with_lanes(lanes))
        } else if self.skip("P") {
            let pointee = self.parameter()?;
            Parameter { pointee: pointee.ty, ..Parameter::plain(Type::pointer(pointee.space)) }
        } else if self.skip("U7_Atomic") {
            self.parameter()?
        } else if self.rest.starts_with(['U', 'r', 'V', 'K']) {
            let space = if self.skip("U") { self.name()?.strip_prefix("AS")?.parse().ok()? } else { space::PRIVATE };
            self.rest = self.rest.trim_start_matches(['r', 'V', 'K']);
            Parameter { space, ..self.parameter()? }
        } else {
            let name = self.name()?;
            let ty = match name {
                "memory_order" | "memory_scope" => INT,
                "ocl_event" => Type::pointer(space::PRIVATE),
                "ocl_sampler" => Type::pointer(space::CONSTANT),
                _ if name.starts_with("ocl_image") => Type::pointer(space::GLOBAL),
                _ => return None,
            };
            Parameter { name, ..Parameter::plain(ty) }
        };
        self.substitutions.push(parameter);
        Some(parameter)
    }
}
