//! The types of values.

/// An OpenCL address space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Space {
    Private,
    Global,
    Constant,
    Local,
    Generic,
}

/// The lowest bit of the tag in a generic pointer, on targets that need one. No address reaches it.
pub const TAG_SHIFT: i64 = 60;

impl Space {
    /// Global pointers have no tag, so that they mean the same to the host and to other kernels.
    pub const fn tag(self) -> i64 {
        match self {
            Self::Local => 1,
            Self::Private => 2,
            Self::Global | Self::Constant | Self::Generic => 0,
        }
    }
}

/// The type of one lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    /// An integer of 1 to 128 bits.
    Int(u8),
    /// An IEEE float of 16, 32 or 64 bits.
    Float(u8),
    /// A 64-bit address.
    Pointer(Space),
}

/// A scalar, or a vector of two or more lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub scalar: Scalar,
    pub lanes: u16,
}

impl Type {
    pub const BOOL: Self = Self::int(1);
    pub const I8: Self = Self::int(8);
    pub const I16: Self = Self::int(16);
    pub const I32: Self = Self::int(32);
    pub const I64: Self = Self::int(64);
    pub const F16: Self = Self::float(16);
    pub const F32: Self = Self::float(32);
    pub const F64: Self = Self::float(64);

    pub const fn int(bits: u32) -> Self {
        Self { scalar: Scalar::Int(bits as u8), lanes: 1 }
    }

    pub const fn float(bits: u32) -> Self {
        Self { scalar: Scalar::Float(bits as u8), lanes: 1 }
    }

    pub const fn pointer(space: Space) -> Self {
        Self { scalar: Scalar::Pointer(space), lanes: 1 }
    }

    pub const fn with_lanes(self, lanes: u32) -> Self {
        Self { scalar: self.scalar, lanes: lanes as u16 }
    }

    pub const fn element(self) -> Self {
        self.with_lanes(1)
    }

    pub const fn lanes(self) -> u32 {
        self.lanes as u32
    }

    pub const fn is_vector(self) -> bool {
        self.lanes > 1
    }

    pub const fn is_int(self) -> bool {
        matches!(self.scalar, Scalar::Int(_))
    }

    pub const fn is_float(self) -> bool {
        matches!(self.scalar, Scalar::Float(_))
    }

    pub const fn is_bool(self) -> bool {
        matches!(self.scalar, Scalar::Int(1))
    }

    /// The address space of a pointer or of a vector of pointers.
    pub const fn space(self) -> Option<Space> {
        match self.scalar {
            Scalar::Pointer(space) => Some(space),
            _ => None,
        }
    }

    /// The bits in one lane.
    pub const fn lane_bits(self) -> u32 {
        match self.scalar {
            Scalar::Int(bits) | Scalar::Float(bits) => bits as u32,
            Scalar::Pointer(_) => 64,
        }
    }

    /// The bytes that a load or a store touches.
    pub const fn size(self) -> u32 {
        (self.lane_bits() * self.lanes()).div_ceil(8)
    }
}
