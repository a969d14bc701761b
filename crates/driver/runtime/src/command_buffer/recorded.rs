//! One recorded command. It never changes: an update makes another.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use opencl_sys::{self as cl, cl_command_type};
use smallvec::SmallVec;
use weft_device::{Command, Step};
use weft_journal::Work;

use super::Dispatch;
use crate::job::Uses;
use crate::svm::SvmUse;
use crate::{CommandBuilder, Enqueue, Memory, Queue, Result};

type Describe = Box<dyn Fn(&mut CommandBuilder<'_>) -> Result<()> + Send + Sync>;

pub(super) struct Recorded {
    /// The call that recorded it.
    pub function: &'static str,
    pub command_type: cl_command_type,
    action: Action,
    /// `None` for a launch that lacks some arguments.
    description: Option<Arc<Description>>,
    /// Those of a launch. Its description has none while it is empty, and an update may yet need them.
    _arguments: Vec<Arc<Memory>>,
}

enum Action {
    Launch(Dispatch),
    Other(Describe),
}

/// What a command came to when it was recorded. An enqueue keeps this and not the kernel: a program's end may wait for
/// the device, so it must not come with the report of a command.
pub(super) struct Description {
    /// `None` if they serve only once, as those of a launch that prints do.
    steps: Option<Vec<Step>>,
    pub uses: Uses,
    pub host_writes: Range<u64>,
    pub svm_use: SvmUse,
    /// Those that it copies or fills.
    bytes: u64,
    /// Whatever owns the memory that the steps name.
    _retained: SmallVec<[Arc<dyn Any + Send + Sync>; 4]>,
}

fn bytes_of(step: &Command) -> u64 {
    match step {
        Command::Transfer(transfer) => transfer.extent.iter().product(),
        Command::Fill(fill) => fill.extent.iter().product(),
        _ => 0,
    }
}

impl Recorded {
    pub fn new(
        queue: &Queue,
        function: &'static str,
        command_type: cl_command_type,
        describe: Describe,
    ) -> Result<Self> {
        let action = Action::Other(describe);
        Self { function, command_type, action, description: None, _arguments: Vec::new() }.described(queue)
    }

    /// # Safety
    /// As for [`CommandBuilder::launch`], whenever it is enqueued.
    pub unsafe fn of_launch(queue: &Queue, dispatch: Dispatch, may_lack_arguments: bool) -> Result<Self> {
        let is_deferred = may_lack_arguments && !dispatch.kernel.has_all_arguments();
        if is_deferred {
            queue.check_range(&dispatch.kernel, &dispatch.range)?;
        }
        let command = Self {
            function: "clCommandNDRangeKernelKHR",
            command_type: cl::CL_COMMAND_NDRANGE_KERNEL,
            _arguments: dispatch.kernel.memory_arguments(),
            action: Action::Launch(dispatch),
            description: None,
        };
        if is_deferred { Ok(command) } else { command.described(queue) }
    }

    fn described(self, queue: &Queue) -> Result<Self> {
        let request = Enqueue { command_type: self.command_type, waits: &[], wants_event: false, blocking: false };
        let mut builder = CommandBuilder::new(queue, request);
        builder.is_recording = true;
        self.describe(&mut builder)?;
        let CommandBuilder { job, host_writes, svm_use, .. } = builder;
        let bytes = job.steps.iter().map(bytes_of).sum();
        let is_repeatable = !job.prints && job.sequel.is_none() && job.cleanup.epilogue.is_none();
        let steps = job.steps.into_iter().map(Step::of).collect::<Option<_>>().filter(|_| is_repeatable);
        let description =
            Description { steps, uses: job.uses, host_writes, svm_use, bytes, _retained: job.cleanup.retained };
        Ok(Self { description: Some(Arc::new(description)), ..self })
    }

    /// Describes it anew, as if it were being enqueued.
    pub fn describe(&self, builder: &mut CommandBuilder<'_>) -> Result<()> {
        match &self.action {
            // SAFETY: whoever made `self` vouches for the launch.
            Action::Launch(Dispatch { kernel, range }) => unsafe { builder.launch(kernel, range) },
            Action::Other(describe) => describe(builder),
        }
    }

    pub fn is_complete(&self) -> bool {
        self.description.is_some()
    }

    /// Its steps and what they need, if those can be run again.
    pub fn repeatable(&self) -> Option<(&[Step], &Arc<Description>)> {
        let description = self.description.as_ref()?;
        Some((description.steps.as_ref()?, description))
    }

    pub fn dispatch(&self) -> Option<&Dispatch> {
        if let Action::Launch(dispatch) = &self.action { Some(dispatch) } else { None }
    }

    /// What `weft profile` shows of it. That is nothing for a barrier.
    pub fn work(&self) -> Option<Work<'_>> {
        let Some(Dispatch { kernel, range }) = self.dispatch() else {
            let bytes = self.description.as_ref()?.bytes;
            return (self.command_type != cl::CL_COMMAND_BARRIER).then_some(Work::Transfer { bytes });
        };
        let used = |sizes: [u64; 3]| {
            std::array::from_fn(|axis| if axis < range.dimensions as usize { sizes[axis] } else { 0 })
        };
        Some(Work::Launch {
            kernel: &kernel.description().name,
            program: Arc::as_ptr(kernel.program()) as u64,
            global: used(range.global),
            group: used(range.local.unwrap_or_default()),
        })
    }
}
