//! OpenCL C's types, and how LLVM's assembly spells them.

use std::fmt;

pub mod space {
    pub const PRIVATE: u32 = 0;
    pub const GLOBAL: u32 = 1;
    pub const CONSTANT: u32 = 2;
    pub const LOCAL: u32 = 3;
    pub const GENERIC: u32 = 4;
    /// By number.
    pub const NAMES: [&str; 5] = ["private", "global", "constant", "local", "generic"];
}

/// The type of one lane. A number is a width in bits, or a pointer's address space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scalar {
    Void,
    Signed(u32),
    Unsigned(u32),
    Float(u32),
    Pointer(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub scalar: Scalar,
    pub lanes: u32,
}

pub const VOID: Type = Type::of(Scalar::Void);
pub const BOOL: Type = Type::of(Scalar::Unsigned(1));
pub const UCHAR: Type = Type::of(Scalar::Unsigned(8));
pub const INT: Type = Type::of(Scalar::Signed(32));
pub const UINT: Type = Type::of(Scalar::Unsigned(32));
pub const ULONG: Type = Type::of(Scalar::Unsigned(64));
pub const HALF: Type = Type::of(Scalar::Float(16));
pub const FLOAT: Type = Type::of(Scalar::Float(32));

/// Each arithmetic type with its name and its code in a mangled name.
pub const ARITHMETIC: [(Scalar, &str, &str); 11] = [
    (Scalar::Signed(8), "char", "c"),
    (Scalar::Unsigned(8), "uchar", "h"),
    (Scalar::Signed(16), "short", "s"),
    (Scalar::Unsigned(16), "ushort", "t"),
    (Scalar::Signed(32), "int", "i"),
    (Scalar::Unsigned(32), "uint", "j"),
    (Scalar::Signed(64), "long", "l"),
    (Scalar::Unsigned(64), "ulong", "m"),
    (Scalar::Float(16), "half", "Dh"),
    (Scalar::Float(32), "float", "f"),
    (Scalar::Float(64), "double", "d"),
];

/// The lanes that a name's suffix stands for: nothing, or a vector size.
pub fn lanes_named(suffix: &str) -> Option<u32> {
    if suffix.is_empty() {
        return Some(1);
    }
    suffix.parse().ok().filter(|lanes| [2, 3, 4, 8, 16].contains(lanes))
}

impl Type {
    pub const fn of(scalar: Scalar) -> Self {
        Self { scalar, lanes: 1 }
    }

    pub const fn pointer(space: u32) -> Self {
        Self::of(Scalar::Pointer(space))
    }

    pub const fn with_lanes(self, lanes: u32) -> Self {
        Self { lanes, ..self }
    }

    /// As many lanes of another type.
    pub const fn with_element(self, element: Self) -> Self {
        element.with_lanes(self.lanes)
    }

    pub const fn element(self) -> Self {
        self.with_lanes(1)
    }

    /// Of one lane.
    pub const fn bits(self) -> u32 {
        match self.scalar {
            Scalar::Signed(bits) | Scalar::Unsigned(bits) | Scalar::Float(bits) => bits,
            Scalar::Pointer(_) => 64,
            Scalar::Void => 0,
        }
    }

    /// Of one lane.
    pub const fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    /// The same kind of number at another width.
    pub const fn with_bits(self, bits: u32) -> Self {
        self.with_element(Self::of(match self.scalar {
            Scalar::Float(_) => Scalar::Float(bits),
            Scalar::Signed(_) => Scalar::Signed(bits),
            _ => Scalar::Unsigned(bits),
        }))
    }

    pub const fn signed(self) -> Self {
        self.with_element(INT).with_bits(self.bits())
    }

    pub const fn unsigned(self) -> Self {
        self.with_element(UINT).with_bits(self.bits())
    }

    pub const fn is_signed(self) -> bool {
        matches!(self.scalar, Scalar::Signed(_))
    }

    pub const fn is_integer(self) -> bool {
        matches!(self.scalar, Scalar::Signed(_) | Scalar::Unsigned(_))
    }

    pub const fn is_float(self) -> bool {
        matches!(self.scalar, Scalar::Float(_))
    }

    pub const fn space(self) -> Option<u32> {
        if let Scalar::Pointer(space) = self.scalar { Some(space) } else { None }
    }

    /// Of an integer type.
    pub const fn max(self) -> i128 {
        (1 << (self.bits() - self.is_signed() as u32)) - 1
    }

    /// Of an integer type.
    pub const fn min(self) -> i128 {
        if self.is_signed() { !self.max() } else { 0 }
    }

    /// The significant bits of a floating-point type.
    pub const fn precision(self) -> u32 {
        match self.bits() {
            16 => 11,
            32 => 24,
            _ => 53,
        }
    }

    /// Chooses by the kind of number.
    pub fn by_kind<T>(self, signed: T, unsigned: T, float: T) -> T {
        match self.scalar {
            Scalar::Signed(_) => signed,
            Scalar::Float(_) => float,
            _ => unsigned,
        }
    }

    /// As the name of an overloaded intrinsic or primitive has it.
    pub fn suffix(self) -> String {
        let vector = if self.lanes > 1 { format!("v{}", self.lanes) } else { String::new() };
        format!("{vector}{}{}", self.by_kind('i', 'i', 'f'), self.bits())
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.scalar {
            _ if self.lanes > 1 => write!(out, "<{} x {}>", self.lanes, self.element()),
            Scalar::Void => out.write_str("void"),
            Scalar::Signed(bits) | Scalar::Unsigned(bits) => write!(out, "i{bits}"),
            Scalar::Float(16) => out.write_str("half"),
            Scalar::Float(32) => out.write_str("float"),
            Scalar::Float(_) => out.write_str("double"),
            Scalar::Pointer(space) => write!(out, "ptr addrspace({space})"),
        }
    }
}
