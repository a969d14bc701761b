//! How the CUDA back end launches what the compiler makes for it.
//!
//! A kernel takes its arguments one by one, and then [`Hidden`]. A `local` argument is an offset into dynamic shared
//! memory, counted from the end of [`Ptx::dynamic_local_size`].

use serde::{Deserialize, Serialize};

use crate::Multiple;

/// Begins the text of a program's inline PTX, in the portable IR too. The rest of that line is its place in the source.
pub const PTX_MARK: &str = "// PTX at ";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ptx {
    pub text: String,
    /// The kernel's name in the text.
    pub entry: String,
    /// Bytes of dynamic shared memory that the `local` variables take, where the static kind will not do.
    pub dynamic_local_size: u32,
    /// A block runs this many consecutive groups along x, one work-item of each in a thread.
    pub groups_per_block: u32,
    /// It may be started before the launch ahead of it has ended, and itself waits for that.
    pub may_start_early: bool,
    /// Unless all of these hold, the launch may reach vectors that are not aligned, and needs other code.
    pub aligned_if: Vec<Multiple>,
}

/// The last parameter. Code for a [`crate::Variant::regular`] launch reads only the fields up to `globals`. Other
/// code can run any box of equal groups out of a launch.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Hidden {
    pub dimensions: u64,
    pub printf: u64,
    pub globals: u64,
    pub global_offset: [u64; 3],
    pub global_size: [u64; 3],
    pub enqueued_local_size: [u64; 3],
    pub group_count: [u64; 3],
    /// The id of the group that the first block runs.
    pub first_group: [u64; 3],
}
