//! The CPU back end. docs/cpu.md describes how it schedules work and chooses code.
//!
//! The [`scheduler`] hands a stream's commands to whichever thread is free, the waiting one first. There the
//! [`executor`] cuts a [`launch`] or a [`transfer`] into [`cells`], which the scheduler shares among threads. A
//! [`kernel`] keeps one [`plan`] for each kind of launch, with its [`quick`] code and its tuned versions. Checked
//! code calls back into [`check`].

mod call;
mod cells;
mod check;
mod code;
mod debugger;
mod device;
mod executor;
mod kernel;
mod launch;
mod parts;
mod plan;
mod profilers;
mod quick;
mod recording;
mod scheduler;
mod transfer;
mod workspace;

use std::sync::Arc;

/// The one device that stands for all the cores that this process may use.
pub fn devices() -> Vec<Arc<dyn weft_device::Device>> {
    vec![Arc::new(device::Cpu::new())]
}

/// Native kernels run on this back end's threads, and expect what the main thread usually has.
const THREAD_STACK: usize = 8 << 20;
