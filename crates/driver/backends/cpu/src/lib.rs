//! The CPU back end. docs/cpu.md describes how it schedules work and chooses code.
//!
//! A [`stream`] hands its commands to whichever thread is free, the waiting one first. That thread cuts a large
//! [`launch`] or [`transfer`] into [`cells`], and the [`pool`]'s workers [`share`] them with it. A [`kernel`] keeps one
//! [`plan`] for each kind of launch, and a plan moves to tuned code as the [`tiers`] decide.

mod call;
mod cells;
mod code;
mod device;
mod kernel;
mod launch;
mod plan;
mod pool;
mod quick;
mod share;
mod stream;
mod tiers;
mod transfer;
mod tuner;
mod workspace;

use std::sync::Arc;

/// The one device that stands for all the cores that this process may use.
pub fn devices() -> Vec<Arc<dyn weft_device::Device>> {
    vec![Arc::new(device::Cpu::new())]
}

/// Native kernels run on this back end's threads, and expect what the main thread usually has.
const THREAD_STACK: usize = 8 << 20;
