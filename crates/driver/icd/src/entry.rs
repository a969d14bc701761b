//! What every entry point does around its body: catches a panic, reports an error, and returns it in the call's way.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use smallvec::SmallVec;
use weft_runtime::cl::{self, cl_command_type, cl_int, cl_uint};
use weft_runtime::{Enqueue, Error, Event, Object, Queue, Result, Work, ensure, error, fork};

use crate::handle::{Handle, share_all};
use crate::pointer::{In, Out};

/// Runs the body of the call `name`. An error's reason goes to the log, and to the callback of `subject`'s context.
#[inline]
pub fn attempt<S: Object, T>(
    name: &str,
    subject: Handle<S>,
    body: impl FnOnce() -> Result<T>,
) -> std::result::Result<T, cl_int> {
    let outcome = catch_unwind(AssertUnwindSafe(body));
    let outcome = outcome.unwrap_or_else(|_| Err(error!(CL_OUT_OF_RESOURCES, "Weft met a fault of its own")));
    outcome.map_err(|error| report(name, subject, &error))
}

#[cold]
pub fn report<S: Object>(name: &str, subject: Handle<S>, error: &Error) -> cl_int {
    let sentence = format!("{name}: {error}");
    tracing::error!("{sentence}");
    if let Some(subject) = subject.peek().filter(|_| !fork::happened())
        && let Some(context) = subject.context()
    {
        context.notify(&sentence);
    }
    error.code()
}

/// A call that returns its code.
#[inline]
pub fn call<S: Object>(name: &str, subject: Handle<S>, body: impl FnOnce() -> Result<()>) -> cl_int {
    attempt(name, subject, body).err().unwrap_or(cl::CL_SUCCESS)
}

/// A call that returns a new object.
pub fn create<S: Object, T: Object>(
    name: &str,
    subject: Handle<S>,
    code: Out<cl_int>,
    body: impl FnOnce() -> Result<Arc<T>>,
) -> Handle<T> {
    let outcome = attempt(name, subject, body).map(Handle::give);
    code.write(outcome.err().unwrap_or(cl::CL_SUCCESS));
    outcome.unwrap_or(Handle::NULL)
}

/// The parameters that all the clEnqueue calls share.
#[derive(Clone, Copy)]
pub struct Command {
    queue: Handle<Queue>,
    wait_count: cl_uint,
    waits: In<Handle<Event>>,
    event: Out<Handle<Event>>,
    blocking: bool,
}

impl Command {
    #[inline]
    pub fn new(queue: Handle<Queue>, wait_count: cl_uint, waits: In<Handle<Event>>, event: Out<Handle<Event>>) -> Self {
        Self { queue, wait_count, waits, event, blocking: false }
    }

    pub fn blocking(self, blocking: cl::cl_bool) -> Self {
        Self { blocking: blocking != cl::CL_FALSE, ..self }
    }

    /// Enqueues what `describe` says, and returns the call's code.
    #[inline]
    pub fn enqueue(
        self,
        name: &str,
        kind: cl_command_type,
        describe: impl FnOnce(&mut Work<'_>) -> Result<()>,
    ) -> cl_int {
        self.attempt(name, kind, describe).err().unwrap_or(cl::CL_SUCCESS)
    }

    #[inline]
    pub fn attempt<T>(
        self,
        name: &str,
        kind: cl_command_type,
        describe: impl FnOnce(&mut Work<'_>) -> Result<T>,
    ) -> std::result::Result<T, cl_int> {
        attempt(name, self.queue, || {
            let queue = self.queue.get()?;
            let waits = self.wait_list().map_err(|error| error.with_code(cl::CL_INVALID_EVENT_WAIT_LIST))?;
            let how = Enqueue { waits: &waits, wants_event: !self.event.is_null(), blocking: self.blocking };
            let (event, answer) = queue.enqueue(how, |work| describe(work.call_it(kind)))?;
            if how.wants_event {
                self.event.write(Handle::give(event));
            }
            Ok(answer)
        })
    }

    #[inline]
    fn wait_list(&self) -> Result<SmallVec<[Arc<Event>; 4]>> {
        match self.waits.list(self.wait_count, "the wait list")? {
            [] => Ok(SmallVec::new()),
            handles => share_all(handles),
        }
    }
}

/// A callback parameter that may be null, but only together with its data.
pub fn check_callback<F>(callback: &Option<F>, data: crate::pointer::Address) -> Result<()> {
    ensure!(callback.is_some() || data.get() == 0, CL_INVALID_VALUE, "there is user data but no callback");
    Ok(())
}

/// A callback parameter that must not be null.
pub fn require_callback<F>(callback: Option<F>) -> Result<F> {
    callback.ok_or_else(|| error!(CL_INVALID_VALUE, "the callback is null"))
}

/// Defines a clEnqueue call. The queue goes before the parameters given, and the wait list and the event after them.
/// With `blocking`, the parameter of that name says whether the call waits. The body describes the command to `work`.
macro_rules! command {
    ($name:literal, $kind:ident, $(blocking = $blocking:ident,)? fn $function:ident($($parameter:ident: $type:ty),* $(,)?)
        |$work:ident| $body:expr) => {
        pub extern "C" fn $function(
            queue: $crate::handle::Handle<weft_runtime::Queue>,
            $($parameter: $type,)*
            wait_count: weft_runtime::cl::cl_uint,
            waits: $crate::pointer::In<$crate::handle::Handle<weft_runtime::Event>>,
            event: $crate::pointer::Out<$crate::handle::Handle<weft_runtime::Event>>,
        ) -> weft_runtime::cl::cl_int {
            let command = $crate::entry::Command::new(queue, wait_count, waits, event)$(.blocking($blocking))?;
            command.enqueue($name, weft_runtime::cl::$kind, |$work| $body)
        }
    };
}

pub(crate) use command;
