//! Command buffers: commands that are recorded once and enqueued many times.
//!
//! A command is checked and described when it is [`recorded`], by the builder that describes an enqueued one. The first
//! enqueue joins the descriptions into a [`script`], which later ones use again, until an [`update`] replaces a launch.
//! Commands run in the order of their recording, which meets every sync point, since those only name earlier commands.

mod chain;
mod recorded;
mod script;
mod update;

use std::sync::Arc;

use opencl_sys::{self as cl, cl_command_buffer_state_khr, cl_command_type, cl_int};
use weft_device::Recording;
use weft_os::sync::Mutex;

use self::recorded::Recorded;
use self::script::Script;
pub use self::update::{Dispatch, MutableCommand, Update};
use crate::{
    CommandBuilder, Context, Enqueue, Event, Header, Kernel, NdRange, Object, Queue, Result, ensure, error, fail,
    headroom,
};

/// CL_COMMAND_BUFFER_MUTABLE_DISPATCH_ASSERTS_KHR, which opencl-sys 0.6 gives another value.
const MUTABLE_DISPATCH_ASSERTS: u64 = 0x12B7;

#[repr(C)]
pub struct CommandBuffer {
    header: Header,
    pub queue: Arc<Queue>,
    /// As the application gave them.
    pub property_list: Vec<u64>,
    is_mutable: bool,
    /// The application has promised that no update adds groups to a launch.
    has_bounded_groups: bool,
    state: Mutex<State>,
    /// Held for the whole of an update, which may wait for the compiler.
    updating: Mutex<()>,
}

#[derive(Default)]
struct State {
    /// A command's sync point is its index plus one.
    commands: Vec<Arc<Recorded>>,
    /// They live as long as the command buffer.
    handles: Vec<Arc<MutableCommand>>,
    is_finalized: bool,
    /// The launches that lack some arguments.
    incomplete: usize,
    script: Option<Arc<Script>>,
    /// What the device made of each part of the last script.
    recordings: Vec<Option<Recording>>,
}

// SAFETY: it is `repr(C)`, its header comes first, and it is only given out in an `Arc`.
unsafe impl Object for CommandBuffer {
    const NAME: &'static str = "command buffer";
    const INVALID: cl_int = cl::CL_INVALID_COMMAND_BUFFER_KHR;

    fn context(&self) -> Option<&Context> {
        Some(&self.queue.context)
    }
}

/// Whether some `cl_mutable_dispatch_asserts_khr` promise that no update adds groups.
fn bounds_groups(asserts: u64) -> Result<bool> {
    let known = cl::CL_MUTABLE_DISPATCH_ASSERT_NO_ADDITIONAL_WORK_GROUPS_KHR;
    ensure!(asserts & !known == 0, CL_INVALID_VALUE, "{asserts:#x} has bits that assert nothing");
    Ok(asserts != 0)
}

impl State {
    fn check_recording(&self) -> Result<()> {
        ensure!(!self.is_finalized, CL_INVALID_OPERATION, "the command buffer has been finalized");
        Ok(())
    }

    fn check_finalized(&self) -> Result<()> {
        ensure!(self.is_finalized, CL_INVALID_OPERATION, "the command buffer has not been finalized");
        Ok(())
    }

    /// Returns the command's sync point. The caller keeps a reference, so that a refusal drops nothing under the lock.
    fn push(&mut self, command: &Arc<Recorded>) -> Result<u32> {
        self.check_recording()?;
        let count = self.commands.len() + 1;
        let too_many = |_| error!(CL_OUT_OF_RESOURCES, "a command buffer cannot have {count} commands");
        let sync_point = count.try_into().map_err(too_many)?;
        if count > self.commands.capacity() {
            headroom::check_for_copy(2 * size_of_val(&self.commands[..]))?;
        }
        self.incomplete += usize::from(!command.is_complete());
        self.commands.push(command.clone());
        Ok(sync_point)
    }
}

impl CommandBuffer {
    /// What an update may change of a launch, on every device.
    pub const MUTABLE_FIELDS: u64 = cl::CL_MUTABLE_DISPATCH_GLOBAL_OFFSET_KHR
        | cl::CL_MUTABLE_DISPATCH_GLOBAL_SIZE_KHR
        | cl::CL_MUTABLE_DISPATCH_LOCAL_SIZE_KHR
        | cl::CL_MUTABLE_DISPATCH_ARGUMENTS_KHR
        | cl::CL_MUTABLE_DISPATCH_EXEC_INFO_KHR;

    pub fn new(queue: &Arc<Queue>, property_list: Vec<u64>) -> Result<Arc<Self>> {
        let mut flags = 0;
        let mut has_bounded_groups = false;
        for &[name, value] in property_list.as_chunks().0 {
            match name {
                cl::CL_COMMAND_BUFFER_FLAGS_KHR => flags = value,
                MUTABLE_DISPATCH_ASSERTS => has_bounded_groups = bounds_groups(value)?,
                _ => fail!(CL_INVALID_VALUE, "{name:#x} is no property of a command buffer"),
            }
        }
        // An enqueue keeps the script as it stood, so simultaneous use needs nothing more.
        let known = cl::CL_COMMAND_BUFFER_MUTABLE_KHR | cl::CL_COMMAND_BUFFER_SIMULTANEOUS_USE_KHR;
        ensure!(flags & !known == 0, CL_INVALID_VALUE, "{flags:#x} has bits that are no flags of a command buffer");
        Ok(Arc::new(Self {
            header: Header::new::<Self>(),
            queue: queue.clone(),
            property_list,
            is_mutable: flags & cl::CL_COMMAND_BUFFER_MUTABLE_KHR != 0,
            has_bounded_groups,
            state: Mutex::default(),
            updating: Mutex::default(),
        }))
    }

