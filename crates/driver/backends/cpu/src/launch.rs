//! Runs a kernel launch: cuts it into cells, and picks the code for each box of them.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use weft_abi::cpu::{self, ALIGNMENT, Geometry, Range};
use weft_device::{Error, ErrorKind, Launch, Result};

use crate::{
    call::Call,
    cells::Cells,
    check::{CheckedPlan, Checker},
    code::Code,
    parts::{Part, parts},
    plan::Plan,
    scheduler::{Task, Team, Work},
    workspace::Workspace,
};

/// A launch that has run quick code for this long asks for tuned code, and changes to it between two chunks.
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

/// # Safety
/// As for [`weft_device::Stream::submit`].
pub unsafe fn run(launch: &Launch, team: &Team, block: &mut ArgumentBlock, workspace: &mut Workspace) -> Result<()> {
    if let Some(plan) = launch.code.downcast_ref::<Plan>() {
        return run_plan(launch, plan, None, team, block, workspace);
    }
    let checked = launch.code.downcast_ref::<CheckedPlan>();
    let checked =
        checked.ok_or_else(|| Error::new(ErrorKind::Resources, "the launch was prepared for another device"))?;
    let checker = Checker::new(checked, launch);
    let outcome = run_plan(launch, &checked.plan, Some(&checker), team, block, workspace);
    outcome.and(checker.finish())
}

#[inline]
fn run_plan(
    launch: &Launch,
    plan: &Plan,
    checker: Option<&Checker>,
    team: &Team,
    block: &mut ArgumentBlock,
    workspace: &mut Workspace,
) -> Result<()> {
    let grid = &launch.grid;
    let arguments = block.fill(&launch.arguments);
    let tuned = plan.tiers.start_launch(&launch.arguments);
    let whole = Part::whole(grid);
    let mut run_part = |index: usize, part: Part| {
        let facts = cpu::Launch {
            dimensions: grid.dimensions.into(),
            global_offset: grid.offset,
            global_size: grid.global,
            local_size: part.group,
            enqueued_local_size: whole.group,
            group_count: grid.group_count(),
            printf: launch.printf,
            globals: launch.globals,
            checker: 0,
        };
        let is_first = index == 0;
        let quick = &plan.quick[index];
        let tuned = tuned.filter(|_| is_first);
        PartRun { launch, plan, checker, arguments, facts, quick, tuned, is_first }.run(part.items, team, workspace)
    };
    let time = if plan.is_groupless() {
        run_part(0, whole)
    } else {
        parts(grid).enumerate().map(|(index, part)| run_part(index, part)).sum()
    };
    plan.record(volume(whole.items), time?, tuned.is_some());
    Ok(())
}

/// One part of a launch on its way. Its boxes count work-items.
struct PartRun<'a> {
    launch: &'a Launch,
    plan: &'a Plan,
    checker: Option<&'a Checker<'a>>,
    arguments: &'a [Aligned],
    facts: cpu::Launch,
    quick: &'a Code,
    /// As it stood at the start.
    tuned: Option<&'a Code>,
    /// Only the first part gets tuned code.
    is_first: bool,
}

impl PartRun<'_> {
    fn run(&self, items: Range, team: &Team, workspace: &mut Workspace) -> Result<Duration> {
        let cells = Cells::new(items, self.cell_size(items, team));
        let asked = AtomicBool::new(false);
        let work: Work = &|run, spent, workspace| {
            let mut tuned = self.tuned;
            if tuned.is_none() && self.is_first {
                tuned = self.plan.tiers.tuned(&self.launch.arguments);
                if spent >= LONG && !asked.load(Relaxed) && self.plan.tiers.tune_midway(&self.launch.arguments, spent) {
                    asked.store(true, Relaxed);
                }
            }
            cells.boxes(run).try_for_each(|items| self.run_box(tuned, items, workspace))
        };
        // Groups that wait for each other need a thread each, however little work they are.
        let nanoseconds = self.plan.nanoseconds(volume(items)).filter(|_| !self.quick.waits);
        let mut max_threads = self.plan.max_threads;
        // On a shared core the tuned code would take twice as long to come.
        let is_brief = nanoseconds.is_some_and(|time| time < BRIEF_NANOSECONDS);
        if self.tuned.is_none() && is_brief && self.quick.size <= SOON_TUNED && weft_tiering::is_tuning() {
            max_threads = max_threads.min(team.pool.cores() as u64 - 1);
        }
        team.run(Task { cells: cells.count(), nanoseconds, max_threads, work }, workspace)
    }

    /// Whether the quick code can start and stop at any work-item.
    fn takes_any_box(&self) -> bool {
        self.quick.is_groupless() || self.facts.enqueued_local_size == [1; 3]
    }

    fn cell_size(&self, items: Range, team: &Team) -> [u64; 3] {
        let tile = match self.tuned.unwrap_or(self.quick).geometry {
            Geometry::Items { tile, .. } if self.takes_any_box() => tile,
            _ => return self.facts.enqueued_local_size,
        };
        let mut size = [tile[0].into(), tile[1].into(), 1];
        if self.tuned.is_none() {
            // Tuned code that comes in mid-launch should get whole tiles, where that leaves cells enough to share.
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
        let Some(tuned) = tuned else { return self.call(self.quick, items, workspace) };
        let tile = match tuned.geometry {
            Geometry::Items { tile, whole_tiles: true } => tile,
            // Boxes that were cut for code without groups may end within one.
            Geometry::Groups { .. } if self.quick.is_groupless() => return self.call(self.quick, items, workspace),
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
            return self.call(self.quick, items, workspace);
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
                self.call(self.quick, strip, workspace)?;
            }
        }
        Ok(())
    }

    fn call(&self, code: &Code, mut range: Range, workspace: &mut Workspace) -> Result<()> {
        if !code.is_groupless() {
            for (axis, size) in self.facts.enqueued_local_size.into_iter().enumerate() {
                range.start[axis] /= size;
                range.end[axis] = range.end[axis].div_ceil(size);
            }
        }
        let places = workspace.provide(code.needs(self.facts.local_size, self.launch.local_size))?;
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
            Some(checker) => checker.run(self.facts, range, !code.is_groupless(), &call)?,
        }
        Ok(())
    }
}
