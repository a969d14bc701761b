//! Runs a kernel launch: cuts it into cells, and picks the code for each box of them.

use std::{
    ptr,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use weft_abi::cpu::{self, ALIGNMENT, Geometry, Range};
use weft_device::{Error, ErrorKind, Launch, Result};
use weft_tiering::{Side, Version};

use crate::{
    call::Call,
    cells::Cells,
    check::{CheckedPlan, Checker},
    code::{Code, Traits},
    parts::{Part, parts},
    plan::Plan,
    quick::LazyCode,
    scheduler::{Task, Team, Work},
    workspace::Workspace,
};

/// A launch reports its time at these intervals, so that a long one gets better code, and changes to it between chunks.
const LONG: Duration = Duration::from_millis(8);
/// A launch of less work than this may leave a core to the compiler. A longer one could leave it idle for long.
const BRIEF_NANOSECONDS: u64 = 100_000_000;
/// Quick code of more bytes than this is so long in being tuned that it keeps all its cores meanwhile.
const SOON_TUNED: usize = 16 << 10;
/// Enough for threads to end together.
const CELLS_PER_THREAD: u64 = 64;

#[derive(Clone, Copy)]
#[repr(C, align(128))]
struct Aligned([u8; ALIGNMENT]);

/// Room for an aligned copy of a launch's arguments.
#[derive(Default)]
pub struct ArgumentBlock(Vec<Aligned>);

impl ArgumentBlock {
    fn fill(&mut self, arguments: &[u8]) -> &[Aligned] {
        self.0.resize(arguments.len().div_ceil(ALIGNMENT), Aligned([0; ALIGNMENT]));
        for (block, bytes) in self.0.iter_mut().zip(arguments.chunks(ALIGNMENT)) {
            block.0[..bytes.len()].copy_from_slice(bytes);
        }
        &self.0
    }
}

fn volume(Range { start, end }: Range) -> u64 {
    (0..3).map(|axis| end[axis] - start[axis]).product()
}

/// What one thread is expected to take over the launch, if that is known.
pub fn nanoseconds(launch: &Launch) -> Option<u64> {
    let checked = || launch.code.downcast_ref::<CheckedPlan>().map(|checked| &*checked.plan);
    launch.code.downcast_ref::<Plan>().or_else(checked)?.nanoseconds(launch.grid.items())
}

/// Returns the time that it took, summed over the threads.
///
/// # Safety
/// As for [`weft_device::Stream::submit`].
pub unsafe fn run(
    launch: &Launch,
    team: &Team,
    block: &mut ArgumentBlock,
    workspace: &mut Workspace,
) -> Result<Duration> {
    if let Some(plan) = launch.code.downcast_ref::<Plan>() {
        return run_plan(launch, plan, None, team, block, workspace);
    }
    let checked = launch.code.downcast_ref::<CheckedPlan>();
    let checked =
        checked.ok_or_else(|| Error::new(ErrorKind::Resources, "the launch was prepared for another device"))?;
    let checker = Checker::new(checked, launch);
    let outcome = run_plan(launch, &checked.plan, Some(&checker), team, block, workspace);
    let finished = checker.finish();
    outcome.and_then(|time| finished.map(|()| time))
}

#[inline]
fn run_plan(
    launch: &Launch,
    plan: &Plan,
    checker: Option<&Checker>,
    team: &Team,
    block: &mut ArgumentBlock,
    workspace: &mut Workspace,
) -> Result<Duration> {
    let grid = &launch.grid;
    let arguments = block.fill(&launch.arguments);
    let tuned = plan.tiers.start_launch(&launch.arguments);
    let whole = Part::whole(grid);
    let mut run_part = |index: usize, part: Part| {
        let facts = facts(launch, part.group, whole.group);
        let is_first = index == 0;
        let quick = &plan.quick[index];
        let tuned = tuned.filter(|_| is_first);
        PartRun { launch, plan, checker, arguments, facts, quick, tuned, is_first }.run(part.items, team, workspace)
    };
    let time = if plan.is_groupless() {
        run_part(0, whole)?
    } else {
        parts(grid).enumerate().map(|(index, part)| run_part(index, part)).sum::<Result<_>>()?
    };
    plan.record(volume(whole.items), time);
    Ok(time)
}

#[inline]
fn facts(launch: &Launch, local_size: [u64; 3], enqueued_local_size: [u64; 3]) -> cpu::Launch {
    let grid = &launch.grid;
    cpu::Launch {
        dimensions: grid.dimensions.into(),
        global_offset: grid.offset,
        global_size: grid.global,
        local_size,
        enqueued_local_size,
        group_count: grid.group_count(),
        printf: launch.printf,
        globals: launch.globals,
        checker: 0,
    }
}

/// A launch of one part, laid out for one thread to run it whole.
pub struct Direct {
    launch: Launch,
    plan: Arc<Plan>,
    arguments: ArgumentBlock,
    facts: cpu::Launch,
    items: Range,
}

impl Direct {
    /// `None` if it has several parts, or its groups may wait for each other.
    pub fn new(launch: &Launch) -> Option<Self> {
        let plan = launch.code.clone().downcast::<Plan>().ok()?;
        if plan.quick[0].traits.waits || !(plan.is_groupless() || launch.grid.is_uniform()) {
            return None;
        }
        let Part { items, group } = Part::whole(&launch.grid);
        let mut arguments = ArgumentBlock::default();
        arguments.fill(&launch.arguments);
        Some(Self { launch: launch.clone(), plan, arguments, facts: facts(launch, group, group), items })
    }

    /// `None` while it has no tuned code, which only [`run`] earns.
    ///
    /// # Safety
    /// As for [`run`].
    #[inline]
    pub unsafe fn run(&self, workspace: &mut Workspace) -> Option<Result<()>> {
        let Self { launch, plan, arguments, facts, items } = self;
        let version = plan.tiers.tuned(&launch.arguments)?;
        let tuned = Some(version);
        let arguments = &arguments.0;
        let quick = &plan.quick[0];
        let part = PartRun { launch, plan, checker: None, arguments, facts: *facts, quick, tuned, is_first: true };
        Some(part.run_box(Some(version.code()), *items, workspace))
    }
}

/// One part of a launch on its way. Its boxes count work-items.
struct PartRun<'a> {
    launch: &'a Launch,
    plan: &'a Plan,
    checker: Option<&'a Checker<'a>>,
    arguments: &'a [Aligned],
    facts: cpu::Launch,
    quick: &'a LazyCode,
    /// As it stood at the start.
    tuned: Option<&'a Version<Code>>,
    /// Only the first part gets tuned code.
    is_first: bool,
}

