//! One OpenCL command, as the steps that a stream runs for it and what it needs around them.

use std::any::Any;
use std::sync::Arc;

use opencl_sys::cl_command_type;
use smallvec::SmallVec;
use weft_device::Command;

use crate::residency::Use;

pub(crate) type Steps = SmallVec<[Command; 1]>;
pub(crate) type Uses = Vec<Use>;

/// What a scheduler is given.
pub(crate) struct Job {
    pub command_type: cl_command_type,
    /// For the stream. There may be none.
    pub steps: Steps,
    /// Only of buffers that can live in more than one place.
    pub uses: Uses,
    pub order: Order,
    pub cleanup: Cleanup,
}

/// What a command demands beyond its wait list. In an in-order queue, each demands both.
#[derive(Clone, Copy, Default)]
pub(crate) struct Order {
    pub after_all: bool,
    pub before_all: bool,
}

/// What a command's event holds until the command ends.
#[derive(Default)]
pub(crate) struct Cleanup {
    /// Whatever owns the memory that the command names.
    pub retained: SmallVec<[Arc<dyn Any + Send + Sync>; 4]>,
    /// Runs on the host if the command succeeds.
    pub epilogue: Option<Box<dyn FnOnce() + Send>>,
}

impl Cleanup {
    pub fn conclude(self, succeeded: bool) {
        if let Some(epilogue) = self.epilogue.filter(|_| succeeded) {
            epilogue();
        }
    }
}

impl Job {
    #[inline]
    pub fn new(command_type: cl_command_type) -> Self {
        let steps = Steps::new();
        let uses = Uses::new();
        Self { command_type, steps, uses, order: Order::default(), cleanup: Cleanup::default() }
    }
}
