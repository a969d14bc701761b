//! The thread that runs the reference code. A stream's own threads must not wait for it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use weft_os::fork::PerProcess;

use super::comparison::Comparison;
use super::report::{self, Outcome};
use super::{Gate, not_comparable};
use crate::Result;
use crate::mailbox::Mailbox;

/// Saved bytes that may wait for their turn. An in-order queue has one launch waiting at most.
const MAX_WAITING: usize = 2 << 30;
/// The thread may run a kernel itself, as an application's does while it waits.
const STACK_SIZE: usize = 8 << 20;

struct Backlog {
    comparisons: Mailbox<(Comparison, Gate)>,
    bytes: AtomicUsize,
}

fn backlog() -> &'static Backlog {
    static BACKLOG: PerProcess<Backlog> = PerProcess::new();
    BACKLOG.get_or_init(|| Backlog { comparisons: Mailbox::new(), bytes: AtomicUsize::new(0) })
}

/// Makes sure that the thread exists.
pub fn start() -> Result<()> {
    backlog().comparisons.start("weft-compare", STACK_SIZE, serve).map_err(not_comparable)
}

pub fn post(comparison: Comparison, gate: Gate) {
    let backlog = backlog();
    if backlog.bytes.load(Relaxed) > MAX_WAITING {
        let reason = not_comparable("over 2 GiB of other launches' memory was waiting to be compared");
        return report::record(&comparison.description().name, Outcome::not_compared(&reason));
    }
    backlog.bytes.fetch_add(comparison.size(), Relaxed);
    backlog.comparisons.post((comparison, gate));
}

fn serve() {
    let backlog = backlog();
    for (comparison, gate) in std::iter::repeat_with(|| backlog.comparisons.wait()).flatten() {
        backlog.bytes.fetch_sub(comparison.size(), Relaxed);
        let judged =
            catch_unwind(AssertUnwindSafe(|| comparison.judge())).unwrap_or_else(|_| Err(not_comparable("a panic")));
        let failed = |error: crate::Error| Outcome::NotCompared(format!("its reference failed: {}", error.reason()));
        report::record(&comparison.description().name, judged.unwrap_or_else(failed));
        drop(comparison);
        drop(gate);
    }
}
