//! The steps of a command buffer, which one thread takes from the stream at once and runs from first to last.
//!
//! Most of what a tiny launch costs is spent on learning whether more threads should have a part in it. So one that has
//! been brief several times running is called directly, and the clock is read only once for a stretch of such launches.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU32, AtomicU64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use weft_device::{Result, Step};

use crate::{executor::Executor, launch::Direct};

/// Reading the clock and cutting the range add under a tenth to a launch that takes longer.
const BRIEF: Duration = Duration::from_micros(2);
/// A launch is called directly once it has been brief so many times running.
const PROBATION: u32 = 8;
/// The most direct calls between two readings of the clock.
const STRETCH: usize = 32;
/// A stretch that takes this long has a launch whose data have made it long, or the thread was interrupted.
const MISJUDGED: Duration = Duration::from_micros(500);
/// Its launches must then be brief so many times. That bounds how often a long launch is left to one thread.
const LONG_PROBATION: u32 = 256;
/// One replay in so many measures every launch, to find those that have grown by less.
const MEASURING_INTERVAL: u32 = 64;

pub struct Recording {
    steps: Arc<[Step]>,
    /// For each step that is a launch which can be called directly.
    shortcuts: Vec<Option<Arc<Shortcut>>>,
    replays: AtomicU32,
    /// What the last replay took, or 0.
    nanoseconds: AtomicU64,
}

/// Streams that race for one of its counts lose an update, which does no harm.
struct Shortcut {
    direct: Direct,
    /// The times that it must still be measured as brief.
    probation: AtomicU32,
}

impl Shortcut {
    fn new(step: &Step) -> Option<Arc<Self>> {
        let Step::Launch(launch) = step else { return None };
        Some(Arc::new(Self { direct: Direct::new(launch)?, probation: PROBATION.into() }))
    }

    fn note_time(&self, time: Duration) {
        let left = self.probation.load(Relaxed);
        self.probation.store(if time < BRIEF { left.saturating_sub(1) } else { left.max(PROBATION) }, Relaxed);
    }
}

impl Recording {
    /// What is known of the steps that `previous` has too carries over.
    pub fn new(steps: &Arc<[Step]>, previous: Option<&Self>) -> Self {
        let shortcut =
            |(index, step): (usize, &Step)| match previous.filter(|previous| previous.steps.get(index) == Some(step)) {
                Some(previous) => previous.shortcuts[index].clone(),
                None => Shortcut::new(step),
            };
        Self {
            steps: steps.clone(),
            shortcuts: steps.iter().enumerate().map(shortcut).collect(),
            replays: previous.map_or(0, |previous| previous.replays.load(Relaxed)).into(),
            nanoseconds: previous.and_then(Self::nanoseconds).unwrap_or(0).into(),
        }
    }

    pub fn nanoseconds(&self) -> Option<u64> {
        Some(self.nanoseconds.load(Relaxed)).filter(|&time| time > 0)
    }

    /// # Safety
    /// As for [`weft_device::Stream::submit`], of each step.
    pub unsafe fn replay(&self, executor: &mut Executor) -> Result<()> {
        let number = self.replays.load(Relaxed);
        self.replays.store(number.wrapping_add(1), Relaxed);
        let measures_all = number.is_multiple_of(MEASURING_INTERVAL);
        let start = Instant::now();
        let mut next = 0;
        while next < self.steps.len() {
            // SAFETY: the caller's promise.
            next += match unsafe { if measures_all { 0 } else { self.run_stretch(next, executor)? } } {
                // SAFETY: as above.
                0 => unsafe { self.run_measured(next, executor) }.map(|()| 1)?,
                count => count,
            };
        }
        self.nanoseconds.store(start.elapsed().as_nanos() as u64, Relaxed);
        Ok(())
    }

    /// Calls launches directly, from the step at `first` on, and returns their number.
    ///
    /// # Safety
    /// As for [`Self::replay`].
    unsafe fn run_stretch(&self, first: usize, executor: &mut Executor) -> Result<usize> {
        let shortcuts = || self.shortcuts[first..].iter().take(STRETCH).map_while(Option::as_deref);
        let mut start = None;
        let mut count = 0;
        for shortcut in shortcuts().take_while(|shortcut| shortcut.probation.load(Relaxed) == 0) {
            start.get_or_insert_with(Instant::now);
            // SAFETY: the caller's promise.
            let Some(outcome) = (unsafe { shortcut.direct.run(&mut executor.workspace) }) else { break };
            outcome?;
            count += 1;
        }
        if start.is_some_and(|start| start.elapsed() >= MISJUDGED) {
            shortcuts().take(count).for_each(|shortcut| shortcut.probation.store(LONG_PROBATION, Relaxed));
        }
        executor.workspace.trim();
        Ok(count)
    }

    /// # Safety
    /// As for [`Self::replay`].
    unsafe fn run_measured(&self, index: usize, executor: &mut Executor) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match &self.steps[index] {
                Step::Transfer(transfer) => executor.copy(transfer),
                Step::Fill(fill) => executor.fill(fill),
                Step::Launch(launch) => {
                    let time = executor.launch(launch)?;
                    self.shortcuts[index].iter().for_each(|shortcut| shortcut.note_time(time));
                    Ok(())
                }
            }
        }
    }
}
