//! OpenCL C's arithmetic types.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Signed,
    Unsigned,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub class: Class,
    pub bits: u32,
    pub lanes: usize,
}

pub const INT: Type = Type { class: Class::Signed, bits: 32, lanes: 1 };
pub const UINT: Type = Type { class: Class::Unsigned, ..INT };
pub const FLOAT: Type = Type { class: Class::Float, ..INT };

impl Type {
    pub fn with_lanes(self, lanes: usize) -> Self {
        Self { lanes, ..self }
    }

    pub fn element(self) -> Self {
        self.with_lanes(1)
    }

    pub fn unsigned(self) -> Self {
        Self { class: Class::Unsigned, ..self }
    }

    pub fn is_float(self) -> bool {
        self.class == Class::Float
    }

    /// A conversion with a defined result, for values in the generator's range of floats.
    pub fn convert(self, from: Self, value: &str) -> String {
        let cast = |to: Self, value: &str| {
            if to.lanes == 1 { format!("(({to}){value})") } else { format!("convert_{to}({value})") }
        };
        match (from.is_float(), self.is_float()) {
            _ if from == self => value.into(),
            (true, false) => cast(self, &cast(INT.with_lanes(self.lanes), &from.bounded(value))),
            (false, true) => cast(self, &format!("({value} & ({from})(127))")),
            _ => cast(self, value),
        }
    }

    /// A float as a small multiple of a sixteenth, so that a few operations give no infinity, NaN or denormal.
    pub fn bounded(self, value: &str) -> String {
        if self.is_float() {
            format!("(floor(fmin(fmax({value}, ({self})(-500)), ({self})(500)) * 16) * ({self})(0.0625f))")
        } else {
            value.into()
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let name = match (self.class, self.bits) {
            (Class::Float, 32) => "float",
            (Class::Float, _) => "double",
            (_, 8) => "char",
            (_, 16) => "short",
            (_, 32) => "int",
            _ => "long",
        };
        write!(formatter, "{}{name}", if self.class == Class::Unsigned { "u" } else { "" })?;
        if self.lanes > 1 { write!(formatter, "{}", self.lanes) } else { Ok(()) }
    }
}
