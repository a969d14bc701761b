//! One OpenCL command, as the steps that a stream runs for it and what it needs around them.

use std::any::Any;
use std::sync::Arc;

use opencl_sys::cl_command_type;
use smallvec::SmallVec;
use weft_device::Command;

use crate::Result;
use crate::residency::Use;

pub(crate) type Steps = SmallVec<[Command; 1]>;
pub(crate) type Uses = Vec<Use>;

/// Gives the steps that depend on what the earlier ones have left. It is called once those have succeeded.
pub(crate) type Sequel = Box<dyn FnOnce() -> Result<Steps> + Send>;

/// What a scheduler is given.
pub(crate) struct Job {
    pub command_type: cl_command_type,
    /// For the stream. There may be none.
    pub steps: Steps,
    pub sequel: Option<Sequel>,
    /// Only of buffers whose bytes may have to be fetched or cleared first.
    pub uses: Uses,
    /// It needs the queue's printf buffer to itself.
    pub prints: bool,
    pub order: Order,
    pub cleanup: Cleanup,
}

/// What a command demands beyond its wait list.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    /// It comes after every earlier command and before every later one.
    InOrder,
    OutOfOrder {
        after_all: bool,
        before_all: bool,
    },
}

impl Order {
    pub const ANY: Self = Self::OutOfOrder { after_all: false, before_all: false };

    pub fn is_after_all(self) -> bool {
        matches!(self, Self::InOrder | Self::OutOfOrder { after_all: true, .. })
    }

    pub fn is_before_all(self) -> bool {
        matches!(self, Self::InOrder | Self::OutOfOrder { before_all: true, .. })
    }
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
        Self {
            command_type,
            steps: Steps::new(),
            sequel: None,
            uses: Uses::new(),
            prints: false,
            order: Order::ANY,
            cleanup: Cleanup::default(),
        }
    }
}
