//! The table of WEFT_* variables, and the log that one of them turns on.
#![forbid(unsafe_code)]

mod log;
mod table;
mod values;

use std::sync::OnceLock;

pub use table::{Settings, VARIABLES};
pub use values::CpuIsa;

/// A row of the table, for listings.
#[derive(Clone, Copy, Debug)]
pub struct Variable {
    pub name: &'static str,
    pub meaning: &'static str,
}

impl Settings {
    /// Whether a profiler will show the lines of kernels, so that programs keep their source and code its line tables.
    pub fn wants_lines(&self) -> bool {
        self.perf_map || self.profile.is_some()
    }
}

/// This process's settings. The first call reads the environment and starts the log.
///
/// A value that makes no sense is logged, and the default stands.
#[inline]
pub fn get() -> &'static Settings {
    static SETTINGS: OnceLock<Settings> = OnceLock::new();
    SETTINGS.get_or_init(|| {
        let (settings, warnings) = Settings::read(weft_os::process::variable);
        if let Some(level) = settings.log {
            log::start(level);
        }
        for warning in warnings {
            tracing::warn!("{warning}");
        }
        settings
    })
}
