//! SPIR-V's types, with OpenCL's layout. They print as LLVM's.

use std::{fmt, rc::Rc};

use spirv::{AccessQualifier, Dim, StorageClass};

use crate::error::{Result, refuse};

/// Types are walked by recursion, so their nesting is bounded.
const DEPTH_LIMIT: u32 = 255;
const SIZE_LIMIT: u64 = 1 << 48;
/// Images, samplers and events are pointers too.
const POINTER_SIZE: u64 = 8;

#[derive(Clone)]
pub struct Type(Rc<Node>);

struct Node {
    kind: Kind,
    size: u64,
    alignment: u64,
    depth: u32,
}

pub enum Kind {
    Void,
    /// A Boolean has one bit.
    Int(u32),
    Float(u32),
    Vector(Type, u32),
    Array(Type, u64),
    Struct {
        id: u32,
        members: Vec<Type>,
        packed: bool,
    },
    /// The pointee is an id, since it may be defined later.
    Pointer {
        space: Space,
        pointee: u32,
    },
    Image(Image),
    Sampler,
    Event,
    /// A type of which LLVM needs no value: an opaque struct, a function or a sampled image.
    Abstract,
}

/// With spir64's numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Private = 0,
    Global = 1,
    Constant = 2,
    Local = 3,
    Generic = 4,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Image {
    pub dim: Dim,
    pub arrayed: bool,
    pub is_depth: bool,
    pub access: AccessQualifier,
}

impl Space {
    pub fn of(class: StorageClass) -> Result<Self> {
        Ok(match class {
            StorageClass::Function | StorageClass::Input => Self::Private,
            StorageClass::CrossWorkgroup => Self::Global,
            StorageClass::UniformConstant => Self::Constant,
            StorageClass::Workgroup => Self::Local,
            StorageClass::Generic => Self::Generic,
            _ => refuse!("storage class {class:?} is not supported"),
        })
    }
}

impl Image {
    /// The type's name in OpenCL C, less its `_t`.
    pub fn name(self) -> &'static str {
        match (self.dim, self.arrayed) {
            (Dim::Dim1D, false) => "image1d",
            (Dim::Dim1D, true) => "image1d_array",
            (Dim::Dim2D, false) if self.is_depth => "image2d_depth",
            (Dim::Dim2D, true) if self.is_depth => "image2d_array_depth",
            (Dim::Dim2D, false) => "image2d",
            (Dim::Dim2D, true) => "image2d_array",
            (Dim::Dim3D, _) => "image3d",
            _ => "image1d_buffer",
        }
    }

    /// Without the array's index.
    pub fn dimensions(self) -> u32 {
        match self.dim {
            Dim::Dim2D => 2,
            Dim::Dim3D => 3,
            _ => 1,
        }
    }
}

impl Type {
    /// For any kind but an array or a struct.
    pub fn new(kind: Kind) -> Self {
        let size = match &kind {
            Kind::Void | Kind::Abstract => 0,
            Kind::Int(bits) | Kind::Float(bits) => bits.div_ceil(8).into(),
            Kind::Vector(element, lanes) => u64::from(element.bits() * lanes.next_power_of_two()).div_ceil(8),
            _ => POINTER_SIZE,
        };
        Self(Rc::new(Node { kind, size, alignment: size.max(1), depth: 0 }))
    }

    pub fn array(element: Self, length: u64) -> Result<Self> {
        let size = element.size()?.saturating_mul(length);
        let alignment = element.alignment();
        let depth = element.0.depth;
        Self::nested(Node { kind: Kind::Array(element, length), size, alignment, depth: depth + 1 })
    }

    pub fn structure(id: u32, members: Vec<Self>, packed: bool) -> Result<Self> {
        let mut size = 0u64;
        let mut alignment = 1;
        let mut depth = 0;
        for member in &members {
            let member_alignment = if packed { 1 } else { member.alignment() };
            size = size.min(SIZE_LIMIT).next_multiple_of(member_alignment) + member.size()?;
            alignment = alignment.max(member_alignment);
            depth = depth.max(member.0.depth + 1);
        }
        let size = size.next_multiple_of(alignment);
        Self::nested(Node { kind: Kind::Struct { id, members, packed }, size, alignment, depth })
    }

    fn nested(node: Node) -> Result<Self> {
        if node.depth > DEPTH_LIMIT || node.size >= SIZE_LIMIT {
            refuse!("the type is over the limit of {DEPTH_LIMIT} levels or of {SIZE_LIMIT} bytes");
        }
        Ok(Self(Rc::new(node)))
    }

    pub fn void() -> Self {
        Self::new(Kind::Void)
    }

    pub fn int(bits: u32) -> Self {
        Self::new(Kind::Int(bits))
    }

    pub fn float(bits: u32) -> Self {
        Self::new(Kind::Float(bits))
    }

    /// A pointer whose pointee is unknown.
    pub fn pointer(space: Space) -> Self {
        Self::new(Kind::Pointer { space, pointee: 0 })
    }

    /// A vector of this scalar, or the scalar itself for one lane.
    pub fn with_lanes(self, lanes: u32) -> Self {
        if lanes == 1 { self } else { Self::new(Kind::Vector(self, lanes)) }
    }

