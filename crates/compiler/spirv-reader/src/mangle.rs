//! The Itanium names that clang gives to OpenCL C's overloaded built-in functions on spir64.
//!
//! `fmax(float4, float4)` is `_Z4fmaxDv4_fS_`, where `S_` is a substitution: the first compound type, once more.

use spirv::AccessQualifier;

use crate::{
    error::{Result, refuse},
    types::{Kind, Space, Type},
    value::Value,
};

/// A value, with what its OpenCL C type says beyond its LLVM type.
#[derive(Clone)]
pub struct Argument {
    pub value: Value,
    signed: bool,
    /// With whether it is `const`.
    pointee: Option<(Type, bool)>,
    enumeration: Option<&'static str>,
}

impl Argument {
    pub fn new(value: Value, signed: bool) -> Self {
        Self { value, signed, pointee: None, enumeration: None }
    }

    /// For a signed integer, and for what has no sign.
    pub fn plain(value: Value) -> Self {
        Self::new(value, true)
    }

    pub fn unsigned(value: Value) -> Self {
        Self::new(value, false)
    }

    pub fn pointer(value: Value, pointee: &Type, is_const: bool) -> Self {
        Self { pointee: Some((pointee.clone(), is_const)), ..Self::plain(value) }
    }

    pub fn enumerator(enumeration: &'static str, number: u32) -> Self {
        Self { enumeration: Some(enumeration), ..Self::plain(Value::int(32, number)) }
    }
}

pub fn mangle(name: &str, arguments: &[Argument]) -> Result<String> {
    let mut mangled = format!("_Z{}{name}", name.len());
    let mut seen = Substitutions::default();
    for argument in arguments {
        mangled += &seen.argument(argument)?;
    }
    if arguments.is_empty() {
        mangled.push('v');
    }
    Ok(mangled)
}

/// The compound types met so far, spelt in full.
#[derive(Default)]
struct Substitutions(Vec<String>);

impl Substitutions {
    fn argument(&mut self, argument: &Argument) -> Result<String> {
        if let Some(name) = argument.enumeration {
            return Ok(self.wrap(&[format!("{}{name}", name.len())], ""));
        }
        let mut layers = Vec::new();
        let mut ty = &argument.value.ty;
        if let Some((pointee, is_const)) = &argument.pointee {
            let space = match ty.space()? {
                Space::Private => String::new(),
                space => format!("U3AS{}", space as u32),
            };
            let qualifiers = space + if *is_const { "K" } else { "" };
            layers.extend(["P".to_owned(), qualifiers]);
            ty = pointee;
        }
        if ty.lanes() > 1 {
            layers.push(format!("Dv{}_", ty.lanes()));
        }
        let mut named = |name: String| {
            layers.push(format!("{}{name}", name.len()));
            ""
        };
        let core = match (ty.scalar().kind(), argument.signed) {
            (Kind::Void, _) if argument.pointee.is_some() => "v",
            (Kind::Int(8), true) => "c",
            (Kind::Int(8), false) => "h",
            (Kind::Int(16), true) => "s",
            (Kind::Int(16), false) => "t",
            (Kind::Int(32), true) => "i",
            (Kind::Int(32), false) => "j",
            (Kind::Int(64), true) => "l",
            (Kind::Int(64), false) => "m",
            (Kind::Float(16), _) => "Dh",
            (Kind::Float(32), _) => "f",
            (Kind::Float(64), _) => "d",
            (Kind::Sampler, _) => named("ocl_sampler".into()),
            (Kind::Event, _) => named("ocl_event".into()),
            (Kind::Image(image), _) => {
                let access = match image.access {
                    AccessQualifier::ReadOnly => "ro",
                    AccessQualifier::WriteOnly => "wo",
                    AccessQualifier::ReadWrite => "rw",
                };
                named(format!("ocl_{}_{access}", image.name()))
            }
            _ => refuse!("an operand cannot have type {ty}"),
        };
        Ok(self.wrap(&layers, core))
    }

    /// Spells `core` inside the layers, outermost first. Each layer makes a type that a later one can refer to.
    fn wrap(&mut self, layers: &[String], core: &str) -> String {
        let Some((outer, inner)) = layers.split_first() else { return core.to_owned() };
        let full = layers.concat() + core;
        match self.0.iter().position(|earlier| *earlier == full) {
            Some(0) => "S_".to_owned(),
            Some(index) => format!("S{}_", index - 1),
            None => {
                let spelt = format!("{outer}{}", self.wrap(inner, core));
                self.0.push(full);
                spelt
            }
        }
    }
}
