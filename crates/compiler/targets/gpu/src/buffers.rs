//! What a kernel may assume of its buffers.
//!
//! ```text
//! kernel k(int *out, int *in), launched with two buffers    =>    kernel k(aligned int *out, aligned const int *restrict in)
//! ```

use weft_llvm::{Value, space};
use weft_optimizations::Optimization;
use weft_prepare::makes_pointer;

use crate::GpuKernel;

/// Of a buffer, and of a `local` argument.
pub const ALIGNMENT: u32 = 128;

/// Whether it points into global or constant memory.
pub fn is_in_buffer(address: Value) -> bool {
    matches!(address.type_of().space(), Some(space::GLOBAL | space::CONSTANT))
}

/// Lets loads be wide, and those from a buffer that is never written pass stores and use a read-only cache.
///
/// The alignment holds because each argument starts a buffer. That cache does not see the launch's own stores, so
/// nothing else may reach the buffer: no other argument, as [`weft_abi::Variant::separate_buffers`] says, and no pointer
/// from memory or from an integer. LLVM calls no argument `readonly` that has an atomic or volatile access.
pub fn mark_separate(GpuKernel { module, function, description, variant }: GpuKernel) -> Result<(), String> {
    if !variant.separate_buffers {
        return Ok(());
    }
    let has_stray_pointers = module.instructions().any(makes_pointer);
    module.run_passes("cgscc(function-attrs)", None)?;
    for (argument, at) in description.arguments.iter().zip(0..) {
        if argument.kind.is_device_pointer() {
            if Optimization::AlignedBuffers.fires() {
                function.put_attribute(Some(at), "align", ALIGNMENT.into());
            }
            let is_only_read = !has_stray_pointers && function.parameter_attribute(at, "readonly").is_some();
            if is_only_read && Optimization::ReadOnlyCache.fires() {
                function.put_attribute(Some(at), "noalias", 0);
            }
        }
    }
    Ok(())
}