    /// Integers of this width, as many as this type has lanes.
    pub fn as_ints(&self, bits: u32) -> Self {
        Self::int(bits).with_lanes(self.lanes())
    }

    pub fn kind(&self) -> &Kind {
        &self.0.kind
    }

    /// The size in bytes, of a type that can be in memory.
    pub fn size(&self) -> Result<u64> {
        match self.kind() {
            Kind::Void | Kind::Abstract => refuse!("a type that has no size is used for a value"),
            _ => Ok(self.0.size),
        }
    }

    pub fn alignment(&self) -> u64 {
        self.0.alignment
    }

    pub fn lanes(&self) -> u32 {
        if let Kind::Vector(_, lanes) = self.kind() { *lanes } else { 1 }
    }

    /// A vector's element, or the type itself.
    pub fn scalar(&self) -> &Self {
        if let Kind::Vector(element, _) = self.kind() { element } else { self }
    }

    /// The width of a number, or of each in a vector. 0 for other types.
    pub fn bits(&self) -> u32 {
        if let Kind::Int(bits) | Kind::Float(bits) = self.scalar().kind() { *bits } else { 0 }
    }

    pub fn is_void(&self) -> bool {
        matches!(self.kind(), Kind::Void)
    }

    /// Integers or Booleans, one or a vector.
    pub fn is_int(&self) -> bool {
        matches!(self.scalar().kind(), Kind::Int(_))
    }

    pub fn is_float(&self) -> bool {
        matches!(self.scalar().kind(), Kind::Float(_))
    }

    pub fn is_aggregate(&self) -> bool {
        matches!(self.kind(), Kind::Array(..) | Kind::Struct { .. })
    }

    pub fn space(&self) -> Result<Space> {
        match self.kind() {
            Kind::Pointer { space, .. } => Ok(*space),
            _ => refuse!("{self} is not a pointer"),
        }
    }

    /// The number of constituents, or 0 if this is no composite.
    pub fn constituent_count(&self) -> u64 {
        match self.kind() {
            Kind::Vector(_, lanes) => (*lanes).into(),
            Kind::Array(_, length) => *length,
            Kind::Struct { members, .. } => members.len() as u64,
            _ => 0,
        }
    }

    pub fn constituent(&self, index: u64) -> Result<&Self> {
        match self.kind() {
            Kind::Vector(element, _) | Kind::Array(element, _) if index < self.constituent_count() => Ok(element),
            Kind::Struct { members, .. } if index < self.constituent_count() => Ok(&members[index as usize]),
            _ => refuse!("{self} has no constituent {index}"),
        }
    }

    /// The name of a number or a vector in OpenCL C.
    pub fn number_name(&self, signed: bool) -> Result<String> {
        let sign = if signed || self.is_float() { "" } else { "u" };
        let scalar = match self.scalar().kind() {
            Kind::Int(8) => "char",
            Kind::Int(16) => "short",
            Kind::Int(32) => "int",
            Kind::Int(64) => "long",
            Kind::Float(16) => "half",
            Kind::Float(32) => "float",
            Kind::Float(64) => "double",
            _ => refuse!("{self} is not a number"),
        };
        Ok(format!("{sign}{scalar}{}", self.lanes_suffix()))
    }

    /// As in `vload4`; nothing for a scalar.
    pub fn lanes_suffix(&self) -> String {
        if self.lanes() == 1 { String::new() } else { self.lanes().to_string() }
    }
}

/// Equal where LLVM's types are: pointees do not count.
impl PartialEq for Type {
    fn eq(&self, other: &Self) -> bool {
        match (self.kind(), other.kind()) {
            (Kind::Int(a), Kind::Int(b)) | (Kind::Float(a), Kind::Float(b)) => a == b,
            (Kind::Vector(a, n), Kind::Vector(b, m)) => n == m && a == b,
            (Kind::Array(a, n), Kind::Array(b, m)) => n == m && a == b,
            (Kind::Struct { id: a, .. }, Kind::Struct { id: b, .. }) => a == b,
            (Kind::Pointer { space: a, .. }, Kind::Pointer { space: b, .. }) => a == b,
            (Kind::Image(a), Kind::Image(b)) => a == b,
            (Kind::Void, Kind::Void) | (Kind::Sampler, Kind::Sampler) | (Kind::Event, Kind::Event) => true,
            _ => false,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind() {
            Kind::Void | Kind::Abstract => out.write_str("void"),
            Kind::Int(bits) => write!(out, "i{bits}"),
            Kind::Float(16) => out.write_str("half"),
            Kind::Float(32) => out.write_str("float"),
            Kind::Float(_) => out.write_str("double"),
            Kind::Vector(element, lanes) => write!(out, "<{lanes} x {element}>"),
            Kind::Array(element, length) => write!(out, "[{length} x {element}]"),
            Kind::Struct { id, .. } => write!(out, "%struct.{id}"),
            Kind::Pointer { space: Space::Private, .. } => out.write_str("ptr"),
            Kind::Pointer { space, .. } => write!(out, "ptr addrspace({})", *space as u32),
            Kind::Image(_) => Self::pointer(Space::Global).fmt(out),
            Kind::Sampler => Self::pointer(Space::Constant).fmt(out),
            Kind::Event => Self::pointer(Space::Private).fmt(out),
        }
    }
}
