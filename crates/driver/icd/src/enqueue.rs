//! What all the clEnqueue calls have in common: a queue, a wait list and an event.

use std::sync::Arc;

use smallvec::SmallVec;
use weft_runtime::cl::{self, cl_bool, cl_command_type, cl_int, cl_uint};
use weft_runtime::{CommandBuilder, Enqueue, Event, Queue, Result};

use crate::entry::{Reported, code_of, run};
use crate::handle::{Handle, RawHandle, to_arcs};
use crate::pointer::{Address, InArray, Out};

/// The parameters that all the clEnqueue calls share.
#[derive(Clone, Copy)]
pub struct EnqueueCall {
    queue: Handle<Queue>,
    wait_count: cl_uint,
    waits: InArray<Handle<Event>>,
    event: Out<RawHandle<Event>>,
    blocking: bool,
}

impl EnqueueCall {
    /// # Safety
    /// Unless `waits` is null, it must point to `wait_count` handles.
    #[inline]
    pub unsafe fn new(
        queue: Handle<Queue>,
        wait_count: cl_uint,
        waits: InArray<Handle<Event>>,
        event: Out<RawHandle<Event>>,
    ) -> Self {
        Self { queue, wait_count, waits, event, blocking: false }
    }

    pub fn blocking(self, blocking: cl_bool) -> Self {
        Self { blocking: blocking != cl::CL_FALSE, ..self }
    }

    /// Enqueues the command that `build` describes, and returns the call's code.
    #[inline]
    pub fn enqueue(
        self,
        name: &str,
        command_type: cl_command_type,
        build: impl FnOnce(&mut CommandBuilder<'_>) -> Result<()>,
    ) -> cl_int {
        code_of(&self.run(name, command_type, build))
    }

    /// The same where the runtime may need several commands. `enqueue` gives the event of the last.
    pub fn delegate(
        self,
        name: &str,
        command_type: cl_command_type,
        enqueue: impl FnOnce(&Arc<Queue>, Enqueue<'_>) -> Result<Arc<Event>>,
    ) -> cl_int {
        code_of(&self.run_request(name, command_type, |queue, request| Ok((enqueue(queue, request)?, ()))))
    }

    /// The same for a map, where `build` gives the address that the call returns.
    pub fn map(
        self,
        name: &str,
        command_type: cl_command_type,
        code: Out<cl_int>,
        build: impl FnOnce(&mut CommandBuilder<'_>) -> Result<u64>,
    ) -> Address {
        let outcome = self.run(name, command_type, build);
        code.write(code_of(&outcome));
        outcome.map_or(Address::NULL, Address::new)
    }

    #[inline]
    fn run<T>(
        self,
        name: &str,
        command_type: cl_command_type,
        build: impl FnOnce(&mut CommandBuilder<'_>) -> Result<T>,
    ) -> Reported<T> {
        self.run_request(name, command_type, |queue, request| queue.enqueue(request, build))
    }

    #[inline]
    fn run_request<T>(
        self,
        name: &str,
        command_type: cl_command_type,
        enqueue: impl FnOnce(&Arc<Queue>, Enqueue<'_>) -> Result<(Arc<Event>, T)>,
    ) -> Reported<T> {
        run(name, self.queue, || {
            let queue = self.queue.get()?;
            // SAFETY: whoever made `self` vouches for the count.
            let waits = unsafe { wait_list(self.wait_count, self.waits) }?;
            let wants_event = !self.event.is_null();
            let request = Enqueue { command_type, waits: &waits, wants_event, blocking: self.blocking };
            let (event, answer) = enqueue(&queue, request)?;
            if wants_event {
                self.event.write(RawHandle::retained(event));
            }
            Ok(answer)
        })
    }
}

/// # Safety
/// Unless `waits` is null, it must point to `count` handles.
#[inline]
pub unsafe fn wait_list(count: cl_uint, waits: InArray<Handle<Event>>) -> Result<SmallVec<[Arc<Event>; 4]>> {
    // SAFETY: the caller's promise is the same.
    let events = match unsafe { waits.list(count, "the wait list") } {
        Ok([]) => Ok(SmallVec::new()),
        handles => handles.and_then(to_arcs),
    };
    events.map_err(|error| error.with_code(cl::CL_INVALID_EVENT_WAIT_LIST))
}

/// Defines a clEnqueue call. The queue goes before the parameters given, and the wait list and the event after them.
/// With `blocking`, the parameter of that name says whether the call waits. The body describes the command.
macro_rules! command {
    (
        $name:literal, $command_type:ident, $(blocking = $blocking:ident,)?
        fn $function:ident($($parameter:ident: $type:ty),* $(,)?) |$builder:ident| $body:expr
    ) => {
        pub unsafe extern "C" fn $function(
            queue: $crate::handle::Handle<weft_runtime::Queue>,
            $($parameter: $type,)*
            wait_count: weft_runtime::cl::cl_uint,
            waits: $crate::pointer::InArray<$crate::handle::Handle<weft_runtime::Event>>,
            event: $crate::pointer::Out<$crate::handle::RawHandle<weft_runtime::Event>>,
        ) -> weft_runtime::cl::cl_int {
            // SAFETY: the application passes `wait_count` events.
            let call = unsafe { $crate::enqueue::EnqueueCall::new(queue, wait_count, waits, event) };
            call$(.blocking($blocking))?.enqueue($name, weft_runtime::cl::$command_type, |$builder| $body)
        }
    };
}

pub(crate) use command;
