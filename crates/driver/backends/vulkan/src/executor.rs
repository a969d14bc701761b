//! Gathers commands into batches, keeps a few on the GPU, and works out each command's outcome.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use ash::vk;
use weft_device::{Command, Error, ErrorKind, ExitGuard, Hints, Launch, Level, Result, Step, Times, host_time};

use crate::batch::{Batch, MAX_COMMANDS, Room};
use crate::code::Code;
use crate::cost::{self, Cost, Estimate, Limits, Slicer};
use crate::gpu::Gpu;
use crate::plan::{Plan, start_launch};
use crate::poll::{LONGEST_WAIT, poll};
use crate::recording::{Captured, Recording};
use crate::slices::Slices;
use crate::{dispatch, transfer};

/// With two on the GPU, it never waits while the host fills or empties a third.
const MAX_RUNNING: usize = 2;

/// A command whose last part is in a batch.
struct Ending {
    /// An error in an earlier part, or else the times that the host took.
    outcome: Result<Times>,
    stamps: Option<[usize; 2]>,
}

impl Ending {
    fn at(times: Times) -> Self {
        Self { outcome: Ok(times), stamps: None }
    }

    fn failed(error: &Error) -> Self {
        Self { outcome: Err(error.clone()), stamps: None }
    }
}

/// The commands that go to the GPU together.
#[derive(Default)]
struct Segment {
    /// `None` while its commands need no GPU.
    batch: Option<Batch>,
    endings: Vec<Ending>,
    /// It holds a part of the command that is being recorded.
    has_current: bool,
    /// From the batch's first command until it has ended. A software driver compiles shaders meanwhile.
    exit_guard: Option<ExitGuard>,
    /// The nanoseconds that its copies and fills are expected to take, and its launches.
    transfer_time: f64,
    launch_time: f64,
    /// What `launch_time` rests on.
    estimates: Vec<(Arc<Cost>, Estimate)>,
}

pub struct Executor {
    pub gpu: &'static Gpu,
    /// The nanoseconds that one submission is meant to take at most.
    budget: f64,
    /// It may keep a core busy while it waits.
    pub may_spin: bool,
    /// Its batch is a secondary one, which must take all that is recorded.
    is_capturing: bool,
    open: Segment,
    running: VecDeque<Segment>,
    spare: Vec<Batch>,
    /// What went wrong in batches that hold parts of the current command.
    fault: Option<Error>,
    last_end: u64,
    /// When the GPU was last seen to end a batch, while another waited behind it.
    busy_until: u64,
    /// From the first stamp of the last batch that ended to its last.
    stamped_time: u64,
    /// Of the commands that have ended, in order.
    pub outcomes: VecDeque<Result<Times>>,
}

impl Executor {
    pub fn new(gpu: &'static Gpu, hints: Hints) -> Self {
        Self {
            gpu,
            budget: cost::budget(gpu.physical, hints.priority),
            may_spin: hints.throttle != Level::Low && !gpu.physical.is_software(),
            is_capturing: false,
            open: Segment::default(),
            running: VecDeque::new(),
            spare: Vec::new(),
            fault: None,
            last_end: 0,
            busy_until: 0,
            stamped_time: 0,
            outcomes: VecDeque::new(),
        }
    }

    pub fn run_alone(gpu: &'static Gpu, command: Command) -> Result<()> {
        let mut executor = Self::new(gpu, Hints::default());
        executor.record(command, false);
        executor.drain();
        executor.outcomes.into_iter().try_for_each(|outcome| outcome.map(drop))
    }

    /// A secondary batch of what `record` records, in which the host must have no part.
    pub fn capture(gpu: &'static Gpu, record: impl FnOnce(&mut Self) -> Result<()>) -> Result<Batch> {
        let _exit_guard = ExitGuard::new()?;
        let mut executor = Self { is_capturing: true, ..Self::new(gpu, Hints::default()) };
        executor.open.batch.insert(Batch::new(gpu, vk::CommandBufferLevel::SECONDARY)?).begin()?;
        record(&mut executor)?;
        executor.batch()?.end()?;
        Ok(executor.open.batch.expect("nothing is submitted during a capture"))
    }

