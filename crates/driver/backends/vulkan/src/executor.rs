//! Gathers commands into batches, keeps a few on the GPU, and works out each command's outcome.

use std::collections::VecDeque;
use std::ops::Range;

use weft_device::{Command, Error, ErrorKind, ExitGuard, Result, Times, host_time};

use crate::batch::{Batch, MAX_COMMANDS, Room};
use crate::gpu::Gpu;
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
}

pub struct Executor {
    pub gpu: &'static Gpu,
    open: Segment,
    running: VecDeque<Segment>,
    spare: Vec<Batch>,
    /// What went wrong in batches that hold parts of the current command.
    fault: Option<Error>,
    last_end: u64,
    /// Of the commands that have ended, in order.
    pub outcomes: VecDeque<Result<Times>>,
}

impl Executor {
    pub fn new(gpu: &'static Gpu) -> Self {
        let (running, outcomes) = Default::default();
        Self { gpu, open: Segment::default(), running, spare: Vec::new(), fault: None, last_end: 0, outcomes }
    }

    pub fn run_alone(mut self, command: Command) -> Result<()> {
        self.record(command, false);
        self.drain();
        self.outcomes.into_iter().try_for_each(|outcome| outcome.map(drop))
    }

    pub fn record(&mut self, command: Command, timed: bool) {
        if let Some(batch) = &mut self.open.batch {
            batch.next_command();
        }
        let ending = self.gpu.check().and_then(|()| if timed { self.timed(command) } else { self.untimed(command) });
        let ending = self.fault.take().map_or(ending, Err);
        self.open.endings.push(ending.unwrap_or_else(|error| Ending::failed(&error)));
        self.running.iter_mut().chain([&mut self.open]).for_each(|segment| segment.has_current = false);
        if self.open.endings.len() == MAX_COMMANDS {
            self.submit();
        }
    }

    fn untimed(&mut self, command: Command) -> Result<Ending> {
        match command {
            Command::Marker => {}
            Command::Transfer(copy) => transfer::copy(self, &copy)?,
            Command::Fill(fill) => transfer::fill(self, &fill)?,
            Command::Launch(launch) => dispatch::record(self, &launch)?,
            Command::Call(_) => return Err(Error::new(ErrorKind::Resources, "a GPU runs no native kernel")),
        }
        Ok(Ending { outcome: Ok(Times::default()), stamps: None })
    }

    /// The GPU times a launch that lies in one batch. The host times all else, as it may have a part in it.
    fn timed(&mut self, command: Command) -> Result<Ending> {
        let has_clock = self.gpu.physical.family.is_some_and(|(_, family)| family.timestamp_valid_bits > 0);
        if has_clock && matches!(&command, Command::Launch(launch) if !dispatch::needs_room(launch)) {
            let start = self.batch()?.stamp();
            let ending = self.untimed(command)?;
            return Ok(Ending { stamps: Some([start, self.batch()?.stamp()]), ..ending });
        }
        self.drain();
        let start = host_time();
        self.untimed(command)?;
        self.drain();
        Ok(Ending { outcome: Ok(Times { start, end: host_time() }), stamps: None })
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
                let mut batch = self.spare.pop().map_or_else(|| Batch::new(self.gpu), Ok)?;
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
        let Some(mut segment) = self.running.pop_front() else { return };
        let stamps = segment.batch.as_mut().map_or(Ok(Vec::new()), Batch::finish).unwrap_or_else(|error| {
            // A command that starts here may end in a later batch.
            let later = self.running.iter_mut().chain([&mut self.open]).find_map(|segment| segment.endings.first_mut());
            later.into_iter().for_each(|ending| *ending = Ending::failed(&error));
            self.fail(&mut segment, error);
            Vec::new()
        });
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

    /// Waits for all that was recorded.
    pub fn drain(&mut self) {
        self.submit();
        while !self.running.is_empty() {
            self.retire();
        }
    }
}
