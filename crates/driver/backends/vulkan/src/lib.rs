//! The Vulkan back end: any GPU with Vulkan 1.0 and a compute queue.
//!
//! Calls into Vulkan are sound for three reasons throughout. The instance and the logical devices are never destroyed.
//! Every other object has one owner, which a batch holds for as long as the GPU may use the object. And whatever Vulkan
//! wants externally synchronised is behind a lock or a `&mut`.

mod arena;
mod batch;
mod bindings;
mod capabilities;
mod code;
mod cost;
mod device;
mod discovery;
mod dispatch;
mod executor;
mod gpu;
mod instance;
mod kernel;
mod memory;
mod occupancy;
mod physical;
mod pipeline;
mod plan;
mod poll;
mod probe;
mod program;
mod promoted;
mod recording;
mod shader_fma;
mod slices;
mod stream;
mod transfer;

pub use discovery::devices;
