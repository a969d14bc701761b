//! What the driver needs to know of a program's kernels. The compiler derives it from the portable IR.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::CodeOptions;

/// The name of the hidden kernel that sets up the program-scope variables.
pub const INITIALIZER: &str = "__weft_initialize";
/// The kernel of an executable that runs its constructors. It is hidden too, and the initializer calls it.
pub const CONSTRUCTOR: &str = "__weft_construct";
/// The hidden kernel that runs the destructors.
pub const DESTRUCTOR: &str = "__weft_destroy";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Description {
    /// In the order of their definitions.
    pub kernels: Vec<Kernel>,
    pub globals: Option<Box<Globals>>,
}

/// The program-scope variables: one block for each device, aligned to 128 bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Globals {
    pub size: u64,
    /// To be launched with one work-item, on a block of zeros, before any kernel whose [`Uses::globals`] is set.
    pub initializer: Kernel,
    /// The initializer runs code of the program's own.
    pub has_constructors: bool,
    /// To be launched with one work-item, after all other launches on the block.
    pub destructor: Option<Kernel>,
    /// One for each name that the host may use. Of two with one name, the first counts.
    pub variables: Vec<Variable>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variable {
    pub name: String,
    /// In the block.
    pub offset: u64,
    pub size: u64,
    /// Kernels may have its value built in.
    pub is_constant: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kernel {
    pub name: String,
    pub arguments: Vec<Argument>,
    /// The size of the argument block.
    pub arguments_size: u32,
    /// As CL_KERNEL_ATTRIBUTES gives them.
    pub attributes: String,
    pub required_group_size: Option<[u32; 3]>,
    pub required_sub_group_size: Option<u32>,
    /// Bytes of `local` variables, without `local` arguments.
    pub local_size: u64,
    /// Bytes of private variables along the deepest chain of calls, before optimisation.
    pub private_size: u64,
    /// The global size must be a multiple of the group size: OpenCL C 1.x, or `-cl-uniform-work-group-size`.
    pub uniform_groups: bool,
    pub uses: Uses,
    /// It reaches inline assembly that no kernel before it does. To assemble such kernels is to check all of it.
    pub has_new_assembly: bool,
    pub options: CodeOptions,
}

/// What a kernel does, itself or in a function that it reaches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Uses {
    /// A barrier, a work-group function or an asynchronous copy.
    pub barriers: bool,
    /// A sub-group function or query.
    pub sub_groups: bool,
    /// One of OpenCL C's `intel_sub_group_shuffle` functions.
    pub intel_shuffles: bool,
    pub printf: bool,
    pub images: bool,
    /// A sampler in the source, and not an argument, that filters linearly.
    pub linear_samplers: bool,
    /// A program-scope variable outside the constant address space.
    pub globals: bool,
    pub doubles: bool,
    /// An atomic operation on 64 bits.
    pub long_atomics: bool,
    /// An integer of more than 64 bits.
    pub wide_integers: bool,
    /// A pointer that is made from an integer, or read from anywhere but a pointer variable of its own.
    pub indirect_pointers: bool,
    /// The result of an atomic operation, an atomic operation on floats, a volatile read of shared memory, or a clock.
    pub observes_order: bool,
    pub assembly: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Argument {
    pub kind: ArgumentKind,
    /// Its place in the argument block, naturally aligned.
    pub offset: u32,
    /// Its bytes in the argument block: 8 for all but a [`ArgumentKind::Value`].
    pub size: u32,
    /// It is one integer, and so may be among a variant's constants.
    pub is_integer: bool,
    /// Empty where the program does not say, as is `type_name`.
    pub name: String,
    pub type_name: String,
    /// The same with typedefs resolved.
    pub base_type_name: String,
    pub qualifiers: Qualifiers,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ArgumentKind {
    /// A device address.
    Global,
    /// A device address.
    Constant,
    /// An offset into the group's local memory, a multiple of 128.
    Local,
    /// The device address of the image's descriptor.
    Image(ImageType, Access),
    /// The sampler's CLK_* bits.
    Sampler,
    /// A scalar, a vector or a struct.
    Value,
}

impl ArgumentKind {
    /// Whether it takes a buffer, or an address in the device's memory.
    #[inline]
    pub fn is_device_pointer(self) -> bool {
        matches!(self, Self::Global | Self::Constant)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ImageType {
    Image1d,
    Image1dArray,
    Image1dBuffer,
    Image2d,
    Image2dArray,
    Image3d,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    ReadOnly,
    WriteOnly,
    ReadWrite,
}

/// As OpenCL C spells it, and so is the next.
impl fmt::Display for ImageType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Image1d => "image1d_t",
            Self::Image1dArray => "image1d_array_t",
            Self::Image1dBuffer => "image1d_buffer_t",
            Self::Image2d => "image2d_t",
            Self::Image2dArray => "image2d_array_t",
            Self::Image3d => "image3d_t",
        })
    }
}

impl fmt::Display for Access {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::ReadOnly => "read_only",
            Self::WriteOnly => "write_only",
            Self::ReadWrite => "read_write",
        })
    }
}

/// As CL_KERNEL_ARG_TYPE_QUALIFIER gives them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Qualifiers {
    pub is_const: bool,
    pub is_restrict: bool,
    pub is_volatile: bool,
}

impl Kernel {
    /// The size of its sub-groups, on a device that usually has those of `usual`. A kernel that shuffles with Intel's
    /// functions and requires no size counts on 8, the least on Intel's GPUs.
    pub fn sub_group_size(&self, usual: u32) -> u32 {
        self.required_sub_group_size.unwrap_or(if self.uses.intel_shuffles { usual.min(8) } else { usual })
    }

    /// The same on NVIDIA's GPUs. A program that has made its groups' rows of whole warps counts on warps.
    pub fn sub_group_size_in(&self, warp: u32) -> u32 {
        match self.required_group_size {
            Some([row, ..]) if row.is_multiple_of(warp) => self.required_sub_group_size.unwrap_or(warp),
            _ => self.sub_group_size(warp),
        }
    }
}

impl Description {
    /// Finds a kernel by name, the hidden ones included.
    pub fn kernel(&self, name: &str) -> Option<&Kernel> {
        let hidden = self.globals.iter().flat_map(|globals| globals.destructor.iter().chain([&globals.initializer]));
        self.kernels.iter().chain(hidden).find(|kernel| kernel.name == name)
    }
}