    pub fn state(&self) -> cl_command_buffer_state_khr {
        match *self.state.lock() {
            State { is_finalized: false, .. } => cl::CL_COMMAND_BUFFER_STATE_RECORDING_KHR,
            State { incomplete: 0, .. } => cl::CL_COMMAND_BUFFER_STATE_EXECUTABLE_KHR,
            State { .. } => cl::CL_COMMAND_BUFFER_STATE_FINALIZED_KHR,
        }
    }

    /// Checks that a command which waits for these sync points may be recorded.
    pub fn admit(&self, sync_points: &[u32]) -> Result<()> {
        headroom::check_for_new_work()?;
        let state = self.state.lock();
        state.check_recording()?;
        match sync_points.iter().find(|&&point| !(1..=state.commands.len()).contains(&(point as usize))) {
            Some(point) => fail!(CL_INVALID_SYNC_POINT_WAIT_LIST_KHR, "no recorded command has the sync point {point}"),
            None => Ok(()),
        }
    }

    /// Records a copy, a fill or a barrier, and returns its sync point. `function` is the call that asks for it.
    /// `describe` may be called again at each enqueue.
    pub fn record(
        &self,
        function: &'static str,
        command_type: cl_command_type,
        describe: impl Fn(&mut CommandBuilder<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Result<u32> {
        let command = Arc::new(Recorded::new(&self.queue, function, command_type, Box::new(describe))?);
        self.state.lock().push(&command)
    }

    /// Records a launch with the arguments that the kernel has now. Returns its sync point and its handle.
    ///
    /// # Safety
    /// As for [`CommandBuilder::launch`], at each enqueue and after any update.
    pub unsafe fn record_launch(
        self: &Arc<Self>,
        property_list: Vec<u64>,
        kernel: &Arc<Kernel>,
        range: NdRange,
    ) -> Result<(u32, Arc<MutableCommand>)> {
        let mut fields = Self::MUTABLE_FIELDS;
        let mut has_bounded_groups = self.has_bounded_groups;
        for &[name, value] in property_list.as_chunks().0 {
            match name {
                cl::CL_MUTABLE_DISPATCH_UPDATABLE_FIELDS_KHR => fields = value,
                cl::CL_MUTABLE_DISPATCH_ASSERTS_KHR => has_bounded_groups |= bounds_groups(value)?,
                _ => fail!(CL_INVALID_VALUE, "{name:#x} is no property of a recorded launch"),
            }
        }
        ensure!(fields & !Self::MUTABLE_FIELDS == 0, CL_INVALID_VALUE, "{fields:#x} has bits that name no field");
        let can_count_groups = !has_bounded_groups || range.local.is_some();
        ensure!(can_count_groups, CL_INVALID_VALUE, "a launch that promises no more groups must name their size");

        let may_lack_arguments = self.is_mutable && fields & cl::CL_MUTABLE_DISPATCH_ARGUMENTS_KHR != 0;
        let dispatch = Dispatch { kernel: kernel.duplicate()?, range };
        // SAFETY: the caller's promise.
        let command = Arc::new(unsafe { Recorded::of_launch(&self.queue, dispatch, may_lack_arguments) }?);
        let mut state = self.state.lock();
        let sync_point = state.push(&command)?;
        let handle = MutableCommand::new(self, state.commands.len() - 1, kernel, property_list, fields);
        state.handles.push(handle.clone());
        Ok((sync_point, handle))
    }

    pub fn finalize(&self) -> Result<()> {
        let mut state = self.state.lock();
        state.check_recording()?;
        state.is_finalized = true;
        Ok(())
    }

    /// The queue may be another than the one that it was made for.
    pub fn enqueue(&self, queue: &Arc<Queue>, waits: &[Arc<Event>], wants_event: bool) -> Result<Arc<Event>> {
        let script = self.script()?;
        self.queue.context.check_owns(&**queue)?;
        let recorded_for = &self.queue.device;
        let is_same_device = Arc::ptr_eq(&queue.device, recorded_for);
        ensure!(is_same_device, CL_INVALID_DEVICE, "the commands were recorded for {}", recorded_for.name());
        let command_type = cl::CL_COMMAND_COMMAND_BUFFER_KHR;
        script.enqueue(queue, Enqueue { command_type, waits, wants_event, blocking: false })
    }

    fn script(&self) -> Result<Arc<Script>> {
        let mut state = self.state.lock();
        if let Some(script) = &state.script {
            return Ok(script.clone());
        }
        state.check_finalized()?;
        let count = state.incomplete;
        ensure!(count == 0, CL_INVALID_OPERATION, "{count} of the command buffer's launches lack some arguments");
        let script = Arc::new(Script::new(&self.queue.device, &state.commands, &state.recordings)?);
        state.recordings = script.recordings();
        Ok(state.script.insert(script).clone())
    }
}
