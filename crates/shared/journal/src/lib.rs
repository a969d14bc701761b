//! What a profiled process records, in the folder that WEFT_PROFILE names, for `weft profile` to read.
//!
//! Both come from one build, so the format may change freely.
#![forbid(unsafe_code)]

mod record;
mod segments;

use weft_os::clock::host_time;

pub use record::{DeviceTimes, Record, Remark, Span, Work};
pub use segments::{read, write};

/// Whether this process is being profiled.
pub fn is_on() -> bool {
    weft_settings::get().profile.is_some()
}

/// Records the time until it is dropped as spent on a kernel's machine code.
pub struct Generating<'a> {
    kernel: &'a str,
    start: u64,
}

impl<'a> Generating<'a> {
    pub fn start(kernel: &'a str) -> Self {
        Self { kernel, start: host_time() }
    }
}

impl Drop for Generating<'_> {
    fn drop(&mut self) {
        write(&Record::Generated { kernel: self.kernel, span: Span::since(self.start) });
    }
}
