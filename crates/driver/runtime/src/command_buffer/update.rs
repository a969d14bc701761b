//! Changes to the launches of a command buffer that has been finalized.

use std::collections::btree_map::{BTreeMap, Entry};
use std::mem;
use std::sync::{Arc, Weak};

use opencl_sys::{self as cl, cl_int};

use super::CommandBuffer;
use super::recorded::Recorded;
use crate::{Context, Header, Kernel, NdRange, Object, Queue, Result, ensure, error, headroom};

/// The handle of a recorded launch.
#[repr(C)]
pub struct MutableCommand {
    header: Header,
    buffer: Weak<CommandBuffer>,
    /// Among the buffer's commands.
    index: usize,
    pub queue: Arc<Queue>,
    /// The application's, whose later arguments the launch does not have.
    pub kernel: Arc<Kernel>,
    /// As the application gave them.
    pub property_list: Vec<u64>,
    /// Those that an update may change.
    fields: u64,
}

/// What a recorded launch runs.
pub struct Dispatch {
    /// A copy of the application's, with the launch's own arguments.
    pub kernel: Arc<Kernel>,
    pub range: NdRange,
}

/// Changes that take effect together, or not at all.
pub struct Update<'a> {
    buffer: &'a CommandBuffer,
    /// By the command's index.
    drafts: BTreeMap<usize, Draft>,
}

struct Draft {
    dispatch: Dispatch,
    old_range: NdRange,
}

// SAFETY: it is `repr(C)`, its header comes first, and it is only given out in an `Arc`.
unsafe impl Object for MutableCommand {
    const NAME: &'static str = "mutable command";
    const INVALID: cl_int = cl::CL_INVALID_MUTABLE_COMMAND_KHR;

    fn context(&self) -> Option<&Context> {
        Some(&self.queue.context)
    }
}

impl MutableCommand {
    pub(super) fn new(
        buffer: &Arc<CommandBuffer>,
        index: usize,
        kernel: &Arc<Kernel>,
        property_list: Vec<u64>,
        fields: u64,
    ) -> Arc<Self> {
        Arc::new(Self {
            header: Header::new::<Self>(),
            buffer: Arc::downgrade(buffer),
            index,
            queue: buffer.queue.clone(),
            kernel: kernel.clone(),
            property_list,
            fields,
        })
    }

    pub fn buffer(&self) -> Result<Arc<CommandBuffer>> {
        self.buffer.upgrade().ok_or_else(|| error!(CL_INVALID_MUTABLE_COMMAND_KHR, "its buffer has been released"))
    }

    /// As of the last update.
    pub fn range(&self) -> Result<NdRange> {
        Ok(self.buffer()?.dispatch_at(self.index).range)
    }
}

impl Update<'_> {
    /// The launch with the changes so far, for a caller that will change these `cl_mutable_dispatch_fields_khr`.
    pub fn dispatch(&mut self, command: &MutableCommand, fields: u64) -> Result<&mut Dispatch> {
        let is_ours = std::ptr::eq(command.buffer.as_ptr(), self.buffer);
        ensure!(is_ours, CL_INVALID_MUTABLE_COMMAND_KHR, "the command is in another command buffer");
        let fixed = fields & !command.fields;
        ensure!(fixed == 0, CL_INVALID_OPERATION, "the fields {fixed:#x} were not recorded as updatable");
        let draft = match self.drafts.entry(command.index) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(vacant) => {
                headroom::check_for_new_work()?;
                let Dispatch { kernel, range } = self.buffer.dispatch_at(command.index);
                vacant.insert(Draft { dispatch: Dispatch { kernel: kernel.duplicate()?, range }, old_range: range })
            }
        };
        Ok(&mut draft.dispatch)
    }
}

impl Draft {
    fn into_recorded(self, queue: &Queue) -> Result<Arc<Recorded>> {
        let is_uniform = |range| queue.check_range(&self.dispatch.kernel, range).map(|grid| grid.is_uniform());
        ensure!(
            is_uniform(&self.dispatch.range)? == is_uniform(&self.old_range)?,
            CL_INVALID_OPERATION,
            "the update changes whether the group size divides the global size"
        );
        // SAFETY: whoever recorded the launch vouches for its updates.
        unsafe { Recorded::of_launch(queue, self.dispatch, true) }.map(Arc::new)
    }
}

impl CommandBuffer {
    fn dispatch_at(&self, index: usize) -> Dispatch {
        let state = self.state.lock();
        let Dispatch { kernel, range } = state.commands[index].dispatch().expect("only a launch has a handle");
        Dispatch { kernel: kernel.clone(), range: *range }
    }

    /// What has been enqueued stays as it was.
    pub fn update(&self, change: impl FnOnce(&mut Update<'_>) -> Result<()>) -> Result<()> {
        self.state.lock().check_finalized()?;
        ensure!(self.is_mutable, CL_INVALID_OPERATION, "the command buffer lacks CL_COMMAND_BUFFER_MUTABLE_KHR");
        // What is replaced may hold the last reference to an object with a destructor callback, so it outlives the locks.
        let mut commands = Vec::new();
        let _old_script;
        let _updating = self.updating.lock();
        let mut update = Update { buffer: self, drafts: BTreeMap::new() };
        change(&mut update)?;
        for (index, draft) in update.drafts {
            commands.push((index, draft.into_recorded(&self.queue)?));
        }

        let mut state = self.state.lock();
        _old_script = state.script.take();
        for (index, command) in &mut commands {
            state.incomplete += usize::from(!command.is_complete());
            mem::swap(command, &mut state.commands[*index]);
            state.incomplete -= usize::from(!command.is_complete());
        }
        Ok(())
    }
}