impl PartRun<'_> {
    fn run(&self, items: Range, team: &Team, workspace: &mut Workspace) -> Result<Duration> {
        let cell_size = self.cell_size(items, team);
        let cells = Cells::new(items, cell_size);
        let tiers = &self.plan.tiers;
        let is_settled = self.tuned.is_some_and(Version::is_settled) || !self.is_first;
        // The intervals that have been reported, by whichever thread first ended each.
        let reported = AtomicU64::new(0);
        let work: Work = &|run, spent, workspace| {
            let tuned = if is_settled { self.tuned } else { tiers.tuned(&self.launch.arguments) };
            if !is_settled && spent >= LONG {
                let intervals = (spent.as_nanos() / LONG.as_nanos()) as u64;
                if reported.load(Relaxed) < intervals {
                    let new = intervals.saturating_sub(reported.fetch_max(intervals, Relaxed));
                    tiers.charge(tuned, LONG * new as u32, true);
                }
            }
            let mut run_with = |code| {
                let run_box = |count, items| self.run_box(code, items, workspace).map(|()| count + volume(items));
                cells.boxes(run.clone()).try_fold(0, run_box)
            };
            match tuned.filter(|_| !is_settled) {
                Some(version) => self.run_in_trial(version, cell_size, &mut run_with),
                None => run_with(tuned.map(Version::code)).map(drop),
            }
        };
        let quick = &self.quick.traits;
        // Groups that wait for each other need a thread each, however little work they are.
        let nanoseconds = self.plan.nanoseconds(volume(items)).filter(|_| !quick.waits);
        let mut max_threads = self.plan.max_threads;
        // On a shared core the tuned code would take twice as long to come.
        let is_brief = nanoseconds.is_some_and(|time| time < BRIEF_NANOSECONDS);
        if self.tuned.is_none() && is_brief && quick.size <= SOON_TUNED {
            max_threads = max_threads.min(team.pool.cores().saturating_sub(weft_tiering::cores_in_use()) as u64);
        }
        let time = team.run(Task { cells: cells.count(), nanoseconds, max_threads, work }, workspace)?;
        // A launch that changed code on its way has been charged for most of its time with the old.
        if !is_settled && tiers.tuned(&self.launch.arguments).map(ptr::from_ref) == self.tuned.map(ptr::from_ref) {
            tiers.charge(self.tuned, time.saturating_sub(LONG * reported.into_inner() as u32), false);
        }
        Ok(time)
    }

    /// Gives a chunk to the version's code, or to either side if a rival is on trial. `run_with` counts its work-items.
    fn run_in_trial<'c>(
        &self,
        version: &'c Version<Code>,
        cell_size: [u64; 3],
        run_with: &mut dyn FnMut(Option<&'c Code>) -> Result<u64>,
    ) -> Result<()> {
        let holder = version.code();
        let fits = |code: &Code| (0..2).all(|axis| cell_size[axis].is_multiple_of(self.step(&code.traits)[axis]));
        let Some((rival, challenger)) = version.challenger().filter(|(_, code)| fits(code) && fits(holder)) else {
            return run_with(Some(holder)).map(drop);
        };
        let side = version.next_side();
        let start = Instant::now();
        let items = run_with(Some(if side == Side::Holder { holder } else { challenger }))?;
        self.plan.tiers.record_trial(version, rival, side, items, start.elapsed());
        Ok(())
    }

    /// Whether the quick code can start and stop at any work-item.
    fn takes_any_box(&self) -> bool {
        self.quick.traits.is_groupless() || self.facts.enqueued_local_size == [1; 3]
    }

    /// The least box that is worth giving to this code.
    fn step(&self, code: &Traits) -> [u64; 3] {
        match code.geometry {
            Geometry::Items { tile, .. } if self.takes_any_box() => [tile[0].into(), tile[1].into(), 1],
            _ => self.facts.enqueued_local_size,
        }
    }

    fn cell_size(&self, items: Range, team: &Team) -> [u64; 3] {
        let code = self.tuned.map_or(&self.quick.traits, |version| &version.code().traits);
        let mut size = self.step(code);
        if !self.tuned.is_some_and(Version::is_settled) && code.is_groupless() && self.takes_any_box() {
            if let Some((_, challenger)) = self.tuned.and_then(Version::challenger) {
                let other = self.step(&challenger.traits);
                size = [0, 1, 2].map(|axis| size[axis].max(other[axis]));
            }
            // Better code that comes in mid-launch should get whole tiles, where that leaves cells enough to share.
            let mut count = volume(items) / (size[0] * size[1]);
            for (size, limit) in size.iter_mut().zip(self.plan.tile_limit()) {
                while *size < limit.into() && count >= CELLS_PER_THREAD * team.size {
                    *size *= 2;
                    count /= 2;
                }
            }
        }
        size
    }

    /// Gives the tuned code as much of the box as it can take, and the quick code the rest.
    fn run_box(&self, tuned: Option<&Code>, items: Range, workspace: &mut Workspace) -> Result<()> {
        let Some(tuned) = tuned else { return self.call(self.quick.load()?, items, workspace) };
        let tile = match tuned.traits.geometry {
            Geometry::Items { tile, whole_tiles: true } => tile,
            // Boxes that were cut for code without groups may end within one.
            Geometry::Groups { .. } if self.quick.traits.is_groupless() => {
                return self.call(self.quick.load()?, items, workspace);
            }
            _ => return self.call(tuned, items, workspace),
        };
        // A tile's sides are powers of two.
        let is_whole = |axis: usize| (items.start[axis] | items.end[axis]) & u64::from(tile[axis] - 1) == 0;
        if is_whole(0) && is_whole(1) {
            return self.call(tuned, items, workspace);
        }
        let mut inner = items;
        for (axis, size) in tile.map(u64::from).into_iter().enumerate() {
            inner.start[axis] = items.start[axis].next_multiple_of(size);
            inner.end[axis] = (items.end[axis] / size * size).max(inner.start[axis]);
        }
        if volume(inner) == 0 || !self.takes_any_box() {
            return self.call(self.quick.load()?, items, workspace);
        }
        self.call(tuned, inner, workspace)?;
        // The strips above and below the tiles, and then those beside them.
        let mut rest = items;
        for axis in [1, 0] {
            let mut before = rest;
            before.end[axis] = inner.start[axis];
            let mut after = rest;
            after.start[axis] = inner.end[axis];
            rest.start[axis] = inner.start[axis];
            rest.end[axis] = inner.end[axis];
            for strip in [before, after].into_iter().filter(|&strip| volume(strip) > 0) {
                self.call(self.quick.load()?, strip, workspace)?;
            }
        }
        Ok(())
    }

    fn call(&self, code: &Code, mut range: Range, workspace: &mut Workspace) -> Result<()> {
        if !code.traits.is_groupless() {
            for (axis, size) in self.facts.enqueued_local_size.into_iter().enumerate() {
                range.start[axis] /= size;
                range.end[axis] = range.end[axis].div_ceil(size);
            }
        }
        let places = workspace.provide(code.traits.needs(self.facts.local_size, self.launch.local_size))?;
        let call = |facts: &cpu::Launch, range: &Range| {
            let call = Call {
                entry: code.entry,
                arguments: self.arguments.as_ptr().cast(),
                launch: facts,
                range,
                scratch: places.scratch,
                local: places.local,
                stack: places.stack_top,
                flush_denormals: self.plan.source.description.options.flush_denormals,
            };
            // SAFETY: the code was made for this launch, the range is in its unit, and the workspace meets its needs.
            // The caller of `run` vouches for what the kernel reaches.
            unsafe { call.make() };
        };
        match self.checker {
            None => call(&self.facts, &range),
            Some(checker) => checker.run(self.facts, range, !code.traits.is_groupless(), &call)?,
        }
        Ok(())
    }
}
