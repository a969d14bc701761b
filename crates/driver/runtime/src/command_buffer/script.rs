//! A command buffer's commands as they stood at one moment, ready to be enqueued.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use weft_device::{Command, Recording, Step, Submission};

use super::chain::Chain;
use super::recorded::{Description, Recorded};
use crate::host_writes::hull;
use crate::job::Uses;
use crate::svm::SvmUse;
use crate::{CommandBuilder, Device, Enqueue, Event, Queue, Result, headroom};

pub(super) struct Script {
    parts: Vec<Part>,
}

enum Part {
    Run(Arc<Run>),
    /// It is described anew at each enqueue.
    Single(Arc<Recorded>),
}

/// Consecutive commands that go to a stream as one.
struct Run {
    steps: Arc<[Step]>,
    recording: Option<Recording>,
    /// In the commands' order, so that bytes which are overwritten first are not cleared before.
    uses: Uses,
    host_writes: Range<u64>,
    uses_svm: bool,
    /// They keep the memory that the steps name.
    _descriptions: Vec<Arc<Description>>,
}

/// Whether a tool watches each command, which must then be enqueued by itself.
fn is_observed() -> bool {
    let settings = weft_settings::get();
    !settings.checks.is_empty() || settings.compare || weft_journal::is_on()
}

impl Script {
    /// `previous` is from [`Self::recordings`], of the script before an update.
    pub fn new(device: &Device, commands: &[Arc<Recorded>], previous: &[Option<Recording>]) -> Result<Self> {
        headroom::check_for_copy(2 * commands.len() * size_of::<Step>())?;
        let is_in_run = |command: &Recorded| !is_observed() && command.repeatable().is_some();
        let part = |(index, commands): (usize, &[Arc<Recorded>])| match is_in_run(&commands[0]) {
            true => Part::Run(Run::new(device, commands, previous.get(index).and_then(Option::as_ref))),
            false => Part::Single(commands[0].clone()),
        };
        let groups = commands.chunk_by(|first, second| is_in_run(first) && is_in_run(second));
        Ok(Self { parts: groups.enumerate().map(part).collect() })
    }

    /// One for each part.
    pub fn recordings(&self) -> Vec<Option<Recording>> {
        let recording = |part: &Part| if let Part::Run(run) = part { run.recording.clone() } else { None };
        self.parts.iter().map(recording).collect()
    }

    pub fn enqueue(&self, queue: &Arc<Queue>, request: Enqueue<'_>) -> Result<Arc<Event>> {
        if let [Part::Run(run)] = &self.parts[..] {
            return queue.enqueue(request, |builder| run.describe(builder)).map(|(event, ())| event);
        }
        let mut chain = Chain::new(queue, request, self.parts.len())?;
        for part in &self.parts {
            match part {
                Part::Run(run) => chain.add_run(|builder| run.describe(builder))?,
                Part::Single(command) => chain.add_single(command)?,
            }
        }
        chain.enqueue()
    }
}

impl Run {
    fn new(device: &Device, commands: &[Arc<Recorded>], previous: Option<&Recording>) -> Arc<Self> {
        let described = || commands.iter().filter_map(|command| command.repeatable());
        let steps: Arc<[Step]> = described().flat_map(|(steps, _)| steps).cloned().collect();
        let mut seen = HashSet::new();
        let uses = described().flat_map(|(_, description)| &description.uses);
        let uses = uses.filter(|used| used.is_needed() && seen.insert(used.key())).cloned().collect();
        let writes = described().map(|(_, description)| description.host_writes.clone());
        let host_writes = writes.filter(|range| !range.is_empty()).fold(0..0, |all, range| hull(&all, range));
        let uses_svm = described().any(|(_, description)| description.svm_use != SvmUse::None);
        let recording = if steps.is_empty() { None } else { device.back_end.record(&steps, previous) };
        let _descriptions = described().map(|(_, description)| description.clone()).collect();
        Arc::new(Self { steps, recording, uses, host_writes, uses_svm, _descriptions })
    }

    fn describe(self: &Arc<Self>, builder: &mut CommandBuilder<'_>) -> Result<()> {
        match &self.recording {
            Some(recording) => builder.job.steps.push(Command::Replay(recording.clone())),
            None => {
                headroom::check_for_copy(2 * self.steps.len() * size_of::<Submission>())?;
                builder.job.steps.extend(self.steps.iter().cloned().map(Command::from));
            }
        }
        builder.job.uses.extend(self.uses.iter().filter(|used| used.is_needed()).cloned());
        builder.note_host_write(self.host_writes.clone());
        // The event keeps the allocations only through the run, where a blocking free does not look.
        builder.svm_use = if self.uses_svm { SvmUse::Any } else { SvmUse::None };
        builder.retain(self.clone());
        Ok(())
    }
}
