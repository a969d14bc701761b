//! The driver's half of the checker. docs/checker.md describes the whole.
//!
//! Checked code tests its own bounds and shadows, and calls back when a test fails. It also calls at each barrier and
//! at each access that may race. A [`thread`] answers, which runs one [`group`] at a time. [`races`] keeps the last
//! accesses to each word in [`cells`], and asks the group and [`synchronization`] whether two are ordered.

mod cells;
mod copies;
mod faults;
mod group;
mod lanes;
mod log;
mod objects;
mod races;
mod record;
mod synchronization;
mod thread;

use std::sync::{Arc, atomic::AtomicU64};

use weft_abi::check::{Check, Instrumentation, Purpose};
use weft_abi::cpu::{self, Range};
use weft_device::{Error, ErrorKind, Grid, Launch, Result, Watch};
use weft_os::sync::Mutex;

use self::{cells::Cells, log::Log, objects::Objects, record::Encoding, synchronization::Releases, thread::Thread};
use crate::{kernel::SUB_GROUP_SIZE, plan::Plan};

/// What a checked launch has as its code.
pub struct CheckedPlan {
    pub plan: Arc<Plan>,
    pub watch: Watch,
    /// The most bytes that the search for races may take.
    pub shadow_budget: u64,
}

/// What the threads of one launch share.
pub struct Checker<'a> {
    watch: &'a Watch,
    kernel: &'a weft_program::Kernel,
    instrumentation: &'a Instrumentation,
    grid: Grid,
    sub_group_size: u32,
    objects: Objects,
    encoding: Encoding,
    /// For each of the objects' regions that is in global memory.
    cells: Vec<Option<Cells>>,
    /// The bytes that those and the threads' own may still take.
    budget: AtomicU64,
    /// `None` if work-items cannot synchronise through atomic operations.
    releases: Option<Releases>,
    log: Log,
    idle: Mutex<Vec<Thread>>,
    /// Some state lasts for one group, so the kernel is called for each by itself.
    follows_groups: bool,
}

impl<'a> Checker<'a> {
    pub fn new(checked: &'a CheckedPlan, launch: &Launch) -> Self {
        let instrumentation = checked.plan.quick[0].loaded().and_then(|code| code.instrumentation.as_ref());
        let instrumentation = instrumentation.expect("a checked plan has checked code");
        let kernel = &checked.plan.source.description;
        let objects = Objects::new(kernel, instrumentation, &checked.watch, &launch.arguments);
        let purposes = || instrumentation.sites.iter().map(|site| &site.purpose);
        let has_local_shadow = objects.layout.end > objects.layout.local_shadow;
        Self {
            watch: &checked.watch,
            kernel,
            instrumentation,
            grid: launch.grid,
            sub_group_size: kernel.sub_group_size(SUB_GROUP_SIZE),
            encoding: Encoding::new(&launch.grid, instrumentation.sites.len()),
            cells: objects.cells(false),
            budget: checked.shadow_budget.into(),
            releases: purposes().any(|purpose| matches!(purpose, Purpose::Release { .. })).then(Releases::new),
            follows_groups: has_local_shadow || purposes().any(Purpose::follows_group),
            objects,
            log: Log::default(),
            idle: Mutex::default(),
        }
    }

    fn reports(&self, check: Check) -> bool {
        self.watch.checks.has(check)
    }

    /// Has `call` run a range of the kernel on this thread, perhaps in pieces.
    pub fn run(
        &self,
        facts: cpu::Launch,
        range: Range,
        counts_groups: bool,
        call: &dyn Fn(&cpu::Launch, &Range),
    ) -> Result<()> {
        let idle = self.idle.lock().pop();
        let mut thread = idle.map_or_else(|| Thread::new(self), Ok)?;
        if counts_groups && self.follows_groups {
            let along = |axis: usize| range.start[axis]..range.end[axis];
            for start in along(2).flat_map(|z| along(1).flat_map(move |y| along(0).map(move |x| [x, y, z]))) {
                thread.begin_group(self, start, facts.local_size);
                thread.call(self, facts, &Range { start, end: start.map(|id| id + 1) }, call);
                thread.end_group(self);
            }
        } else {
            thread.call(self, facts, &range, call);
        }
        self.idle.lock().push(thread);
        Ok(())
    }

    /// Hands over the findings.
    pub fn finish(self) -> Result<()> {
        let threads = std::mem::take(&mut *self.idle.lock());
        let findings = self.log.findings(threads.iter().map(|thread| &thread.tally));
        if !findings.is_empty() {
            self.watch.observer.ended(findings);
        }
        let all_cells = threads.iter().flat_map(|thread| &thread.cells).chain(&self.cells);
        if all_cells.flatten().any(Cells::was_refused) {
            let name = &self.kernel.name;
            let reason = format!("there is too little memory to check the kernel '{name}' for races");
            return Err(Error::new(ErrorKind::Resources, reason));
        }
        Ok(())
    }
}
