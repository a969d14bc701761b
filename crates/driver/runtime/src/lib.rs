//! OpenCL's objects and their rules, above the device trait.
//!
//! Everything is validated here, in the specification's order, so that a back end sees only sound commands. A command
//! goes from [`Queue::enqueue`] to a [`CommandBuilder`], which checks it and makes a job of it. The queue's scheduler
//! holds the job until it may run, has its buffers brought to the device, and submits it to a stream.
//!
//! Locks are taken in this order: a command buffer, a kernel's arguments, a queue's scheduler, a buffer's residency,
//! the scheduler of a memory domain, an event. No application callback runs under any of them.

mod builder;
mod callbacks;
pub mod check;
mod command_buffer;
mod commands;
mod compare;
mod context;
mod device;
mod domain;
mod error;
mod event;
mod executable;
mod format;
mod globals;
pub mod headroom;
mod host_writes;
mod image;
mod job;
mod kernel;
mod mailbox;
mod memory;
mod object;
mod platform;
mod printf;
mod program;
mod queue;
mod region;
mod residency;
mod sampler;
mod scheduler;
mod storage;
mod svm;
mod texture;

pub use builder::CommandBuilder;
pub use command_buffer::{CommandBuffer, Dispatch, MutableCommand, Update};
pub use commands::{Direction, NdRange, Rectangle, SvmFreeCallback};
pub use context::{Context, ErrorCallback};
pub use device::{Device, Partition, limits};
pub use error::{Error, Result};
pub use event::{Event, Profile};
pub use format::supported_formats;
pub use image::{Image, ImageRequest};
pub use kernel::{Kernel, Value};
pub use memory::Memory;
pub use object::{Destructors, Header, Object};
pub use opencl_sys as cl;
pub use platform::Platform;
pub use program::{Build, Origin, Program};
pub use queue::{Enqueue, Queue};
pub use sampler::{Sampler, SamplerModes};
pub use svm::{SvmAllocation, SvmCapabilities, SvmRequest, SvmType};
