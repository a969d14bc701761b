//! How the CPU device calls a compiled kernel.

use serde::{Deserialize, Serialize};

/// The alignment of the argument block, the scratch memory and the local memory: that of the widest OpenCL type.
pub const ALIGNMENT: usize = 128;

/// Gives a function or its type the calling convention of kernels, which is ELF's on Windows too.
#[macro_export]
macro_rules! in_kernel_convention {
    ($(#[$note:meta])* pub type $name:ident = unsafe fn $parameters:tt;) => {
        $(#[$note])*
        #[cfg(target_arch = "x86_64")]
        pub type $name = unsafe extern "sysv64" fn $parameters;
        $(#[$note])*
        #[cfg(not(target_arch = "x86_64"))]
        pub type $name = unsafe extern "C" fn $parameters;
    };
    ($(#[$note:meta])* unsafe fn $($rest:tt)*) => {
        $(#[$note])*
        #[cfg(target_arch = "x86_64")]
        unsafe extern "sysv64" fn $($rest)*
        $(#[$note])*
        #[cfg(not(target_arch = "x86_64"))]
        unsafe extern "C" fn $($rest)*
    };
}

in_kernel_convention! {
    /// A kernel's machine code. It runs all the work in `range`.
    ///
    /// `arguments` holds each argument at the offset that the kernel's description gives; a `local` pointer is a 64-bit
    /// offset into `local`. `scratch` and `local` belong to the calling thread. Private variables and the kernel's own
    /// `local` variables are on the stack.
    pub type Entry = unsafe fn(
        arguments: *const u8,
        launch: *const Launch,
        range: *const Range,
        scratch: *mut u8,
        local: *mut u8,
    );
}

/// The name of the [`Entry`] in [`Image::of_bitcode`].
pub const ENTRY_IN_BITCODE: &str = "weft_entry";

/// What the work-item functions answer from. Unused dimensions have size 1 and offset 0.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Launch {
    pub dimensions: u64,
    pub global_offset: [u64; 3],
    pub global_size: [u64; 3],
    /// The size of the groups in the range, which is less than the enqueued size at a non-uniform edge.
    pub local_size: [u64; 3],
    pub enqueued_local_size: [u64; 3],
    pub group_count: [u64; 3],
    /// The address of the printf buffer.
    pub printf: u64,
    /// The address of the program-scope variables.
    pub globals: u64,
    /// In checked code, the address of the thread's [`crate::check::Header`].
    pub checker: u64,
}

/// A box of work that is never empty, counted from 0 in the [`Geometry`]'s unit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Range {
    pub start: [u64; 3],
    pub end: [u64; 3],
}

/// How compiled code covers a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Geometry {
    /// The kernel cannot tell one group from another, so a range counts work-items, without the global offset.
    Items {
        /// The work-items that run together, in x and y: powers of two. Ranges are best cut at multiples of it.
        tile: [u32; 2],
        /// A range must start and end at multiples of the tile. [`crate::Effort::Quick`] code never asks for this.
        whole_tiles: bool,
    },
    /// A range counts groups.
    Groups {
        /// The work-items of a row that run together as one step.
        row_step: u32,
        /// The steps in a group, where the code fixes its size.
        steps: Option<u32>,
        /// Bytes that one step keeps across barriers.
        step_scratch: u64,
    },
}

impl Geometry {
    /// Bytes of scratch memory that a thread needs for groups of this size, or `None` on overflow.
    pub fn scratch_size(&self, group: [u64; 3]) -> Option<u64> {
        match *self {
            Self::Items { .. } => Some(0),
            Self::Groups { row_step, steps, step_scratch } => {
                let by_rows = group[0].div_ceil(row_step.into()) * group[1] * group[2];
                step_scratch.checked_mul(steps.map_or(by_rows, u64::from))
            }
        }
    }
}

/// A kernel's machine code as a flat, position-independent image. It is also an ELF file, for gdb and perf.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    /// Code and constants, to be placed at the start of a page, then made executable and read-only.
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
    /// The bytes of code and constants. The rest describes them.
    pub code_size: u64,
    /// The files that its line tables name, of which there must be copies.
    pub sources: Vec<SourceFile>,
    /// Offsets of the 64-bit words to which the image's address must be added.
    pub relocations: Vec<u64>,
    /// The offset of the [`Entry`].
    pub entry: u64,
    /// A bound on the bytes of stack that a call uses.
    pub stack_size: u64,
    pub geometry: Geometry,
    /// A work-item may wait for another, and so perhaps for another group.
    pub waits: bool,
    /// How many other layouts the cost model cannot tell from this one, the likeliest first. Each gives the same bits.
    /// It is read only where [`crate::Variant::rival`] is 0.
    pub rivals: u8,
    /// Of checked code.
    pub instrumentation: Option<crate::check::Instrumentation>,
}

impl Image {
    /// Fills `place`, which is as long as the image, with what is to run at `address`.
    pub fn copy_to(&self, place: &mut [u8], address: u64) -> std::io::Result<()> {
        place.copy_from_slice(&self.bytes);
        for &offset in &self.relocations {
            let word = place.get_mut(offset as usize..).and_then(<[u8]>::first_chunk_mut);
            let word = word.ok_or(std::io::ErrorKind::InvalidData)?;
            *word = u64::from_le_bytes(*word).wrapping_add(address).to_le_bytes();
        }
        Ok(())
    }

    /// LLVM's bitcode in place of machine code, for a device that has a compiler of its own.
    pub fn of_bitcode(bytes: Vec<u8>, geometry: Geometry, waits: bool) -> Self {
        Self {
            code_size: bytes.len() as u64,
            bytes,
            sources: Vec::new(),
            relocations: Vec::new(),
            entry: 0,
            stack_size: 0,
            geometry,
            waits,
            instrumentation: None,
            rivals: 0,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceFile {
    /// Without a folder.
    pub name: String,
    pub text: String,
}
