//! What a compiler does once its application has ended. It abandons a build, but has a few seconds to put tuned code
//! in the cache for the next run.

use std::{
    sync::OnceLock,
    thread,
    time::{Duration, Instant},
};

use weft_os::{clock::processor_time, process::exit_at_once, sync::Mutex};
use weft_program::protocol::Deferred;

/// The most that it outlives the application.
const LIMIT: Duration = Duration::from_secs(4);
/// Code that has had this much processor time when the limit comes would not be finished by a run like this one.
const OVERRUN: Duration = Duration::from_secs(3);
/// Nothing is written sooner after the end, when whoever ran the application may be deleting a temporary cache.
const QUIET: Duration = Duration::from_millis(250);
const CHECK_INTERVAL: Duration = Duration::from_millis(20);

enum Activity {
    /// The socket may still hold a request.
    Listening,
    Building,
    Tuning {
        since: Duration,
        on_overrun: Box<dyn FnOnce(Duration) + Send>,
    },
}

static ACTIVITY: Mutex<Activity> = Mutex::new(Activity::Listening);

/// When the application was first seen to have ended.
fn end() -> Instant {
    static END: OnceLock<Instant> = OnceLock::new();
    *END.get_or_init(Instant::now)
}

fn during<T>(activity: Activity, work: impl FnOnce() -> T) -> T {
    *ACTIVITY.lock() = activity;
    let result = work();
    *ACTIVITY.lock() = Activity::Listening;
    result
}

/// Does work that is of no use without the application.
pub fn building<T>(work: impl FnOnce() -> T) -> T {
    during(Activity::Building, work)
}

pub fn tuning<T>(request: &Deferred<'_>, work: impl FnOnce() -> T) -> T {
    during(Activity::Tuning { since: processor_time(), on_overrun: Box::new(request.on_overrun()) }, work)
}

/// Keeps a reply that has nobody to go to.
pub fn keep(request: &Deferred<'_>, reply: &[u8]) {
    thread::sleep(QUIET.saturating_sub(end().elapsed()));
    request.keep(reply);
}

/// For the main thread, once the application has hung up. The serving thread ends the process when it has no more to do.
pub fn enforce_limits() -> ! {
    let end = end();
    weft_os::helper::withdraw();
    let memory_limit = weft_settings::get().build_memory_limit;
    while end.elapsed() < LIMIT
        && !matches!(*ACTIVITY.lock(), Activity::Building)
        && weft_os::helper::own_usage().is_none_or(|usage| usage.resident_bytes <= memory_limit)
    {
        thread::sleep(CHECK_INTERVAL);
    }
    let activity = std::mem::replace(&mut *ACTIVITY.lock(), Activity::Listening);
    if let Activity::Tuning { since, on_overrun } = activity
        && let spent = processor_time() - since
        && spent >= OVERRUN
    {
        on_overrun(spent);
    }
    // LLVM's destructors must not run while it works.
    exit_at_once(0)
}
