//! The largest group that a GPU can hold all at once, as a barrier needs.
//!
//! Drivers spill registers until a group fits. But an Adreno's core also has one stack for the branches of all its
//! sub-groups, which cannot be spilt, and Turnip ends the process when a group does not fit that.

use ash::vk;
use weft_abi::vulkan::Shader;

use crate::physical::Physical;

/// The branches that Turnip may add, for a reduction, a shuffle or a 64-bit division.
const ADDED_NESTING: u32 = 4;
/// Sub-groups start in pairs, and each uses no more of the stack than this.
const MAX_NESTING: u32 = 64;

/// A power of two unless it is the device's limit, as programs that halve a group assume.
pub fn max_group_size(physical: &Physical, shader: &Shader) -> u32 {
    let Some(nesting) = shader.nesting else {
        return physical.max_group_size();
    };
    // Earlier versions allow for less.
    let stack_size = if physical.properties.driver_version >= vk::make_api_version(0, 26, 2, 0) { 256 } else { 128 };
    let sub_groups = stack_size / (nesting + ADDED_NESTING).min(MAX_NESTING);
    let size = (1 << sub_groups.ilog2()) * physical.smallest_sub_group_size();
    size.min(physical.max_group_size())
}
