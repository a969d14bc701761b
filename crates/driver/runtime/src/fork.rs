//! Refuses work in a forked child, which has none of the driver's threads and may have its locks held.

use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::{Result, ensure};

static FORKED: AtomicBool = AtomicBool::new(false);

/// From now on a child cannot use the driver. To be called before anything starts a thread or opens a device.
pub(crate) fn watch() {
    extern "C" fn in_child() {
        FORKED.store(true, Ordering::Relaxed);
    }
    static WATCH: Once = Once::new();
    // SAFETY: the handler only stores to an atomic.
    WATCH.call_once(|| unsafe { weft_os::process::at_fork(in_child) });
}

#[inline]
pub fn happened() -> bool {
    FORKED.load(Ordering::Relaxed)
}

#[inline]
pub fn check() -> Result<()> {
    ensure!(
        !happened(),
        CL_OUT_OF_RESOURCES,
        "this process was forked from one that was using OpenCL: fork before the first OpenCL call, or exec"
    );
    Ok(())
}
