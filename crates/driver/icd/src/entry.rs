//! What every entry point does around its body: catches a panic, reports an error, and returns it in the call's way.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use weft_os::float::in_default_environment;
use weft_runtime::cl::{self, cl_int};
use weft_runtime::{Error, Object, Result, check, ensure, error, headroom};

use crate::handle::{Handle, RawHandle};
use crate::pointer::{Address, Out};

/// A result whose error has been reported, so that only its code is left.
pub type Reported<T> = std::result::Result<T, cl_int>;

/// Runs the body of the call `name`. An error's reason goes to the log, and to the callback of `subject`'s context.
#[inline]
pub fn run<S: Object, T>(name: &str, subject: Handle<S>, body: impl FnOnce() -> Result<T>) -> Reported<T> {
    let outcome = catch_unwind(AssertUnwindSafe(body));
    let outcome = outcome.unwrap_or_else(|_| Err(error!(CL_OUT_OF_RESOURCES, "Weft met a fault of its own")));
    outcome.map_err(|error| report(name, subject, &error))
}

#[cold]
pub fn report<S: Object>(name: &str, subject: Handle<S>, error: &Error) -> cl_int {
    let sentence = format!("{name}: {error}");
    log(&sentence, error);
    if check::watches_host() {
        check::note_failure(name, error);
    }
    if let Some(subject) = subject.peek()
        && !subject.header().is_inherited()
        && let Some(context) = subject.context()
    {
        context.notify(&sentence);
    }
    error.code()
}

/// Clients try every vendor's queries, by the dozen.
fn log(sentence: &str, error: &Error) {
    static HAS_PROBED: AtomicBool = AtomicBool::new(false);
    if !error.is_probe() {
        tracing::error!("{sentence}");
    } else if weft_settings::get().log >= Some(tracing::Level::DEBUG) {
        tracing::debug!("{sentence}");
    } else if !HAS_PROBED.swap(true, Relaxed) {
        tracing::error!("{sentence}; only WEFT_LOG=debug lists further ones");
    }
}

#[inline]
pub fn code_of<T>(outcome: &Reported<T>) -> cl_int {
    outcome.as_ref().err().copied().unwrap_or(cl::CL_SUCCESS)
}

/// A call that returns its code.
#[inline]
pub fn call<S: Object>(name: &str, subject: Handle<S>, body: impl FnOnce() -> Result<()>) -> cl_int {
    code_of(&run(name, subject, body))
}

/// A call that returns a new object.
pub fn create<S: Object, T: Object>(
    name: &str,
    subject: Handle<S>,
    code: Out<cl_int>,
    body: impl FnOnce() -> Result<Arc<T>>,
) -> RawHandle<T> {
    let outcome = run(name, subject, || {
        headroom::check_for_new_work()?;
        in_default_environment(body)
    });
    code.write(code_of(&outcome));
    outcome.map_or(RawHandle::NULL, RawHandle::retained)
}

/// A call that returns the address of new memory.
pub fn create_pointer<S: Object>(
    name: &str,
    subject: Handle<S>,
    code: Out<cl_int>,
    body: impl FnOnce() -> Result<u64>,
) -> Address {
    let outcome = run(name, subject, body);
    code.write(code_of(&outcome));
    outcome.map_or(Address::NULL, Address::new)
}

/// A callback parameter that may be null, but only together with its data.
pub fn check_callback<F>(callback: &Option<F>, data: Address) -> Result<()> {
    ensure!(callback.is_some() || data.get() == 0, CL_INVALID_VALUE, "there is user data but no callback");
    Ok(())
}

/// A callback parameter that must not be null.
pub fn require_callback<F>(callback: Option<F>) -> Result<F> {
    callback.ok_or_else(|| error!(CL_INVALID_VALUE, "the callback is null"))
}