    /// Records the execution of a captured batch. Says whether it did: not if that may be too long for one submission.
    pub fn execute(&mut self, captured: &Arc<Captured>) -> Result<bool> {
        let mut launch_time = 0.0;
        let mut estimates = Vec::new();
        for (cost, groups) in &captured.launches {
            let Some(estimate) = *cost.estimate.lock() else { return Ok(false) };
            launch_time += estimate.per_group * *groups as f64;
            estimates.push((cost.clone(), estimate));
        }
        let time = launch_time + captured.transfer_time;
        if time > self.budget {
            return Ok(false);
        }
        self.make_time(time);
        self.batch()?.execute(captured);
        self.open.launch_time += launch_time;
        self.open.transfer_time += captured.transfer_time;
        self.open.estimates.extend(estimates);
        Ok(true)
    }

    /// Records one step of a replay. A launch takes the next of `codes`.
    pub fn step<'a>(&mut self, step: &Step, codes: &mut impl Iterator<Item = &'a Code>) -> Result<()> {
        if let Some(batch) = &mut self.open.batch {
            batch.next_command();
        }
        match step {
            Step::Transfer(copy) => transfer::copy(self, copy),
            Step::Fill(fill) => transfer::fill(self, fill),
            Step::Launch(launch) => self.launch(launch, codes.next().expect("each launch has code"), false).map(drop),
        }
    }

    pub fn record(&mut self, command: Command, timed: bool) {
        if let Some(batch) = &mut self.open.batch {
            batch.next_command();
        }
        let ending = self.gpu.check().and_then(|()| self.command(command, timed));
        let ending = self.fault.take().map_or(ending, Err);
        self.open.endings.push(ending.unwrap_or_else(|error| Ending::failed(&error)));
        self.running.iter_mut().chain([&mut self.open]).for_each(|segment| segment.has_current = false);
        if self.open.endings.len() == MAX_COMMANDS {
            self.submit();
        }
    }

    fn command(&mut self, command: Command, timed: bool) -> Result<Ending> {
        match command {
            Command::Marker => self.on_host_clock(timed, |_| Ok(())),
            Command::Transfer(copy) => self.on_host_clock(timed, |this| transfer::copy(this, &copy)),
            Command::Fill(fill) => self.on_host_clock(timed, |this| transfer::fill(this, &fill)),
            Command::Launch(launch) => self.launch(&launch, start_launch(&launch)?, timed),
            Command::Call(_) => Err(Error::new(ErrorKind::Resources, "a GPU runs no native kernel")),
            Command::Replay(recording) => match recording.downcast_ref::<Recording>() {
                Some(recording) => self.on_host_clock(timed, |this| recording.replay(this)),
                None => Err(Error::new(ErrorKind::Resources, "the commands were recorded for another device")),
            },
        }
    }

    /// The host times whatever it may have a part in.
    fn on_host_clock(&mut self, timed: bool, record: impl FnOnce(&mut Self) -> Result<()>) -> Result<Ending> {
        if !timed {
            return record(self).map(|()| Ending::at(Times::default()));
        }
        self.drain();
        let start = host_time();
        record(self)?;
        self.drain();
        Ok(Ending::at(Times { start, end: host_time() }))
    }

    /// What is recorded must go in one batch.
    fn between_stamps(&mut self, record: impl FnOnce(&mut Self) -> Result<()>) -> Result<Ending> {
        let start = self.batch()?.stamp();
        record(self)?;
        Ok(Ending { outcome: Ok(Times::default()), stamps: Some([start, self.batch()?.stamp()]) })
    }

    fn launch(&mut self, launch: &Launch, code: &Code, timed: bool) -> Result<Ending> {
        let physical = self.gpu.physical;
        let plan = Plan::of(launch)?;
        let shader = &code.module.shader;
        let limits = Limits::new(physical, shader, &launch.grid, self.budget);
        let cost = plan.cost(launch);
        let known = *cost.estimate.lock();
        // Parameters in staging memory may need several batches.
        let has_clock = physical.family.is_some_and(|(_, family)| family.timestamp_valid_bits > 0);
        let is_stamped = timed && has_clock && !shader.indirect && !plan.quick.module.shader.indirect;
        let Some((estimate, time)) = known.zip(known.and_then(|known| known.time_in_one_piece(&limits))) else {
            // A slice may end between the groups of one block.
            let code = if shader.groups_per_block == 1 { code } else { &plan.quick };
            return self.launch_in_slices(launch, code, Slicer::new(limits, known), &cost, is_stamped);
        };

        self.make_time(time);
        let record = |this: &mut Self| {
            dispatch::record_whole(this, launch, code)?;
            this.open.launch_time += time;
            if this.open.estimates.last().is_none_or(|(last, _)| !Arc::ptr_eq(last, &cost)) {
                this.open.estimates.push((cost, estimate));
            }
            Ok(())
        };
        if is_stamped { self.between_stamps(record) } else { self.on_host_clock(timed, record) }
    }

    /// Runs a launch that is long, or of unknown length, one submission at a time. Stamps leave out the gaps between them.
    fn launch_in_slices(
        &mut self,
        launch: &Launch,
        code: &Code,
        mut slicer: Slicer,
        cost: &Cost,
        is_stamped: bool,
    ) -> Result<Ending> {
        let max_count = self.gpu.physical.properties.limits.max_compute_work_group_count;
        let mut slices = Slices::new(launch.grid.dispatches(max_count));
        self.drain();
        let start = host_time();
        let mut end = start;
        while let Some(count) = slicer.next() {
            self.batch()?;
            let slice_start = host_time();
            let mut record = |this: &mut Self| dispatch::record(this, launch, code, slices.take(count));
            if is_stamped { self.between_stamps(record).map(drop) } else { record(self) }?;
            self.drain();
            self.fault.take().map_or(Ok(()), Err)?;
            slicer.slice_ended(count, (host_time() - slice_start) as f64);
            end = if is_stamped { end + self.stamped_time } else { host_time() };
        }
        *cost.estimate.lock() = Some(slicer.estimate());
        Ok(Ending::at(Times { start, end }))
    }

    /// Submits the batch that is recording, if it has no time for so many more nanoseconds.
    fn make_time(&mut self, time: f64) {
        let used = self.open.transfer_time + self.open.launch_time;
        if used > 0.0 && used + time > self.budget && !self.is_capturing {
            self.submit();
        }
    }

    /// The most bytes that one submission may copy or fill: a power of two.
    pub fn longest_transfer(&self) -> u64 {
        1 << ((self.budget * cost::copy_rate(self.gpu.physical)) as u64).ilog2()
    }

    /// Sees to it that the batch that is recording has time to copy or fill so many bytes.
    pub fn expect_transfer(&mut self, size: u64) {
        let time = size as f64 / cost::copy_rate(self.gpu.physical);
        self.make_time(time);
        self.open.transfer_time += time;
    }

    /// The batch that is recording.
    pub fn batch(&mut self) -> Result<&mut Batch> {
        if self.open.exit_guard.is_none() {
            while !self.running.is_empty() && ExitGuard::is_awaited() {
                self.retire();
            }
            self.open.exit_guard = Some(ExitGuard::new()?);
        }
        self.open.has_current = true;
        match &mut self.open.batch {
            Some(batch) => Ok(batch),
            none => {
                let mut batch =
                    self.spare.pop().map_or_else(|| Batch::new(self.gpu, vk::CommandBufferLevel::PRIMARY), Ok)?;
                batch.begin()?;
                Ok(none.insert(batch))
            }
        }
    }

    /// Staging memory in the batch that is recording, which may be a new one.
    pub fn room(&mut self, size: u64) -> Result<Room> {
        loop {
            match self.batch()?.room(size)? {
                Some(room) => return Ok(room),
                None if self.is_capturing => return Err(Error::new(ErrorKind::Resources, "the staging is full")),
                None => self.submit(),
            }
        }
    }

    /// Whether an earlier command has yet to write some of this host memory.
    pub fn is_downloading(&self, range: Range<u64>) -> bool {
        let batches = self.running.iter().chain([&self.open]).filter_map(|segment| segment.batch.as_ref());
        let mut spans = batches.flat_map(|batch| &batch.downloads).map(|copy| copy.target.span(copy.extent));
        spans.any(|span| span.start < range.end && range.start < span.end)
    }

    pub fn submit(&mut self) {
        let mut segment = std::mem::take(&mut self.open);
        if let Some(Err(error)) = segment.batch.as_mut().map(Batch::submit) {
            self.fail(&mut segment, error);
        }
        if segment.batch.is_some() || !segment.endings.is_empty() {
            self.running.push_back(segment);
        }
        if self.running.len() > MAX_RUNNING {
            self.retire();
        }
    }

    fn fail(&mut self, segment: &mut Segment, error: Error) {
        segment.batch = None;
        segment.endings.fill_with(|| Ending::failed(&error));
        if segment.has_current {
            self.fault = Some(error);
        }
    }

    /// Waits for the oldest batch, if any is running.
    pub fn retire(&mut self) {
        self.retire_unless(|| false);
    }

    /// The same, but it may give up early in the wait once there is `other_work`.
    pub fn retire_unless(&mut self, other_work: impl Fn() -> bool) {
        let is_running =
            || self.running.front().and_then(|oldest| oldest.batch.as_ref()).is_some_and(Batch::is_running);
        let is_watched = self.running.len() > 1 && is_running();
        if self.may_spin {
            poll(LONGEST_WAIT, || !is_running() || other_work());
            if other_work() && is_running() {
                return;
            }
        }
        let Some(mut segment) = self.running.pop_front() else { return };
        let finished = segment.batch.as_mut().map_or(Ok(Vec::new()), Batch::finish);
        let stamps = finished.unwrap_or_else(|error| {
            // A command that starts here may end in a later batch.
            let later = self.running.iter_mut().chain([&mut self.open]).find_map(|segment| segment.endings.first_mut());
            later.into_iter().for_each(|ending| *ending = Ending::failed(&error));
            self.fail(&mut segment, error);
            Vec::new()
        });
        self.stamped_time = stamps.last().copied().unwrap_or(0);
        self.learn(&segment, is_watched);
        // The earliest that the first stamp can have been taken, so no time lies in the future.
        let origin = segment.batch.as_ref().map_or(0, |batch| batch.submitted_at).max(self.last_end);
        for Ending { outcome, stamps: pair } in segment.endings {
            let measured = pair.map(|[start, end]| Times { start: origin + stamps[start], end: origin + stamps[end] });
            let outcome = outcome.map(|times| measured.unwrap_or(times));
            self.last_end = self.last_end.max(outcome.as_ref().map_or(0, |times| times.end));
            self.outcomes.push_back(outcome);
        }
        self.spare.extend(segment.batch);
    }

    /// Corrects the estimates of a batch that has just ended. If the host came late, they err on the long side.
    fn learn(&mut self, segment: &Segment, is_watched: bool) {
        let Some(batch) = &segment.batch else { return };
        let now = host_time();
        let time = (now - batch.submitted_at.max(self.busy_until)) as f64;
        for (cost, estimate) in &segment.estimates {
            *cost.estimate.lock() = Some(estimate.corrected(segment.launch_time, time));
        }
        if is_watched {
            self.busy_until = now;
        }
    }

    /// Waits for all that was recorded.
    pub fn drain(&mut self) {
        self.submit();
        while !self.running.is_empty() {
            self.retire();
        }
    }
}
