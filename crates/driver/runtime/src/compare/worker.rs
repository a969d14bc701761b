//! The thread that runs the reference code. A stream's own threads must not wait for it.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};

use parking_lot::{Condvar, Mutex};

use super::comparison::Comparison;
use super::report::{self, Outcome};
use super::{Gate, not_comparable};
use crate::Result;

/// Saved bytes that may wait for their turn. An in-order queue has one launch waiting at most.
const MAX_WAITING: usize = 2 << 30;
/// The thread may run a kernel itself, as an application's does while it waits.
const STACK_SIZE: usize = 8 << 20;

struct Backlog {
    comparisons: VecDeque<(Comparison, Gate)>,
    bytes: usize,
    has_thread: bool,
}

static BACKLOG: Mutex<Backlog> = Mutex::new(Backlog { comparisons: VecDeque::new(), bytes: 0, has_thread: false });
static POSTED: Condvar = Condvar::new();

/// Makes sure that the thread exists.
pub fn start() -> Result<()> {
    let mut backlog = BACKLOG.lock();
    if !backlog.has_thread {
        weft_os::thread::spawn("weft-compare", STACK_SIZE, || weft_os::float::in_default_environment(serve))
            .map_err(not_comparable)?;
        backlog.has_thread = true;
    }
    Ok(())
}

pub fn post(comparison: Comparison, gate: Gate) {
    let mut backlog = BACKLOG.lock();
    if backlog.bytes > MAX_WAITING {
        drop(backlog);
        let reason = not_comparable("over 2 GiB of other launches' memory was waiting to be compared");
        return report::record(&comparison.description().name, Outcome::not_compared(&reason));
    }
    backlog.bytes += comparison.size();
    backlog.comparisons.push_back((comparison, gate));
    POSTED.notify_one();
}

fn serve() {
    loop {
        let mut backlog = BACKLOG.lock();
        POSTED.wait_while(&mut backlog, |backlog| backlog.comparisons.is_empty());
        let Some((comparison, gate)) = backlog.comparisons.pop_front() else { continue };
        backlog.bytes -= comparison.size();
        drop(backlog);

        let judged =
            catch_unwind(AssertUnwindSafe(|| comparison.judge())).unwrap_or_else(|_| Err(not_comparable("a panic")));
        let failed = |error: crate::Error| Outcome::NotCompared(format!("its reference failed: {}", error.reason()));
        report::record(&comparison.description().name, judged.unwrap_or_else(failed));
        drop(comparison);
        drop(gate);
    }
}
