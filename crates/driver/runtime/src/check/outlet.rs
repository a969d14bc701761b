//! Where reports go: to the command's log, or else to the standard error.

use std::{
    collections::{HashMap, HashSet},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use weft_os::{fork::PerProcess, stdio::print_error, sync::Mutex};
use weft_reports::{Entry, Ledger, Palette, Report, Severity, log};

/// The most sites that are remembered. A forgotten one costs the making of its report again.
const MAX_SITES: usize = 1 << 16;

#[derive(Default)]
struct Outlet {
    /// Each site's place.
    sites: HashMap<u64, u64>,
    kernels: HashSet<String>,
    /// What no command has taken.
    ledger: Ledger,
}

fn outlet() -> &'static Mutex<Outlet> {
    static OUTLET: PerProcess<Mutex<Outlet>> = PerProcess::new();
    OUTLET.get_or_init(|| {
        weft_os::process::at_very_end(finish);
        Mutex::default()
    })
}

impl Outlet {
    fn send(&mut self, entry: Entry) {
        let is_taken = weft_settings::get().check_log.as_ref().is_some_and(|path| log::append(path, &entry).is_ok());
        if !is_taken && let Some(text) = self.ledger.add(entry, Palette::default()) {
            print_error(&text);
        }
    }
}

/// It is the same in every process.
fn digest(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

/// Makes sure of the work at the process's end.
pub fn open() {
    outlet();
}

/// Counts `count` more times at a site, which is what the caller can tell cheaply. Only a new site needs its report.
///
/// Sites are one place if their reports show the same lines, and they agree in `detail`. So a source that is built with
/// other options has the same places, and the sides of a race may come in either order.
pub fn record(site: impl Hash, detail: impl Hash, count: u64, report: impl FnOnce() -> Report) {
    let site = digest((site, &detail));
    let mut state = outlet().lock();
    if let Some(&place) = state.sites.get(&site) {
        return state.send(Entry::Counted { place, count });
    }
    // Reading a program's debug information takes the dynamic linker's lock, and time.
    drop(state);
    let report = Box::new(Report { count, ..report() });
    let mut sides: Vec<_> = report.sides.iter().map(|side| digest(&side.frames)).collect();
    sides.sort_unstable();
    let place = digest((report.kind, report.severity, &report.kernel, sides, detail));
    let is_error = report.severity == Severity::Error;
    let mut state = outlet().lock();
    if state.sites.len() == MAX_SITES {
        state.sites.clear();
    }
    state.sites.insert(site, place);
    state.send(Entry::Found { place, report });
    drop(state);
    if is_error && weft_settings::get().check_stop {
        stop_once();
    }
}

pub fn record_launch(kernel: &str) {
    let mut state = outlet().lock();
    if !state.kernels.contains(kernel) {
        state.kernels.insert(kernel.into());
        state.send(Entry::Checked { kernel: kernel.into() });
    }
}

fn stop_once() {
    static HAS_STOPPED: AtomicBool = AtomicBool::new(false);
    if !HAS_STOPPED.swap(true, Relaxed) && !weft_os::process::stop_in_debugger() {
        print_error(&format!("weft check: process {} has no debugger to stop in, and goes on\n", std::process::id()));
    }
}

fn finish() {
    super::leaks::report_all();
    let state = outlet().lock();
    let is_alone = weft_settings::get().check_log.is_none();
    if !state.ledger.findings.is_empty() || is_alone && !state.kernels.is_empty() {
        print_error(&state.ledger.summary(Palette::default()));
    }
}
